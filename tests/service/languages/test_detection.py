"""Language tags, and how a text's language is detected."""

import pytest

from dragoman.model.families.multilingual import M2M100_LANGUAGES
from dragoman.service.languages.detection import Detector, leads_for
from dragoman.service.languages.tags import code_of
from dragoman.service.pipeline.route import RouteFinder
from dragoman.service.registry.router import Router
from dragoman.service.registry.selection import select_models
from dragoman.service.schema.requests import Options
from dragoman.service.settings import Settings

SHORT = {"beam_size": 1, "max_new_tokens": 5}


@pytest.mark.parametrize(
    ("code", "tags"),
    [
        ("zh", "zh zh-CN zh_Hans ZH-HANS zho cmn_Hans zho_Hans"),
        ("zh-Hant", "zh-TW zh_hk zho_Hant"),
        ("de", "deu ger deu_Latn DE-at"),
        ("pt", "pt-BR por pob"),
        ("nb", "no nob_Latn no-NO"),
        ("he", "iw heb_Hebr"),
        ("ko", "kor_Hang ko-KR"),
        ("sr-Latn", "sr_latn sh"),
    ],
)
def test_aliases_have_one_code(code, tags):
    assert {code_of(tag) for tag in tags.split()} == {code}


def test_a_language_that_is_not_served_is_named(server):
    problem = server.post(["Hello", "No sé dónde está la estación."], source=None).json()
    assert problem["code"] == "unsupported_language"
    assert "Text 2 seems to be Spanish" in problem["detail"]


def test_an_unclear_language_is_warned_of(server):
    [found] = server.translate("Mzuri kuko lüso.", source=None, **SHORT)["translations"]
    assert found["warnings"][0]["code"] == "source_uncertain"
    assert found["source_confidence"] < 0.7


@pytest.mark.parametrize(
    ("name", "content", "existing"),
    [
        ("a.properties", "a=Tab\nb=Timer\nc=Link\nd=The file was not saved", "d=Nein"),
        ("a.arb", '{"@@locale": "en_GB", "a": "Tab", "b": "Timer", "c": "Link"}', ""),
    ],
)
def test_a_message_file_s_language_is_not_told_by_a_few_new_words(server, name, content, existing):
    files = {"file": (name, content.encode()), "existing": (name, existing.encode())}
    fields = {"target": "de"} | SHORT
    response = server.client.post("/v1/translate/file/stream", data=fields, files=files)
    assert '"new":3' in response.text
    assert "source_uncertain" not in response.text


def test_detect(server):
    texts = {
        "Hello": "en",
        "Save": "en",
        "Guten Morgen": "de",
        "Bonjour": "fr",
        "Siehe https://example.org/read/the/whole/story und {user_name}": "de",
        "Где находится вокзал?": "ru",
        "这个问题很难。": "zh",
        "這個問題很難。": "zh-Hant",
        "駅はどこですか": "ja",
        "123": "und",
    }
    found = server.client.post("/v1/detect", json={"text": [*texts]}).json()["detections"]
    assert [detection["language"] for detection in found] == [*texts.values()]
    assert all(0 <= detection["confidence"] <= 1 for detection in found)


def test_among_hundreds_of_served_languages_the_large_ones_are_likelier():
    served = [*M2M100_LANGUAGES["m2m100"].split(), "yue", "ary", "arz"]
    texts = {"Hello": "en", "Save": "en", "Cancel": "en", "謝謝你": "zh-Hant", "شكرا جزيلا": "ar"}
    detector, leads = Detector(), leads_for(served, [])
    assert {text: next(detector.rank(text, leads)).language for text in texts} == texts


@pytest.mark.parametrize(
    ("text", "is_warned_of"),
    [
        *((text, True) for text in ("Ciao, come stai?", "Bonjour", "Hasta luego")),
        *((text, True) for text in ("Grazie", "Hola", "Merci!", "Ja", "Oui", "Hallo")),
        *((text, False) for text in ("Save", "Are you OK?", "Page not found")),
        *((text, False) for text in ("Open", "OK", "Print", "Settings", "Log in", "Don’t")),
    ],
)
def test_a_short_foreign_text_that_is_taken_for_english_gets_a_warning(server, text, is_warned_of):
    [translation] = server.translate(text, source="auto")["translations"]
    codes = [warning["code"] for warning in translation["warnings"]]
    assert (translation["source"], "source_uncertain" in codes) == ("en", is_warned_of)


@pytest.mark.parametrize(
    ("source", "sentence"), [("en", "Where is the station?"), ("fr", "Où est la gare ?")]
)
def test_a_short_text_is_not_silently_taken_for_the_only_source(folders, source, sentence):
    _, models = select_models(Settings(model=[f"{folders['marian']};pairs={source}:zh"]))
    finder = RouteFinder(Router(models, 4), Detector(), Options(target="zh"))
    doubts = [finder.find([text], 0).doubt for text in ("Danke", "Hola", sentence)]
    assert [doubt and doubt.code for doubt in doubts] == ["source_uncertain"] * 2 + [None]


def test_nllb_s_varieties_answer_to_their_languages():
    assert [code_of(tag) for tag in ("quy_Latn", "fuv_Latn")] == [code_of("qu"), code_of("ff")]

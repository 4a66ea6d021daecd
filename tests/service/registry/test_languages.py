"""Tags, detection, and routes among several models."""

import pytest

from dragoman.model.families.multilingual import M2M100_LANGUAGES
from dragoman.service.engine.scheduler import ModelScheduler
from dragoman.service.languages.detection import Detector, leads_for
from dragoman.service.languages.tags import code_of
from dragoman.service.pipeline.route import RouteFinder
from dragoman.service.registry.router import Router
from dragoman.service.registry.selection import select_models
from dragoman.service.schema.requests import Options
from dragoman.service.settings import Settings
from tests.support.checkpoints import sentences
from tests.support.server import LiveServer, wait_until

SHORT = {"beam_size": 1, "max_new_tokens": 5}


@pytest.fixture(scope="module")
def several(folders, endless):
    models = [f"{folders['marian-fr-en']};name=french", f"{endless};pairs=en:es en:it"]
    flags = [f"--model={model}" for model in models]
    with LiveServer(folders["t5"], *flags, "--pair", "en:DEU", "--threads", 1) as server:
        yield server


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


def test_the_pair_decides_the_model_and_english_is_the_pivot(several):
    def translate(text, source, target):
        reply = several.translate(text, source=source, target=target, format="raw", **SHORT)
        return reply["translations"][0]

    [text] = sentences(1)
    english, pivoted = translate(text, "fr", "en"), translate(text, "fr", "de")
    assert (english["models"], pivoted["models"]) == (["french"], ["french", "t5"])
    assert pivoted["text"] == translate(english["text"], "en", "de")["text"]
    languages = several.client.get("/v1/languages").json()["languages"]
    assert {"code": "fr", "name": "French", "targets": ["de", "en", "es", "it"]} in languages
    assert several.metric("output_tokens_total", model="french") > 0


def test_a_pivot_streams_and_keeps_placeholders_and_terms(several):
    fields = {"source": "fr", "glossary": {"dibo": "Haus"}, **SHORT}
    *deltas, (_, reply) = several.stream("Baba {name} dibo fulo. Fulo baba.", **fields)
    text = reply["translations"][0]["text"]
    assert (text.count("{name}"), text.count("Haus")) == (1, 1)
    assert "".join(delta["text"] for _, delta in deltas) == text


def test_a_named_model_is_the_only_one_used(several):
    problem = several.post("Baba.", source="fr", model="t5").json()
    assert problem["detail"] == "fr to de is not served, only en to de, en to fr."


def test_a_model_with_a_book_does_not_hold_up_another(several):
    book = several.stream(sentences(3000), source="en", target="es", format="raw")
    next(book)
    several.translate("Baba dibo.", source="en", **SHORT)
    assert several.metric("sentences_waiting", model="endless") > 0
    book.close()
    wait_until(lambda: several.metric("sentences_in_flight") == 0)


def test_busy_models_get_equal_time_and_an_idle_one_saves_none():
    scheduler, spent = ModelScheduler(), {"quick": 0, "slow": 0}
    for busy in [["quick"]] * 500 + [["quick", "slow"]] * 110:
        model = scheduler.next(busy)
        seconds = {"quick": 1, "slow": 10}[model]
        scheduler.charge(model, seconds)
        spent[model] += seconds * (len(busy) > 1)
    assert spent == pytest.approx({"quick": 100, "slow": 100}, abs=10)


def test_each_text_is_detected_and_the_target_language_is_left_alone(several):
    texts = ["Where is the station?", "Où est la gare ?", "Wo ist der Bahnhof?", "OK", "42"]
    found = several.translate(texts, source=None, **SHORT)["translations"]
    assert [translation["source"] for translation in found] == ["en", "fr", "de", "en", "en"]
    assert [len(translation["models"]) for translation in found] == [1, 2, 0, 1, 0]
    assert found[2]["text"] == texts[2]
    page = '<div class="the content of the page"><p>Où est la gare ?</p></div>'
    reply = several.translate(page, source="auto", format="html", **SHORT)
    assert reply["translations"][0]["source"] == "fr"


def test_a_language_that_is_not_served_is_named(server):
    problem = server.post(["Hello", "No sé dónde está la estación."], source=None).json()
    assert problem["code"] == "unsupported_language"
    assert "Text 2 seems to be Spanish" in problem["detail"]


def test_an_unclear_language_is_warned_of(server):
    [found] = server.translate("Mzuri kuko lüso.", source=None, **SHORT)["translations"]
    assert found["warnings"][0]["code"] == "source_uncertain"
    assert found["source_confidence"] < 0.7


def test_a_close_call_between_served_sources_is_warned_of(several):
    [found] = several.translate("Taxi", source=None, **SHORT)["translations"]
    assert found["warnings"][0]["code"] == "source_uncertain"
    assert "endless does not name es as a target" in several.log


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

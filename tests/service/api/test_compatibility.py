"""LibreTranslate's and DeepL's own clients, unchanged, against a live server."""

import json
import subprocess
from pathlib import Path
from urllib.error import HTTPError

import deep_translator
import deepl
import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from libretranslatepy import LibreTranslateAPI

from tests.support.checkpoints import sentences
from tests.support.server import LiveServer, wait_until

TEXT = "Where is the station?"
KEYED = {"q": TEXT, "source": "en", "target": "de", "api_key": "secret"}
AS_DEEPL = {"Authorization": "DeepL-Auth-Key secret"}


@pytest.fixture(scope="module")
def files_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@pytest.fixture(scope="module")
def keyed(folders, files_dir):
    flags = ["--api-key=secret", "--api-key=other", "--threads=1", "--files-dir", files_dir]
    others = [f"--model={folders[name]}" for name in ("marian-fr-en", "t5")]
    with LiveServer(folders["marian"], *others, *flags) as server:
        yield server


def native(server, text=TEXT, **fields):
    reply = server.translate(text, headers={"Authorization": "Bearer secret"}, **fields)
    return reply["translations"][0]


def upload(server, name="my notes.txt"):
    file = {"file": (name, f"{TEXT}\r\n".encode())}
    return server.client.post("/translate_file", data=KEYED, files=file)


def test_libretranslatepy(keyed):
    client = LibreTranslateAPI(keyed.url, "secret")
    assert client.translate(TEXT, "EN", "de") == native(keyed)["text"] != TEXT
    assert client.detect("Où est la gare ?")[0]["language"] == "fr"
    assert 50 < client.detect(TEXT)[0]["confidence"] <= 100
    assert {"code": "en", "name": "English", "targets": ["de", "fr"]} in client.languages()
    for key, status in ((None, 400), ("wrong", 403)):
        with pytest.raises(HTTPError) as refused:
            LibreTranslateAPI(keyed.url, key).translate(TEXT, "en", "de")
        assert (refused.value.code, "key" in json.load(refused.value)["error"]) == (status, True)


def test_deep_translator_and_its_query_strings_stay_out_of_the_log(keyed):
    libre = deep_translator.LibreTranslator("en", "de", "secret", custom_url=f"{keyed.url}/")
    other = deep_translator.DeeplTranslator("en", "de", "secret")
    other._base_url = f"{keyed.url}/v2/"  # It has no setting for that.
    assert libre.translate(TEXT) == other.translate(TEXT) == native(keyed)["text"]
    long = "猫" * 20_000
    assert libre.translate(long) == long
    wait_until(lambda: '"/v2/translate"' in keyed.log)
    assert "secret" not in keyed.log
    assert "station" not in keyed.log


def test_a_libretranslate_reply_mirrors_its_request(keyed):
    def post(**fields):
        return keyed.client.post("/translate", json=KEYED | {"unknown": 1} | fields).json()

    expected = native(keyed, alternatives=2)
    others = [other["text"] for other in expected["alternatives"]]
    assert post() == {"translatedText": expected["text"]}
    assert post(alternatives="2") == {"translatedText": expected["text"], "alternatives": others}
    listed = post(q=[TEXT, "Où est la gare ?"], source="auto", alternatives=2)
    assert [found["language"] for found in listed["detectedLanguage"]] == ["en", "fr"]
    assert (listed["translatedText"][0], listed["alternatives"][0]) == (expected["text"], others)
    page = f"<p>{TEXT}</p>"
    assert (
        post(q=page, format="html")["translatedText"] == native(keyed, page, format="html")["text"]
    )
    form = {name: (None, value) for name, value in KEYED.items()}
    assert keyed.client.post("/translate", files=form).json() == post()


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"q": ""}, "q is missing"),
        ({"q": [1]}, "q must be text"),
        ({"source": None}, "source is missing"),
        ({"target": "zt"}, "en to zh-Hant is not served"),
        ({"format": "pdf"}, "text, html"),
        ({"alternatives": "some"}, "whole number"),
        ({"q": ["a"] * 10_001}, "10000 texts"),
    ],
)
def test_libretranslate_s_errors(keyed, fields, cause):
    response = keyed.client.post("/translate", json=KEYED | fields)
    assert (response.status_code, [*response.json()]) == (400, ["error"])
    assert cause in response.json()["error"]


def test_settings_and_health_need_no_key(keyed):
    found = keyed.client.get("/frontend/settings").json()
    assert (found["keyRequired"], found["language"]["target"]["code"]) == (True, "de")
    assert ".srt" in found["supportedFilesFormat"]
    assert keyed.client.get("/health").json() == {"status": "ok"}


@pytest.mark.slow
def test_a_file_waits_for_any_replica_until_it_expires(keyed, folders, files_dir):
    (files_dir / "not ours").write_text("kept")
    public = "https://example.org/mt"
    flags = ["--files-dir", files_dir, "--public-url", f"{public}/", "--files-expiry=2"]
    with LiveServer(folders["t5"], *flags, "--threads=1", "--rate-limit=1/hour") as replica:
        url = upload(keyed).json()["translatedFileUrl"]
        assert url.startswith(keyed.url)
        assert url.endswith("/my%20notes.de.txt")
        path = url.removeprefix(keyed.url)
        response = replica.client.get(path)
        assert response.text == f"{native(keyed)['text']}\r\n"
        assert response.headers["content-disposition"].startswith("attachment")
        assert upload(replica).json()["translatedFileUrl"].startswith(f"{public}/download_file/")
        refused = upload(replica)
        assert (refused.status_code, "retry-after" in refused.headers) == (429, True)
        wait_until(lambda: [file.name for file in files_dir.iterdir()] == ["not ours"])
        assert "expired" in replica.client.get(path).json()["error"]
    assert "not supported" in upload(keyed, "a.exe").json()["error"]


def test_deepl(keyed):
    client = deepl.DeepLClient("other", server_url=keyed.url)
    hints = {"formality": "prefer_more", "context": "Travel", "preserve_formatting": True}
    first, second = client.translate_text([TEXT, "Où est la gare ?"], target_lang="DE", **hints)
    assert (first.text, first.billed_characters) == (native(keyed)["text"], len(TEXT))
    assert (first.detected_source_lang, second.detected_source_lang) == ("EN", "FR")
    assert client.translate_text(TEXT, target_lang="EN-US").text == TEXT
    assert [language.code for language in client.get_source_languages()] == ["EN", "FR"]
    assert [one.code for one in client.get_target_languages()] == ["DE", "EN-GB", "EN-US", "FR"]
    usage = client.get_usage()
    assert (usage.character.count, usage.any_limit_reached) == (2 * len(TEXT) + 16, False)
    with pytest.raises(deepl.AuthorizationException):
        deepl.DeepLClient("wrong", server_url=keyed.url).get_usage()


def test_deepl_s_tags_and_splitting(keyed):
    def translate(text, **options):
        client = deepl.DeepLClient("secret", server_url=keyed.url)
        return client.translate_text(text, source_lang="EN", target_lang="DE", **options).text

    def xml(text, **options):
        return translate(text, tag_handling="xml", **options)

    assert "<x>dibo fulo</x>" in xml("Baba <x>dibo fulo</x>.", ignore_tags="w,x")
    assert "<B>dibo fulo</B>" in translate(
        "Baba <B>dibo fulo</B>.", tag_handling="html", ignore_tags=["b"]
    )
    assert xml("Baba<x>Dibo</x>", splitting_tags=["x"]) == f"{xml('Baba')}<x>{xml('Dibo')}</x>"
    parts = "<x>Baba</x> <x>dibo fulo.</x>"
    assert xml(parts, non_splitting_tags="x") == xml(parts, outline_detection=False) != xml(parts)
    assert translate("Baba\ndibo.", split_sentences="nonewlines") == translate("Baba dibo.")
    assert xml("Baba\ndibo.", split_sentences="nonewlines") == xml("Baba dibo.")
    first, second, third = map(xml, ("Baba", "Dibo <x>fulo</x>", "Fulo."))
    lines = "\n {} \r\n{}\n\n\t{}\n"
    assert xml(lines.format("Baba", "Dibo <x>fulo</x>", "Fulo.")) == lines.format(
        first, second, third
    )


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda c: c.translate_text(TEXT, target_lang="DE", formality="more"), "prefer_more"),
        (lambda c: c.translate_text(TEXT, target_lang="DE", style_rule="a"), "style_id"),
        (lambda c: c.translate_text(TEXT, target_lang="JA"), "not served"),
        (lambda c: c.rephrase_text(TEXT), "we offer translate"),
        (lambda c: c.translate_document_upload(b"a", target_lang="DE", filename="a.pdf"), "PDF"),
    ],
)
def test_what_deepl_has_and_we_lack_is_refused_without_a_retry(keyed, call, remedy):
    with pytest.raises(deepl.DeepLException, match=remedy) as refused:
        call(deepl.DeepLClient("secret", server_url=keyed.url))
    assert refused.value.http_status_code == 400


def test_a_form_may_repeat_text_thousands_of_times(keyed):
    form = {
        "text": ["42"] * 2000,
        "target_lang": "de",
        "split_sentences": "0",
        "outline_detection": "auto",  # Without tag_handling it is not looked at.
        "auth_key": "secret",
    }
    assert len(keyed.client.post("/v2/translate", data=form).json()["translations"]) == 2000


@settings(max_examples=60)
@given(
    st.sampled_from(["/translate", "/detect", "/translate_file", "/v2/translate", "/v2/languages"]),
    st.dictionaries(
        st.sampled_from([*KEYED, "text", "target_lang", "ignore_tags", "tag_handling", "type"]),
        st.none()
        | st.booleans()
        | st.floats()
        | st.text(max_size=5)
        | st.lists(st.none())
        | st.just({}),
    ),
)
def test_no_field_gives_a_500_or_422(keyed, route, fields):
    body = json.dumps(KEYED | {"text": ["a"], "target_lang": "de"} | fields)
    assert keyed.client.post(route, content=body, headers=AS_DEEPL).status_code in (200, 400, 403)


def test_a_client_that_gives_up_frees_the_engine(endless):
    book = {"text": sentences(3000), "source_lang": "EN", "target_lang": "DE"}
    with LiveServer(endless, "--threads=1") as server:
        with pytest.raises(httpx.ReadTimeout):
            server.client.post("/v2/translate", json=book, timeout=1)
        wait_until(
            lambda: server.metric("requests_total", route="/v2/translate", outcome="cancelled")
        )
        wait_until(lambda: server.metric("sentences_in_flight") == 0)


@pytest.mark.clients
def test_deepl_node(keyed):
    script = Path(__file__).parents[2] / "clients/deepl.mjs"
    found = json.loads(subprocess.check_output(["node", script, keyed.url, "secret", TEXT]))
    assert found == {
        "text": native(keyed)["text"],
        "detected": "en",
        "tagKept": True,
        "sources": ["en", "fr"],
        "targets": ["de", "en-GB", "en-US", "fr"],
        "limitReached": False,
        "wrongKey": "AuthorizationError",
    }

"""OpenAI's own clients, unchanged, against a live server."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support.server import start, wait_until, wait_until_idle

pytestmark = pytest.mark.clients

TEXT, OTHER = "Where is the station?", "The train is late."
SPANISH = "¿Dónde está la estación de tren, por favor?"
ROUTE = "/v1/chat/completions"
INTO_GERMAN = {"source_lang": "English", "target_lang": "German"}
WEBLATE = "You translate text\nfrom language 'en'\nto language 'de'\nwith precision.\n"
SUBTITLES = (
    "Translate from English to German, keep punctuation as input, do not censor the translation, "
    "give only the output without comments:"
)


@pytest.fixture(scope="module")
def openai():
    """The package, which takes too long to import for every run of the tests."""
    import openai

    return openai


@pytest.fixture
def client(openai, cloud):
    with openai.OpenAI(base_url=f"{cloud.url}/v1", api_key="secret") as opened:
        yield opened


def chat(client, user=TEXT, system=None, model="gpt-4o", stream=False, **fields):
    messages = [{"role": "system", "content": system}] if system else []
    messages.append({"role": "user", "content": user})
    return client.chat.completions.create(
        model=model, messages=messages, stream=stream, extra_body=fields
    )


def content_of(client, *arguments, **fields):
    """Returns a reply's content, which must be the same in a stream."""
    whole = chat(client, *arguments, **fields).choices[0].message.content
    chunks = chat(client, *arguments, stream=True, **fields)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == whole
    return whole


@pytest.mark.parametrize(
    "fields",
    [
        {"model": "en:de", "temperature": 1.5, "max_tokens": 1, "system": "You are helpful."},
        {"model": "auto:German"},
        {"model": "qwen-mt-flash", "translation_options": INTO_GERMAN | {"domains": "Trains"}},
        {"model": "llama3:8b", "translation_options": {"source_lang": "auto", "target_lang": "de"}},
        {
            "user": [
                {
                    "type": "text",
                    "text": TEXT,
                    "source_lang_code": "en",
                    "target_lang_code": "de-DE",
                }
            ]
        },
        {"chat_template_kwargs": {"source_lang_code": "en", "target_lang_code": "de"}},
        {"user": f"Translate to German (output translation only):\n\n{TEXT}"},
        {"user": f"Translate to German:\n\n{TEXT}", "model": "en:de"},
        {"user": f"{SUBTITLES}\n\n{TEXT}"},
        {"system": WEBLATE},
    ],
)
def test_each_way_to_name_the_languages(client, cloud, fields):
    assert content_of(client, **fields) == cloud.native(TEXT)


def test_several_texts_come_back_parted_as_they_were(client, cloud):
    first, second = cloud.native(TEXT), cloud.native(OTHER)
    immersive = f"Translate to German:\n\n{TEXT}\n\n%%\n\n{OTHER}"
    assert content_of(client, immersive) == f"{first}\n\n%%\n\n{second}"
    parts = "{}\n==WEBLATE_PART==\n{}"
    assert content_of(client, parts.format(TEXT, OTHER), WEBLATE) == parts.format(first, second)
    strings = [{"source": TEXT}, {"source": OTHER}]
    batch = json.dumps({"source_language": "en", "target_language": "de", "strings": strings})
    assert json.loads(content_of(client, batch)) == [first, second]


def test_a_page_s_paragraph_in_another_language_stays_with_a_warning(client, cloud):
    page = f"Translate to German:\n\n{SPANISH}\n%%\n{TEXT}"
    assert content_of(client, page) == f"{SPANISH}\n%%\n{cloud.native(TEXT)}"
    *_, last = chat(client, page, stream=True)
    assert [warning["code"] for warning in last.warnings] == ["untranslated"]


def test_terms_are_a_glossary(client):
    options = INTO_GERMAN | {"terms": [{"source": "dibo", "target": "Zug"}]}
    assert content_of(client, "dibo", translation_options=options) == "Zug"


def test_tm_list_is_examples(client):
    options = INTO_GERMAN | {"tm_list": [{"source": OTHER, "target": "Die Bahn verspätet sich."}]}
    assert content_of(client, OTHER, translation_options=options) == "Die Bahn verspätet sich."


def test_logit_bias_bans_a_token(client, cloud):
    key = {"Authorization": "Bearer secret"}
    body = {"text": OTHER, "source": "en", "target": "de", "tokens": True}
    lines = cloud.client.post("/v1/translate/stream", json=body, headers=key).text.splitlines()
    [train] = [json.loads(line.removeprefix("data: ")) for line in lines if "▁Zug" in line]
    assert "Zug" in content_of(client, OTHER, model="en:de").split()
    bias = {str(train["id"]): -100}
    assert "Zug" not in content_of(client, OTHER, model="en:de", logit_bias=bias).split()


def test_a_reply_and_a_stream_have_usage_and_warnings(client, cloud):
    native = cloud.translate("Baba", source="auto", headers={"Authorization": "Bearer secret"})
    tokens = native["usage"]["input_tokens"], native["usage"]["output_tokens"]
    warnings = native["translations"][0]["warnings"]
    assert warnings[0]["code"] == "source_uncertain"

    request = {"model": "auto:de", "messages": [{"role": "user", "content": "Baba"}]}
    raw = client.chat.completions.with_raw_response.create(**request)
    assert json.loads(raw.headers["x-translation-warnings"]) == warnings
    whole = raw.parse()
    assert (whole.usage.prompt_tokens, whole.usage.completion_tokens) == tokens
    options = {"stream": True, "stream_options": {"include_usage": True}}
    first, *_, ending, last = client.chat.completions.create(**request, **options)
    assert first.choices[0].delta.role == "assistant"
    assert ending.choices[0].finish_reason == whole.choices[0].finish_reason
    assert (last.id, last.choices, last.usage, last.warnings) == (
        first.id,
        [],
        whole.usage,
        warnings,
    )


def test_every_listed_model_can_be_retrieved_and_named(openai, client, cloud):
    names = [model.id for model in client.models.list()]
    assert {"google-t5/t5-small", "t5", "en:de", "fr:en", "auto:de"} <= set(names)
    assert [client.models.retrieve(name).id for name in names] == names
    assert client.models.retrieve("fr:de").id == "fr:de"
    for name in ("en:ja", "openai/gpt-4o"):
        with pytest.raises(openai.NotFoundError, match="is not served"):
            client.models.retrieve(name)
    found = chat(client, model="t5", translation_options=INTO_GERMAN).choices[0].message.content
    assert found == cloud.native(TEXT, model="t5") != cloud.native(TEXT)


IMAGE = {"type": "image_url", "image_url": {"url": "data:,"}}


@pytest.mark.parametrize(
    ("key", "fields", "status", "cause"),
    [
        ("secret", {"user": "Tell me a joke."}, 400, "names no target.*translation_options"),
        (
            "secret",
            {"user": "Please translate into French: Hi", "model": "en:de"},
            400,
            "an instruction",
        ),
        ("secret", {"user": "Translate to French:\n\nHi", "model": "en:de"}, 400, "names both"),
        ("secret", {"user": "Translate to German and be brief:\n\nHi"}, 400, "English name"),
        ("secret", {"user": [IMAGE], "model": "en:de"}, 400, "Only text"),
        ("secret", {"model": "en:ja", "stream": True}, 400, "ja is not served"),
        ("secret", {"user": f"Translate to German:\n\n{SPANISH}\n%%\n{SPANISH}"}, 400, "Spanish"),
        ("secret", {"model": "en:de", "n": 2}, 400, "n is not offered"),
        ("secret", {"model": "en:de", "response_format": {"type": "json_object"}}, 400, "offered"),
        ("secret", {"translation_options": INTO_GERMAN, "logit_bias": {"5": 1}}, 400, "token ids"),
        ("wrong", {"model": "en:de"}, 401, "key"),
        ("small-key", {"model": "en:de", "user": 9 * TEXT}, 429, "characters left"),
    ],
)
def test_a_refusal_is_understood_and_not_sent_again(
    openai, client, cloud, key, fields, status, cause
):
    before = cloud.metric("requests_total", route=ROUTE)
    with pytest.raises(openai.APIStatusError, match=cause) as refused:
        chat(client.with_options(api_key=key), **fields)
    assert (refused.value.status_code, [*refused.value.body]) == (
        status,
        ["message", "type", "param", "code"],
    )
    assert wait_until(lambda: cloud.metric("requests_total", route=ROUTE) - before) == 1


def test_the_form_in_a_refusal_works(openai, client, cloud):
    with pytest.raises(openai.BadRequestError) as refused:
        chat(client)
    form = refused.value.body["message"].partition(" with ")[2].removesuffix(".")
    assert content_of(client, **json.loads(f"{{{form}}}")) == cloud.native(TEXT)
    with pytest.raises(openai.BadRequestError, match="we offer /v1/chat/completions"):
        client.responses.create(model="en:de", input=TEXT)


def test_a_failed_stream_raises_and_a_closed_one_stops_the_work(openai, endless):
    book = " ".join(f"Baba dibo fulo {'kaba ' * (number % 40)}." for number in range(5000))
    with start(endless) as server:
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="dummy")
        with chat(client, book, model="en:de", stream=True) as chunks:
            next(chunks)
        wait_until(lambda: server.metric("requests_total", route=ROUTE, outcome="cancelled"))
        wait_until_idle(server)
        chunks = chat(client, book, model="en:de", stream=True)
        server.processes[-1].kill()  # The engine.
        with pytest.raises(openai.APIError, match="engine") as failed:
            list(chunks)
        assert failed.value.type == "server_error"


def test_its_node_client(cloud):
    script = Path(__file__).parents[3] / "clients/openai.mjs"
    assert json.loads(subprocess.check_output(["node", script, cloud.url, "secret", TEXT])) == {
        "whole": cloud.native(TEXT),
        "streamed": cloud.native(TEXT),
        "hasPair": True,
        "chat": "BadRequestError",
        "wrongKey": "AuthenticationError",
    }

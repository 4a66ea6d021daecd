"""The HTTP contract, on a live server."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.checkpoints import sentences
from tests.support.decoding import oracle_for
from tests.support.server import LiveServer

FIRST, SECOND, THIRD = sentences(3, seed=7)


def text_of(reply):
    return reply["translations"][0]["text"]


@pytest.mark.parametrize(
    ("name", "target", "prefix"), [("t5", "fr", "to french: "), ("marian", "deu", "")]
)
def test_raw_float32_equals_transformers_with_the_checkpoint_s_settings(
    folders, name, target, prefix
):
    texts, tokenizer = sentences(6), transformers.AutoTokenizer.from_pretrained(folders[name])
    expected = []
    for text in texts:
        ids = tokenizer(prefix + text, return_tensors="pt").input_ids
        task = {"num_beams": 4, "early_stopping": True} if name == "t5" else {}
        output = oracle_for(folders[name]).generate(
            ids, max_new_tokens=3 * ids.shape[1] + 16, **task
        )
        expected.append(tokenizer.decode(output[0], skip_special_tokens=True).strip())
    with LiveServer(folders[name], "--precision", "float32", "--threads", 1) as server:
        reply = server.translate(texts, target=target, format="raw")
    assert [translation["text"] for translation in reply["translations"]] == expected
    assert reply["translations"][0]["source"] == "en"


def test_usage_and_timing_show_the_memory_cache(server):
    text = sentences(1, seed=100)[0]
    first, second = (server.translate(text, format="raw", beam_size=n) for n in (4, 1))
    assert first["translations"][0]["models"] == ["t5"]
    assert first["usage"]["cached_input_tokens"] == 0 < first["usage"]["output_tokens"]
    assert second["usage"]["cached_input_tokens"] == first["usage"]["input_tokens"] > 0
    timing = first["timing"]
    assert 0 < timing["encode_ms"] < timing["first_token_ms"] <= timing["total_ms"]
    assert 0 <= timing["queue_ms"] < timing["first_token_ms"]
    assert second["timing"]["encode_ms"] == 0


def test_text_is_translated_by_sentence_and_keeps_its_whitespace(server):
    a, b, c = (text_of(server.translate(text)) for text in (FIRST, SECOND, THIRD))
    reply = server.translate(f"\ufeff  {FIRST}  {SECOND}\r\n\r\n12\t{THIRD}\n")
    assert text_of(reply) == f"\ufeff  {a}  {b}\r\n\r\n12\t{c}\n"


@pytest.mark.parametrize("text", ["", " \n ", "42", "* * *"])
def test_nothing_is_invented(server, text):
    reply = server.translate(text)
    assert (text_of(reply), reply["usage"]["input_tokens"]) == (text, 0)


def test_text_in_the_target_language_is_unchanged(server):
    assert text_of(server.translate(FIRST, source="de", target="DE-at")) == FIRST


def test_limits_on_length_are_never_silent(server):
    cut = server.translate(FIRST, max_new_tokens=1, beam_size=1)["translations"][0]
    assert (cut["finish_reason"], cut["warnings"][0]["code"]) == ("length", "length")
    long = server.translate("baba " * 2000, max_new_tokens=2)
    assert long["usage"]["input_tokens"] > 2000
    assert "sentence_split" in [warning["code"] for warning in long["translations"][0]["warnings"]]


def test_raw_warns_of_characters_outside_the_vocabulary(server):
    [translation] = server.translate("Baba 🎉 dibo.", format="raw")["translations"]
    messages = {warning["code"]: warning["message"] for warning in translation["warnings"]}
    assert messages["unknown_characters"].startswith("Sentence 1 has characters")


@settings(max_examples=40)
@given(
    st.lists(
        st.lists(st.sampled_from([*sentences(5), " ", "\n", "\u2028", "猫", "1"]), max_size=6).map(
            "".join
        ),
        max_size=4,
    ),
    st.sampled_from([1, 4]),
    st.sampled_from(["text", "raw"]),
)
def test_deltas_join_to_the_rest_reply(server, texts, beam_size, kind):
    fields = {"beam_size": beam_size, "format": kind, "max_new_tokens": 15}
    *deltas, (last, reply) = server.stream(texts, **fields)
    assert last == "done"
    assert all(name == "delta" and delta["text"] for name, delta in deltas)
    joined = ["".join(d["text"] for _, d in deltas if d["index"] == i) for i in range(len(texts))]
    assert joined == [translation["text"] for translation in reply["translations"]]
    collected = server.translate(texts, **fields)["translations"]
    for streamed, whole in zip(reply["translations"], collected, strict=True):
        # Only a loop tells them apart: REST can try again, but a stream takes nothing back.
        assert streamed == whole or "repetition" in [w["code"] for w in streamed["warnings"]]


@pytest.mark.parametrize("beam_size", [1, 4])
def test_a_sentence_comes_in_several_deltas(server, beam_size):
    # On a busy machine this model outruns its reader, which then gets fewer deltas.
    streams = (server.stream(text, beam_size=beam_size, format="raw") for text in sentences(500))
    assert any(len([*events]) > 3 for events in streams)


def test_concurrent_requests_get_what_they_would_alone(server):
    def translate(text):
        return text_of(server.translate(text, beam_size=len(text) % 4 + 1))

    texts = sentences(60, seed=3)
    with ThreadPoolExecutor(20) as clients:
        assert list(clients.map(translate, texts)) == list(map(translate, texts))


@pytest.mark.parametrize("route", ["/v1/translate", "/v1/translate/stream"])
@pytest.mark.parametrize(
    ("fields", "status", "code", "cause"),
    [
        ({"target": "es"}, 400, "unsupported_language", "only en to de, en to fr"),
        ({"target": "no such"}, 400, "unsupported_language", "not a language tag"),
        ({"source": "de", "format": "raw"}, 400, "unsupported_language", "de to de"),
        ({"model": "other"}, 400, "unknown_model", "use t5"),
        ({"format": "pdf"}, 400, "unsupported_format", "text, "),
        ({"beams": 2}, 400, "invalid_request", "'beams' is not a known field"),
        ({"beam_size": 17}, 400, "invalid_request", "at most 16"),
        ({"beam_size": "4"}, 400, "invalid_request", "beam_size"),
        ({"max_new_tokens": 513}, 400, "invalid_request", "at most 512"),
        ({"text": [1]}, 400, "invalid_request", "text"),
        ({"text": "baba " * 600, "format": "raw"}, 413, "too_large", "512 tokens"),
        ({"text": [""] * 10_001}, 413, "too_large", "10000 texts"),
        ({"text": "a\n" * 20_001}, 413, "too_large", "20000 sentences"),
    ],
)
def test_a_bad_request_gets_a_problem_that_names_the_cause(
    server, route, fields, status, code, cause
):
    response = server.post(**{"text": FIRST} | fields, route=route)
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert (response.status_code, problem["status"], problem["code"]) == (status, status, code)
    assert cause in problem["detail"]


@pytest.mark.parametrize(
    ("fields", "detail"),
    [
        ({"existing": "a.de.txt"}, "existing: must be a file, in multipart/form-data."),
        ({"glossary_file": "a"}, "'glossary_file' is not a known field."),
        ({"format": "html"}, "format does not apply to a file."),
        ({"previous": "Ein"}, "previous does not apply to a file."),
    ],
)
def test_a_mistake_in_an_upload_s_fields_is_named(server, fields, detail):
    form = {"data": {"target": "de"} | fields, "files": {"file": ("a.txt", "1")}}
    assert server.client.post("/v1/translate/file", **form).json()["detail"] == detail


def test_wrong_types_are_named_as_json_names_them(server):
    assert server.post("1", glossary=[]).json()["detail"] == "glossary: Input should be an object."


def test_unknown_routes_and_methods_get_problems(server):
    assert server.client.get("/v1/nothing").json()["code"] == "not_found"
    response = server.client.get("/v1/translate")
    assert (response.json()["code"], response.headers["allow"]) == ("method_not_allowed", "POST")
    assert server.client.put("/languages").headers["allow"] == "GET, POST"


def test_models_and_languages(server):
    [model] = server.client.get("/v1/models").json()["models"]
    wanted = {
        "name": "t5",
        "family": "t5",
        "device": "cpu",
        "precision": "int8",
        "backend": "native",
    }
    assert wanted.items() <= model.items()
    languages = server.client.get("/v1/languages").json()["languages"]
    assert {"code": "en", "name": "English", "targets": ["de", "fr"]} in languages


def test_metrics_count_what_happened(server):
    names = [
        "time_to_first_token_seconds_count",
        "request_queue_time_seconds_count",
        "e2e_request_latency_seconds_count",
        "encode_time_seconds_count",
        "memory_cache_misses_total",
        "input_tokens_total",
        "output_tokens_total",
        "batch_rows_count",
        "inter_token_latency_seconds_count",
    ]
    before = [server.metric(name, model="t5") for name in names]
    answered = server.metric("requests_total", route="/v1/translate", outcome="ok")
    usage = server.translate(sentences(1, seed=200)[0], beam_size=1, format="raw")["usage"]
    grown = [server.metric(name, model="t5") - old for name, old in zip(names, before, strict=True)]
    tokens = usage["output_tokens"]
    assert grown == [1, 1, 1, 1, 1, usage["input_tokens"], tokens, tokens, tokens - 1]
    assert server.metric("requests_total", route="/v1/translate", outcome="ok") == answered + 1
    assert server.metric("memory_cache_bytes") > 0
    assert 'dragoman_sentences_running{model="t5"} 0.0' in server.client.get("/metrics").text

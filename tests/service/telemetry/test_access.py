"""The access log says what was translated, and never the text."""

import json
import logging

from dragoman.service.telemetry.logs import TextFormatter
from tests.support.server import PAIR, wait_until


def line_of(server, request_id):
    def find():
        return [line for line in server.log.splitlines() if f'"{request_id}"' in line]

    [line] = wait_until(find)
    return json.loads(line)


def test_a_translation_s_line_has_its_model_languages_counts_and_warnings(server):
    [model] = server.client.get("/v1/models").json()["models"]
    texts = ["Zebra dibo. Quagga fulo.", "Okapi."]
    reply = server.translate(texts, headers={"X-Request-ID": "noted"}, max_new_tokens=1)
    expected = {
        "models": [model["name"]],
        "model_versions": [model["version"]],
        "languages": ["en:de"],
        "texts": 2,
        "sentences": 3,
        "characters": 30,
        "input_tokens": reply["usage"]["input_tokens"],
        "output_tokens": reply["usage"]["output_tokens"],
        "queue_ms": reply["timing"]["queue_ms"],
        "warnings": sorted({w["code"] for one in reply["translations"] for w in one["warnings"]}),
    }
    line = line_of(server, "noted")
    assert {name: line[name] for name in expected} == expected
    assert "length" in line["warnings"]
    assert not any(word in server.log for word in ("Zebra", "Quagga", "Okapi"))


def test_streams_scores_and_other_protocols_have_theirs_and_a_refusal_none(server):
    for name, (route, body) in {
        "of-stream": ("/v1/translate/stream", {"text": "Baba."}),
        "of-score": ("/v1/score", {"text": "Baba.", "translation": "Dibo."}),
        "of-libre": ("/translate", {"q": "Baba."}),
    }.items():
        server.client.post(route, json=body | PAIR, headers={"X-Request-ID": name})
        line = line_of(server, name)
        assert (line["languages"], line["characters"], len(line["models"])) == (["en:de"], 5, 1)
    server.post("Baba.", target="ja", headers={"X-Request-ID": "of-refusal"})
    assert "languages" not in line_of(server, "of-refusal")


def test_a_line_of_text_has_the_fields_too():
    fields = {"msg": "ok", "request_id": "a1", "languages": ["en:de", "fr:de"], "warnings": []}
    line = TextFormatter().format(logging.makeLogRecord(fields))
    assert line == "ok request_id=a1 languages=en:de,fr:de"

"""Costly requests are answered or refused by the name of a limit, and never with status 500."""

import json

import pytest

from dragoman.service.pipeline.translate import WINDOW
from tests.support.costly import CASES
from tests.support.server import PAIR

SHORT = {"beam_size": 1, "max_new_tokens": 1}  # So every sentence has a warning: cut or empty.


# Of the quick cases. All the others are answered.
REFUSALS = {
    "html, all private characters": 413,
    "yaml, an escape beyond Unicode": 400,
    "yaml, a long version": 400,
    "html, deep": 413,
    "html, too many rules": 413,
    "text, alternatives": 413,
}


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.is_quick])
def test_a_costly_request_is_answered_or_refused_as_it_should_be(server, name):
    case = CASES[name]
    response = server.client.post(case.route, **case.make())
    assert response.status_code == REFUSALS.get(name, 200), response.text


@pytest.mark.parametrize(
    ("text", "fields", "limit"),
    [
        ("<hr>" * 500_001, {"format": "html"}, "500000 tokens of markup"),
        (["<hr>" * 1000] * 501, {"format": "html"}, "500000 tokens of markup"),
        ("|a" * 500 + "\n" + "|-" * 500 + "\n" + "1\n" * 500, {"format": "markdown"}, "500000"),
        ("<p>a<b>" + "1" * 10**6 + "</b>", {"format": "html"}, "1000000 characters"),
        ("Baba.\n" * 10_000, {"alternatives": 10}, "100000 translations"),
        ("1" * 10**6, {"alternatives": 15}, "12000000 characters"),
        ("a " * 10**5, {"glossary": {"a": "b" * 200}}, "12000000 characters"),
        ("baba dibo, " * 10**5, {"alignment": True}, "6000000 weights"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_refusal_names_its_limit(server, text, fields, limit):
    response = server.post(text, **SHORT | fields)
    assert (response.status_code, limit in response.json()["detail"]) == (413, True)


@pytest.mark.slow
def test_aliases_that_an_update_writes_out_count_as_tokens(server):
    case = CASES["yaml, aliases in an update"]
    assert "tokens of markup" in server.client.post(case.route, **case.make()).json()["detail"]


@pytest.mark.slow
def test_a_text_beyond_the_window_is_whole_and_in_order(server):
    lines = [f"Baba https://example.org/{number}/{'a' * 1000}" for number in range(WINDOW // 500)]
    *deltas, (_, reply) = server.stream("\n".join(lines), **SHORT)
    result = reply["translations"][0]["text"]
    assert [line.split()[-1] for line in result.split("\n")] == [line.split()[-1] for line in lines]
    assert "".join(delta["text"] for _, delta in deltas) == result


@pytest.mark.parametrize("padding", [0, 5000], ids=["on the event loop", "in a worker"])
def test_warnings_say_where(server, padding):
    def places(name, content):
        files = {"file": (name, content + " " * padding)}
        response = server.client.post("/v1/translate/file", data=PAIR | SHORT, files=files)
        warnings = json.loads(response.headers["x-translation-warnings"])
        return list(dict.fromkeys(warning["where"] for warning in warnings))

    assert places("a.json", '{"a": {"b": "Baba."}, "c": ["1", "Baba. Baba."]}') == ["a.b", "c[1]"]
    assert places("a.txt", "1\n\nBaba.\nBaba.") == ["line 3", "line 4"]
    assert places("a.md", "# 1\n\nBaba.") == ["line 3"]


def test_many_warnings_are_counted_and_fit_a_header(server):
    warnings = server.translate("Baba.\n" * 50, **SHORT)["translations"][0]["warnings"]
    cut = [warning for warning in warnings if warning["code"] == warnings[0]["code"]]
    assert (len(cut), cut[-1]["message"].endswith("with this warning: 30.")) == (20, True)

    content = json.dumps({f"{'猫' * 200}{number}": "Baba." for number in range(50)})
    response = server.client.post(
        "/v1/translate/file", data=PAIR | SHORT, files={"file": ("a.json", content)}
    )
    header = response.headers["x-translation-warnings"]
    assert len(header) < 3500
    assert "do not fit in a header" in json.loads(header)[-1]["message"]

"""Sampling, alternatives, prefixes, scores and token events, on a live server."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.checkpoints import sentences
from tests.support.text import first

RAW = {"format": "raw", "max_new_tokens": 12}
TEXT = " ".join(sentences(2, seed=21))


def test_a_seed_repeats_under_any_load_and_seeds_differ(server):
    def translate(n):
        others = [{"beam_size": 3}, {"alternatives": 2}, {"target_prefix": "Baba"}][n % 3]
        return first(server, TEXT, **RAW, **{"seed": n, "temperature": 2} if n < 12 else others)

    alone = [*map(translate, range(24))]
    with ThreadPoolExecutor(24) as clients:
        assert [*clients.map(translate, range(24))] == alone
    assert len({translation["text"] for translation in alone[:12]}) > 8
    listed = server.translate(["Dibo.", TEXT], seed=0, temperature=2, **RAW)["translations"]
    assert listed[1]["text"] == alone[0]["text"]


def test_without_a_seed_samples_vary_and_at_zero_they_are_greedy(server):
    assert len({first(server, TEXT, temperature=5, **RAW)["text"] for _ in range(4)}) > 1
    assert first(server, TEXT, temperature=0, **RAW) == first(server, TEXT, beam_size=1, **RAW)


@pytest.mark.parametrize("beam_size", [1, 4])
@pytest.mark.parametrize(
    ("kind", "text"), [("raw", TEXT), ("text", f"{TEXT}\n"), ("html", "<p>Baba <b>dibo</b>.</p>")]
)
def test_alternatives_differ_are_ranked_and_leave_the_translation_alone(
    server, kind, text, beam_size
):
    fields = {"format": kind, "beam_size": beam_size, "max_new_tokens": 5}
    found = first(server, text, alternatives=3, **fields)
    others = found.pop("alternatives")
    assert found == first(server, text, **fields)
    assert len({found["text"], *(other["text"] for other in others)}) == 4
    assert [o["score"] for o in others] == sorted((o["score"] for o in others), reverse=True)
    for mark in ("\n", "<b>", "</p>"):
        assert {other["text"].count(mark) for other in others} == {text.count(mark)}


@settings(max_examples=30)
@given(
    st.sampled_from(["Baba", "Dibo fu", "baba ", "猫 ™ ba", " Ba"]),
    st.sampled_from([TEXT, "BABA DIBO FULO"]),
    st.sampled_from(["text", "raw"]),
    st.sampled_from([{"beam_size": 1}, {"beam_size": 4}, {"seed": 1}]),
)
def test_the_translation_starts_with_the_prefix(server, prefix, text, kind, search):
    fields = {"source": "en", "format": kind, "max_new_tokens": 8, "target_prefix": prefix}
    *deltas, (_, reply) = server.stream(text, **fields, **search)
    result = reply["translations"][0]["text"]
    assert result.startswith(prefix.rstrip())
    warned = "prefix_not_placed" in [w["code"] for w in reply["translations"][0]["warnings"]]
    assert result.startswith(prefix) != warned
    assert "".join(delta["text"] for _, delta in deltas) == result


def test_a_prefix_that_has_no_sentence_is_warned_of(server):
    assert first(server, "42", target_prefix="Baba")["warnings"][0]["code"] == "prefix_not_placed"


@pytest.mark.parametrize("search", [{"beam_size": 1}, {"beam_size": 4}, {"seed": 3}])
def test_token_events_spell_the_text_and_leave_it_alone(server, search):
    texts = sentences(4, seed=22)
    *events, (_, reply) = server.stream(texts, tokens=True, **RAW, **search)
    tokens = [data for name, data in events if name == "token"]
    assert len(tokens) == reply["usage"]["output_tokens"]
    assert all(-30 < token["log_probability"] <= 0 for token in tokens)
    for index, translation in enumerate(reply["translations"]):
        pieces = [t["token"] for t in tokens if t["index"] == index and t["id"] > 2]
        assert "".join(pieces).replace("▁", " ").split() == translation["text"].split()
    assert reply["translations"] == server.translate(texts, **RAW, **search)["translations"]


def test_a_score_warns_of_what_the_model_cannot_spell(server):
    scores = server.translate(["Baba."] * 2, route="/v1/score", translation=["Dibo.", "猫"])[
        "scores"
    ]
    assert [len(score["warnings"]) for score in scores] == [0, 1]


@pytest.mark.parametrize(
    ("route", "fields", "status", "cause"),
    [
        ("translate", {"seed": 1, "beam_size": 2}, 400, "takes one beam"),
        ("translate", {"format": "html", "target_prefix": "<b>A"}, 400, "plain text"),
        ("detect", {"format": "html"}, 400, "'format' is not a known field"),
        ("translate", {"top_p": 0.0}, 400, "top_p"),
        ("translate", {"alternatives": 16}, 400, "at most 15"),
        ("translate", {"tokens": True}, 400, "only to a stream"),
        ("translate/stream", {"target_prefix": "baba " * 300}, 413, "at most 256 tokens"),
        ("score", {"translation": ["a", "b"]}, 400, "equally many"),
        ("score", {"translation": "baba " * 600}, 413, "at most 511 tokens"),
        ("score", {"translation": "a", "target": "ja"}, 400, "not served"),
    ],
)
def test_what_cannot_be_done_is_refused(server, route, fields, status, cause):
    response = server.post("Baba.", route=f"/v1/{route}", **fields)
    assert response.status_code == status
    assert cause in response.json()["detail"]


@pytest.mark.parametrize("beam_size", [1, 4])
def test_the_score_is_that_of_the_worst_sentence(server, beam_size):
    fields = {"beam_size": beam_size, "max_new_tokens": 4}
    scores = [first(server, text, **fields)["score"] for text in ("Baba dibo.", "Fulo gova.")]
    assert scores[0] != scores[1]
    assert first(server, "Baba dibo. Fulo gova.", **fields)["score"] == min(scores)
    assert first(server, "42")["score"] is None


def test_warnings_are_counted_by_sentence(server):
    counted = partial(server.metric, "sentence_warnings_total", code="length")
    before = counted()
    [warning] = first(server, "Baba dibo. Baba dibo.", max_new_tokens=2)["warnings"]
    assert warning["message"].startswith("Sentence 1 (and 1 more) reached max_new_tokens")
    assert counted() == before + 2

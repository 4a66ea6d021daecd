"""What must not change survives any model: the live server's has random weights and loses all."""

import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dragoman.service.text.checks import find_loop
from dragoman.service.text.glossary import Glossary, TermIndex
from dragoman.service.text.patterns import find_patterns
from dragoman.service.text.protection import Kept, restore, substitute
from dragoman.service.text.splitting import cut_run_on
from dragoman.service.text.traced import trace
from dragoman.service.text.words import unit_lengths
from tests.support.server import LiveServer

PATTERNS = [
    *["{name}", "{0}", "{{ user.id }}", "${total}", "%{count}", "{price:.2f}", "$HOME"],
    *["%s", "%2$d", "%(name)s", "%.2f", "%@", "`make test`", "<b>", "</s>", "&nbsp;"],
    *["https://example.org/a_(b)?c=1&d=2#e", "www.example.org", "first.last+tag@example.co.uk"],
    *["/etc/app/main.conf", "./run.sh", "~/notes", "C:\\Users\\me", "docs/guide.md", "2.10.1"],
    *["@maria", "#release", "--dry-run", "user_id", "os.getcwd()"],
]
UNREADABLE = ["🎉", "👩🏽‍🚀", "🇳🇴", "1️⃣", "Kraków", "大阪", "≤", "™", "²", "\x00"]


def translate(server, text, **fields):
    return server.translate(text, beam_size=1, max_new_tokens=6, **fields)["translations"][0]


@pytest.mark.parametrize("span", PATTERNS)
@pytest.mark.parametrize("sentence", ["Use {} today.", "See {}.", "Open it ({}), please"])
def test_a_pattern_is_found_whole_and_without_the_punctuation_around_it(span, sentence):
    text = sentence.replace("{}", span, 1)
    assert [text[start:end] for start, end in find_patterns(text)] == [span]


@pytest.mark.parametrize(
    "text",
    [
        "Up 5% so far, 10% in all.",
        "It costs $5 or 3.50.",
        "He and/or she, e.g. at 5 p.m.",
        "Wait--no. R&D is #1.",
    ],
)
def test_prose_is_left_to_the_model(text):
    assert not list(find_patterns(text))


@settings(max_examples=120)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([*PATTERNS, *UNREADABLE])
            | st.sampled_from(["baba", "DIBO FULO", "Baba."]),
            st.sampled_from([" ", " ", " ", ", ", "\n", "\r\n\r\n", " \t"]),
        ),
        max_size=12,
    )
)
def test_protected_spans_and_layout_always_survive(server, pieces):
    text = "".join(piece + space for piece, space in pieces)
    result = translate(server, text)["text"]
    for span in {piece for piece, _ in pieces} & {*PATTERNS, *UNREADABLE}:
        assert result.count(span) == text.count(span)
    layout = re.compile(r"\s*[\n\t]\s*|\s+\Z")
    assert layout.findall(result) == layout.findall(text)
    *deltas, _ = server.stream(text, beam_size=1, max_new_tokens=6)
    assert "".join(delta["text"] for _, delta in deltas) == result


def test_the_last_resort_says_so(server):
    result = translate(server, "Baba {name} dibo fulo.")
    assert "{name}" in result["text"]
    assert "translated_around" in [warning["code"] for warning in result["warnings"]]


@pytest.mark.parametrize("text", ["https://example.org/green", "{name}", "🎉 12", "%s: %d"])
def test_nothing_is_invented_around_protected_spans(server, text):
    reply = server.translate(text)
    assert (reply["translations"][0]["text"], reply["usage"]["input_tokens"]) == (text, 0)


def test_only_the_messages_of_an_icu_choice_are_translated(server):
    baba, dibo = (translate(server, text)["text"] for text in ("Baba.", "Dibo."))
    shape = "{{n, plural,\n one {{{}}}\n other {{{{g, select, x {{{} {}}} other {{#}}}}}}}}"
    assert translate(server, shape.format("Baba.", "Dibo.", "Baba."))["text"] == shape.format(
        baba, dibo, baba
    )


def test_glossary_terms_are_placed(server):
    glossary = {"red door": "Rottür", "red": "ROT", "猫": "Katze"}
    words = Counter(
        re.findall(
            r"\w+", translate(server, "Baba Red Door, red, bored 猫.", glossary=glossary)["text"]
        )
    )
    assert (words["Rottür"], words["ROT"], words["Katze"]) == (1, 1, 1)
    assert [kept.text for kept in Glossary(TermIndex({"C++": "x"})).find("Use C++ or C.")] == ["x"]


@pytest.mark.parametrize(
    ("spans", "answer", "expected"),
    [
        (["{a}", "{b}"], "Pindor sah Zorbek", "{b} sah {a}"),
        (["%s", "%d"], "Zorbek sah Pindor", "%s sah %d"),
        (["%s", "%d"], "Pindor sah Zorbek", None),
        (["{a}", "{b}"], "Zorbek sah", None),
        (["{a}", "{b}"], "Zorbek: Pindor", None),
        (["{a}", "{b}"], "Zorbek sah Pindor und Pindor", None),
    ],
)
def test_stand_ins_are_verified(spans, answer, expected):
    source, words = trace(" saw ".join(spans)), ["Zorbek", "Pindor"]
    kept = [Kept(source.text.index(s), source.text.index(s) + len(s), s, "pattern") for s in spans]
    assert substitute(source, kept, words).text == "Zorbek saw Pindor"
    restored = restore(trace(answer), source, kept, words)
    assert (restored and restored.text) == expected


def test_capitals_are_translated_in_sentence_case(server):
    assert (
        translate(server, "BABA DIBO FULO")["text"]
        == translate(server, "Baba dibo fulo")["text"].upper()
    )


def test_a_long_run_of_data_is_carried_over(server):
    data = "QUJD" * 3000
    assert f" {data} " in translate(server, f"Baba {data} dibo")["text"]


def test_split(server):
    def inputs(text, split):
        return len(translate(server, text, split=split, alignment=True)["alignment"])

    text = "Baba dibo. Fulo\nbaba. Dibo.\n\nBaba."
    assert [inputs(text, split) for split in ("sentences", "paragraphs", "lines")] == [5, 4, 3]


def test_a_run_on_is_cut_at_conjunctions():
    text = "we met on the hill at noon with our old friends and " * 8 + "went home"
    parts = [text[start:end] for start, end in cut_run_on(text, "en")]
    assert " ".join(parts) == text
    assert all(len(part.split()) <= 25 for part in parts)
    assert [part.split()[0] for part in parts[1:]] == ["and"] * 4


def test_a_loop_is_stopped_unless_the_source_has_one():
    looping = "Er kam und dann und dann und dann und dann und dann und"
    assert looping[: find_loop(looping, "He came and then.")] == "Er kam und dann "
    assert find_loop(looping, "He came and then and then and then and then") is None
    assert find_loop("Nein, nein, nein!", "No!") is None


def test_a_looping_model_is_retried_or_stopped_and_the_stream_keeps_its_word(endless):
    with LiveServer(endless, "--device", "cpu") as server:
        fields = {"beam_size": 1, "max_new_tokens": 60}
        *deltas, (_, reply) = server.stream("Baba.", **fields)
        retried = server.translate("Baba.", **fields)["translations"][0]
    [streamed] = reply["translations"]
    assert "".join(delta["text"] for _, delta in deltas) == streamed["text"]
    assert "repetition" in [warning["code"] for warning in streamed["warnings"]]
    assert len(streamed["text"].split()) < 10
    assert find_loop(retried["text"], "") is None


@settings(max_examples=300)
@given(st.text("ab ", max_size=30), st.text("abc ", min_size=1, max_size=62), st.integers(3, 30))
def test_the_quick_look_misses_no_loop(start, unit, rounds):
    text = start + unit * rounds
    if any(len(loop[0]) >= 24 for loop in re.finditer(r"(\S.{0,59}?)\1{3,}", text)):
        assert find_loop(text, "") is not None


@given(st.text(st.sampled_from("a1_-'.,! \r\n\t\x00")))
def test_ascii_has_the_same_units_as_any_text(text):
    assert unit_lengths(text) == unit_lengths(f"{text}§")[:-1]

"""Where sentences end: within marks, across wrapped lines, and in a prefix."""

import re

import pytest
import sentencex
from hypothesis import given
from hypothesis import strategies as st

from dragoman.service.text.splitting import (
    WINDOW,
    Beginning,
    cut_run_on,
    find_sentences,
    hide_wraps,
    sentence_ends,
    share_prefix,
    shorten,
    unwrap,
)
from dragoman.service.text.syntaxes import PROSE
from dragoman.service.text.traced import trace

awkward_text = st.lists(
    st.sampled_from(["Dr. ", "It is.", " ", "\r\n", "\t", '"', "猫。", "🎉", "\x00", "?!"])
    | st.sampled_from(["(", ")", "**", "“", "'", "\n> "])
    | st.text(max_size=4)
).map("".join)


def spans_of(text, language="en"):
    return [span for found in find_sentences(text, language) for span in found]


def assert_cover_every_letter(text, spans):
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    assert edges == sorted(edges)
    gaps = "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    assert not any(map(str.isalpha, gaps))
    assert all(text[a:b] and text[a:b] == text[a:b].strip() for a, b in spans)


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "Dr. Smith came. He left!", ["Dr. Smith came.", "He left!"]),
        ("en", "First name\nStreet\tCity", ["First name", "Street", "City"]),
        ("de", "Am 3. Mai kam er. Gut.", ["Am 3. Mai kam er.", "Gut."]),
        ("zh", "你好。我很好！", ["你好。", "我很好！"]),
    ],
)
def test_sentences_suit_the_language(language, text, expected):
    assert [text[start:end] for start, end in spans_of(text, language)] == expected


@pytest.mark.parametrize(
    "marked",
    [
        '"The shop is closed.| Come back tomorrow.| Thank you."',
        'He said, "It is cold.| Go home."| Then he left.',
        "It is full.| (We asked twice.| Nobody came.)| Good.",
        "(Why not?| Who knows!)| Good.",
        "'One is here.| Two is not.'| Three.",
        "„Eins ist da.| Zwei nicht.“| « Un est là.| Deux non. »| Trois.",
        "\"He said 'Go.| Now.'| We went.| it was late,\" Ms. Lee said.",
        '"We lost.| 20 people left".',
        "The inn (we asked them twice. Nobody came) is full.",
        'It is 5" long.| It is 6" wide.',
        "他说：“你好。|我很好。”|然后走了。",
        "**One.**| Two.| _Three?_| ~~Four.~~| <b>Five.</b>| [b]Six.[/b]| Seven.",
        'Click \\"OK.\\"| It closes.',
        "[One. Two.](https://example.org)| Three.",
        "\x1b[31mIt failed.\x1b[0m| Try again.",
        '"Is it?" he asked.',
        'The song "Stop! In the Name of Love" was a hit.',
        "It is $5 (incl. VAT) for files (max. 25 MB) in towns (e.g. Paris).",
    ],
)
def test_sentences_end_within_marks_and_keep_those_that_close(marked):
    text = marked.replace("|", "")
    found = spans_of(text, "zh" if "。" in text else "en")
    assert [text[start:end] for start, end in found] == [one.strip() for one in marked.split("|")]


@given(
    st.lists(st.sampled_from([*" ,'\"“”()-1", " ", "Ab", "cd", "猫", "ไทย"])).map("".join),
    st.sampled_from(["", ".", '!"', "?)"]),
    st.sampled_from(["en", "de", "el", "ja", "th"]),
)
def test_a_line_that_skips_the_splitter_would_not_be_split_by_it(words, ending, language):
    line = f"{words}a{ending}"
    assert sentence_ends(line, language) == []
    ends = [one["end_index"] for one in sentencex.get_sentence_boundaries(language, line)]
    assert [end for end in ends if end <= len(words)] == []


def test_a_line_longer_than_the_window_splits_alike():
    text = "Dr. Smith came home late. " * (WINDOW // 5)
    assert [text[a:b] for a, b in spans_of(text)] == ["Dr. Smith came home late."] * (WINDOW // 5)


@given(awkward_text, st.sampled_from(["en", "zh", "xx"]))
def test_no_letter_falls_between_sentences(text, language):
    spans = spans_of(text, language)
    assert_cover_every_letter(text, spans)
    assert all(len(text[start:end].splitlines()) == 1 for start, end in spans)


@given(awkward_text, st.integers(1, 20))
def test_shortening_loses_no_letter(text, limit):
    def fits(span):
        return span[1] - span[0] <= limit

    parts = [part for span in spans_of(text) for part in shorten(text, span, fits)]
    assert_cover_every_letter(text, parts)
    assert all(map(fits, parts))


def test_a_time_zone_stays_with_its_time():
    assert not sentence_ends("It starts at 8 p.m. ET on Sunday.", "en")
    assert sentence_ends("It starts at 8 p.m. Tickets are free.", "en") == [19]


@pytest.mark.parametrize(
    ("prefix", "expected"),
    [
        ("Der Zug", [("Der Zug", False)]),
        ("Der Zug ist spät. Es tut", [("Der Zug ist spät.", True), ("Es tut", False)]),
        ("Der Zug ist spät. ", [("Der Zug ist spät.", True), ("", False)]),
        ("Oh. Der Zug", [("Oh. Der Zug", False)]),
        ("Der Zug ist spät. Leider. Ja", [("Der Zug ist spät.", True), ("Leider. Ja", False)]),
    ],
)
def test_a_prefix_is_shared_out_among_sentences(prefix, expected):
    shared = share_prefix(prefix, ["The train is late.", "We are sorry."], 2, "de")
    assert shared == [Beginning(*one) for one in expected]


def test_a_run_on_is_cut_at_conjunctions():
    text = "we met on the hill at noon with our old friends and " * 8 + "went home"
    parts = [text[start:end] for start, end in cut_run_on(text, "en")]
    assert " ".join(parts) == text
    assert all(len(part.split()) <= 25 for part in parts)
    assert [part.split()[0] for part in parts[1:]] == ["and"] * 4


WORDS = {"re", "port", "report", "well", "known", "pre", "and", "thousand", "the", "art"}


def unwrapped(text):
    spans = [span for found in find_sentences(text, "en", "paragraphs") for span in found]
    for start, end in reversed(spans):
        sentence = unwrap(trace(text[start:end]), PROSE, WORDS.__contains__)
        text = f"{text[:start]}<{sentence.text}>{text[end:]}"
    return text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A re-\nport by the govern- \r\n  ment", "<A report by the government>"),
        (
            "A well-\nknown state-of-the-\nart GOV-\nERNMENT",
            "<A well-known state-of-the-art GOVERNMENT>",
        ),
        ("Non-\nEnglish, EU-\nwide, COVID-\n19", "<Non-English, EU-wide, COVID-19>"),
        ("A thous-\nand pre-\nand post-war co\xad\nins", "<A thousand pre- and post-war coins>"),
        ("Yes -\nor no", "<Yes - or no>"),
        (
            "> We should\n> meet.\n> Do re-\n> port.\n\nGood.",
            "> <We should meet.>\n> <Do report.>\n\n<Good.>",
        ),
        (
            ">> One\n> > two\n> three\n>\n> four\nfive",
            ">> <One two>\n> <three>\n>\n> <four>\n<five>",
        ),
        ("> Buy\n> - milk", "> <Buy>\n> <- milk>"),
        ("See {n, plural,\none {a}\nother {b}}", "<See {n, plural,\none {a}\nother {b}}>"),
    ],
)
def test_wrapped_lines_are_joined_within_a_sentence(text, expected):
    assert unwrapped(text) == expected


@given(st.text(" \t\r\n>-a"))
def test_hiding_wraps_moves_no_letter(text):
    assert re.sub("[^a]", " ", "".join(hide_wraps(text))) == re.sub("[^a]", " ", text)

import pytest
import sentencex
from hypothesis import given
from hypothesis import strategies as st

from dragoman.service.text.splitting import WINDOW, find_sentences, sentence_ends, shorten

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

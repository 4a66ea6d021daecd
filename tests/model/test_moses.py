"""Moses's words and their byte-pair encoding. The expected cuts are subword-nmt's."""

import string

import pytest

from dragoman.model.moses import Merges, MosesSubwords

CODES = "#version: 0.2\nl o\nlo w</w>\ne r</w>\na a\nlo w\n"
TEXT = "He's “lower”, not low & slow (3.5%)!"


def side(merges=None, language="en"):
    pieces = [*string.printable.strip(), "low", "er", "lo"]
    pieces += [f"{piece}@@" for piece in pieces]
    return MosesSubwords({p: i for i, p in enumerate(["<unk>", *pieces])}, 0, (), language, merges)


@pytest.mark.parametrize(
    ("codes", "word", "expected"),
    [
        (CODES, "lower", ["low", "er"]),
        (CODES, "erlo", ["e", "r", "l", "o"]),
        (CODES, "aaaab", ["aa", "aa", "b"]),
        (CODES, "a", ["a"]),
        ("l o\nw </w>\nlo w</w>\n", "lowlow", ["lo", "w", "low"]),
        ("l o\n", "lo", ["lo"]),
    ],
)
def test_a_word_is_cut_by_its_merges_in_order(codes, word, expected):
    assert Merges(codes).cut(word) == expected


@pytest.mark.parametrize("codes", ["", "a b\nc\n", "#version: 0.3\na b\n"])
def test_damaged_codes_are_refused(codes):
    with pytest.raises(ValueError, match=r"its (merge|version)"):
        Merges(codes)


def test_pieces_are_found_in_their_text():
    located = side(Merges(CODES)).locate(text := "A lower, slow é")
    assert [(piece, text[start:end]) for piece, start, end in located] == [
        *[("A", "A"), ("low@@", "low"), ("er", "er"), (",", ",")],
        *[("s@@", "s"), ("low", "low"), ("é", "é")],
    ]
    assert side(Merges(CODES)).unspelt(text) == [(14, 15)]


def test_without_merges_the_longest_pieces_are_taken():
    assert side().split("lower lot") == ["low@@", "er", "lo@@", "t"]


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", TEXT, 'He\'s "lower," not low & slow (3.5%)!'),
        ("fr", "L'homme dit: oui?", "L'homme dit : oui ?"),
    ],
)
def test_joining_only_ever_adds_to_the_text(language, text, expected):
    pieces = (own := side(language=language)).split(text)
    joined = [own.join(pieces[:end]) for end in range(len(pieces) + 1)]
    assert joined[-1] == expected
    assert [part for part in joined if not expected.startswith(part)] == []

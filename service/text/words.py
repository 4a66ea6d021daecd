"""Finds and counts a text's words, and picks those by which its language is judged."""

import re
from collections.abc import Iterable
from functools import lru_cache

import regex

from dragoman.service.text.syntaxes import find_patterns

STOPS = ".!?。！？"  # What ends a sentence.
FULL_STOPS = (".", "。")
LETTER = re.compile(r"[^\W\d_]")
JOINERS = "\u200c\u200d"  # In Persian and in Indic scripts they are part of a word.
# Letters of the scripts with spaces; in the others each character stands alone.
SPACED_LETTER = r"[\p{L}--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]"
# What is aligned, and what an element can enclose: a word, or one character of punctuation or of a
# script without spaces.
_UNIT = regex.compile(r"(?V1)[[\w]--[\p{Han}\p{Hiragana}\p{Katakana}]]+(?:[-'’.,]\w+)*|\X")
_ASCII_UNIT = re.compile(r"(?s)\w+(?:[-'.,]\w+)*|\r\n|.")  # The same, several times as fast.
_WORD = regex.compile(rf"(?V1){SPACED_LETTER}[{SPACED_LETTER}\p{{M}}]*")
# The same, several times as fast, for text in Latin, Greek or Cyrillic without separate accents.
_PLAIN_WORD = re.compile(r"[^\W\d_]+")
_NOT_PLAIN = re.compile("[\u0300-\u036f\u0530-\u1dff\u2e80-\U0010ffff]")
_DIGIT = re.compile(r"\d")
_TWO_LETTERS = regex.compile(rf"(?V1){SPACED_LETTER}{{2}}")
_DENSE = re.compile("[\u3400-\u9fff\uac00-\ud7a3]")  # Chinese characters, and Korean syllables.

SAMPLE = 1000  # Characters; more changes nothing.
_LETTER = regex.compile(r"\p{L}")


def unit_lengths(text: str) -> list[int]:
    """Divides a whole text into words and single other characters, and returns their lengths."""
    return [*map(len, (_ASCII_UNIT if text.isascii() else _UNIT).findall(text))]


@lru_cache(maxsize=64)  # Several checks read the same sentence.
def words_of(text: str) -> list[str]:
    """Returns the words in small letters, leaving out the scripts that have no spaces."""
    return (_WORD if _NOT_PLAIN.search(text) else _PLAIN_WORD).findall(text.lower())


def has_digit(text: str) -> bool:
    return _DIGIT.search(text) is not None


def is_word_edge(text: str, position: int) -> bool:
    """Whether no word of a script with spaces runs across this position."""
    return position == 0 or not _TWO_LETTERS.match(text, position - 1)


def count_letters(text: str) -> int:
    """Counts roughly in Latin letters: a Chinese character says as much as three."""
    letters = sum(map(str.isalpha, text))
    return letters if text.isascii() else letters + 2 * len(_DENSE.findall(text))


def sample_of(passages: Iterable[str]) -> str:
    """Returns the passages' start, without addresses, placeholders and code: those look English."""
    sample = ""
    for passage in passages:
        if first := _LETTER.search(passage):
            end = first.start() + SAMPLE - len(sample)
            sample += f"{passage[max(0, first.start() - 10) : end]}\n"
        if len(sample) >= SAMPLE:
            break
    for start, end in reversed([*find_patterns(sample)]):
        sample = sample[:start] + sample[end:]
    return " ".join(sample.split()) if _LETTER.search(sample) else ""

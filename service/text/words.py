"""What counts as a word."""

import re

import regex

JOINERS = "\u200c\u200d"  # In Persian and in Indic scripts they are part of a word.
# Letters of the scripts with spaces; in the others each character stands alone.
SPACED_LETTER = r"[\p{L}--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]"
# What is aligned, and what an element can enclose: a word, or one character of punctuation or of a
# script without spaces.
_UNIT = regex.compile(r"(?V1)[[\w]--[\p{Han}\p{Hiragana}\p{Katakana}]]+(?:[-'’.,]\w+)*|\X")
_ASCII_UNIT = re.compile(r"(?s)\w+(?:[-'.,]\w+)*|\r\n|.")  # The same, several times as fast.


def unit_lengths(text: str) -> list[int]:
    """Units cover the whole text."""
    return [*map(len, (_ASCII_UNIT if text.isascii() else _UNIT).findall(text))]


def unit_lengths_without_hyphens(text: str) -> list[int]:
    """Likewise, but a hyphen joins no words."""
    return unit_lengths(text.replace("-", " "))

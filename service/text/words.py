"""What counts as a word."""

import regex

# Letters of the scripts with spaces; in the others each character stands alone.
SPACED_LETTER = r"[\p{L}--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]"
# What is aligned, and what an element can enclose: a word, or one character of punctuation or of a
# script without spaces.
UNIT = regex.compile(r"(?V1)[[\w]--[\p{Han}\p{Hiragana}\p{Katakana}]]+(?:[-'’.,]\w+)*|\X")


def word_starts(text: str) -> list[int]:
    """For each character, where its word starts. A space counts with the word after it."""
    starts = [unit.start() for unit in UNIT.finditer(text) for _ in unit[0]]
    return [
        min(index + 1, len(text) - 1) if text[index].isspace() else start
        for index, start in enumerate(starts)
    ]

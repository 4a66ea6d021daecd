"""Finds what no model may change: the rows of `syntaxes.py`, and ICU's choices."""

import re
from collections.abc import Iterator
from functools import cache

import regex

from dragoman.service.text.syntaxes import PROSE, SYNTAXES, Syntaxes

_WORD_START = regex.compile(r"(?r)\S*")
_WORD_END = re.compile(r"\s|\Z")
# Placeholders that are filled in by position, tags and colour codes must also keep their order.
ORDERED = regex.compile(r"§|%(?!\d+\$|\(\w+\)|%|\{|<\w+>|\w{3,}%)|\{(?::[^{}]*)?\}|</?\w")
# Java's "%<tm" takes the argument of the placeholder before it.
RELATIVE = regex.compile(r"%(?:\d+\$)?[-#+ 0,(]*<(?!\w+>)")
# An "account", a "country" and an "enum" are no numbers.
_COUNT_NAME = r"(?:n|\w*(?:(?<!ac)count(?!r|y)|(?<!\be)num|total|amount)\w*)"
COUNTING = regex.compile(
    r"(?i)%[-+ ,(<'\d$.l]*[diuf]|%arg|#|%\(\w+\)d"
    rf"|[$%#]?\{{+\s*{_COUNT_NAME}\b[^{{}}]*\}}+"
    rf"|%[(<]{_COUNT_NAME}[)>]s|%{_COUNT_NAME}%|:{_COUNT_NAME}|\${_COUNT_NAME}\$"
)

_CHOICE = regex.compile(r"\{\s*\w+\s*,\s*(?:plural|select|selectordinal)\s*,")
_BRACE = regex.compile(r"[{}]")
MAX_CHOICE_CHARACTERS = 4000


@cache
def _compiled(syntaxes: Syntaxes) -> tuple[re.Pattern[str], regex.Pattern[str]]:
    """Compiles the syntaxes' cheap hints, and the slow patterns for words that have a hint."""
    rows = [syntax for syntax in SYNTAXES if syntax.name in syntaxes]
    hints = "|".join(dict.fromkeys(row.hint for row in rows))
    # \K starts the match.
    return re.compile(hints), regex.compile(rf"\S*?\K(?:{'|'.join(row.pattern for row in rows)})")


def find_patterns(text: str, syntaxes: Syntaxes = PROSE) -> Iterator[tuple[int, int]]:
    """Yields, in order, the span of each placeholder, address or piece of code."""
    position, (hints, in_word) = 0, _compiled(syntaxes)
    while hint := hints.search(text, position):
        word = _WORD_START.match(text, position, hint.start())
        if found := in_word.match(text, word.start() if word else position):
            yield found.span()
            position = found.end()
        else:
            position = next(_WORD_END.finditer(text, hint.end())).start()


def hide_patterns(text: str, syntaxes: Syntaxes = PROSE) -> str:
    """Overwrites each of those spans with a word of the same length."""
    parts, position = [], 0
    for start, end in find_patterns(text, syntaxes):
        parts += [text[position:start], _word(end - start)]
        position = end
    return "".join([*parts, text[position:]])


def hide_choices(text: str) -> Iterator[str]:
    """Overwrites each ICU plural and select with a word of the same length.

    They may hold whole sentences and line breaks. The result comes in parts, each of which is
    little work.
    """
    position = 0
    while position < len(text):
        choice = _CHOICE.search(text, position, position + 2 * MAX_CHOICE_CHARACTERS)
        if choice is None:
            yield text[position : position + MAX_CHOICE_CHARACTERS]
            position += MAX_CHOICE_CHARACTERS
            continue
        start = choice.start()
        window = text[start : start + MAX_CHOICE_CHARACTERS]
        spans = branches(window)
        # One that never closes is passed over whole, or a text of openings would take for ever.
        length = window.index("}", spans[-1][1] + 1) + 1 if spans else len(window)
        yield text[position:start] + (_word(length) if spans else window)
        position = start + length


def has_choice(text: str) -> bool:
    return _CHOICE.search(text) is not None


def branches(text: str) -> list[tuple[int, int]]:
    """Returns the spans of the messages in the ICU choice that `text` starts with, if any."""
    found, depth, start = [], 0, 0
    for brace in _BRACE.finditer(text) if _CHOICE.match(text) else ():
        depth += 1 if brace[0] == "{" else -1
        if (brace[0], depth) == ("{", 2):
            start = brace.end()
        elif (brace[0], depth) == ("}", 1):
            found.append((start, brace.start()))
        elif depth == 0:
            return found
    return []


def _word(length: int) -> str:
    return "X".ljust(length, "x")

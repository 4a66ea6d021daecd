"""Recognises what no model may change: placeholders, addresses, paths, code and ICU choices."""

import re
from collections.abc import Iterator

import regex

_FORMAT = (
    r"%(?:\(\w+\)|\d+\$)?[-+#0]*(?:\d+|\*)?(?:\.(?:\d+|\*))?(?:hh|ll|[hlzjt])?[diouxXeEfFgGcsrp@]"
)
# An address ends before the punctuation that follows it, but keeps its own balanced brackets.
_TAIL = r"""(?:\([^\s()]*\)|[^\s<>"“”()\p{Co}，。])*(?<![.,;:!?'’\]*])"""
_EXTENSIONS = (
    "com|org|net|io|dev|edu|gov|txt|md|rst|py|js|ts|json|ya?ml|toml|ini|cfg|conf|html?|css|xml|csv"
    "|pdf|png|jpe?g|svg|zip|gz|exe|sh|log"
)

# Balanced to a fixed depth: a recursive pattern takes quadratic time on braces that never close.
_BRACES = r"\{(?:[^{}]++|" * 16 + r"\{[^{}]*+\}" + r")*+\}" * 16

_KINDS = "|".join(
    [
        # Placeholders: in braces, printf's and the shell's.
        rf"[$%#]?{_BRACES}",
        rf"{_FORMAT}|%%|%\d+(?!\w)|\$\(\w+\)|\$[A-Za-z_]\w+",
        # Code in backticks, a typed tag, an entity or an escape.
        r"`[^`\n]{1,200}`|</?[\w:-]+(?:\s[^<>]{0,200}=[^<>]{0,200})?\s?/?>|&#?\w+;|\\[ntr]",
        # Web and mail addresses, handles and hashtags.
        rf"\b(?:[a-z][a-z0-9+]{{1,15}}://|www\.|mailto:){_TAIL}",
        r"(?<![\w.+-])[\w.+-]++@[\w-]+(?:\.[\w-]+)+",
        r"(?<![\w&])[@#]\p{L}\w*(?:[.@-]\w+)*",
        # Paths, and file or host names.
        rf"(?<![\w/])(?:~|\.{{0,2}})/[\w.]{_TAIL}|\b[A-Za-z]:\\{_TAIL}",
        rf"(?<![\w./-])(?=[\w./-]{{1,200}}+(?![\w./-]))[\w./-]+\.(?:{_EXTENSIONS})\b(?:/{_TAIL})?",
        # Versions, flags and identifiers.
        r"\bv?\d++(?:\.\d++){2,}|(?<![\w-])--\p{L}[\w-]*",
        r"(?<![\w.])(?=[\w.]{0,200}\w_\w|\w[\w.]{0,200}\(\))\w+(?:\.\w+)*(?:\(\))?",
    ]
)
# That is slow, so it is tried only on words that pass a far cheaper test. \K starts the match.
_IN_WORD = regex.compile(rf"\S*?\K(?:{_KINDS})")
_HINT = re.compile(r"[{%$`<&\\/@#_]|[.:]\w|--|\(\)")
_WORD_START = regex.compile(r"(?r)\S*")
_WORD_END = re.compile(r"\s|\Z")
# Placeholders that are filled in by position, and tags, must also keep their order.
ORDERED = regex.compile(r"%(?![(\d]+\$|\(\w|%|\{)|\{(?::[^{}]*)?\}|</?\w")
COUNTING = regex.compile(
    r"(?i)%[\d$.l]*[diuf]|#|\$?\{+\s*(?:n|\w*(?:count|num|total|amount)\w*)\b[^{}]*\}+|%\(\w+\)d"
)

_CHOICE = regex.compile(r"\{\s*\w+\s*,\s*(?:plural|select|selectordinal)\s*,")
_BRACE = regex.compile(r"[{}]")
MAX_CHOICE_CHARACTERS = 4000


def find_patterns(text: str) -> Iterator[tuple[int, int]]:
    position = 0
    while hint := _HINT.search(text, position):
        word = _WORD_START.match(text, position, hint.start())
        if found := _IN_WORD.match(text, word.start() if word else position):
            yield found.span()
            position = found.end()
        else:
            position = next(_WORD_END.finditer(text, hint.end())).start()


def hide_patterns(text: str) -> str:
    """Overwrites each with a word of the same length."""
    parts, position = [], 0
    for start, end in find_patterns(text):
        parts += [text[position:start], _word(end - start)]
        position = end
    return "".join([*parts, text[position:]])


def hide_choices(text: str) -> Iterator[str]:
    """Likewise for ICU's plural and select, which may hold whole sentences and line breaks. The
    result comes in parts, each of which is little work.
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


def branches(text: str) -> list[tuple[int, int]]:
    """Where the messages of the ICU choice at the start of `text` lie; empty if there is none."""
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

"""Java's resource bundles."""

import re
from functools import partial

from dragoman.service.errors import TranslationError
from dragoman.service.formats.messages.message import (
    parse_java_message,
    parse_message,
    whole_characters,
)
from dragoman.service.formats.resources.key_values import KeyValue, KeyValueSyntax, parse_pairs
from dragoman.service.formats.skeleton import Parsing, Skeleton

LATIN_1 = "iso8859-1"  # What Java takes a bundle for that is not in UTF-8.
_SPACE = r"(?:[ \t\f]|\\\n)*+"
_LINE = re.compile(
    rf"""[ \t\f]*+(?: [\#!][^\n]*+ | (?=\n|\Z)
    | (?P<key>(?:[^\\=: \t\f\n]|\\\n[ \t\f]*+|\\.)*+) (?P<separator>{_SPACE}[=:]?{_SPACE})
      (?P<value>(?:[^\\\n]++|\\.?)*+))\n?""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"(?s)\\(?:\n[ \t\f]*+|u(.{0,4})|(.?))")
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}
_ESCAPES = str.maketrans({"\\": r"\\"} | {own: f"\\{name}" for name, own in _CONTROLS.items()})
_NOT_ASCII = re.compile(r"\\\\|\\?([^\0-\x7f])")  # A single backslash before one means nothing.
_FORMATTED = re.compile(r"\{\d++[,}]|\w''\w")  # An argument, or a doubled apostrophe.
_CHOICE = re.compile(r"\{\d++,\s*+choice")


def parse_properties(text: str, parsing: Parsing) -> Skeleton:
    """Parses a bundle. Unless it has UTF-8, values are written in ASCII, which any Java reads."""
    model = parsing.existing or text
    if parsing.encoding == LATIN_1:
        # Escapes mean the same in any code page, so all that is added to such a file has them.
        _refuse_ambiguous_line_ends(parsing.existing)
        text, is_ascii = _in_ascii(text), True
    else:
        is_ascii = all(model[pair.start : pair.end].isascii() for pair in _read(model, "The file"))
    return parse_pairs(
        text, parsing, KeyValueSyntax(_read, partial(_write, is_ascii), _parse_message)
    )


def _refuse_ambiguous_line_ends(existing: str) -> None:
    """Refuses a last backslash that in Shift JIS, GBK or Big5 may be half of a character."""
    if found := re.search(r"[^\0-\x7f]\\$", existing, re.MULTILINE):
        line = existing.count("\n", 0, found.start()) + 1
        raise TranslationError(
            "invalid_request",
            f"The existing translation is not in UTF-8, and whether line {line} goes on depends on "
            "its encoding; save it as UTF-8.",
        )


def _read(text: str, name: str) -> list[KeyValue]:
    pairs = []
    for line in _LINE.finditer(text):
        if line["key"] is None:
            continue
        try:
            key, value = _unescape(line["key"]), _unescape(line["value"])
        except ValueError:
            number = text.count("\n", 0, line.start()) + 1
            message = f"{name} has a \\u without four hexadecimal digits at line {number}."
            raise TranslationError("invalid_request", message) from None
        start, end = line.span("value")
        separator = "" if line["separator"] else "="
        pairs.append(KeyValue(key, value, line.start("key"), start, end, end, separator))
    return pairs


def _unescape(written: str) -> str:
    def character(escape: re.Match[str]) -> str:
        if escape[1] is not None:
            return bytes.fromhex(escape[1].ljust(4, "x")).decode("utf-16-be", "surrogatepass")
        return _CONTROLS.get(escape[2], escape[2] or "")

    return whole_characters(_ESCAPE.sub(character, written))


def _write(is_ascii: bool, value: str) -> str:
    written = re.sub("^[ =:]", r"\\\g<0>", value.translate(_ESCAPES))
    return _in_ascii(written) if is_ascii else written


def _in_ascii(text: str) -> str:
    def escaped(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0]
        return "\\u" + found[1].encode("utf-16-be").hex(" ", 2).replace(" ", "\\u")

    return _NOT_ASCII.sub(escaped, text)


def _parse_message(text: str, where: str, parsing: Parsing) -> Skeleton:
    """Parses a message, with MessageFormat's doubled apostrophes if it seems to use that."""
    if _CHOICE.search(text):
        parsing.warn("markup_misplaced", "The words within a choice were not translated.", where)
    return (parse_java_message if _FORMATTED.search(text) else parse_message)(text, where, parsing)

"""Apple's .strings files."""

import re

from dragoman.service.errors import TranslationError
from dragoman.service.formats.messages.message import parse_message, whole_characters
from dragoman.service.formats.resources.key_values import KeyValue, KeyValueSyntax, parse_pairs
from dragoman.service.formats.skeleton import Parsing, Skeleton

_GAP = r"(?:\s++|//[^\n]*+|/\*.*?\*/)*+"
_STRING = r"""(?:"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|[\w$.:/-]++)"""
_PAIR = re.compile(
    rf"(?s)(?P<key>{_STRING}){_GAP}(?:={_GAP}(?P<value>{_STRING}){_GAP})?;"
    r"(?:[ \t]*+(?://[^\n]*+|/\*(?:(?!\*/)[^\n])*+\*/))?"
)
_BETWEEN = re.compile(f"(?s){_GAP}")
_ESCAPE = re.compile(r"(?s)\\(?:[Uu]([0-9a-fA-F]{4})|([0-7]{1,3})|(.))")
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r", "a": "\a", "b": "\b", "f": "\f", "v": "\v"}
_ESCAPES = str.maketrans(
    {"\\": r"\\", '"': r"\""} | {own: f"\\{name}" for name, own in _CONTROLS.items()}
)


def refuse_property_list(content: bytes, name: str) -> None:
    if content.startswith((b"bplist", b"<?xml")):
        message = (
            f'{name} is a property list, as in a built app; give one with "key" = "value"; lines.'
        )
        raise TranslationError("unsupported_format", message)


def parse_apple_strings(text: str, parsing: Parsing) -> Skeleton:
    return parse_pairs(text, parsing, KeyValueSyntax(_read, _write, parse_message))


def _read(text: str, name: str) -> list[KeyValue]:
    pairs, position = [], 0
    while (position := next(_BETWEEN.finditer(text, position)).end()) < len(text):
        if not (found := _PAIR.match(text, position)):
            line = text.count("\n", 0, position) + 1
            message = f'{name} has no "key" = "value"; at line {line}; check quotes and semicolon.'
            raise TranslationError("invalid_request", message)
        key, position = _unquote(found["key"]), found.end()
        if found["value"]:
            value = _unquote(found["value"])
            pairs.append(KeyValue(key, value, found.start(), *found.span("value"), position))
        else:  # A key alone is its own value.
            end = found.end("key")
            pairs.append(KeyValue(key, key, found.start(), end, end, position, " = "))
    return pairs


def _unquote(written: str) -> str:
    def character(escape: re.Match[str]) -> str:
        if escape[3] is not None:
            return _CONTROLS.get(escape[3], escape[3])
        return chr(int(escape[1], 16) if escape[1] else int(escape[2], 8))

    inner = written[1:-1] if written[0] in "\"'" else written
    return whole_characters(_ESCAPE.sub(character, inner))


def _write(value: str) -> str:
    return f'"{value.translate(_ESCAPES)}"'

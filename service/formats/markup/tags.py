"""XML as strings: its escapes, and the attributes of a start tag."""

import html
import re
from collections.abc import Iterator, Mapping

from dragoman.service.formats.markup.tokens import unescape

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ATTRIBUTE = re.compile(r"""(?<!\s)\s++([^\s=]++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)')""")
_NOT_TEXT = re.compile(r"<!\[CDATA\[(.*?)\]\]>|<!--.*?-->|<\?.*?\?>", re.DOTALL)
_VALUE_ESCAPES = str.maketrans({'"': "&quot;", "\n": "&#10;", "\t": "&#9;"})


def read_text(written: str) -> str:
    """Of XML that has no elements."""
    if "<" in written:
        written = _NOT_TEXT.sub(lambda found: html.escape(found[1] or ""), written)
    return unescape(written.replace("\r\n", "\n"))


def escape(text: str) -> str:
    return html.escape(text, quote=False).replace("\r", "&#13;")


def with_valid_characters(text: str) -> str:
    """One control character from a model or a glossary would make a parser refuse the file."""
    return _NOT_IN_XML.sub("\ufffd", text)


def escape_value(text: str) -> str:
    return escape(text).translate(_VALUE_ESCAPES)


def attributes_of(tag: str) -> Iterator[tuple[str, str]]:
    for found in _ATTRIBUTE.finditer(tag):
        yield found[1], unescape(found[2] or found[3] or "")


def with_attributes(tag: str, changes: Mapping[str, str | None]) -> str:
    """None removes an attribute. New ones come last."""
    missing = dict(changes)

    def written(name: str, value: str | None) -> str:
        return "" if value is None else f' {name}="{escape_value(value)}"'

    def changed(found: re.Match[str]) -> str:
        return written(found[1], missing.pop(found[1])) if found[1] in missing else found[0]

    start, end = split_end(_ATTRIBUTE.sub(changed, tag))
    return start + "".join(written(name, value) for name, value in missing.items()) + end


def split_end(tag: str) -> tuple[str, str]:
    """The tag up to where another attribute may go, and the rest."""
    end = "/>" if tag.endswith("/>") else ">"
    return tag.removesuffix(end), end


def enclose(tag: str, content: str) -> str:
    """A whole element, from its start tag or its empty tag."""
    start, _ = split_end(tag)
    return f"{start}>{content}</{start[1:].split(maxsplit=1)[0]}>"

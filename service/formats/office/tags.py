"""XML as strings: its encoding, its escapes, and the attributes of a start tag."""

import codecs
import html
import re
from collections.abc import Iterator, Mapping

from dragoman.service.errors import quoted
from dragoman.service.formats.markup.tokens import unescape
from dragoman.service.formats.office.archive import damaged

_ENCODING = re.compile(r"""\A(\ufeff?<\?xml[^>]{0,99}?encoding\s*=\s*["'])([\w.-]+)""")
_ATTRIBUTE = re.compile(r"""(?<!\s)\s++([^\s=]++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)')""")
_NOT_TEXT = re.compile(r"<!\[CDATA\[(.*?)\]\]>|<!--.*?-->|<\?.*?\?>", re.DOTALL)
_VALUE_ESCAPES = str.maketrans({'"': "&quot;", "\n": "&#10;", "\t": "&#9;"})


def decode_xml(content: bytes, name: str) -> str:
    """Its declaration then says UTF-8, which is how parts are written."""
    declared = _ENCODING.match(content[:200].decode("latin-1"))
    encoding = declared[2] if declared else "utf-8"
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    try:
        text = content.decode(encoding)
    except (ValueError, LookupError):
        raise damaged(f"{quoted(name)} is not in the encoding {quoted(encoding)}") from None
    declared = _ENCODING.match(text)
    if declared and declared[2].lower() != "utf-8":
        return f"{declared[1]}UTF-8{text[declared.end() :]}"
    return text


def read_text(written: str) -> str:
    """Of XML that has no elements."""
    if "<" in written:
        written = _NOT_TEXT.sub(lambda found: html.escape(found[1] or ""), written)
    return unescape(written.replace("\r\n", "\n"))


def escape(text: str) -> str:
    return html.escape(text, quote=False).replace("\r", "&#13;")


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

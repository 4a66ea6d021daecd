"""The encoding of an XML part."""

import codecs
import re

from dragoman.service.errors import quoted
from dragoman.service.formats.office.archive import damaged

_ENCODING = re.compile(r"""\A(\ufeff?<\?xml[^>]{0,99}?encoding\s*=\s*["'])([\w.-]+)""")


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

"""The content of an Android string: XML, and within its text the platform's own escapes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from dragoman.service.formats.markup.inline import Atom, Closing, Opening, Piece
from dragoman.service.formats.markup.xml_tree import XmlNode, escape
from dragoman.service.formats.messages.keys import whole_characters
from dragoman.service.formats.resources.xml_file import XmlFile
from dragoman.service.formats.resources.xml_message import parse_content
from dragoman.service.formats.skeleton import Parsing, Skeleton, Slot, Writing

_SPACE = " \t\n\r"
_TOKEN = re.compile(r'(?s)\\u([0-9a-fA-F]{4})|\\(.?)|(")|([ \t\n\r]++)')
_CONTROLS = {"n": "\n", "t": "\t"}
_ESCAPES = str.maketrans({"\\": r"\\", "'": r"\'", '"': r"\"", "\n": r"\n", "\t": r"\t"})
# The compiler joins spaces, and XML has no place for control characters.
_IN_HEXADECIMAL = re.compile(r"(?<= ) |[\0-\x1f\ufffe\uffff]")
_AT_EDGES = re.compile(r"\A[ @?]| \Z")
REFERENCE = re.compile(r"\s*+[@?]\*?[\w:./+-]++\s*+")


@dataclass(slots=True)
class AndroidString(Slot):
    """The compiler drops spaces at either end, and takes a first @ or ? for a reference."""

    written: str
    content: Slot

    def fill(self, writing: Writing) -> str:
        result = self.content.fill(writing)
        return result if result == self.written else _at_edges(result)


def parse_string(file: XmlFile, node: XmlNode, where: str, parsing: Parsing) -> Skeleton:
    written = file.content(node)
    if REFERENCE.fullmatch(written):
        return [written]
    pieces = [*_pieces(file, node, is_outermost=True)]
    is_cdata = written.lstrip().startswith("<![CDATA[") and len(pieces) == 1
    content = parse_content(written, pieces, _in_cdata if is_cdata else _in_xml, where, parsing)
    return [AndroidString(written, content)]


def _pieces(file: XmlFile, node: XmlNode, is_outermost: bool = False) -> Iterator[Piece]:
    parts = [*file.texts_and_nodes(node)]
    for index, part in enumerate(parts):
        if isinstance(part, str):
            part = part.lstrip(_SPACE) if is_outermost and index == 0 else part
            is_last = is_outermost and index == len(parts) - 1
            # An escaped space at the end stays.
            yield _unescape(re.sub(r"(?<![\s\\])[ \t\n\r]++\Z", "", part) if is_last else part)
        elif part.name == "g" or not file.content(part):  # <xliff:g> holds what is not translated.
            is_word = part.name in ("g", "#entity")
            yield Atom(file.written(part), is_word, breaks=part.name == "br")
        else:
            yield Opening(file.tag(part))
            yield from _pieces(file, part)
            yield Closing(file.end_tag(part))


def _unescape(text: str) -> str:
    is_quoted = False

    def meaning(token: re.Match[str]) -> str:
        nonlocal is_quoted
        code, escaped, quote, spaces = token.groups()
        if quote:
            is_quoted = not is_quoted
            return ""
        if spaces:
            return spaces if is_quoted else " "
        return chr(int(code, 16)) if code else _CONTROLS.get(escaped, escaped)

    return whole_characters(_TOKEN.sub(meaning, text))


def _escape(text: str) -> str:
    return _IN_HEXADECIMAL.sub(lambda found: f"\\u{ord(found[0]):04x}", text.translate(_ESCAPES))


def _in_xml(text: str) -> str:
    return escape(_escape(text))


def _in_cdata(text: str) -> str:
    return f"<![CDATA[{_at_edges(_escape(text)).replace(']]>', ']]]]><![CDATA[>')}]]>"


def _at_edges(text: str) -> str:
    return _AT_EDGES.sub(lambda edge: r"\u0020" if edge[0] == " " else f"\\{edge[0]}", text)

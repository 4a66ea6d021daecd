"""An XML document as a tree that knows its positions, and XML's escapes and tags as strings.

The libraries' trees have no positions, without which an edit could not leave the rest as written.
"""

import html
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import ClassVar
from xml.parsers import expat

from dragoman.service.errors import TranslationError
from dragoman.service.formats.charsets import skim
from dragoman.service.formats.markup.tokens import unescape
from dragoman.service.formats.skeleton import Parsing

LONGEST_PROLOGUE = 65_536
_COMMENT_OR_TAG = re.compile(r"""(?s)<!--.*?(?:-->|\Z)|"[^"]*+"|'[^']*+'|<([\w:.-]++)""")
_TAG = re.compile(r"""<(?:[^>"']++|"[^"]*+"|'[^']*+')*+>""")
_PLAIN_TAG = re.compile(r"<[^<>]*+>")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ATTRIBUTE = re.compile(r"""(?<!\s)\s++([^\s=]++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)')""")
_NOT_TEXT = re.compile(r"<!\[CDATA\[(.*?)\]\]>|<!--.*?-->|<\?.*?\?>", re.DOTALL)
_VALUE_ESCAPES = str.maketrans({'"': "&quot;", "\n": "&#10;", "\t": "&#9;"})


@dataclass(slots=True, eq=False)
class XmlNode:
    """An element. For an empty tag, the last three positions are equal."""

    name: str  # With our own prefix if its namespace has one, as in "w:p"; else with none.
    start: int
    inner_start: int
    inner_end: int
    end: int
    children: list["XmlNode"] = field(default_factory=list)

    @property
    def local_name(self) -> str:
        return self.name.rpartition(":")[2]

    def child(self, name: str) -> "XmlNode | None":
        return next((child for child in self.children if child.name == name), None)

    def all(self, *names: str) -> list["XmlNode"]:
        """Returns the children that have one of these names."""
        return [child for child in self.children if child.name in names]

    def descendants(self, *names: str) -> Iterator["XmlNode"]:
        """Yields the elements within it that have these names, or all, in their order."""
        pending = self.children[::-1]
        while pending:
            node = pending.pop()
            if not names or node.name in names:
                yield node
            pending += reversed(node.children)


class XmlTree:
    """A document's text and its elements. No entity is expanded, and nothing is fetched."""

    # The prefix by which our code names each namespace, whichever one a document has chosen.
    PREFIXES: ClassVar[Mapping[str, str]] = {}

    def __init__(
        self, name: str, text: str, parsing: Parsing, unparsed: tuple[int, int] = (0, 0)
    ) -> None:
        """Parses the text, but for the range `unparsed`, which must lie between tags."""
        self.name = name
        self.text = text
        parser = expat.ParserCreate("utf-8")
        self._handle_entities(parser)
        builder = _XmlTreeBuilder(parser, text, unparsed, self.PREFIXES, parsing)
        try:
            self.root = builder.build()
        except expat.ExpatError as error:
            cause = f"{expat.ErrorString(error.code)} at line {error.lineno}"
            raise self._malformed(cause) from None
        self._our_prefixes = builder.our_prefixes
        self._own_prefixes = builder.own_prefixes

    def _handle_entities(self, parser: expat.XMLParserType) -> None:
        """Lets every reference to an entity stand as it is written, declared or not."""
        parser.DefaultHandler = lambda _: None  # With any such handler, expat expands none.
        parser.UseForeignDTD(True)

    def _malformed(self, cause: str) -> TranslationError:
        return TranslationError("invalid_request", f"{self.name} is not well formed: {cause}.")

    def tag(self, node: XmlNode) -> str:
        """Returns the element's start tag."""
        return self.text[node.start : node.inner_start]

    def end_tag(self, node: XmlNode) -> str:
        return self.text[node.inner_end : node.end]

    def written(self, node: XmlNode) -> str:
        """Returns the whole element as it is written."""
        return self.text[node.start : node.end]

    def content(self, node: XmlNode) -> str:
        """Returns what is written between the element's tags."""
        return self.text[node.inner_start : node.inner_end]

    def text_of(self, node: XmlNode) -> str:
        """Returns the element's unescaped text, or nothing if it holds other elements."""
        return "" if node.children else read_text(self.content(node))

    def attributes(self, node: XmlNode) -> dict[str, str]:
        """Returns the element's attributes, by their names with our prefixes."""
        values = {}
        for name, value in attributes_of(self.tag(node)):
            prefix, colon, local_name = name.partition(":")
            ours = self._our_prefixes.get(prefix, prefix) if colon else prefix
            values[ours + colon + local_name] = value
        return values

    def get(self, node: XmlNode | None, attribute: str) -> str:
        """Returns an attribute's value, which is empty if it or the element is missing."""
        return self.attributes(node).get(attribute, "") if node else ""

    def spelled(self, name: str) -> str:
        """Returns a name with our prefix as this document has to write it."""
        prefix, colon, local_name = name.partition(":")
        return self._own_prefixes.get(prefix, prefix) + colon + local_name if colon else name

    def declares(self, prefix: str) -> bool:
        """Tells whether the document has a prefix for the namespace that has this one of ours."""
        return prefix in self._own_prefixes

    def name_beside(self, node: XmlNode, local_name: str) -> str:
        """Returns the name for a new element of the namespace of `node`, within or beside it."""
        prefix, colon, _ = _name_in(self.tag(node)).rpartition(":")
        return prefix + colon + local_name

    def with_attributes(self, tag: str, values: Mapping[str, str | None]) -> str:
        """Sets attributes in a tag, by their names with our prefixes. None removes one."""
        return with_attributes(tag, {self.spelled(name): value for name, value in values.items()})

    def changed_tag(self, node: XmlNode, changes: Mapping[str, str | None]) -> str:
        """Returns the element's start tag with these attributes set or removed."""
        return self.with_attributes(self.tag(node), changes)

    def new_tag(self, beside: XmlNode, local_name: str, values: Mapping[str, str | None]) -> str:
        """Returns an empty tag of the same namespace as `beside`."""
        return self.with_attributes(f"<{self.name_beside(beside, local_name)}/>", values)


@dataclass
class _XmlTreeBuilder:
    """Makes nodes of the tags that expat reports."""

    parser: expat.XMLParserType
    text: str
    unparsed: tuple[int, int]
    prefixes: Mapping[str, str]
    parsing: Parsing

    def __post_init__(self) -> None:
        self.our_prefixes: dict[str, str] = {}  # By the document's,
        self.own_prefixes: dict[str, str] = {}  # and the reverse.
        start, end = self.unparsed
        self._bytes = (self.text[:start] + self.text[end:]).encode(errors="surrogatepass")
        self._bytes_read = self._characters_read = 0
        self._path = [XmlNode("", 0, 0, 0, 0)]  # The open elements.
        self._scope: dict[str, str | None] = {}  # Our prefix for each of the document's.
        self._shadowed: list[dict[str, str | None]] = []  # What each open element replaced there.

    def build(self) -> XmlNode:
        parser = self.parser
        parser.specified_attributes = True  # Or a DTD's defaults would be copied for each element.
        parser.StartElementHandler, parser.EndElementHandler = self._open, self._close
        try:
            parser.Parse(self._bytes, True)
        finally:  # Without this cycle, the bytes are freed at once.
            parser.StartElementHandler = parser.EndElementHandler = None
        return self._path[0].children[0]

    def _position(self) -> int:
        """Returns where in the text the current tag starts. Expat counts bytes."""
        index = self.parser.CurrentByteIndex
        self._characters_read += len(self._bytes[self._bytes_read : index].decode())
        self._bytes_read = index
        start, end = self.unparsed
        return self._characters_read + (end - start if self._characters_read >= start else 0)

    def _open(self, written_name: str, attributes: dict[str, str]) -> None:
        tag = _TAG.match(self.text, self._position())
        assert tag is not None
        self._shadowed.append(self._declare(attributes) if "xmlns" in tag[0] else {})
        prefix, _, local_name = written_name.rpartition(":")
        ours = self._scope.get(prefix)
        name = sys.intern(f"{ours}:{local_name}" if ours else local_name)
        node = XmlNode(name, tag.start(), tag.end(), tag.end(), tag.end())
        if not tag[0].endswith("/>"):
            self.parsing.check_depth(len(self._path))
        self._path[-1].children.append(node)
        self._path.append(node)

    def _close(self, _: str) -> None:
        node = self._path.pop()
        self._scope.update(self._shadowed.pop())
        if not self.text.endswith("/>", 0, node.inner_start):
            node.inner_end = self._position()
            node.end = self.text.index(">", node.inner_end) + 1

    def _declare(self, attributes: Mapping[str, str]) -> dict[str, str | None]:
        """Brings a tag's namespaces into scope, and returns what their prefixes meant before."""
        outer = {}
        for name, address in attributes.items():
            keyword, _, prefix = name.partition(":")
            if keyword == "xmlns":
                outer[prefix] = self._scope.get(prefix)
                self._scope[prefix] = ours = self.prefixes.get(address)
                if prefix and ours:
                    self.our_prefixes.setdefault(prefix, ours)
                    self.own_prefixes.setdefault(ours, prefix)
        return outer


def read_text(written: str) -> str:
    """Returns the unescaped text of XML that has no elements."""
    if "<" in written:
        written = _NOT_TEXT.sub(lambda found: html.escape(found[1] or ""), written)
    return unescape(written.replace("\r\n", "\n"))


def without_tags(xml: str) -> str:
    return _PLAIN_TAG.sub("", xml)


def escape(text: str) -> str:
    return html.escape(text, quote=False).replace("\r", "&#13;")


def with_valid_characters(text: str) -> str:
    """Replaces what XML forbids, as one control character would make a parser refuse the file."""
    return _NOT_IN_XML.sub("\ufffd", text)


def escape_value(text: str) -> str:
    return escape(text).translate(_VALUE_ESCAPES)


def attributes_of(tag: str) -> Iterator[tuple[str, str]]:
    for found in _ATTRIBUTE.finditer(tag):
        yield found[1], unescape(found[2] or found[3] or "")


def with_attributes(tag: str, changes: Mapping[str, str | None]) -> str:
    """Sets attributes in a start tag. None removes one, and new ones come last."""
    missing = dict(changes)

    def written(name: str, value: str | None) -> str:
        return "" if value is None else f' {name}="{escape_value(value)}"'

    def changed(found: re.Match[str]) -> str:
        return written(found[1], missing.pop(found[1])) if found[1] in missing else found[0]

    start, end = split_end(_ATTRIBUTE.sub(changed, tag))
    return start + "".join(written(name, value) for name, value in missing.items()) + end


def split_end(tag: str) -> tuple[str, str]:
    """Splits a tag where another attribute may go."""
    end = "/>" if tag.endswith("/>") else ">"
    return tag.removesuffix(end), end


def enclose(tag: str, content: str) -> str:
    """Returns a whole element with this content, from its start tag or its empty tag."""
    start, _ = split_end(tag)
    return f"{start}>{content}</{_name_in(tag)}>"


def _name_in(tag: str) -> str:
    return split_end(tag)[0][1:].split(maxsplit=1)[0]


def root_of(content: bytes) -> str:
    """Returns the root's name without a prefix, by the file's start; empty if there is none."""
    start = skim(content[:LONGEST_PROLOGUE])
    tags = (found[1] for found in _COMMENT_OR_TAG.finditer(start))
    return next(filter(None, tags), "").rpartition(":")[2]

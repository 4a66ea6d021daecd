"""An XML file as a tree that knows its positions, and edits that keep its layout."""

import re
from collections.abc import Iterator

from dragoman.service.errors import TranslationError
from dragoman.service.formats.markup.xml_tree import (
    XmlNode,
    XmlTree,
    enclose,
    read_text,
)
from dragoman.service.formats.skeleton import Edit, Parsing, Skeleton

LONGEST_INDENT = 200
_COMMENT_AFTER = re.compile(r"[ \t]*+<!--(?:(?!-->).)*+-->(?=[ \t]*+\n)")
_NOT_AN_ELEMENT = re.compile(
    r"(?s)(?P<text>(?:[^<&]++|&(?:#\w++|lt|gt|amp|quot|apos);|<!\[CDATA\[.*?\]\]>)++)"
    r"|(?P<entity>&[^;]++;)|(?P<other><!--.*?-->|<\?.*?\?>)"
)


class XmlFile(XmlTree):
    """A message file in XML, whose edits keep its layout."""

    def __init__(self, text: str, name: str, root: str, parsing: Parsing) -> None:
        super().__init__(name, text, parsing)
        if self.root.name != root:
            raise TranslationError("invalid_request", f"{name} has no <{root}> as its root.")

    def texts_and_nodes(self, node: XmlNode) -> Iterator[str | XmlNode]:
        """Yields all that an element holds, with neighbouring text and CDATA as one string.

        An entity of the document's own comes as a node named "#entity", and a comment as "#other".
        """
        position = node.inner_start
        for child in node.children:
            yield from self._between_elements(position, child.start)
            yield child
            position = child.end
        yield from self._between_elements(position, node.inner_end)

    def _between_elements(self, start: int, end: int) -> Iterator[str | XmlNode]:
        for found in _NOT_AN_ELEMENT.finditer(self.text, start, end):
            if found.lastgroup == "text":
                yield read_text(found[0])
            else:
                first, last = found.span()
                yield XmlNode(f"#{found.lastgroup}", first, last, last, last)

    def space_before(self, node: XmlNode) -> str:
        """A line break with its indentation, if the node starts a line."""
        before = self.text[max(0, node.start - LONGEST_INDENT) : node.start]
        _, line_break, rest = before.rpartition("\n")
        return line_break + rest if line_break and not rest.strip() else ""

    def filled(self, node: XmlNode, content: Skeleton, tag: str | None = None) -> Edit:
        """The element with other content, and perhaps another start tag."""
        tag = tag or self.tag(node)
        if node.inner_start < node.end:
            return Edit(node.start, node.inner_end, [tag, *content])
        start, bracket, end = enclose(tag, "").rpartition("</")
        return Edit(node.start, node.end, [start, *content, bracket + end])

    def after(self, node: XmlNode, markup: Skeleton) -> Edit:
        """A comment at the end of the node's line stays there."""
        comment = _COMMENT_AFTER.match(self.text, node.end)
        position = comment.end() if comment else node.end
        return Edit(position, position, [self.space_before(node), *markup])

    def appended(
        self, parent: XmlNode, children: list[Skeleton], space: str, tag: str | None = None
    ) -> list[Edit]:
        """`space` goes before each, if the parent has no element to go by. `tag` is its new one."""
        if elements := parent.children:
            start = Edit(parent.start, parent.inner_start, [tag or self.tag(parent)])
            return [start, *(self.after(elements[-1], child) for child in children)]
        added = [part for child in children for part in (space, *child)]
        kept, closing = self.content(parent).rstrip(), self.space_before(parent) or space[:1]
        return [self.filled(parent, [kept, *added, closing], tag)]

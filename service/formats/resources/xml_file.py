"""What XLIFF and Android's resources share: edits that keep the layout, and messages in XML."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from dragoman.service.errors import TranslationError
from dragoman.service.formats.markup.inline import Atom, Piece, parse_paragraph
from dragoman.service.formats.markup.placement import TaggedParagraph
from dragoman.service.formats.markup.xml_tree import XmlNode, XmlTree, enclose, read_text
from dragoman.service.formats.messages.message import parse_message
from dragoman.service.formats.skeleton import Edit, Parsing, Rewritten, Skeleton, Slot

LONGEST_INDENT = 200
_COMMENT_AFTER = re.compile(r"[ \t]*+<!--(?:(?!-->).)*+-->(?=[ \t]*+\n)")
_NOT_AN_ELEMENT = re.compile(
    r"(?s)(?P<text>(?:[^<&]++|&(?:#\w++|lt|gt|amp|quot|apos);|<!\[CDATA\[.*?\]\]>)++)"
    r"|(?P<entity>&[^;]++;)|(?P<other><!--.*?-->|<\?.*?\?>)"
)

Escape = Callable[[str], str]
_BREAK = re.compile(r"((?<! ) *+[\n\t]\s*+)")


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
        """Returns the line break and indentation before a node, if it starts a line."""
        before = self.text[max(0, node.start - LONGEST_INDENT) : node.start]
        _, line_break, rest = before.rpartition("\n")
        return line_break + rest if line_break and not rest.strip() else ""

    def filled(self, node: XmlNode, content: Skeleton, tag: str | None = None) -> Edit:
        """Returns the edit that gives the element other content, and perhaps another tag."""
        tag = tag or self.tag(node)
        if node.inner_start < node.end:
            return Edit(node.start, node.inner_end, [tag, *content])
        start, bracket, end = enclose(tag, "").rpartition("</")
        return Edit(node.start, node.end, [start, *content, bracket + end])

    def retagged(self, node: XmlNode, changes: Mapping[str, str | None]) -> Edit:
        """Returns the edit that sets or removes attributes in the element's start tag."""
        return Edit(node.start, node.inner_start, [self.changed_tag(node, changes)])

    def after(self, node: XmlNode, markup: Skeleton) -> Edit:
        """Returns the edit that adds markup after a node, and after a comment on its line."""
        comment = _COMMENT_AFTER.match(self.text, node.end)
        position = comment.end() if comment else node.end
        return Edit(position, position, [self.space_before(node), *markup])

    def appended(
        self, parent: XmlNode, children: list[Skeleton], space: str, tag: str | None = None
    ) -> list[Edit]:
        """Returns the edits that add last children to an element, and give it any new `tag`.

        `space` goes before each, if the parent has no element to go by.
        """
        if elements := parent.children:
            start = Edit(parent.start, parent.inner_start, [tag or self.tag(parent)])
            return [start, *(self.after(elements[-1], child) for child in children)]
        added = [part for child in children for part in (space, *child)]
        kept, closing = self.content(parent).rstrip(), self.space_before(parent) or space[:1]
        return [self.filled(parent, [kept, *added, closing], tag)]


def parse_content(
    written: str, pieces: list[Piece], escape: Escape, where: str, parsing: Parsing
) -> Slot:
    """Parses a message that may have elements. `pieces` are what is `written`, unescaped."""
    texts = [piece for piece in pieces if isinstance(piece, str)]
    if len(texts) == len(pieces):
        value = "".join(texts)
        return Rewritten(written, value, parse_message(value, where, parsing), escape)
    paragraph = parse_paragraph(
        _with_breaks(pieces, escape), where, parsing, collapses_spaces=False
    )
    if counter := parsing.counter:  # An element may hold the count.
        holders = (
            stand_in
            for stand_in, atom in paragraph.atoms.items()
            if isinstance(atom.markup, str) and counter.placeholder in atom.markup
        )
        counter = counter._replace(placeholder=next(holders, counter.placeholder))
        passage = parsing.passages[paragraph.passage]
        parsing.passages[paragraph.passage] = passage._replace(counter=counter)
    return TaggedParagraph(written, paragraph, escape)


def _with_breaks(pieces: Iterable[Piece], escape: Escape) -> Iterator[Piece]:
    for piece in pieces:
        if isinstance(piece, str):
            for index, part in enumerate(_BREAK.split(piece)):
                yield Atom(escape(part), breaks=True) if index % 2 else part
        else:
            yield piece

"""The walk through one part. Each vocabulary's reader says what its elements mean."""

from collections.abc import Callable
from typing import TypeAlias

from dragoman.service.formats.markup.xml_tree import XmlNode, escape, escape_value
from dragoman.service.formats.office.items import Item, has_words
from dragoman.service.formats.office.package import Package
from dragoman.service.formats.office.paragraph import add_paragraph
from dragoman.service.formats.office.part import Part
from dragoman.service.formats.skeleton import Passage, Slot, Text, too_deep

# Paragraphs within paragraphs, as in a text box within a footnote. More could not be pickled.
MAX_NESTING = 20
LONGEST_PLACE = 100  # A document chooses its names, and every passage repeats them.


class PartReader:
    numbers_paragraphs = False  # In the places of passages.

    def __init__(self, package: Package, part: Part, place: str) -> None:
        """`place` is what a reader of the document calls this part; empty for a text's body."""
        self.package = package
        self.part = part
        self.place = place
        self._paragraphs = 0
        self._nesting = 0

    def read(self) -> None:
        """A part without text stays as it is, whatever its language and direction."""
        passages = self.package.parsing.passages
        before = len(passages)
        self.visit(self.part.root)
        if len(passages) > before:
            self.finish()
            self.package.save(self.part)

    def visit(self, node: XmlNode) -> None:
        for child in node.children:
            self.visit(child)

    def finish(self) -> None:
        """For a part with text, after the walk."""

    @property
    def where(self) -> str:
        number = f"paragraph {max(self._paragraphs, 1)}" if self.numbers_paragraphs else ""
        return ", ".join(filter(None, (self.place[:LONGEST_PLACE], number)))

    def enter_paragraph(self, paragraph: XmlNode) -> None:
        """Visits what lies within it, such as text boxes and notes, which share its number."""
        if self._nesting == MAX_NESTING:
            raise too_deep(MAX_NESTING)
        if not self._nesting:
            self._paragraphs += 1
        self._nesting += 1
        for child in paragraph.children:
            self.visit(child)
        self._nesting -= 1

    def add_paragraph(self, start: int, end: int, items: list[Item]) -> None:
        add_paragraph(self.part, (start, end), items, self.where, self.package.parsing)

    def add_label(self, node: XmlNode) -> None:
        """Has an element's text translated, which has no formatting: a title, a description."""
        if has_words(text := self.part.text_of(node)):
            self.part.replace(node.inner_start, node.inner_end, [self.label(text, escape)])

    def add_attributes(self, node: XmlNode, *names: str, without: tuple[str, ...] = ()) -> None:
        """Has these attributes translated. If any has words, those in `without` are removed."""
        self.part.set_slots(node, self.attribute_labels(node, *names), without)

    def attribute_labels(self, node: XmlNode, *names: str) -> dict[str, Slot]:
        """Returns a slot for each of these attributes that has words."""
        values = self.part.attributes(node)
        return {
            name: self.label(values[name], escape_value)
            for name in names
            if has_words(values.get(name, ""))
        }

    def label(self, text: str, escape: Callable[[str], str]) -> Text:
        """Adds a passage at the current place, and returns the slot for its translation."""
        return Text(self.package.parsing.add(Passage(text, self.where)), escape)


MakeReader: TypeAlias = Callable[[Package, Part, str], PartReader]


class PropertiesReader(PartReader):
    """A document's title and subject, which fields on its pages may show."""

    def visit(self, node: XmlNode) -> None:
        if node.name in ("dc:title", "dc:subject"):
            self.add_label(node)
        elif node.name == "dc:language" and self.part.text_of(node):
            self.part.replace(node.inner_start, node.inner_end, [self.package.language.tag])
        else:
            super().visit(node)

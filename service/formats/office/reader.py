"""The walk through a document's parts. Each vocabulary's reader says what its elements mean."""

import posixpath
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

from dragoman.service.errors import quoted
from dragoman.service.formats.markup.xml_tree import XmlNode, escape, escape_value
from dragoman.service.formats.office.archive import damaged
from dragoman.service.formats.office.items import Item, has_words
from dragoman.service.formats.office.package import Package, Part, is_not
from dragoman.service.formats.office.paragraph import add_paragraph
from dragoman.service.formats.skeleton import Passage, Slot, Text, too_deep

# Paragraphs within paragraphs, as in a text box within a footnote. More could not be pickled.
MAX_NESTING = 20
LONGEST_PLACE = 100  # A document chooses its names, and every passage repeats them.


class PartReader:
    numbers_paragraphs = False  # In the places of passages.

    def __init__(self, package: Package, part: Part, place: str) -> None:
        """Takes as `place` what people call this part, which for a text's body is empty."""
        self.package = package
        self.part = part
        self.place = place
        self._paragraphs = 0
        self._nesting = 0

    def read(self) -> None:
        """Walks the part and saves its edits. One without text stays, whatever its language."""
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
        """Makes any last edits to a part that has text."""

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


class Relationship(NamedTuple):
    id: str
    kind: str  # The last word of its type, as in "header".
    target: str


class Relationships:
    """How the parts of Word's, PowerPoint's and Excel's files refer to each other."""

    def __init__(self, package: Package) -> None:
        self._package = package
        self._by_source: dict[str, list[Relationship]] = {}
        self._visited: set[str] = set()

    def of(self, source: str, *kinds: str) -> list[Relationship]:
        """Returns a part's links of these kinds within the archive; "" names the package."""
        if source not in self._by_source:
            self._by_source[source] = list(self._read(source))
        return [one for one in self._by_source[source] if one.kind in kinds]

    def open_main(self, root: str, description: str) -> Part:
        """Opens the main part, or refuses a document in which that has another root."""
        main = self.of("", "officeDocument")
        if not main or (part := self._package.open(main[0].target)).root.name != root:
            raise is_not(description)
        self.is_first_visit(part.name)
        return part

    def is_first_visit(self, name: str) -> bool:
        """Tells whether a part is new, and notes it: parts may share one, or form a cycle."""
        is_first = name not in self._visited
        self._visited.add(name)
        return is_first

    def read_related(self, source: str, readers: Mapping[str, MakeReader], place: str) -> None:
        """Reads the parts of these kinds, and in turn those that they refer to."""
        for _, kind, name in self.of(source, *readers):
            if self.is_first_visit(name):
                readers[kind](self._package, self._package.open(name), place).read()
                self.read_related(name, readers, place)

    def read_properties(self) -> None:
        self.read_related("", {"core-properties": PropertiesReader}, "properties")

    def _read(self, source: str) -> Iterator[Relationship]:
        archive = self._package.archive
        source = source.replace("\\", "/")
        if not (name := archive.find(f"_rels/{posixpath.basename(source)}.rels", source)):
            return
        part = self._package.open(name)
        for node in part.root.children:
            values = part.attributes(node)
            kind, address = values.get("Type", "").rpartition("/")[2], values.get("Target", "")
            if values.get("TargetMode") == "External":
                continue
            if target := archive.find(address, source):
                yield Relationship(values.get("Id", ""), kind, target)
            elif kind in ("officeDocument", "slide", "worksheet"):
                raise damaged(f"its part {quoted(address)} is missing")

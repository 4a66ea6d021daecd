"""Charts. Their labels are copies of cells, which Office makes anew when the data is edited."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from dragoman.service.formats.markup.xml_tree import XmlNode
from dragoman.service.formats.office.drawing import DrawingReader
from dragoman.service.formats.office.package import Package
from dragoman.service.formats.office.part import Part
from dragoman.service.formats.office.sheet_results import CellString
from dragoman.service.formats.skeleton import Slot, Writing

CACHES = ("c:strCache", "c:multiLvlStrCache")


class ChartLabels(NamedTuple):
    texts: set[str]
    place: str


@dataclass(slots=True)
class CopiedLabel(Slot):
    cell: CellString
    written: str

    def fill(self, writing: Writing) -> str:
        return self.cell.plain(writing) or self.written


class ChartReader(DrawingReader):
    def __init__(
        self, package: Package, part: Part, place: str, cells: Mapping[str, CellString]
    ) -> None:
        """`cells` has the strings of the chart's workbook, by their texts."""
        super().__init__(package, part, place)
        self._cells = cells
        self._has_copies = False

    def read(self) -> None:
        super().read()
        if self._has_copies:  # They are text, though they add no passage.
            self.package.save(self.part)

    def visit(self, node: XmlNode) -> None:
        if node.name == "c:tx" and (name := node.child("c:v")):  # A series' name, as typed.
            self.add_label(name)
        elif node.name in (*CACHES, "c:strLit"):
            for value in values_in(node):
                self._read_value(value, is_copy=node.name in CACHES)
        else:
            super().visit(node)

    def _read_value(self, value: XmlNode, is_copy: bool) -> None:
        start, end = value.inner_start, value.inner_end
        if is_copy and (cell := self._cells.get(self.part.text_of(value))):
            self.part.replace(start, end, [CopiedLabel(cell, self.part.text[start:end])])
            self._has_copies = True
        else:
            self.add_label(value)


def values_in(strings: XmlNode) -> Iterator[XmlNode]:
    return (node for node in strings.descendants() if node.name == "c:v")

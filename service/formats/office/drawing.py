"""DrawingML: slides' text, and the shapes, SmartArt and charts of all three Office programs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from dragoman.service.formats.markup.xml_tree import XmlNode, enclose
from dragoman.service.formats.office.items import Fixed, Item, Style, run_or_symbols
from dragoman.service.formats.office.package import Package, Part
from dragoman.service.formats.office.reader import MakeReader, PartReader
from dragoman.service.formats.office.sheet_text import CellString
from dragoman.service.formats.skeleton import Slot, Writing

# The spelling checker's notes on a run, by which runs that look alike differ.
PROOFING = dict.fromkeys(("altLang", "dirty", "err", "noProof", "smtClean", "smtId"))
LIST_LEVELS = {f"a:lvl{level}pPr" for level in range(1, 10)}
OLD_SHAPES = {
    f"v:{name}" for name in ("shape", "group", "image", "line", "oval", "rect", "roundrect")
}
# Here "left" is the left side of the slide, whichever way the text runs.
MIRRORED = {("rtl", "l"): "r", ("ltr", "r"): "l"}

CACHES = ("c:strCache", "c:multiLvlStrCache")


class DrawingReader(PartReader):
    _inherits_alignment = True  # Of the shape that is being read.

    def visit(self, node: XmlNode) -> None:
        if node.name == "a:p":
            self._read_drawn_paragraph(node)
            return
        if node.local_name in ("cNvPr", "docPr"):
            self.add_attributes(node, "title", "descr")
        elif node.name in OLD_SHAPES:
            self.add_attributes(node, "alt")
        elif node.name == "a:hlinkClick":
            self.add_attributes(node, "tooltip")
        elif node.name in LIST_LEVELS and self.package.direction:
            self.part.set_attributes(node, self._direction(self.part.get(node, "algn")))
        elif node.name == "a:tblPr" and self.package.direction:
            self.part.set_attributes(node, self._direction(alignment=""))
        elif node.local_name == "sp" or node.name == "a:tc":
            self._inherits_alignment = any(map(self._sets_alignment, node.descendants()))
        super().visit(node)

    def _sets_alignment(self, node: XmlNode) -> bool:
        return node.name == "p:ph" or (
            node.name in LIST_LEVELS and bool(self.part.get(node, "algn"))
        )

    def _direction(self, alignment: str) -> dict[str, str | None]:
        direction = self.package.direction or "ltr"
        changes: dict[str, str | None] = {"rtl": "1" if direction == "rtl" else "0"}
        if mirrored := MIRRORED.get((direction, alignment)):
            changes["algn"] = mirrored
        return changes

    def _read_drawn_paragraph(self, paragraph: XmlNode) -> None:
        part = self.part
        content = [
            node for node in paragraph.children if node.name not in ("a:pPr", "a:endParaRPr")
        ]
        if not content:
            return
        self.add_paragraph(content[0].start, content[-1].end, list(self._drawn_items(content)))
        if not self.package.direction:
            return
        properties = paragraph.child("a:pPr")
        alignment = part.get(properties, "algn") or ("" if self._inherits_alignment else "l")
        if properties:
            part.set_attributes(properties, self._direction(alignment))
        else:
            added = part.new_tag(paragraph, "pPr", self._direction(alignment))
            part.prepend(paragraph, added)

    def _drawn_items(self, nodes: list[XmlNode]) -> Iterator[Item]:
        for node in nodes:
            if node.name == "a:r" and (text := node.child("a:t")):
                yield run_or_symbols(self.part.text_of(text), self._drawn_style(node))
            else:  # A field, a formula or a line break.
                yield Fixed(self.part.markup(node), "break" if node.name == "a:br" else "word")

    def _drawn_style(self, run: XmlNode) -> Style:
        part, language = self.part, {"lang": self.package.language.tag}
        node = run.child("a:rPr")
        values = part.attributes(node) if node else {}
        # Written anew and sorted, so that equal attributes give equal strings.
        properties = part.new_tag(run, "rPr", dict(sorted((values | PROOFING | language).items())))
        if node and node.children:
            properties = enclose(properties, part.content(node))
        name = part.name_beside(run, "t")
        before, after = f"{part.tag(run)}{properties}<{name}>", f"</{name}>{part.end_tag(run)}"
        is_shifted = values.get("baseline", "0") not in ("0", "0%")
        return Style(
            before, after, is_shifted, part.get(node and node.child("a:latin"), "typeface")
        )


# By the kinds of their relationships. SmartArt has its text twice: as data, and as drawn.
DRAWINGS: dict[str, MakeReader] = dict.fromkeys(
    ("chartUserShapes", "diagramData", "diagramDrawing", "drawing"), DrawingReader
)


class ChartLabels(NamedTuple):
    """The texts that a chart shows of its workbook, and the chart's place."""

    texts: set[str]
    place: str


@dataclass(slots=True)
class CopiedLabel(Slot):
    cell: CellString
    written: str

    def fill(self, writing: Writing) -> str:
        return self.cell.plain(writing) or self.written


class ChartReader(DrawingReader):
    """Reads a chart. Its labels copy cells, and Office renews them when the data is edited."""

    def __init__(
        self, package: Package, part: Part, place: str, cells: Mapping[str, CellString]
    ) -> None:
        """Takes the strings of the chart's workbook as `cells`, by their texts."""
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
            for value in node.descendants("c:v"):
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

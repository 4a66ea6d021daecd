"""Excel's workbooks. Only strings change, so no cell changes its type."""

import re
from dataclasses import dataclass, field

from dragoman.service.formats.markup.tags import attributes_of, escape_value
from dragoman.service.formats.office.archive import damaged
from dragoman.service.formats.office.drawing import DRAWINGS
from dragoman.service.formats.office.items import Item, has_words
from dragoman.service.formats.office.labels import attribute_labels, set_slots
from dragoman.service.formats.office.package import Package
from dragoman.service.formats.office.part import Node, Part
from dragoman.service.formats.office.reader import PartReader
from dragoman.service.formats.office.relationships import Relationships
from dragoman.service.formats.office.sheet_names import ColumnName, ColumnNames, NamedTexts, as_name
from dragoman.service.formats.office.sheet_results import (
    CellString,
    WithResults,
    strings_among_results,
)
from dragoman.service.formats.office.sheet_text import (
    Limited,
    header_items,
    string_items,
    whole_string,
)
from dragoman.service.formats.skeleton import Skeleton

HEADERS = {f"x:{pages}{end}" for pages in ("odd", "even", "first") for end in ("Header", "Footer")}
# The most characters that Excel allows.
LONGEST_STRING, LONGEST_HEADER = 32_767, 255
LONGEST_MESSAGES = {"promptTitle": 32, "prompt": 255, "errorTitle": 32, "error": 255}
LONGEST_TIP = {"tooltip": 255}
# Cells are searched for and not parsed: a sheet may have millions, and nearly all hold numbers.
_SHARED_CELL = re.compile(
    r"""<(?:\w++:)?c(\s[^<>]{0,200}?t=["']s["'][^<>]{0,200}+)>\s*+<(?:\w++:)?v>(\d{1,9})<"""
)
_ROWS = re.compile(r"<(?:\w++:)?sheetData>")
_ROWS_END = re.compile(r"(?s:.*)(</(?:\w++:)?sheetData>)")
_OWN_TEXT = re.compile(r"""t=["'](?:inlineStr["']|str["'][^<>]{0,200}+>\s*+<(?:\w++:)?v\b)""")


@dataclass
class _Workbook:
    """What its parts need to know of each other."""

    named: NamedTexts = field(default_factory=NamedTexts)
    columns: ColumnNames = field(default_factory=ColumnNames)
    places: dict[int, str] = field(default_factory=dict)  # Each shared string's first cell.
    strings: dict[str, CellString] = field(default_factory=dict)  # By their texts.


def read_xlsx(package: Package) -> None:
    related, workbook = Relationships(package), _Workbook()
    main = related.open_main("x:workbook", "an Excel workbook")
    titles = {
        main.get(node, "r:id"): main.get(node, "name")
        for node in main.root.descendants()
        if node.name == "x:sheet"
    }
    found = related.of(main.name, "worksheet", "chartsheet")
    sheets = {one.target: titles.get(one.id, "a sheet") for one in found}
    texts = {name: package.read(name) for name in sheets}
    table_names = {one.target for name in sheets for one in related.of(name, "table")}
    tables = [package.open(name) for name in sorted(table_names)]
    pivots = [package.read(one.target) for one in related.of(main.name, "pivotCacheDefinition")]

    for xml in (main.text, *texts.values(), *(table.text for table in tables), *pivots):
        workbook.named.collect(xml)
    for table in tables:
        _link_columns(table, workbook.columns)
    for name, title in sheets.items():
        _locate_strings(texts[name], title, workbook.places)

    # Some writers refer to this part and leave it out, if no cell needs it.
    if strings := related.of(main.name, "sharedStrings"):
        _StringsReader(package, package.open(strings[0].target), "", workbook).read()
    elif workbook.places:
        raise damaged("the part with its cells' texts is missing")
    for name, title in sheets.items():
        _SheetReader(package, _open_sheet(package, name, texts.pop(name)), title, workbook).read()
        related.read_related(name, DRAWINGS, title)
        related.read_related(name, dict.fromkeys(("comments", "threadedComment"), _Notes), title)
    for table in tables:
        _TableReader(package, table, f"table {table.get(table.root, 'displayName')}").read()
    related.read_properties()


def _link_columns(table: Part, columns: ColumnNames) -> None:
    """A name, and a label in the row of totals, change only if a cell has the same text."""
    for node in (one for one in table.root.descendants() if one.name == "x:tableColumn"):
        values = table.attributes(node)
        names = {key: as_name(values[key]) for key in ("name", "totalsRowLabel") if key in values}
        slots: dict[str, ColumnName] = {}
        for key, name in names.items():
            columns.passages.setdefault(name, None)
            slots[key] = ColumnName(name, columns, None, escape_value(values[key]))
        set_slots(table, node, slots)


def _locate_strings(sheet: str, title: str, places: dict[int, str]) -> None:
    for cell in _SHARED_CELL.finditer(sheet):
        if (index := int(cell[2])) not in places:
            places[index] = _cell_place(title, dict(attributes_of(cell[1])).get("r", ""))


def _open_sheet(package: Package, name: str, text: str) -> Part:
    """Its rows are passed over, unless cells hold their own strings, as some libraries write."""
    start, end = _ROWS.search(text), _ROWS_END.match(text)
    if start and end and start.end() <= end.start(1) and not _OWN_TEXT.search(text):
        return Part(name, text, package.parsing, unparsed=(start.end(), end.start(1)))
    return Part(name, text, package.parsing)


def _cell_place(sheet: str, cell: str) -> str:
    return f"{sheet}!{cell}" if cell else sheet


class _StringsReader(PartReader):
    def __init__(self, package: Package, part: Part, place: str, workbook: _Workbook) -> None:
        super().__init__(package, part, place)
        self._workbook = workbook
        self._known: dict[str, Skeleton] = {}  # By how they are written: inline strings repeat.

    def visit(self, node: Node) -> None:
        for index, string in enumerate(node.children):
            self.place = self._workbook.places.get(index, "a string that no cell shows")
            if string.name == "x:si":
                self.read_string(string)

    def read_string(self, string: Node) -> None:
        part, columns, parsing = self.part, self._workbook.columns, self.package.parsing
        span = string.inner_start, string.inner_end
        written = part.text[string.inner_start : string.inner_end]
        text, style = whole_string(part, string)
        if not has_words(text):
            return
        if written in self._known:
            part.replace(*span, self._known[written])
            return
        if text in self._workbook.named:
            message = "The text stays, as a formula, a filter or a pivot table refers to it."
            parsing.warn("text_kept", message, self.where)
        elif (name := as_name(text)) in columns.passages:
            columns.add(name, self.where, parsing)
            part.replace(*span, [ColumnName(name, columns, style, written)])
        else:
            self.add_limited(string, string_items(part, string), LONGEST_STRING)
        self._known[written] = part.edited(*span)
        self._workbook.strings.setdefault(text, CellString(written, self._known[written]))

    def add_limited(self, node: Node, items: list[Item], longest: int) -> None:
        start, end = node.inner_start, node.inner_end
        self.add_paragraph(start, end, items)
        if len(edited := self.part.edited(start, end)) > 1:
            limited = Limited(edited, self.part.text[start:end], longest, self.where)
            self.part.replace(start, end, [limited])


class _SheetReader(_StringsReader):
    def read(self) -> None:
        part, self._title = self.part, self.place
        self.visit(part.root)
        if strings := strings_among_results(part.text, self._workbook.strings):
            part.replace(0, len(part.text), [WithResults(part.edited(0, len(part.text)), strings)])
        self.package.save(part)  # Its text may all be in the shared strings.

    def visit(self, node: Node) -> None:
        part, direction = self.part, self.package.direction
        if node.name == "x:c":
            self._read_cell(node)
        elif node.name in HEADERS:
            self.place = f"{self._title}, header or footer"
            self.add_limited(node, header_items(part.text_of(node)), LONGEST_HEADER)
        elif node.name == "x:dataValidation":
            self.place = _cell_place(self._title, part.get(node, "sqref"))
            self._add_messages(node, LONGEST_MESSAGES)
        elif node.name == "x:hyperlink":
            self.place = _cell_place(self._title, part.get(node, "ref"))
            self._add_messages(node, LONGEST_TIP)
        elif node.name == "x:sheetView" and direction and part.root.name == "x:worksheet":
            part.set_attributes(node, {"rightToLeft": "1" if direction == "rtl" else None})
        else:
            for child in node.children:
                self.visit(child)

    def _add_messages(self, node: Node, longest: dict[str, int]) -> None:
        """`longest` is by the names of their attributes."""
        part, values, where = self.part, self.part.attributes(node), self.where
        labels = attribute_labels(part, node, (*longest,), where, self.package.parsing)
        slots = {
            name: Limited([label], escape_value(values[name]), longest[name], where)
            for name, label in labels.items()
        }
        set_slots(part, node, slots)

    def _read_cell(self, cell: Node) -> None:
        values = self.part.attributes(cell)
        string = cell.child("x:v") if values.get("t") == "str" else cell.child("x:is")
        if string and not cell.child("x:f"):
            self.place = _cell_place(self._title, values.get("r", ""))
            self.read_string(string)


class _TableReader(PartReader):
    def read(self) -> None:
        for node in (one for one in self.part.root.descendants() if one.local_name == "table"):
            self.add_attributes(node, "altText", "altTextSummary")
        self.package.save(self.part)  # Its columns' names are edits too.


class _Notes(PartReader):
    def visit(self, node: Node) -> None:
        title = self.place
        for note in node.descendants():
            if not (text := note.child("x:text") or note.child("threads:text")):
                continue
            self.place = _cell_place(title, self.part.get(note, "ref")) + ", note"
            if (mentions := note.child("threads:mentions")) and mentions.children:
                message = "The comment stays, as it mentions people by their places in its text."
                self.package.parsing.warn("text_kept", message, self.where)
            else:
                self.add_paragraph(text.inner_start, text.inner_end, string_items(self.part, text))

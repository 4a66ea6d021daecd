"""Excel's workbooks. Only strings change, so no cell changes its type."""

import re
from dataclasses import dataclass, field
from functools import partial

from dragoman.service.formats.markup.xml_tree import XmlNode, attributes_of, escape_value
from dragoman.service.formats.office.archive import damaged
from dragoman.service.formats.office.drawing import DRAWINGS, ChartLabels, ChartReader
from dragoman.service.formats.office.items import Item, has_words
from dragoman.service.formats.office.package import Package, Part
from dragoman.service.formats.office.reader import PartReader, Relationships
from dragoman.service.formats.office.sheet_areas import cell_at
from dragoman.service.formats.office.sheet_formulas import TextUse
from dragoman.service.formats.office.sheet_guard import (
    INSPECTED,
    NAMED,
    ColumnName,
    ColumnNames,
    Guarded,
    NamedTexts,
    ResultGuard,
    as_name,
)
from dragoman.service.formats.office.sheet_text import (
    CellString,
    Limited,
    WithResults,
    header_items,
    string_items,
    strings_among_results,
    whole_string,
)
from dragoman.service.formats.office.sheet_uses import CellUses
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

    guard: ResultGuard
    uses: CellUses
    columns: ColumnNames
    behind: ChartLabels | None
    places: dict[int, str] = field(default_factory=dict)  # Each shared string's first cell,
    string_uses: dict[int, TextUse] = field(default_factory=dict)  # and how all of them are used.
    strings: dict[str, CellString] = field(default_factory=dict)  # By their texts.


def read_xlsx(package: Package) -> None:
    related = Relationships(package)
    sheets, strings = read_cells(package, related)
    drawings = DRAWINGS | {"chart": partial(ChartReader, cells=strings)}
    for name, title in sheets.items():
        related.read_related(name, drawings, title)
        related.read_related(name, dict.fromkeys(("comments", "threadedComment"), _Notes), title)
    related.read_properties()


def read_cells(
    package: Package, related: Relationships, behind: ChartLabels | None = None
) -> tuple[dict[str, str], dict[str, CellString]]:
    """Reads the sheets and tables. Returns each sheet's title by its part, and the cells' strings.

    Of the workbook `behind` a chart, only the cells that the chart shows are translated.
    """
    main = related.open_main("x:workbook", "an Excel workbook")
    listed = main.root.descendants("x:sheet")
    titles = {main.get(node, "r:id"): main.get(node, "name") for node in listed}
    found = related.of(main.name, "worksheet", "chartsheet")
    names = {one.target: titles.get(one.id, "a sheet") for one in found}
    sheets = {_open_sheet(package, name): title for name, title in names.items()}
    table_names = {one.target: names[name] for name in names for one in related.of(name, "table")}
    tables = {package.open(name): title for name, title in sorted(table_names.items())}
    pivots = [package.read(one.target) for one in related.of(main.name, "pivotCacheDefinition")]

    named = NamedTexts()
    for xml in (*(part.text for part in (main, *sheets, *tables)), *pivots):
        named.collect(xml)
    uses = CellUses(main, sheets, tables, pivots)
    guard = ResultGuard(named, uses.criteria, uses.compares_computed_text)
    workbook = _Workbook(guard, uses, ColumnNames(guard), behind)
    for table in tables:
        _link_columns(table, workbook.columns)
    for sheet, title in sheets.items():
        _locate_strings(sheet.text, title, workbook)

    # Some writers refer to this part and leave it out, if no cell needs it.
    if strings := related.of(main.name, "sharedStrings"):
        _StringsReader(package, package.open(strings[0].target), "", workbook).read()
    elif workbook.places:
        raise damaged("the part with its cells' texts is missing")
    for sheet, title in sheets.items():
        _SheetReader(package, sheet, title, workbook).read()
    for table in tables:
        _TableReader(package, table, f"table {table.get(table.root, 'displayName')}").read()
    return names, workbook.strings


def _link_columns(table: Part, columns: ColumnNames) -> None:
    """Makes columns' names and the labels of their totals follow the cells of the same text."""
    for node in table.root.descendants("x:tableColumn"):
        values = table.attributes(node)
        names = {key: as_name(values[key]) for key in ("name", "totalsRowLabel") if key in values}
        slots: dict[str, ColumnName] = {}
        for key, name in names.items():
            columns.passages.setdefault(name, None)
            slots[key] = ColumnName(name, columns, None, escape_value(values[key]))
        table.set_slots(node, slots)


def _locate_strings(xml: str, title: str, workbook: _Workbook) -> None:
    places, uses, sheet = workbook.places, workbook.string_uses, title.casefold()
    for cell in _SHARED_CELL.finditer(xml):
        index = int(cell[2])
        if index in places and not workbook.uses:
            continue
        address = dict(attributes_of(cell[1])).get("r", "")
        places.setdefault(index, _cell_place(title, address))
        if use := workbook.uses.of(cell_at(address, sheet)):
            uses[index] = use | uses.get(index, use)


def _open_sheet(package: Package, name: str) -> Part:
    """Opens it without its rows, unless cells hold their own strings, as some libraries write."""
    text = package.read(name)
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

    def visit(self, node: XmlNode) -> None:
        for index, string in enumerate(node.children):
            self.place = self._workbook.places.get(index, "a string that no cell shows")
            if string.name == "x:si":
                self.read_string(string, self._workbook.string_uses.get(index, TextUse.NONE))

    @property
    def where(self) -> str:
        return self._workbook.behind.place if self._workbook.behind else super().where

    def read_string(self, string: XmlNode, use: TextUse) -> None:
        part, workbook, parsing = self.part, self._workbook, self.package.parsing
        span = string.inner_start, string.inner_end
        written = part.content(string)
        text, style = whole_string(part, string)
        workbook.guard.add_use(text, use)
        if not has_words(text) or (workbook.behind and text not in workbook.behind.texts):
            return
        if written in self._known:
            part.replace(*span, self._known[written])
            return
        if text in workbook.guard.named:
            parsing.warn("text_kept", NAMED, self.where)
        elif TextUse.INSPECTED in use:
            parsing.warn("text_kept", INSPECTED, self.where)
        elif (name := as_name(text)) in workbook.columns.passages:
            workbook.columns.add(name, self.where, parsing)
            part.replace(*span, [ColumnName(name, workbook.columns, style, written)])
        else:
            self.add_limited(string, string_items(part, string), LONGEST_STRING)
            if workbook.uses:
                translated = part.edited(*span)
                workbook.guard.add_translation(text, translated)
                part.replace(
                    *span, [Guarded(workbook.guard, text, written, translated, self.where)]
                )
        self._known[written] = part.edited(*span)
        workbook.strings.setdefault(text, CellString(written, self._known[written]))

    def add_limited(self, node: XmlNode, items: list[Item], longest: int) -> None:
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

    def visit(self, node: XmlNode) -> None:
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

    def _add_messages(self, node: XmlNode, longest: dict[str, int]) -> None:
        """Has attributes translated, each within the length that `longest` has for it."""
        part, values, where = self.part, self.part.attributes(node), self.where
        labels = self.attribute_labels(node, *longest)
        slots = {
            name: Limited([label], escape_value(values[name]), longest[name], where)
            for name, label in labels.items()
        }
        part.set_slots(node, slots)

    def _read_cell(self, cell: XmlNode) -> None:
        values = self.part.attributes(cell)
        string = cell.child("x:v") if values.get("t") == "str" else cell.child("x:is")
        if string and not cell.child("x:f"):
            address = values.get("r", "")
            self.place = _cell_place(self._title, address)
            use = self._workbook.uses.of(cell_at(address, self._title.casefold()))
            self.read_string(string, use)


class _TableReader(PartReader):
    def read(self) -> None:
        for node in (one for one in self.part.root.descendants() if one.local_name == "table"):
            self.add_attributes(node, "altText", "altTextSummary")
        self.package.save(self.part)  # Its columns' names are edits too.


class _Notes(PartReader):
    def visit(self, node: XmlNode) -> None:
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

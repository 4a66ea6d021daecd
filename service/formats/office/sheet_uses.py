"""Finds the cells on whose texts a workbook's results depend.

Rules for formatting, filters and pivot tables are read as the formulas that would do the same.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import regex

from dragoman.service.formats.markup.xml_tree import XmlNode, attributes_of, read_text
from dragoman.service.formats.office.package import Part
from dragoman.service.formats.office.sheet_areas import (
    LAST_COLUMN,
    LAST_ROW,
    ONE_CELL,
    ROW_SPAN,
    Area,
    AreaIndex,
    Extent,
    Spread,
    cells_of,
    resolve,
)
from dragoman.service.formats.office.sheet_formulas import (
    Expression,
    TextOrigin,
    TextUse,
    parse_formula,
)
from dragoman.service.formats.office.sheet_guard import as_name

# Of formulas that take a text from other formulas. Beyond it, all that pass one on inspect it.
LONGEST_CHAIN = 12
# Cells are searched for and not parsed, as a sheet may have millions.
_FORMULA_CELL = re.compile(
    r"<(?:\w++:)?c(\s[^<>]{0,400}+)?>\s*+<(?:\w++:)?f(\s[^<>]{0,400}+)?(?<!/)>([^<]++)"
)
_ADDRESS = re.compile(r"""\sr=["']([A-Z]{1,3})(\d{1,7})["']""")
_ROW_NUMBER = regex.compile(
    r"""(?:"[^"]*+"|'[^']*+'|\[[^\[\]]*+\])(*SKIP)(*FAIL)"""
    r"|(?<=(?<![\w.])\$?[A-Z]{1,3}\$?)(\d{1,7}+)(?![\w.(!\[])"
)
_PIVOT_SOURCE = re.compile(r"<(?:\w++:)?worksheetSource(\s[^<>]*+)>")
_IN_BRACKETS = re.compile(r"\[((?:[^\[\]']|'.)*+)\]")
TEXT_RULES = {
    "containsText": "*{}*",
    "notContainsText": "*{}*",
    "beginsWith": "{}*",
    "endsWith": "*{}",
}
EQUALITIES = ("", "equal", "notEqual")


class _Formula(NamedTuple):
    expression: Expression
    sheet: str | None
    spread: Spread = ONE_CELL
    cells: Area | None = None  # Those that hold its results.


class _Table(NamedTuple):
    area: Area
    has_header: bool
    columns: dict[str, int]  # Their numbers in the sheet, by their names in small letters.

    def part(self, specifier: str) -> Area:
        """Returns the cells that a reference such as `[[#All],[Price]]` means."""
        items = [re.sub("'(.)", r"\1", one).casefold() for one in _IN_BRACKETS.findall(specifier)]
        area = self.area
        if columns := [self.columns[item] for item in items if item in self.columns]:
            area = area._replace(left=min(columns), right=max(columns))
        if "#headers" in items and "#data" not in items:
            return area.narrowed("first row")
        is_whole = "#all" in items or "#headers" in items or not self.has_header
        return area if is_whole else area._replace(top=area.top + 1)


class CellUses:
    """Tells how each cell's text is used. It is false if no result depends on any."""

    def __init__(
        self, main: Part, sheets: Mapping[Part, str], tables: Mapping[Part, str], pivots: list[str]
    ) -> None:
        """Reads sheets and tables, given with their sheets' titles, and pivot caches' XML."""
        self.criteria: set[str] = set()  # The formulas' own strings that may have wildcards.
        self.compares_computed_text = False  # That of a cell or a name, with other cells' texts.
        self._formulas: list[_Formula] = []
        self._names: dict[str, list[_Formula]] = defaultdict(list)  # One for each scope.
        self._tables: dict[str, _Table] = {}
        self._areas: dict[TextUse, set[Area]] = defaultdict(set)  # By single uses.
        self._indexes: dict[TextUse, AreaIndex] = {}
        self._followed: set[tuple[str, TextUse, Extent]] = set()  # Names, which may be circular.
        self._add_names(main)
        for sheet, title in sheets.items():
            self._add_sheet(sheet, title)
        for table, title in tables.items():
            self._add_table(table, title)
        for pivot in pivots:
            self._add_pivot_cache(pivot)
        self._settle()

    def __bool__(self) -> bool:
        return bool(self._indexes)

    def of(self, cells: Area) -> TextUse:
        uses = TextUse.NONE
        for use, index in self._indexes.items():
            if index.overlaps(cells):
                uses |= use
        return uses

    def _add_names(self, workbook: Part) -> None:
        for node in workbook.root.descendants("x:definedName"):
            expression = parse_formula(workbook.text_of(node))
            formula = _Formula(expression, None, Spread(LAST_ROW, LAST_COLUMN))
            self._names[workbook.get(node, "name").casefold()].append(formula)

    def _add_sheet(self, part: Part, title: str) -> None:
        sheet = title.casefold()
        self._formulas += _cell_formulas(part.text, sheet)
        for node in (one for one in part.root.children if one.name != "x:sheetData"):
            self._add_rules(part, node, sheet)

    def _add_table(self, part: Part, title: str) -> None:
        values, sheet = part.attributes(part.root), title.casefold()
        area = cells_of(values.get("ref", ""), sheet)
        nodes = part.root.descendants("x:tableColumn")
        names = (as_name(part.get(node, "name")).casefold() for node in nodes)
        columns = {name: number for number, name in enumerate(names, area.left)}
        table = _Table(area, values.get("headerRowCount") != "0", columns)
        self._tables[values.get("displayName", "").casefold()] = table
        self._add_rules(part, part.root, sheet)

    def _add_pivot_cache(self, xml: str) -> None:
        for source in _PIVOT_SOURCE.finditer(xml):
            values = dict(attributes_of(source[1]))
            cells, sheet = values.get("name") or values.get("ref", ""), values.get("sheet")
            formula = parse_formula(f"UNIQUE({cells})")
            self._formulas.append(_Formula(formula, sheet and sheet.casefold()))

    def _settle(self) -> None:
        """Follows each formula, and again for each use that other formulas make of its result."""
        for formula in self._formulas:
            self._follow(formula, TextUse.NONE)
        passing = [
            (formula, formula.cells)
            for formula in self._formulas
            if formula.cells and formula.expression.origin is not TextOrigin.NO_TEXT
        ]
        known = [TextUse.NONE] * len(passing)
        for _ in range(LONGEST_CHAIN):
            self._index()
            found = [self.of(cells) for _, cells in passing]
            if found == known:
                return
            for (formula, _), old, new in zip(passing, known, found, strict=True):
                if new != old:
                    self._follow(formula, new)
            known = found
        for formula, _ in passing:
            self._follow(formula, ~TextUse.NONE)
        self._index()

    def _index(self) -> None:
        self._indexes = {use: AreaIndex(areas) for use, areas in self._areas.items()}

    def _follow(self, formula: _Formula, use: TextUse, extent: Extent = "all") -> None:
        if formula.expression.origin is TextOrigin.COMPUTED and TextUse.COMPARED in use:
            self.compares_computed_text = True
        effects = formula.expression.effects(use, extent)
        self.criteria.update(effects.criteria)
        for reference, own_use, own_extent in effects.readings:
            area = resolve(reference, formula.sheet, formula.spread, own_extent)
            if isinstance(area, str):
                name = area.partition("[")[0].casefold()
                if name not in self._tables:
                    self._follow_name(name, own_use, own_extent)
                    continue
                area = self._tables[name].part(area).narrowed(own_extent)
            for single in own_use:
                self._areas[single].add(area)

    def _follow_name(self, name: str, use: TextUse, extent: Extent) -> None:
        if (name, use, extent) not in self._followed:
            self._followed.add((name, use, extent))
            for formula in self._names.get(name, ()):
                self._follow(formula, use, extent)

    def _add_rules(self, part: Part, node: XmlNode, sheet: str) -> None:
        if node.local_name == "conditionalFormatting":
            listed = next((one for one in node.children if one.local_name == "sqref"), None)
            ranges = part.text_of(listed) if listed else part.get(node, "sqref")
            self._add_tests(_formatting_tests(part, node), cells_of(ranges, sheet))
        elif node.name == "x:autoFilter":
            area = cells_of(part.get(node, "ref"), sheet)
            self._add_tests(_filter_tests(part, node), area._replace(top=area.top + 1))
        else:
            for child in node.children:
                self._add_rules(part, child, sheet)

    def _add_tests(self, tests: Iterator[str], area: Area) -> None:
        """Adds formulas that hold for each cell of an area, which they call `_cells`."""
        name = f"_cells{len(self._tables)}"
        self._tables[name] = _Table(area, has_header=False, columns={})
        for test in tests:
            expression = parse_formula(test.replace("_cells", name))
            self._formulas.append(_Formula(expression, area.sheet, Spread.over(area)))


def _cell_formulas(xml: str, sheet: str) -> Iterator[_Formula]:
    """Yields a sheet's formulas. Those of a column that differ only in their rows come as one."""
    # By column, spread and the text between the rows: the least and the greatest of each row.
    alike: dict[tuple[str, Spread, tuple[str, ...]], tuple[list[int], list[int]]] = {}
    for cell, attributes, written in map(re.Match.groups, _FORMULA_CELL.finditer(xml)):
        column, row = found.groups() if (found := _ADDRESS.search(cell or "")) else ("", "1")
        shared = dict(attributes_of(attributes)).get("ref") if attributes else None
        spread = Spread.over(cells_of(shared, sheet)) if shared else ONE_CELL
        pieces = _ROW_NUMBER.split(read_text(written))
        rows = [int(row), *map(int, pieces[1::2])]
        key = column, spread, tuple(pieces[::2])
        least, most = alike.get(key, (rows, rows))
        alike[key] = [*map(min, least, rows)], [*map(max, most, rows)]
    for (column, spread, texts), (least, most) in alike.items():
        own, *spans = (f"{a}{ROW_SPAN}{b}" for a, b in zip(least, most, strict=True))
        formula = "".join(text + span for text, span in zip(texts, [*spans, ""], strict=True))
        cells = resolve(column + own, sheet, spread)
        yield _Formula(
            parse_formula(formula), sheet, spread, cells if isinstance(cells, Area) else Area(sheet)
        )


def _counting(criterion: str) -> str:
    return 'COUNTIF(_cells,"{}")'.format(criterion.replace('"', '""'))


def _formatting_tests(part: Part, formatting: XmlNode) -> Iterator[str]:
    for rule in (one for one in formatting.children if one.local_name == "cfRule"):
        values = part.attributes(rule)
        kind = values.get("type", "")
        formulas = [
            part.text_of(one) for one in rule.children if one.local_name in ("formula", "f")
        ]
        if kind in ("duplicateValues", "uniqueValues"):
            yield "UNIQUE(_cells)"
        elif kind in TEXT_RULES and "text" in values:
            yield _counting(TEXT_RULES[kind].format(values["text"]))
        elif kind == "cellIs":
            sign = "=" if values.get("operator", "") in EQUALITIES else "<"
            yield from (f"_cells{sign}({formula})" for formula in formulas)
        else:
            yield from formulas


def _filter_tests(part: Part, auto_filter: XmlNode) -> Iterator[str]:
    for node in auto_filter.descendants():
        if node.local_name in ("filter", "customFilter"):
            sign = "=" if part.get(node, "operator") in EQUALITIES else "<"
            yield _counting(sign + part.get(node, "val"))

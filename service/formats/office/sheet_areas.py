"""Rectangles of a workbook's cells, and the references that name them."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import accumulate, product
from typing import Literal, NamedTuple, TypeAlias

# Which cells of a reference are meant. With "sheet", it only leads to others, as in OFFSET.
Extent: TypeAlias = Literal["all", "first column", "first row", "sheet"]

LAST_ROW, LAST_COLUMN = 2**20, 2**14
WIDEST = 64  # Columns. A wider area counts as whole rows, which bounds the work for each.
ANYWHERE = "*"  # As a reference: every cell of every sheet.
ROW_SPAN = "…"  # A2…9 is our own way to write A2, A3 and so on, in a formula that is filled down.

_ROW = rf"\$?\d{{1,7}}(?:{ROW_SPAN}\d{{1,7}})?"
_COLUMN = r"\$?[A-Za-z]{1,3}"
_CELLS = rf"(?:{_COLUMN}{_ROW}(?::{_COLUMN}{_ROW})?|{_COLUMN}:{_COLUMN}|{_ROW}:{_ROW})(?![\w.(\[])"
_SHEET = r"(?:'(?:[^']|''){1,300}+'|(?:\[\d+\])?[\w.]{1,99}+(?::[\w.]{1,99}+)?)!"
_BRACKETS = r"\[(?:[^\[\]']|'.|\[(?:[^\[\]']|'.){0,999}+\]){0,999}+\]"
# Cells, a defined name, or a table with its columns. A1:A3!B2 is a cell of the sheets A1 to A3.
REFERENCE = rf"{_CELLS}(?!!)|(?:{_SHEET})?(?:{_CELLS}|[^\W\d][\w.]*+(?:{_BRACKETS})?)"
_WITH_SHEET = re.compile(rf"(?s)({_SHEET})?(?:({_CELLS})|(.*))")
_ADDRESS = re.compile(r"([A-Z]{1,3})(\d{1,7})")
_CORNER = re.compile(rf"(?:(\$?)([A-Za-z]+))?(?:(\$?)(\d+)(?:{ROW_SPAN}(\d+))?)?")


class Area(NamedTuple):
    sheet: str | None  # In small letters; None for all of them.
    top: int = 1
    bottom: int = LAST_ROW
    left: int = 1
    right: int = LAST_COLUMN

    def narrowed(self, extent: Extent) -> "Area":
        """Returns the cells that this extent of it means."""
        if extent == "first column":
            return self._replace(right=self.left)
        if extent == "first row":
            return self._replace(bottom=self.top)
        return Area(self.sheet) if extent == "sheet" else self


class Spread(NamedTuple):
    """How many further rows and columns a formula is for. Its relative references move along."""

    rows: int = 0
    columns: int = 0

    @classmethod
    def over(cls, area: Area) -> "Spread":
        return cls(area.bottom - area.top, area.right - area.left)


ONE_CELL = Spread()


def resolve(
    reference: str, sheet: str | None, spread: Spread = ONE_CELL, extent: Extent = "all"
) -> Area | str:
    """Returns the cells that a reference on that sheet covers, or else the name that it is."""
    if reference == ANYWHERE:
        return Area(None)
    found = _WITH_SHEET.match(reference)
    assert found is not None
    named_sheet, cells, name = found.groups()
    if not cells:
        return name
    if named_sheet:
        title = named_sheet[:-1].removeprefix("'").removesuffix("'").replace("''", "'")
        sheet = None if ":" in title else title.casefold()
    corners = [_corner(one, sheet, spread) for one in cells.split(":")]
    area = _around(corners, sheet)
    if extent == "first column" and corners[0].right < LAST_COLUMN:
        return area._replace(right=min(corner.right for corner in corners))
    if extent == "first row" and corners[0].bottom < LAST_ROW:
        return area._replace(bottom=min(corner.bottom for corner in corners))
    return area.narrowed(extent)


def cell_at(address: str, sheet: str) -> Area:
    """Returns the cell of that address; the whole sheet for a writer that leaves addresses out."""
    if not (found := _ADDRESS.fullmatch(address)):
        return Area(sheet)
    row, column = int(found[2]), _column_number(found[1])
    return Area(sheet, row, row, column, column)


@cache
def _column_number(letters: str) -> int:
    return sum(26**i * (ord(one) - ord("A") + 1) for i, one in enumerate(reversed(letters)))


def cells_of(references: str, sheet: str) -> Area:
    """Returns the area around an attribute's cells, as "A1:B2 D4"; the sheet if it has none."""
    resolved = (resolve(one, sheet) for one in references.split())
    areas = [one for one in resolved if isinstance(one, Area)] or [Area(sheet)]
    return _around(areas, sheet)


def _around(areas: list[Area], sheet: str | None) -> Area:
    """Returns the smallest area that holds them all."""
    tops, bottoms, lefts, rights = zip(*(area[1:] for area in areas), strict=True)
    return Area(sheet, min(tops), max(bottoms), min(lefts), max(rights))


def _corner(written: str, sheet: str | None, spread: Spread) -> Area:
    found = _CORNER.fullmatch(written)
    assert found is not None
    column_is_fixed, letters, row_is_fixed, row, last_row = found.groups()
    area = Area(sheet)
    if letters:
        column = _column_number(letters.upper())
        area = area._replace(left=column, right=column + (0 if column_is_fixed else spread.columns))
    if row:
        bottom = int(last_row or row) + (0 if row_is_fixed else spread.rows)
        area = area._replace(top=int(row), bottom=bottom)
    return area


class AreaIndex:
    """Tells quickly whether an area overlaps any of many."""

    # In place of a column: the areas that count as whole rows, and all areas.
    _WIDE, _ALL = -1, -2

    def __init__(self, areas: Iterable[Area]) -> None:
        spans: dict[tuple[str | None, int], list[tuple[int, int]]] = defaultdict(list)
        for area in areas:
            for column in (*self._columns(area, self._WIDE), self._ALL):
                spans[area.sheet, column].append((area.top, area.bottom))
        # By sheet and column: the first rows in order, and the last row that is reached by then.
        self._rows: dict[tuple[str | None, int], tuple[list[int], list[int]]] = {}
        for key, own in spans.items():
            own.sort()
            self._rows[key] = [top for top, _ in own], [*accumulate((end for _, end in own), max)]

    def overlaps(self, area: Area) -> bool:
        for key in product((area.sheet, None), (*self._columns(area, self._ALL), self._WIDE)):
            if key in self._rows:
                tops, reached = self._rows[key]
                if (count := bisect_right(tops, area.bottom)) and reached[count - 1] >= area.top:
                    return True
        return False

    @staticmethod
    def _columns(area: Area, if_wide: int) -> Iterable[int]:
        return range(area.left, area.right + 1) if area.right - area.left < WIDEST else [if_wide]

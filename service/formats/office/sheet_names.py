"""The texts of a workbook that are also names: formulas and tables refer to cells by them."""

import re
from dataclasses import dataclass, field

from dragoman.service.formats.markup.tags import escape_value, read_text
from dragoman.service.formats.office.items import Style
from dragoman.service.formats.skeleton import Parsing, Passage, Slot, Writing

LONGEST_COLUMN_NAME = 250  # Excel allows 255, and a number may be added.
# In cells, rules for validation and formatting, defined names and tables' columns.
_FORMULA = re.compile(
    r"<(?:\w++:)?(?:f|formula[12]?|definedName|\w+Formula)(?:\s[^<>]*+)?>([^<]++)"
)
# What filters and pivot tables select, and the text of a rule for formatting.
_SELECTED = re.compile(
    r"""<(?:\w++:)?(?:filter|customFilter|cacheField|cfRule)\b[^<>]*?\s(?:val|name|text)="([^"<]*+)"""
)
_NAMED = re.compile(r"""<(?:\w++:)?(?:sheet|definedName|table)\s(?:[^<>]*?\s)?name="([^"<]*+)""")
_STRING_OR_COLUMN = re.compile(r""""((?:[^"]|"")*+)"|\[@?((?:[^\[\]']|'.){1,999}+)\]""")
_ESCAPED_CHARACTER = re.compile(r"_x([0-9A-Fa-f]{4})_")


def as_name(text: str) -> str:
    """Excel writes some characters as `_x000a_` in one place and plainly in another."""
    return _ESCAPED_CHARACTER.sub(lambda found: chr(int(found[1], 16)), text).replace("\r", "")


class NamedTexts:
    """Formulas stay as they are, so a cell that one of them names by its text must stay too."""

    def __init__(self) -> None:
        self._texts: set[str] = set()
        # Of sheets, ranges and tables. INDIRECT finds one by a cell's text.
        self._names: set[str] = set()
        self._has_indirect = False

    def collect(self, xml: str) -> None:
        self._texts.update(read_text(found[1]).casefold() for found in _SELECTED.finditer(xml))
        self._names.update(_as_key(read_text(found[1])) for found in _NAMED.finditer(xml))
        for formula in _FORMULA.finditer(xml):
            self._has_indirect |= "INDIRECT(" in formula[1]
            if not any(mark in formula[1] for mark in '"[&'):
                continue
            for string, column in _STRING_OR_COLUMN.findall(read_text(formula[1])):
                string = string.replace('""', '"')
                # A list of choices is one string, and a criterion may start with an operator.
                texts = [string, *string.split(","), re.sub("'(.)", r"\1", column)]
                self._texts.update(as_name(text).lstrip("<>=").strip().casefold() for text in texts)

    def __contains__(self, text: str) -> bool:
        if self._has_indirect and _as_key(text) in self._names:
            return True
        return as_name(text).strip().casefold() in self._texts


def _as_key(text: str) -> str:
    """A range's name has no spaces, so formulas take them out or put underscores for them."""
    return as_name(text).casefold().replace(" ", "").replace("_", "")


@dataclass
class ColumnNames:
    """Excel repairs a table unless its columns' names differ, and equal their header cells."""

    passages: dict[str, int | None] = field(default_factory=dict)  # By name; None if it stays.
    _written: tuple[Writing, dict[str, str]] | None = None

    def add(self, name: str, where: str, parsing: Parsing) -> None:
        if self.passages[name] is None:
            self.passages[name] = parsing.add(Passage(name, where))

    def translated(self, name: str, writing: Writing) -> str:
        if self._written is None or self._written[0] is not writing:
            self._written = writing, self._translate_all(writing)
        return self._written[1][name]

    def _translate_all(self, writing: Writing) -> dict[str, str]:
        results = {name: name for name in self.passages}
        taken = {name.casefold() for name, passage in self.passages.items() if passage is None}
        numbers: dict[str, int] = {}  # The last one that each translation was given.
        for name, passage in self.passages.items():
            if passage is None:
                continue
            result = text = writing.translations[passage].text
            if len(text) > LONGEST_COLUMN_NAME:
                result = text = name
                message = (
                    "The column's name stays, as Excel allows none as long as its translation."
                )
                writing.warn("text_kept", message, f"column {name}")
            while result.casefold() in taken:
                numbers[text] = numbers.get(text, 1) + 1
                result = f"{text} {numbers[text]}"
            taken.add(result.casefold())
            results[name] = result
        return results


@dataclass(slots=True)
class ColumnName(Slot):
    name: str
    names: ColumnNames
    style: Style | None  # In a cell; None in the table's attribute.
    written: str

    def fill(self, writing: Writing) -> str:
        text = self.names.translated(self.name, writing)
        if text == self.name:
            return self.written
        return self.style.write(text) if self.style else escape_value(text.replace("\n", "_x000a_"))

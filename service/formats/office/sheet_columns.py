"""The names of tables' columns, which follow their header cells."""

from dataclasses import dataclass, field

from dragoman.service.formats.markup.xml_tree import escape, escape_value
from dragoman.service.formats.office.items import Style
from dragoman.service.formats.office.sheet_guard import ResultGuard
from dragoman.service.formats.skeleton import Parsing, Passage, Slot, Text, Writing

LONGEST_COLUMN_NAME = 250  # Excel allows 255, and a number may be added.


@dataclass
class ColumnNames:
    """Excel repairs a table unless its columns' names differ, and equal their header cells."""

    guard: ResultGuard
    passages: dict[str, int | None] = field(default_factory=dict)  # By name; None if it stays.

    def add(self, name: str, where: str, parsing: Parsing) -> None:
        if self.passages[name] is None:
            passage = self.passages[name] = parsing.add(Passage(name, where))
            self.guard.add_translation(name, [Text(passage, escape)])

    def translated(self, name: str, writing: Writing) -> str:
        return writing.once(self._translate_all)[name]

    def _translate_all(self, writing: Writing) -> dict[str, str]:
        results = {name: name for name in self.passages}
        changing = {
            name: passage
            for name, passage in self.passages.items()
            if passage is not None and not self.guard.keeps(name, f"column {name}", writing)
        }
        taken = {name.casefold() for name in self.passages if name not in changing}
        numbers: dict[str, int] = {}  # The last one that each translation was given.
        for name, passage in changing.items():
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

"""The texts of a workbook that are also names: formulas and tables refer to cells by them."""

import re

from dragoman.service.formats.markup.xml_tree import read_text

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

"""Excel's texts: strings in cells and notes, headers and footers, and formulas' stored results."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from dragoman.service.formats.markup.xml_tree import XmlNode, read_text, without_tags
from dragoman.service.formats.office.items import (
    Fixed,
    Item,
    ItemGroup,
    Style,
    TextRun,
    run_or_symbols,
    runs_in,
)
from dragoman.service.formats.office.package import Part
from dragoman.service.formats.skeleton import Skeleton, Slot, Writing

PLAIN = Style("", "")
_ESCAPED_CHARACTER = re.compile(r"(_x[0-9A-Fa-f]{4}_)")
# A font, a size, a colour, or one letter for a section, a switch or a field.
_HEADER_CODE = re.compile(r'(&(?:"[^"]*"|\d+|K[0-9A-F]{2}[0-9A-F+-][0-9A-F]{3}|.))', re.DOTALL)
HEADER_FIELDS = {"&P", "&N", "&D", "&T", "&F", "&A", "&Z", "&&"}

_TEXT_RESULT = re.compile(
    r"""(t=["']str["'][^<>]{0,200}+>\s*+"""
    r"<(?:\w++:)?f\b[^<>]*+>(?:[^<]*+</(?:\w++:)?f>)?\s*+"
    r"<(?:\w++:)?v\b[^<>]*+>)([^<]++)"
)


@dataclass(slots=True)
class Limited(Slot):
    """A translation, or its source if it is so long that Excel would refuse the workbook."""

    translated: Skeleton
    written: str
    longest: int
    where: str

    def fill(self, writing: Writing) -> str:
        result = writing.fill(self.translated)
        if len(read_text(without_tags(result))) <= self.longest:
            return result
        message = f"The text stays, as its translation is over Excel's {self.longest} characters."
        writing.warn("text_kept", message, self.where)
        return self.written


def string_items(part: Part, string: XmlNode) -> list[Item]:
    """Returns the items of an element that holds plain text, or one `t`, or runs.

    Phonetic readings are left out: they are the source's, and refer to its characters by position.
    """
    if not string.children:
        return list(_split_at_escapes(part.text_of(string), PLAIN))
    name = part.name_beside(string, "t")
    before, after = f'<{name} xml:space="preserve">', f"</{name}>"
    runs = string.all("x:r")
    if not runs:
        return [
            ItemGroup([before], list(_split_at_escapes(_text_of(part, string), PLAIN)), [after])
        ]
    items: list[Item] = []
    tag = part.name_beside(string, "r")
    for run in [string, *runs]:  # Some writers put a `t` before the runs.
        properties = run.child("x:rPr")
        start = f"<{tag}>{part.written(properties) if properties else ''}{before}"
        shift = part.get(properties and properties.child("x:vertAlign"), "val")
        font = part.get(properties and properties.child("x:rFont"), "val")
        style = Style(start, f"{after}</{tag}>", shift in ("superscript", "subscript"), font)
        items += _split_at_escapes(_text_of(part, run), style)
    return items


def whole_string(part: Part, string: XmlNode) -> TextRun:
    """Returns all of a string's text, in the style of its start."""
    if not string.children:
        return TextRun(part.text_of(string), PLAIN)
    runs = string.all("x:r")
    text = "".join(_text_of(part, holder) for holder in [string, *runs])
    if runs:
        styles = (run.style for run in runs_in(string_items(part, string)) if run.text)
        return TextRun(text, next(styles, PLAIN))
    name = part.name_beside(string, "t")
    return TextRun(text, Style(f'<{name} xml:space="preserve">', f"</{name}>"))


def _text_of(part: Part, holder: XmlNode) -> str:
    text = holder.child("x:t")
    return part.text_of(text) if text else ""


def _split_at_escapes(text: str, style: Style) -> Iterator[Item]:
    for index, piece in enumerate(_ESCAPED_CHARACTER.split(text)):
        yield Fixed([style.write(piece)], "break") if index % 2 else run_or_symbols(piece, style)


def header_items(text: str) -> list[Item]:
    """Returns the items of a header or footer, whose codes stay."""
    style = Style("", "", escape=_escape_in_header)
    items: list[Item] = []
    for index, piece in enumerate(_HEADER_CODE.split(text)):
        if index % 2:
            items.append(Fixed([PLAIN.write(piece)], "word" if piece in HEADER_FIELDS else "break"))
        else:
            items.append(TextRun(piece, style))
    return items


def _escape_in_header(text: str) -> str:
    return PLAIN.write(text.replace("&", "&&"))


class CellString(NamedTuple):
    written: str
    translated: Skeleton

    def plain(self, writing: Writing) -> str | None:
        """Returns its translation as XML without formatting, or None if it stays."""
        translation = writing.fill(self.translated)
        return None if translation == self.written else without_tags(translation)


@dataclass(slots=True)
class WithResults(Slot):
    """A sheet whose stored results follow the cells that they show, as that of `=A1` does.

    Excel shows them until it calculates again. A million formulas need only this one slot.
    """

    sheet: Skeleton
    strings: dict[str, CellString]  # By the result, as it is written.

    def fill(self, writing: Writing) -> str:
        results = {result: one.plain(writing) or result for result, one in self.strings.items()}
        return _TEXT_RESULT.sub(
            lambda found: found[1] + results.get(found[2], found[2]), writing.fill(self.sheet)
        )


def strings_among_results(sheet: str, strings: Mapping[str, CellString]) -> dict[str, CellString]:
    """Returns those `strings`, given by their texts, that are stored results in the sheet."""
    results = {found[2] for found in _TEXT_RESULT.finditer(sheet)}
    return {result: strings[text] for result in results if (text := read_text(result)) in strings}

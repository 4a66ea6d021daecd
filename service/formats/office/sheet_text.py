"""Excel's strings, in cells and notes, and its headers and footers with their codes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from dragoman.service.formats.markup.xml_tree import XmlNode, read_text, without_tags
from dragoman.service.formats.office.items import (
    Fixed,
    Group,
    Item,
    Run,
    Style,
    run_or_symbols,
    runs_in,
)
from dragoman.service.formats.office.part import Part
from dragoman.service.formats.skeleton import Skeleton, Slot, Writing

PLAIN = Style("", "")
_ESCAPED_CHARACTER = re.compile(r"(_x[0-9A-Fa-f]{4}_)")
# A font, a size, a colour, or one letter for a section, a switch or a field.
_HEADER_CODE = re.compile(r'(&(?:"[^"]*"|\d+|K[0-9A-F]{2}[0-9A-F+-][0-9A-F]{3}|.))', re.DOTALL)
HEADER_FIELDS = {"&P", "&N", "&D", "&T", "&F", "&A", "&Z", "&&"}


@dataclass(slots=True)
class Limited(Slot):
    """Excel refuses a workbook in which a text is longer than its kind may be."""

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
    """Of an element that holds plain text, or one `t`, or runs. Phonetic readings are left out:
    they are the source's, and refer to its characters by position.
    """
    if not string.children:
        return list(_split_at_escapes(part.text_of(string), PLAIN))
    name = part.name_beside(string, "t")
    before, after = f'<{name} xml:space="preserve">', f"</{name}>"
    runs = [node for node in string.children if node.name == "x:r"]
    if not runs:
        return [Group([before], list(_split_at_escapes(_text_of(part, string), PLAIN)), [after])]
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


def whole_string(part: Part, string: XmlNode) -> Run:
    """All its text, in the style of its start."""
    if not string.children:
        return Run(part.text_of(string), PLAIN)
    runs = [node for node in string.children if node.name == "x:r"]
    text = "".join(_text_of(part, holder) for holder in [string, *runs])
    if runs:
        styles = (run.style for run in runs_in(string_items(part, string)) if run.text)
        return Run(text, next(styles, PLAIN))
    name = part.name_beside(string, "t")
    return Run(text, Style(f'<{name} xml:space="preserve">', f"</{name}>"))


def _text_of(part: Part, holder: XmlNode) -> str:
    text = holder.child("x:t")
    return part.text_of(text) if text else ""


def _split_at_escapes(text: str, style: Style) -> Iterator[Item]:
    for index, piece in enumerate(_ESCAPED_CHARACTER.split(text)):
        yield Fixed([style.write(piece)], "break") if index % 2 else run_or_symbols(piece, style)


def header_items(text: str) -> list[Item]:
    style = Style("", "", escape=_escape_in_header)
    items: list[Item] = []
    for index, piece in enumerate(_HEADER_CODE.split(text)):
        if index % 2:
            items.append(Fixed([PLAIN.write(piece)], "word" if piece in HEADER_FIELDS else "break"))
        else:
            items.append(Run(piece, style))
    return items


def _escape_in_header(text: str) -> str:
    return PLAIN.write(text.replace("&", "&&"))

"""Warns of a translation that is longer or shorter than its XLIFF unit allows.

Version 1.2 says so in attributes such as `maxwidth`, and 2 in its module for size and length.
Sizes that depend on a font, such as pixels, cannot be judged.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import regex

from dragoman.service.formats.markup.xml_tree import XmlNode, read_text
from dragoman.service.formats.resources.xliff_file import XliffFile, XliffUnit
from dragoman.service.formats.skeleton import Edit, Skeleton, Slot, Writing
from dragoman.service.text.syntaxes import has_choice

# CDATA, or what is no text: a comment, a tag, or an element that holds the original's code.
_CDATA_OR_MARKUP = re.compile(
    r"(?s)<!\[CDATA\[(.*?)\]\]>|<!--.*?-->"
    r"|<((?:[\w.-]+:)?(?:ph|bpt|ept|it))(?:\s[^<>]*+)?(?<!/)>.*?</\2\s*>"
    r"""|<(?:[^<>"']++|"[^"<]*+"|'[^'<]*+')*+>"""
)
_SIZE = re.compile(r"\s*(\d{1,9})\s*")


def _columns(text: str) -> int:
    clusters = regex.findall(r"\X", text)
    return sum(1 + (unicodedata.east_asian_width(one[0]) in "WF") for one in clusters)


# How each unit of size is counted, by what a warning calls it.
MEASURES: dict[str, Callable[[str], int]] = {
    "characters": len,
    "glyphs": lambda text: len(regex.findall(r"\X", text)),
    "columns": _columns,
    "bytes": lambda text: len(text.encode(errors="surrogatepass")),
    "bytes of UTF-16": lambda text: len(text.encode("utf-16-le", "surrogatepass")),
    "bytes of UTF-32": lambda text: 4 * len(text),
}
SIZE_UNITS = {"char": "characters", "glyph": "glyphs", "col": "columns", "byte": "bytes"}
# Version 2's restrictions: the attribute that names each one's profile, and the standard profiles.
# Tools often name none, and then mean the first.
RESTRICTIONS = {
    "sizeRestriction": ("generalProfile", {"xliff:codepoints": "characters"}),
    "storageRestriction": (
        "storageProfile",
        {"xliff:utf8": "bytes", "xliff:utf16": "bytes of UTF-16", "xliff:utf32": "bytes of UTF-32"},
    ),
}


class SizeLimit(NamedTuple):
    measure: str  # A key of MEASURES.
    least: int | None
    most: int | None


def size_limits(unit: XliffUnit, is_version_1: bool) -> list[SizeLimit]:
    stated = _in_version_1(unit) if is_version_1 else _in_version_2(unit)
    return [
        SizeLimit(measure, _size(least), _size(most))
        for measure, least, most in stated
        if measure and (least or most)
    ]


def _in_version_1(unit: XliffUnit) -> Iterator[tuple[str | None, str, str]]:
    given = unit.attributes.get
    yield SIZE_UNITS.get(given("size-unit", "")), given("minwidth", ""), given("maxwidth", "")
    yield "bytes", given("minbytes", ""), given("maxbytes", "")


def _in_version_2(unit: XliffUnit) -> Iterator[tuple[str | None, str, str]]:
    given = {name.rpartition(":")[2]: value for name, value in unit.attributes.items()}
    for name, (kind, measures) in RESTRICTIONS.items():
        profile = unit.profiles.get(kind) or next(iter(measures))
        least, _, most = given.get(name, "").rpartition(",")  # As "10", "2,10" or "2,*".
        yield measures.get(profile), least, most


def _size(written: str) -> int | None:
    found = _SIZE.fullmatch(written)
    return int(found[1]) if found else None


@dataclass(slots=True)
class SizeCheck(Slot):
    """Writes nothing, and warns if a unit's whole translation is outside its limits."""

    targets: Skeleton
    limits: list[SizeLimit]
    where: str

    def fill(self, writing: Writing) -> str:
        pieces = _CDATA_OR_MARKUP.split(writing.fill(self.targets))
        text = "".join([*map(read_text, pieces[::3]), *filter(None, pieces[1::3])])
        if has_choice(text):  # Only one of its branches is shown.
            return ""
        for measure, least, most in self.limits:
            size = MEASURES[measure](unicodedata.normalize("NFC", text))
            if most is not None and size > most:
                allowed = f"at most {most}"
            elif least is not None and size < least:
                allowed = f"at least {least}"
            else:
                continue
            message = f"The translation has {size} {measure}, and must have {allowed}."
            writing.warn("size_limit", message, self.where)
        return ""


def check_sizes(
    file: XliffFile,
    unit: XliffUnit,
    made: Mapping[XmlNode, Skeleton],
    limits: list[SizeLimit],
    where: str,
) -> Iterator[Edit]:
    """Adds a check after the unit, if it has limits. `made` has its segments' new targets."""
    if not limits:
        return
    targets: Skeleton = []
    for holder in [unit.node] if file.is_version_1 else unit.node.all("segment", "ignorable"):
        if holder in made:
            targets += made[holder]
        elif shown := holder.child("target") or holder.child("source"):
            targets.append(file.content(shown))
    yield Edit(unit.node.end, unit.node.end, [SizeCheck(targets, limits, where)])

"""The stored results of formulas, which Excel shows until it has a reason to calculate again.

A result that is some cell's text, as that of `=A1` or of a lookup, follows that cell.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from dragoman.service.formats.markup.xml_tree import read_text, without_tags
from dragoman.service.formats.skeleton import Skeleton, Slot, Writing

_TEXT_RESULT = re.compile(
    r"""(t=["']str["'][^<>]{0,200}+>\s*+"""
    r"<(?:\w++:)?f\b[^<>]*+>(?:[^<]*+</(?:\w++:)?f>)?\s*+"
    r"<(?:\w++:)?v\b[^<>]*+>)([^<]++)"
)


class CellString(NamedTuple):
    written: str
    translated: Skeleton

    def plain(self, writing: Writing) -> str | None:
        """Returns its translation as XML without formatting, or None if it stays."""
        translation = writing.fill(self.translated)
        return None if translation == self.written else without_tags(translation)


@dataclass(slots=True)
class WithResults(Slot):
    """One slot for a whole sheet, which may have a million formulas."""

    sheet: Skeleton
    strings: dict[str, CellString]  # By the result, as it is written.

    def fill(self, writing: Writing) -> str:
        results = {result: one.plain(writing) or result for result, one in self.strings.items()}
        return _TEXT_RESULT.sub(
            lambda found: found[1] + results.get(found[2], found[2]), writing.fill(self.sheet)
        )


def strings_among_results(sheet: str, strings: Mapping[str, CellString]) -> dict[str, CellString]:
    """`strings` are by their texts."""
    results = {found[2] for found in _TEXT_RESULT.finditer(sheet)}
    return {result: strings[text] for result in results if (text := read_text(result)) in strings}

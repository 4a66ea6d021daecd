"""Finds the numbers whose digits came through, but whose separators give them another value."""

import re
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property

from babel.numbers import get_decimal_symbol

from dragoman.service.languages.units import folded, kind_of
from dragoman.service.text.amounts import Names
from dragoman.service.text.quantities import IN_LAKHS, Quantity, value_of, values_of

_THOUSANDS_OR_FRACTION = re.compile(r"[1-9]\d{0,2}[,. ]\d{3}")
_WITH_CENTS = re.compile(r"\d+[,.]\d\d")
_PAIR_OR_SECTION = re.compile(r"\d{3},[1-9]\d\d|\d+\.(?!\d00)\d{3}")  # 640,480 or 2.101.
_MAYBE_LIST = re.compile(rf"\d{{3}}(?:[,.][1-9]\d\d)+|{IN_LAKHS}")  # 255,128,255
_ILL_FORMED = re.compile(r"([,.])\d{3}\1(?!\d{3}\b)")  # 1,200,50 is rather a list.
# A number and a space, before what may be its decimals. Three digits would be another group.
_BEFORE_LOOSE_DECIMALS = re.compile(
    r"(?<!\d)(?<!\d[,.])(?P<whole>\d{1,3}(?:[,.' ]\d{3}){1,6}+|\d++) "
    r"(?=(?P<decimals>\d\d?|\d{4,})(?![,.]?\d))"
)


class Separators:
    """Judges the separators of a translation's numbers by the source's quantities, `own`."""

    def __init__(
        self, source: str, own: Sequence[Quantity], translation: str, names: Names
    ) -> None:
        self._source, self._translation = source, translation
        self._amounts = [one for one in own if not one.clock]
        self._names = names
        self._lost_points = self._find_lost_points()

    def rejoined(self) -> str:
        """Returns the translation with "12.50" for "12 50", so that it is read as one number."""
        text = self._translation
        for index in self._lost_points:
            text = f"{text[:index]}.{text[index + 1 :]}"
        return text

    def is_misread(self, one: Quantity, other: Quantity) -> bool:
        """Whether the translation's `other` would be read as another value than `one`.

        Both have the same digits: "$1,299" is little over a dollar in German.
        """
        if any(other.start < index < other.end for index in self._lost_points):
            return True
        if len(re.findall(r"\D", one.number)) > 1:
            return self._is_garbled(one, other)
        if other.scale not in (1, one.scale) or not _THOUSANDS_OR_FRACTION.fullmatch(other.number):
            return False
        # It may be right for another number of the source, as in "1.5 km or 1500 metres".
        size = value_of(other.number, self._points[1]) * other.scale
        if other.number != one.number and size in self._sizes:
            return False
        return self._has_sure_size(one) or self._has_opposite_mark(one, other)

    @cached_property
    def _points(self) -> tuple[str, ...]:
        """The source's decimal mark and the target's."""
        return tuple(get_decimal_symbol(names.locale) for names in self._names)

    @cached_property
    def _sizes(self) -> set[Decimal]:
        """What the source's numbers may amount to. In "1.5 to 2 thousand", both have the scale."""
        scales = {1, *(one.scale for one in self._amounts)}
        return {
            value_of(one.number, self._points[0]) * scale
            for one in self._amounts
            for scale in (scales if one.scale == 1 else [one.scale])
        }

    def _find_lost_points(self) -> list[int]:
        """Returns the indices of the translation's spaces that stand for a decimal mark."""
        fractions = {
            (re.sub(r"\D", "", found[1]), found[2])
            for one in self._amounts
            if (found := re.fullmatch(r"(.+)[,.](\d+)", one.number))
        }
        if not fractions:
            return []
        fractions -= set(_loose_decimals(self._source).values())
        loose = _loose_decimals(self._translation)
        return [index for index, digits in loose.items() if digits in fractions]

    def _is_garbled(self, one: Quantity, other: Quantity) -> bool:
        """Whether a number with two separators or more, and so one reading, has lost its value."""
        if other.scale != one.scale or other.clock or _ILL_FORMED.search(one.number):
            return False
        source, target = self._points
        may_be_list = " " in one.number or (not one.units and _MAYBE_LIST.fullmatch(one.number))
        if other.number == one.number and (may_be_list or source == target):
            return False
        return _strict_value(other.number, target) != value_of(one.number, source)

    def _has_sure_size(self, one: Quantity) -> bool:
        """Whether it has one reading and no room for a scale's word, as "70 kg" and "$70.00"."""
        if one.scale > 1 or len(values_of(one.number)) > 1:
            return False
        ends_in_unit = bool(one.units) and not self._source[one.end - 1].isdecimal()
        return ends_in_unit or _WITH_CENTS.fullmatch(one.number) is not None

    def _has_opposite_mark(self, one: Quantity, other: Quantity) -> bool:
        """Whether thousands have become decimals, or decimals thousands."""
        source, target = self._points
        is_fraction = source in one.number
        if {source, target} != {",", "."} or is_fraction == (target in other.number):
            return False
        if " " in other.number and len(values_of(one.number)) == 1:
            return False  # Its scale's word may be unknown: "$1.5 grand".
        if not one.units:
            return not (is_fraction or _PAIR_OR_SECTION.fullmatch(one.number))
        # "€1.200" may be written in its own country's way.
        is_money = set(map(kind_of, one.units)) == {"currency"}
        is_foreign = is_money and one.units.isdisjoint({"USD", "GBP"})
        return not (is_foreign and is_fraction and source == ".")


def _strict_value(number: str, point: str) -> Decimal | None:
    """Returns a number's value if `point` starts its decimals, or None if it cannot be read so."""
    whole, has_point, decimals = number.partition(point)
    if has_point and not decimals.isdecimal():
        return None
    return Decimal(re.sub(r"\D", "", whole) + "." + decimals)


def _loose_decimals(text: str) -> dict[int, tuple[str, str]]:
    """Returns the digits on both sides of each space that may be in a fraction, by its index."""
    return {
        found.end("whole"): (re.sub(r"\D", "", found["whole"]), found["decimals"])
        for found in _BEFORE_LOOSE_DECIMALS.finditer(folded(text))
    }

"""Finds the numbers whose digits came through, but whose separators give them another value."""

import re
from collections.abc import Sequence
from decimal import Decimal

from dragoman.service.languages.units import folded, is_currency
from dragoman.service.text.amounts import Names
from dragoman.service.text.quantities import IN_LAKHS, Quantity, value_of

_THOUSANDS_OR_FRACTION = re.compile(r"[1-9]\d{0,2}[,. ]\d{3}")
_WITHOUT_CENTS = re.compile(r"\d+[,.]00")
_PAIR_OR_SECTION = re.compile(r"\d{3},[1-9]\d\d|\d+\.(?!\d00)\d{3}")  # 640,480 or 2.101.
_MAYBE_LIST = re.compile(rf"\d{{3}}(?:[,.][1-9]\d\d)+|{IN_LAKHS}")  # 255,128,255
# One mark between all groups, and another before any decimals. Not 1,200,50 or 1.609 344.
_WELL_FORMED = re.compile(
    r"[1-9]\d{0,2}(?P<mark>\D)\d{3}(?:(?P=mark)\d{3})*(?:(?!(?P=mark))[,.]\d+)?"
    rf"|{IN_LAKHS}(?:\.\d+)?"
)
_GOES_ON = re.compile(r"[,.]\d")  # As the coordinates 52.520,13.405 do after 52.520,13.
_FRACTION = re.compile(r"(?<!\d)(?P<whole>\d++(?:[,.' ]\d{3}){0,6})[,.](?P<decimals>\d++)")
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
        self._points = names[0].point, names[1].point  # The source's and the target's.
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
        if self._is_right_for_any(one, other):
            return False
        if _WITHOUT_CENTS.fullmatch(one.number) and one.scale == 1 and one.units & other.units:
            return True  # "70 000 $" for "$70.00"
        return " " not in other.number and self._has_opposite_mark(one, other)

    def _is_right_for_any(self, one: Quantity, other: Quantity) -> bool:
        """Whether `other` is as large as `one`, or as another number that it may stand for.

        In German, 1.500 is right for either number of "1.5 km or 1500 metres".
        """
        source, target = self._points
        size = value_of(other.number, target) * other.scale
        # In "1.5 to 2 thousand", both have the scale.
        scales = {1, *(own.scale for own in self._amounts)} if one.scale == 1 else {one.scale}
        if any(value_of(one.number, source) * scale == size for scale in scales):
            return True
        return other.number != one.number and any(  # A copy stands for `one` alone.
            value_of(own.number, source) * own.scale == size
            for own in self._amounts
            if not other.units or own.units & other.units
        )

    def _find_lost_points(self) -> list[int]:
        """Returns the indices of the translation's spaces that stand for a decimal mark."""
        if not (lost := set(_digits_by_place(_FRACTION, self._source).values())):
            return []
        # If the fraction is there, "day 2 5 mg instead of 2.5 mg" has two numbers of its own.
        lost -= set(_digits_by_place(_FRACTION, self._translation).values())
        lost -= set(_digits_by_place(_BEFORE_LOOSE_DECIMALS, self._source).values())
        loose = _digits_by_place(_BEFORE_LOOSE_DECIMALS, self._translation)
        return [index for index, digits in loose.items() if digits in lost]

    def _is_garbled(self, one: Quantity, other: Quantity) -> bool:
        """Whether a number with two separators or more, and so one reading, has lost its value."""
        if not _WELL_FORMED.fullmatch(one.number) or _GOES_ON.match(self._source, one.end):
            return False
        if other.clock or not has_same_scale(one, other):
            return False
        source, target = self._points
        may_be_list = " " in one.number or (not one.units and _MAYBE_LIST.fullmatch(one.number))
        if other.number == one.number and (may_be_list or source == target):
            return False
        return _strict_value(other.number, target) != value_of(one.number, source)

    def _has_opposite_mark(self, one: Quantity, other: Quantity) -> bool:
        """Whether thousands have become decimals, or decimals thousands."""
        source, target = self._points
        is_fraction = source in one.number
        if {source, target} != {",", "."} or is_fraction == (target in other.number):
            return False
        if not one.units:
            return not (is_fraction or _PAIR_OR_SECTION.fullmatch(one.number))
        # "€1.200" may be written in its own country's way.
        is_foreign = all(map(is_currency, one.units)) and one.units.isdisjoint({"USD", "GBP"})
        return not (is_foreign and is_fraction and source == ".")


def has_same_scale(one: Quantity, other: Quantity) -> bool:
    """Whether their digits count the same. A letter may be a unit, as in "8,848.86 m"."""
    is_letter_kept = len(one.scale_word) == 1 and _digits(one.number) == _digits(other.number)
    return one.scale == other.scale or (other.scale == 1 and is_letter_kept)


def _strict_value(number: str, point: str) -> Decimal | None:
    """Returns a number's value if `point` starts its decimals, or None if it cannot be read so."""
    whole, has_point, decimals = number.partition(point)
    if has_point and not decimals.isdecimal():
        return None
    return Decimal(f"{_digits(whole)}.{decimals}")


def _digits_by_place(pattern: re.Pattern[str], text: str) -> dict[int, tuple[str, str]]:
    """Returns the whole part's digits and the decimals of each match, by the index between them."""
    return {
        found.end("whole"): (_digits(found["whole"]), found["decimals"])
        for found in pattern.finditer(folded(text))
    }


def _digits(number: str) -> str:
    return re.sub(r"\D", "", number)

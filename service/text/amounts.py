"""Writes a source's numbers and quantities as the target language writes them."""

import re
from decimal import Decimal
from typing import TypeAlias

from babel.numbers import format_compact_decimal

from dragoman.service.languages.units import (
    UnitNames,
    folded,
    is_currency,
    kind_of,
    unit_names,
    write_amount,
    write_number,
)
from dragoman.service.text.quantities import (
    IN_LAKHS,
    MOST_DIGITS,
    Quantity,
    read_quantities,
    shares_unit,
    value_of,
)

Names: TypeAlias = tuple[UnitNames, UnitNames]  # The source's and the target's.

SMALLEST_IN_WORDS, LARGEST_IN_WORDS = 10**6, 10**15

# A version, a time or a section's number; or a list without spaces.
_MAYBE_NO_AMOUNT = re.compile(rf"\d+\.\d\d?|{IN_LAKHS}")
_MAYBE_NO_FRACTION = re.compile(r"\d+[,.]\d+(?<![,.]\d{3})")  # The version 3.11, or rows 1,2.
_SEPARATED = re.compile(r"\d++(?:[,.]\d++)++")
_PLAIN_SUM = re.compile(
    rf" ?(?![\d.,]{{{MOST_DIGITS}}})"
    r"(?:\d{1,3}(?:\s\d{3}(?!\d)){1,5}+|\d++)(?:[.,]\d++)*+(?![\w-]| \d)"
)


def with_own_separators(text: str, languages: tuple[str, str], is_sum: bool = False) -> str:
    """Rewrites the separators of a text's numbers: "820,000" would be 820 in French.

    A number stays as it is unless it is well formed in the source's language. India's groups count
    only in a sum, as "10,20,300" may be a list. Three decimals in a sum are left as they are,
    as "₺1.299" may be written in its own country's way.
    """
    source, target = map(unit_names, languages)
    if source is None or target is None:
        return text
    point = "," if source.point == "," else "."
    comma = "." if point == "," else ","
    grouped = rf"[1-9]\d{{0,2}}(?:[{comma}]\d{{3}})+" + (f"|{IN_LAKHS}" if is_sum else "")
    not_foreign = rf"(?![1-9]\d{{0,2}}[{point}]\d{{3}}\Z)" if is_sum else ""
    well_formed = re.compile(rf"{not_foreign}(?:{grouped}|0|[1-9]\d*)(?:[{point}]\d+)?")

    def rewritten(number: re.Match[str]) -> str:
        if len(number[0]) > MOST_DIGITS or not well_formed.fullmatch(number[0]):
            return number[0]
        value = Decimal(number[0].replace(comma, "").replace(point, "."))
        return write_number(value, target.locale)

    return _SEPARATED.sub(rewritten, text)


def write_sum(text: str, languages: tuple[str, str]) -> tuple[int, str]:
    """Returns the length of the sum at a text's start, and how the target writes it.

    The text starts with a currency's sign. That comes alone if its number cannot, as in a range.
    """
    source, target = map(unit_names, languages)
    sign = text[0]
    every = read_quantities(text.replace(sign, "$"), languages[0])  # CLDR lacks some, such as ₺.
    if every and every[0].start == 0 and source and target:
        one = every[0]
        if shares_unit(text, one, every):
            return 1, sign
        if one.scale > 1:
            digits_end = folded(text).index(one.number) + len(one.number)
            end = folded(text).index(one.scale_word, digits_end) + len(one.scale_word)
            if len(one.scale_word) != 1 or end == digits_end + 1:  # Not "₹5 T-shirts".
                return end, sign + _number(one, (source, target))[0]
    if number := _PLAIN_SUM.match(text, 1):
        return number.end(), sign + with_own_separators(number[0], languages, is_sum=True)
    return 1, sign


def write_quantity(
    source: str, one: Quantity, names: Names, like: frozenset[str] = frozenset()
) -> str:
    """Writes a quantity of `source` in the target language. `like` hints at its unit's kind."""
    if one.clock:
        hour, minute = one.clock
        return f"{hour or '00'}:{minute:02}:{one.second}".rstrip(":")
    # "5 m" are metres or millions.
    if not one.units and (
        len(one.scale_word) == 1 or (one.scale == 1 and _MAYBE_NO_AMOUNT.fullmatch(one.number))
    ):
        return source[one.start : one.end]
    number, value = _number(one, names)
    if not one.units:
        return number
    kinds = set(map(kind_of, like))
    unit = min(one.units, key=lambda own: (kind_of(own) not in kinds, is_currency(own), own))
    is_sign = len(one.unit) <= 3 and folded(one.unit) not in names[0].words
    return write_amount(number, value, unit, one.unit if is_sign else "", names[1].locale)


def write_range(source: str, low: Quantity, high: Quantity, names: Names) -> str:
    """Writes two quantities with the dash between them. A unit that they share comes once."""
    dash = source[low.end : high.start]
    if low.units and not high.units:
        high = high._replace(units=low.units, unit=low.unit)
    first, last = (write_quantity(source, one, names) for one in (low, high))
    if low.units and low.units == high.units and first.startswith(bare := _number(low, names)[0]):
        first = bare
    return first + dash + last


def write_digits(one: Quantity, names: Names) -> str:
    """Writes a quantity's number with the target's separators, and without sign, scale or unit."""
    if not one.units and one.scale == 1 and _MAYBE_NO_FRACTION.fullmatch(one.number):
        return one.number
    return _number(one._replace(scale=1, is_negative=False), names)[0]


def _number(one: Quantity, names: Names) -> tuple[str, Decimal]:
    """Returns its number as the target writes it, with its sign and scale, and its size."""
    value, target = value_of(one.number, names[0].point), names[1].locale
    if one.scale > 1:
        value = (value * one.scale).normalize()  # "7.5k" has no decimals left.
    if one.scale > 1 and SMALLEST_IN_WORDS <= value < LARGEST_IN_WORDS:
        number = format_compact_decimal(value, format_type="long", locale=target, fraction_digits=6)
    else:  # Plain digits may be a year or a code.
        is_plain = one.number.isdecimal() and one.scale == 1
        number = one.number if is_plain else write_number(value, target)
    return "-" * one.is_negative + number, value

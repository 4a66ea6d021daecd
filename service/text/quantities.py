"""Reads the quantities of a sentence: numbers with their signs, scales and units, and times."""

import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from dragoman.service.languages.tags import language_of
from dragoman.service.languages.units import AMBIGUOUS, UnitNames, folded, is_currency, unit_names
from dragoman.service.text.words import has_digit, is_word_edge, words_of

LONGEST_NAME = 32  # Of a unit, in characters.
MOST_DIGITS = 20  # With separators. Longer runs are codes, which `protection.py` compares.
IN_LAKHS = r"(?<!\d,)\d\d?(?:,\d\d){1,6},\d{3}(?!,?\d)"  # As India groups digits: 1,50,000.

_NUMBER = re.compile(
    rf"{IN_LAKHS}(?:\.\d++)?"
    r"|\d{1,3}(?:[,.' ]\d{3}(?!\d))++(?:[.,]\d++)?"
    r"|(?P<no_amount>\d++(?:\.\d++){2,}|\d++(?<=0)'?s\b"  # 31.12.2024, or the 1980s,
    r"|24[/x×]7(?![\d/]))"  # or what many languages say in words.
    r"|\d++(?:[.,]\d++)?"
    r"|(?<=[$£€])(?<!\d.)(?<!\d .)\.\d\d(?![.,]?\d)"  # $.99
)
_SECOND = r"[0-5]\d(?:\.\d{1,9})?"
_CLOCK = re.compile(
    r"(?<!\d:)(?P<hour>\d\d?)"
    rf"(?:(?P<mark>[:.])(?P<minute>\d\d)(?:(?P=mark)(?P<second>{_SECOND}))?)?"
    r"(?: ?(?P<half>[ap])(?:\.m\b\.?|m\b)|(?!:?\d))"
)
# The first of two hours that share an "am" or a "pm".
_RANGE = re.compile(
    r"(?<!\d:)(?P<hour>1[0-2]|0?[1-9])"
    rf"(?:[:.](?P<minute>[0-5]\d)(?::(?P<second>{_SECOND}))?)?"
    r"(?=(?P<link> ?[-–] ?| (?:to|and|or|until|till|through) )"
    r"(?P<last>\d\d?)(?:[:.]\d\d){0,2} ?(?P<half>[ap])\.?m\b)"
)
_RANGE_WORD = re.compile(r" \S{1,4} ")  # "to", "bis", "à"
_SUMS_LINK = re.compile(" ?[-–] ?| (?:to|and|or) ")
_BEFORE_RANGE = ("from ", "between ", "at ")
_LINK = re.compile(r" (?:d[ei] |d')")  # As in "50 de euro" and "2 millions d'euros".
_MINUS = re.compile(r"(?:^|(?<!\d)\s|[(:])([-−–])\Z")  # After a number it is a dash: "10 -20".
# CLDR's numbers in words are not in Babel. These are read only before a unit: "six feet".
_ENGLISH_NUMBERS = "two three four five six seven eight nine ten eleven twelve"
_IN_WORDS = {word: str(value) for value, word in enumerate(_ENGLISH_NUMBERS.split(), 2)}
_IN_WORDS |= {"half a": "0.5", "half an": "0.5"}
_SPELT = re.compile(rf"(?<![\w-])(?<!and )(?<!and a )(?:{'|'.join(_IN_WORDS)})(?=[ -][a-z])")
# Before one of those, these make it part of a larger number: "twenty five feet".
_LARGER = re.compile(r"(?:ty|hundred|thousand|point) \Z")


class Quantity(NamedTuple):
    """Characters `start` to `end` of a sentence: a number with its sign, scale and unit."""

    start: int
    end: int
    number: str  # As it is written.
    is_negative: bool = False
    scale: int = 1
    units: frozenset[str] = frozenset()  # What its unit can mean: a pound is mass or money.
    unit: str = ""  # As it is written.
    clock: tuple[int, int] | None = None  # Of a time of day: its hour out of 24, and its minute.
    second: str = ""  # Of a time that has one, with any fraction.
    is_spelt: bool = False  # Its number is in words.
    scale_word: str = ""
    may_be_later: bool = False  # Nothing says that it is no hour after noon: "at 7", "7:30".
    is_unsure: bool = False  # It may be an hour or not: "gate 2 to 5 pm".


def may_have_quantity(text: str, names: UnitNames) -> bool:
    """Whether a text has a digit or spells out a unit, as most sentences do not."""
    return has_digit(text) or not names.words.keys().isdisjoint(words_of(text))


@lru_cache(maxsize=256)  # A sentence is read for each check and each attempt.
def read_quantities(text: str, language: str) -> tuple[Quantity, ...]:
    """Returns a sentence's quantities: those in digits in order, then those in words."""
    if (names := unit_names(language)) is None or not may_have_quantity(text, names):
        return ()
    lowered, position = folded(text), 0
    found = []
    for number in _NUMBER.finditer(lowered):
        if number.start() < position or len(number[0]) > MOST_DIGITS:
            continue
        if (time := _time(lowered, number, names)) or not number["no_amount"]:
            found.append(time or _amount(text, lowered, number, names, position))
            position = found[-1].end
    if language_of(language) == "en":
        for index, (low, high) in enumerate(pairwise(found)):
            if _shares_scale(lowered, low, high):
                found[index] = low._replace(scale=high.scale)
        if not names.words.keys().isdisjoint(words_of(text)):
            found += _spelt_out(lowered, names)
    return tuple(found)


def values_of(number: str) -> set[Decimal]:
    """Returns what a number can mean, as a model may or may not change its separators."""
    if number.isdecimal():
        return {Decimal(number)}
    *groups, last = re.split(r"\D", number)
    fraction = Decimal(f"{''.join(groups)}.{last}")
    return {Decimal("".join([*groups, last])), fraction} if len(last) == 3 else {fraction}


def value_of(number: str, point: str) -> Decimal:
    """Returns the value of a number, in a language whose decimals start at `point`.

    That decides only for a number with one mark: "1.299,99" and "1.234.567" have one reading.
    """
    marks = re.findall("[,.]", number)
    is_fraction = marks[0] != marks[-1] if len(marks) > 1 else point in marks
    return (min if is_fraction else max)(values_of(number))


def range_end(text: str, one: Quantity, every: Sequence[Quantity]) -> Quantity | None:
    """Returns the quantity that a dash joins to this one's end, as 120 in "$80-120"."""
    later = (other for other in every if other.start == one.end + 1)
    return next(later, None) if text.startswith(("-", "–"), one.end) else None


def shares_unit(text: str, one: Quantity, every: Sequence[Quantity]) -> bool:
    """Whether its unit is the next number's too, as in "$80-120" and "$2 to 3 million"."""
    if last := range_end(text, one, every):
        return bool(one.units) and not last.units
    return bool(one.units) and any(
        other.scale > one.scale
        and not other.units
        and _RANGE_WORD.fullmatch(text, one.end, other.start)
        for other in every
    )


def _shares_scale(lowered: str, low: Quantity, high: Quantity) -> bool:
    """Whether a sum takes the next one's scale, as in "$5 to $10 million"."""
    if low.scale > 1 or high.scale == 1 or not low.units or low.units != high.units:
        return False
    is_range = _SUMS_LINK.fullmatch(lowered, low.end, high.start) is not None
    return is_range and value_of(low.number, ".") < value_of(high.number, ".")


def _spelt_out(lowered: str, names: UnitNames) -> Iterator[Quantity]:
    """Yields the English numbers in words that have a unit, as in "six feet"."""
    for word in _SPELT.finditer(lowered):
        unit = _name_after(lowered, word.end(), names.words)
        if unit and not _LARGER.search(lowered, max(0, word.start() - 10), word.start()):
            name, number = lowered[slice(*unit)], _IN_WORDS[word[0]]
            units = names.units[name]
            yield Quantity(word.start(), unit[1], number, units=units, unit=name, is_spelt=True)


def _time(lowered: str, number: re.Match[str], names: UnitNames) -> Quantity | None:
    """Reads a time of day that starts at this number, if there is one."""
    is_english = names.locale.language == "en"  # In German, "am" is a word.
    if is_english and (found := _RANGE.match(lowered, number.start())):
        return _start_of_range(lowered, found)
    if not (found := _CLOCK.match(lowered, number.start())):
        return None
    hour, minute, half = int(found["hour"]), int(found["minute"] or 0), found["half"]
    if half:
        if not is_english or hour > 12:
            return None
        hour = hour % 12 + 12 * (half == "p")
    if hour > 24 or minute >= 60 or not (half or found["mark"] == ":"):
        return None
    end = found.end() - (found.end() == len(lowered) and lowered.endswith("."))  # It ends both.
    time = Quantity(found.start(), end, found[0], second=found["second"] or "")
    return time._replace(clock=(hour, minute), may_be_later=not half)


def _start_of_range(lowered: str, found: re.Match[str]) -> Quantity:
    """Reads a range's first hour by its end: 13 in "1 to 5 pm", but 9 in "9 to 5 pm"."""
    hour, minute = int(found["hour"]) % 12, int(found["minute"] or 0)
    time = Quantity(*found.span(), found[0], second=found["second"] or "")
    if len(found["link"]) > 1 and not lowered.endswith(_BEFORE_RANGE, 0, found.start()):
        clock = int(found["hour"]), minute
        return time._replace(clock=clock, may_be_later=True, is_unsure=True)
    last = int(found["last"]) % 12
    is_in_same_half = hour < last or (hour == last and bool(found["minute"]))
    is_late = is_in_same_half == (found["half"] == "p")
    return time._replace(clock=(hour + 12 * is_late, minute))


def _amount(
    text: str, lowered: str, number: re.Match[str], names: UnitNames, first: int
) -> Quantity:
    """Reads the sign, scale and unit around a number. What lies before `first` is taken."""
    start, end = number.span()
    unit = _currency_before(lowered, first, start, names)
    start = unit[0] if unit else start
    minus = _MINUS.search(lowered, max(first, start - 2), start)
    scale_word = ""
    if word := _name_after(lowered, end, names.scales):
        scale_word, end = lowered[slice(*word)], word[1]
    link = _LINK.match(lowered, end)
    after = _unit_after(lowered, link.end() if link else end, names)
    if after and (not unit or _is_other_currency(lowered, unit, after, names)):
        unit, end = after, after[1]
    units = names.units[lowered[slice(*unit)]] if unit else frozenset()
    start = minus.start(1) if minus else start
    return Quantity(
        start,
        end,
        number[0],
        is_negative=bool(minus),
        scale=names.scales.get(scale_word, 1),
        scale_word=scale_word,
        units=units,
        unit=text[slice(*unit)] if unit else "",
        may_be_later=not (units or scale_word),
    )


def _unit_after(lowered: str, end: int, names: UnitNames) -> tuple[int, int] | None:
    """Returns the place of the unit that follows a number, unless it may be something else."""
    if not (unit := _name_after(lowered, end, names.units)):
        return None
    name = lowered[slice(*unit)]
    is_letter = len(name) == 1 and name.isascii() and name.isalpha()
    return None if name in AMBIGUOUS or is_letter else unit


def _is_other_currency(
    lowered: str, before: tuple[int, int], after: tuple[int, int], names: UnitNames
) -> bool:
    """Whether a sum has a second currency after it, as a model may add one: "₹500 $"."""
    own, other = (names.units[lowered[slice(*unit)]] for unit in (before, after))
    starts_next_sum = has_digit(lowered[after[1] : after[1] + 2])
    return all(map(is_currency, other)) and own.isdisjoint(other) and not starts_next_sum


def _name_after(lowered: str, end: int, names: Mapping[str, object]) -> tuple[int, int] | None:
    """Returns the place of the longest of these names that follows a number."""
    start = end + lowered.startswith((" ", "-"), end)
    for stop in range(min(len(lowered), start + LONGEST_NAME), start, -1):
        if lowered[start:stop] in names and is_word_edge(lowered, stop):
            return start, stop
    return None


def _currency_before(
    lowered: str, earliest: int, start: int, names: UnitNames
) -> tuple[int, int] | None:
    """Returns the place of a currency's sign or code right before a number."""
    end = start - lowered.endswith(" ", 0, start)
    for first in range(max(earliest, end - 3), end):
        name = lowered[first:end]
        is_money = name not in AMBIGUOUS and any(map(is_currency, names.units.get(name, ())))
        if is_money and is_word_edge(lowered, first) and not (len(name) < 3 and name.isalpha()):
            return first, end
    return None

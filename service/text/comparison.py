"""Finds the quantities that a translation has changed or lost.

A quantity is wrong only where something else stands in its place: another number, another hour, or
another unit of its kind. One that is merely not found may have been put in words that are not
known here, so it is doubted, and nothing is replaced for it.
"""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from enum import IntEnum
from functools import cached_property, lru_cache
from itertools import pairwise

from babel.numbers import format_compact_decimal, get_decimal_symbol

from dragoman.service.languages.units import (
    AMBIGUOUS,
    HOMONYMS,
    UnitNames,
    folded,
    is_currency,
    kind_of,
    unit_names,
    write_amount,
    write_number,
)
from dragoman.service.text.quantities import (
    MOST_DIGITS,
    Quantity,
    may_have_quantity,
    read_quantities,
)
from dragoman.service.text.traced import Replacement
from dragoman.service.text.words import has_digit, is_word_edge, words_of

LARGEST_IN_WORDS = 10**15
YEARS = range(1900, 2100)  # These may be shortened to two digits.
SPELT_OUT = 20  # Whole numbers up to this are often translated into words.

_DIGITS = re.compile(r"\d++")
_DOTTED_TIME = re.compile(r"(0?[1-9]|1[01])\.([0-5]\d)")
_ANY_MINUS = re.compile(r"(?:[-−–负負]|零下|minus|минус|moins|menos?)\W{0,2}\Z")


class Verdict(IntEnum):
    """How a quantity came through, from best to worst."""

    KEPT = 0
    UNREAD = 1  # It is not found, as is usual in a right translation: "zwei Katzen".
    DOUBTED = 2
    WRONG = 3


class Comparison:
    """Judges each quantity of a sentence by its translation. `compare` makes one."""

    def __init__(
        self,
        source: str,
        translation: str,
        languages: tuple[str, str],
        names: tuple[UnitNames, UnitNames],
    ) -> None:
        self._source, self._translation = source, folded(translation)
        self._source_names, self._target_names = names
        self._own = read_quantities(source, languages[0])
        self._found = read_quantities(translation, languages[1]) if self._own else ()
        self._runs = _digit_runs(translation)
        self._named = _named_units(source, self._source_names)
        self._verdicts = [
            (one, max(self._judge_number(one), self._judge_sign(one), self._judge_unit(one)))
            for one in self._own
        ]

    def changed(self, least: Verdict = Verdict.WRONG) -> list[Quantity]:
        """Returns the source's quantities whose number, sign, unit or time is at least so bad."""
        if least == Verdict.WRONG and any(one.is_unsure for one in self._own):
            return []
        return [one for one, verdict in self._verdicts if verdict >= least]

    def has_swapped_unit(self) -> bool:
        """Whether a unit without digits became another of its kind: "{n} feet", "{n} Meter"."""
        if not (lost := [units for units in self._named if not self._names_any(units)]):
            return False
        known = self._target_names.words
        written = known.keys() & words_of(self._translation)
        return any(self._is_rival(known[word], units) for word in written for units in lost)

    def corrections(self) -> Iterator[Replacement]:
        """Yields edits of the translation, where it has the number with a wrong unit or sign,
        or the unit with a wrong number.
        """
        changed = self.changed()
        for one in changed:
            namesakes = [other for other in self._own if _is_same_number(one, other)]
            places = self._places(one)
            if places and self._new_numbers:
                continue  # In a conversion, the same number may stand for another quantity.
            if not places and len(changed) == 1 and not one.is_spelt:
                places = [other for other in self._found if self._is_miscopied(one, other)]
            if len(namesakes) != 1 or len(places) != 1:
                continue
            [place] = places
            if one.scale == place.scale and _kinds(one.units) & _kinds(place.units):
                yield place.start, place.end, self.written(one, place.units)

    def written(self, one: Quantity, like: frozenset[str] = frozenset()) -> str:
        """Writes a source's quantity in the target language. `like` hints at its unit's kind."""
        if one.clock:
            hour, minute = one.clock
            return f"{hour or '00'}:{minute:02}:{one.second}".rstrip(":")
        if not one.units and (
            len(one.scale_word) == 1  # "5 m" are metres or millions.
            or (one.scale == 1 and re.fullmatch(r"\d+\.\d\d?", one.number))  # Or a version.
        ):
            return self._source[one.start : one.end]
        locale = self._target_names.locale
        has_decimals = get_decimal_symbol(self._source_names.locale) in one.number
        value = (min if has_decimals else max)(_values(one.number))
        value *= one.scale
        if one.scale > 1 and value < LARGEST_IN_WORDS:
            number = format_compact_decimal(
                value, format_type="long", locale=locale, fraction_digits=6
            )
        else:  # Plain digits may be a year or a code.
            is_plain = one.number.isdecimal() and one.scale == 1
            number = one.number if is_plain else write_number(value, locale)
        number = f"-{number}" if one.is_negative else number
        if not one.units:
            return number
        kinds = _kinds(like)
        unit = min(one.units, key=lambda own: (kind_of(own) not in kinds, is_currency(own), own))
        is_sign = len(one.unit) <= 3 and folded(one.unit) not in self._source_names.words
        return write_amount(number, value, unit, one.unit if is_sign else "", locale)

    @cached_property
    def _new_numbers(self) -> list[Quantity]:
        """The translation's numbers that the source does not have in digits."""
        runs = _digit_runs(self._source)
        years = {str(run % 100) for run in runs if run in YEARS}
        times = [{0, *time} for one in self._own for time in _times(one)]
        return [
            other
            for other in self._found
            if not (other.is_spelt or other.number in years or _has_runs(runs, other.number))
            if not any(_is_same_number(one, other) for one in self._own)
            if other.units or not any(time.issuperset(_digit_runs(other.number)) for time in times)
        ]

    def _places(self, one: Quantity) -> list[Quantity]:
        """Returns the translation's quantities that have the same number."""
        return [other for other in self._found if _is_same_number(one, other)]

    def _is_miscopied(self, one: Quantity, other: Quantity) -> bool:
        """Whether it is the same sum of money but for a digit. A measure may have been recast, as
        "1.5 km" is in "1 km 500".
        """
        is_as_long = len(one.number) == len(other.number)
        is_same_money = any(map(is_currency, one.units & other.units))
        return is_as_long and is_same_money and other in self._new_numbers

    def _is_rival(self, written: frozenset[str], lost: frozenset[str]) -> bool:
        """Whether a unit is of the same kind as a lost one, and is nowhere in the source."""
        expected = [*self._named, *(one.units for one in self._own)]
        return all(map(written.isdisjoint, expected)) and bool(_kinds(written) & _kinds(lost))

    def _judge_number(self, one: Quantity) -> Verdict:
        if one.clock:
            return self._judge_time(one)
        if one.is_spelt:
            return Verdict.KEPT
        if places := self._places(one):
            is_scaled = any(_may_be_as_large(one, other) for other in places)
            return Verdict.KEPT if is_scaled else Verdict.DOUBTED
        if _has_runs(self._runs, one.number) or not _other_forms(one).isdisjoint(self._runs):
            return Verdict.KEPT
        if any(_has_run(self._runs, time) for time in _times(one)):
            return Verdict.KEPT
        if any(c.isalpha() and unicodedata.numeric(c, 0) for c in self._translation):
            return Verdict.UNREAD  # It has numerals such as 二十五.
        if self._new_numbers:
            return Verdict.WRONG
        is_small = one.number.isdecimal() and int(one.number) <= SPELT_OUT
        return Verdict.UNREAD if is_small else Verdict.DOUBTED

    def _judge_time(self, one: Quantity) -> Verdict:
        assert one.clock is not None
        if self._has_time(one):
            return Verdict.KEPT
        hour = one.clock[0]
        if hour >= 18 and one.number[-1].isdecimal() and hour - 12 in self._runs:
            return Verdict.DOUBTED  # "From 8 to 10 pm" may begin in the morning.
        has_other_half = not {hour - 12, hour + 12}.isdisjoint(self._runs)
        return Verdict.WRONG if has_other_half or self._new_numbers else Verdict.UNREAD

    def _has_time(self, one: Quantity) -> bool:
        assert one.clock is not None
        hour, minute = one.clock
        if not {0, *self._runs}.issuperset(_digit_runs(one.second)):
            return False
        if any(other.clock == one.clock for other in self._found):
            return True
        if minute and minute not in self._runs:
            return False
        periods = self._target_names.locale.day_periods["format"]["wide"]
        name = periods.get({0: "midnight", 12: "noon"}.get(hour, ""))
        is_copied = not one.number.isdecimal() and one.number in self._translation
        if is_copied or (name and folded(name) in self._translation):
            return True
        if hour == 0:  # The zeros of "12:00" are no hour.
            return bool(re.search(r"(?<![\d:.h])(?<!h )(?:00?|24)(?!\d)", self._translation))
        if hour in self._runs or (one.may_be_later and (hour + 12) % 24 in self._runs):
            return True
        return hour - 12 in self._runs and self._names_late_hours()

    def _names_late_hours(self) -> bool:
        """Whether the translation has a word for the afternoon, the evening or the night."""
        late = {
            name
            for by_width in self._target_names.locale.day_periods.values()
            for width in ("wide", "abbreviated")
            for key, name in by_width[width].items()
            if key.startswith(("afternoon", "evening", "night", "pm"))
        }
        has_pm = re.search(r"\d ?p\.? ?m\b", self._translation) is not None
        return has_pm or any(self._has_name(folded(name)) for name in late)

    def _judge_sign(self, one: Quantity) -> Verdict:
        places = self._places(one) if one.is_negative else []
        if not places or any(
            other.is_negative or _ANY_MINUS.search(self._translation, 0, other.start)
            for other in places
        ):
            return Verdict.KEPT
        # A measure may have its sign in words, as in "5 degrees below zero".
        is_money = _kinds(one.units) == {"currency"} and self._source[one.start] != "–"
        return Verdict.WRONG if is_money else Verdict.DOUBTED

    def _judge_unit(self, one: Quantity) -> Verdict:
        if not one.units:
            return Verdict.KEPT
        places = self._places(one)
        if any(self._may_name(other, one.units) for other in places):
            return Verdict.KEPT
        if places and all(_kinds(other.units) & _kinds(one.units) for other in places):
            return Verdict.WRONG
        if self._names_any(one.units) or self._has_name(folded(one.unit)):
            return Verdict.KEPT
        if one.is_spelt:
            return Verdict.WRONG if self._names_rival(one.units) else Verdict.UNREAD
        is_bare = not any(other.units for other in places)
        return Verdict.UNREAD if is_bare and folded(one.unit) in HOMONYMS else Verdict.DOUBTED

    def _may_name(self, other: Quantity, units: frozenset[str]) -> bool:
        """Whether its unit is one of these, or a word of their names: "milles" of a speed."""
        names = (name for unit in units for name in self._target_names.names.get(unit, ()))
        word = folded(other.unit)
        return not units.isdisjoint(other.units) or any(word in name.split() for name in names)

    def _names_rival(self, lost: frozenset[str]) -> bool:
        if has_digit(self._source):  # The rival may belong to that number.
            return False
        known = self._target_names.units
        written = (known.keys() & words_of(self._translation)) - AMBIGUOUS
        return any(len(word) > 1 and self._is_rival(known[word], lost) for word in written)

    def _names_any(self, units: frozenset[str]) -> bool:
        names = (name for unit in units for name in self._target_names.names.get(unit, ()))
        return any(map(self._has_name, names))

    def _has_name(self, name: str) -> bool:
        """Whether the translation has a symbol as it is, or each word of a name in any form."""
        if name in AMBIGUOUS:
            return bool(re.search(rf"\d ?{name}\b", self._translation))
        if len(name) <= 3 and name.isascii() and name.isalpha():
            return bool(re.search(rf"(?<![^\W\d])(?<!\w'){name}(?![\w'])", self._translation))
        stems = (word[: max(4, len(word) - 2)] for word in name.split())
        return all(
            any(
                is_word_edge(self._translation, found.start())
                for found in re.finditer(re.escape(stem), self._translation)
            )
            for stem in stems
        )


@lru_cache(maxsize=64)  # A translation that fails its check is compared again to be mended.
def compare(source: str, translation: str, languages: tuple[str, str]) -> Comparison | None:
    """Compares the texts' quantities. None if the source has none, or CLDR lacks a language."""
    own, other = unit_names(languages[0]), unit_names(languages[1])
    if own is None or other is None or not may_have_quantity(source, own):
        return None
    return Comparison(source, translation, languages, (own, other))


def _named_units(text: str, names: UnitNames) -> list[frozenset[str]]:
    """Returns the units that a text spells out, with or without a number."""
    known, words = names.words, words_of(text)
    if known.keys().isdisjoint(words):
        return []
    pairs = map(" ".join, pairwise(words))  # "square feet"
    return [known[name] for name in known.keys() & {*words, *pairs}]


def _values(number: str) -> set[Decimal]:
    """Returns what a number can mean, as a model may or may not change its separators."""
    if number.isdecimal():
        return {Decimal(number)}
    *groups, last = re.split(r"\D", number)
    fraction = Decimal(f"{''.join(groups)}.{last}")
    return {Decimal("".join([*groups, last])), fraction} if len(last) == 3 else {fraction}


def _is_same_number(one: Quantity, other: Quantity) -> bool:
    if one.clock or other.clock:  # "15 h" is not read as a time, and may become "3 pm".
        runs = _digit_runs(one.number)  # Nor is "15.30 Uhr".
        hour, minute = other.clock or (None, None)
        return not one.clock and runs in ([hour], [hour, minute])
    own, others = _values(one.number), _values(other.number)
    if one.scale == other.scale == 1:
        return not own.isdisjoint(others)
    # A scale's word is not always known, so only the digits count here.
    return any(
        a.normalize().as_tuple()[1] == b.normalize().as_tuple()[1] for a in own for b in others
    )


def _may_be_as_large(one: Quantity, other: Quantity) -> bool:
    """Whether equal digits may be an equal sum, as those of "5 billion" and "5 $" are not."""
    if len(one.scale_word) < 2 or other.clock:  # A letter may be a unit.
        return True
    if other.scale == 1 and not other.unit:  # A word that is not known may follow.
        return True
    own, others = ({value * q.scale for value in _values(q.number)} for q in (one, other))
    return not own.isdisjoint(others)


def _other_forms(one: Quantity) -> set[int]:
    """Returns what else a bare number may become: 19 for the hour 7, or 18 for the year 2018."""
    if not (one.may_be_later and one.number.isdecimal()):
        return set()
    value = int(one.number)
    hours = {value + 12} if value <= 12 else {value - 12} if value <= 24 else set()
    if value in YEARS:
        return {value % 100}
    return hours | ({1900 + value, 2000 + value} if len(one.number) == 2 else set())


def _times(one: Quantity) -> list[list[int]]:
    """Returns the runs of digits that a quantity may have on the 24-hour clock.

    "8.30" is read as a number, but may be a time, and then one in the evening.
    """
    if one.clock:
        hour, minute = one.clock
        hours = [hour, (hour + 12) % 24] if one.may_be_later else [hour]
        return [[own, minute, *_digit_runs(one.second)] for own in hours]
    if one.may_be_later and (found := _DOTTED_TIME.fullmatch(one.number)):
        hour, minute = map(int, found.groups())
        return [[own, minute] if minute else [own] for own in (hour, hour + 12)]
    return []


def _kinds(units: frozenset[str]) -> set[str]:
    return set(map(kind_of, units))


def _digit_runs(text: str) -> list[int]:
    return [int(run) for run in _DIGITS.findall(text) if len(run) <= MOST_DIGITS]


def _has_runs(runs: list[int], number: str) -> bool:
    """Whether the number's groups of digits follow each other among these."""
    return _has_run(runs, _digit_runs(number))


def _has_run(runs: list[int], own: list[int]) -> bool:
    return any(runs[first : first + len(own)] == own for first in range(len(runs)))

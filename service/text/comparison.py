"""Finds the quantities that a translation has changed or lost.

A quantity is wrong only where something else stands in its place: another number, another hour, or
another unit of its kind. One that is merely not found may have been put in words that are not
known here, so it is doubted, and nothing is replaced for it.
"""

import re
import unicodedata
from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property, lru_cache
from itertools import pairwise

from dragoman.service.languages.units import (
    AMBIGUOUS,
    HOMONYMS,
    UnitNames,
    folded,
    is_currency,
    kind_of,
    unit_names,
)
from dragoman.service.text.amounts import write_digits, write_quantity, write_range
from dragoman.service.text.quantities import (
    MOST_DIGITS,
    Quantity,
    may_have_quantity,
    range_end,
    read_quantities,
    shares_unit,
    value_of,
    values_of,
)
from dragoman.service.text.separators import Separators, has_same_scale
from dragoman.service.text.traced import Replacement
from dragoman.service.text.words import has_digit, is_word_edge, words_of

YEARS = range(1900, 2100)  # These may be shortened to two digits.
SPELT_OUT = 20  # Whole numbers up to this are often translated into words.

_DIGITS = re.compile(r"\d++")
_DOTTED_TIME = re.compile(r"(0?[1-9]|1[01])\.([0-5]\d)")
_BEFORE_STRAY_SECONDS = r"\d ?h ?\d\d ?[hà] ?"  # As in "16 h 05 h 09" and "20 h 45 à 12".
_DASH = re.compile(r"[-−–] ?\Z")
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
        self._names = names
        self._source_names, self._target_names = names
        self._own = read_quantities(source, languages[0])
        self._separators = Separators(source, self._own, translation, names)
        translation = self._separators.rejoined()
        self._source, self._translation = source, folded(translation)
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

    def lacks_unit(self) -> bool:
        """Whether a unit that the source spells out, with or without a number, is not found."""
        return not all(map(self._names_any, self._named))

    def has_swapped_unit(self) -> bool:
        """Whether a unit without digits became another of its kind: "{n} feet", "{n} Meter"."""
        if not (lost := [units for units in self._named if not self._names_any(units)]):
            return False
        known = self._target_names.words
        written = known.keys() & words_of(self._translation)
        return any(self._is_rival(known[word], units) for word in written for units in lost)

    def corrections(self) -> Iterator[Replacement]:
        """Yields edits of the translation, where it has the number with wrong separators, a wrong
        unit or a wrong sign, or the unit with a wrong number.
        """
        changed = self.changed()
        separators = {one: self._separator_edits(one) for one in changed}
        yield from {edit[0]: edit for edits in separators.values() for edit in edits}.values()
        for one in changed:
            if separators[one]:
                continue
            namesakes = [other for other in self._own if _is_same_number(one, other)]
            places = self._places(one)
            if places and self._new_numbers:
                continue  # In a conversion, the same number may stand for another quantity.
            if not places and len(changed) == 1 and not one.is_spelt:
                places = [other for other in self._found if self._is_miscopied(one, other)]
            if len(namesakes) != 1 or len(places) != 1:
                continue
            [place] = places
            if self._may_replace(one, place):
                yield self._correction(one, place)

    def written(self, one: Quantity, like: frozenset[str] = frozenset()) -> str:
        """Writes a source's quantity in the target language. `like` hints at its unit's kind."""
        return write_quantity(self._source, one, self._names, like)

    def hidden(self) -> Iterator[Replacement]:
        """Yields the spans of the source to keep from the model, each as the target writes it.

        A range is one span, or a unit would stand between its ends.
        """
        changed, position = self.changed(), 0
        for one in sorted(self._own):
            if one.start < position:
                continue
            last = range_end(self._source, one, self._own)
            if last and not (one.clock or last.clock) and (one in changed or last in changed):
                yield one.start, last.end, write_range(self._source, one, last, self._names)
                position = last.end
            elif one in changed and not shares_unit(self._source, one, self._own):
                yield one.start, one.end, self.written(one)

    def _separator_edits(self, one: Quantity) -> list[Replacement]:
        """Returns edits of the digits alone, if nothing but their separators is wrong.

        The words around them stay, as "dollars" and "AU$" say more than their unit does.
        """
        if one.clock or self._judge_sign(one) or self._judge_unit(one) or self._has_lookalike(one):
            return []
        edits = []
        for place in self._places(one):
            if has_same_scale(one, place) and self._separators.is_misread(one, place):
                start = self._translation.index(place.number, place.start)
                edits.append((start, start + len(place.number), write_digits(one, self._names)))
        return edits

    def _has_lookalike(self, one: Quantity) -> bool:
        """Whether the source has the same digits with another value, as "1,500" and "1.500"."""
        namesakes = (other for other in self._own if _is_same_number(one, other))
        return len({value_of(other.number, self._source_names.point) for other in namesakes}) > 1

    def _may_replace(self, one: Quantity, place: Quantity) -> bool:
        """Whether a quantity of the translation stands for this one and for nothing else."""
        if one.scale != place.scale or not _kinds(one.units) & _kinds(place.units):
            return False
        if shares_unit(self._source, one, self._own):
            return False
        if shares_unit(self._translation, place, self._found):
            return False
        # In "12 livres" for "$12 a pound", the unit is all that is left of the pound.
        is_needed = any(one.units.isdisjoint(own) and place.units & own for own in self._named)
        return not is_needed or self._translation.count(folded(place.unit).rstrip("s")) > 1

    def _correction(self, one: Quantity, place: Quantity) -> Replacement:
        """Returns the edit that puts a quantity in its place, with no second minus sign."""
        start = place.start
        if one.is_negative and not place.is_negative:
            dash = _DASH.search(self._translation, 0, start)
            if dash and not _DASH.search(self._source, 0, one.start):
                start = dash.start()
            elif not dash and _ANY_MINUS.search(self._translation, 0, start):
                one = one._replace(is_negative=False)
        return start, place.end, self.written(one, place.units)

    @cached_property
    def _new_numbers(self) -> list[Quantity]:
        """The translation's numbers that the source does not have in digits."""
        runs = _digit_runs(self._source)
        years = {str(run % 100) for run in runs if run in YEARS}
        times = [{0, *time} for one in self._own if self._has_time(one) for time in _times(one)]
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
            misread = [self._separators.is_misread(one, other) for other in places]
            if all(misread) or (any(misread) and not self._has_lookalike(one)):
                return Verdict.WRONG
            is_scaled = any(_may_be_as_large(one, other) for other in places)
            return Verdict.KEPT if is_scaled else Verdict.DOUBTED
        if not one.number.isdecimal() and any(
            _has_runs(_digit_runs(other.number), one.number) for other in self._new_numbers
        ):
            return Verdict.WRONG  # It has gained a group: "1 000 000 000" for "1 000 000".
        if _has_runs(self._runs, one.number) or not _other_forms(one).isdisjoint(self._runs):
            return Verdict.KEPT
        if self._has_time(one):
            return Verdict.KEPT
        if any(c.isalpha() and unicodedata.numeric(c, 0) for c in self._translation):
            return Verdict.UNREAD  # It has numerals such as 二十五.
        if self._new_numbers:
            return Verdict.WRONG
        is_small = one.number.isdecimal() and int(one.number) <= SPELT_OUT
        return Verdict.UNREAD if is_small else Verdict.DOUBTED

    def _judge_time(self, one: Quantity) -> Verdict:
        assert one.clock is not None
        if one.second and re.search(_BEFORE_STRAY_SECONDS + one.second[:2], self._translation):
            return Verdict.WRONG
        if self._has_time(one):
            return Verdict.KEPT
        hour = one.clock[0]
        if hour >= 18 and one.number[-1].isdecimal() and hour - 12 in self._runs:
            return Verdict.DOUBTED  # "From 8 to 10 pm" may begin in the morning.
        has_other_half = not {hour - 12, hour + 12}.isdisjoint(self._runs)
        if has_other_half or self._new_numbers:
            return Verdict.WRONG
        return Verdict.DOUBTED if one.second else Verdict.UNREAD  # Seconds are never spelt out.

    def _has_time(self, one: Quantity) -> bool:
        """Whether the translation has a time, or the time that a number such as 8.30 may be."""
        if not one.clock:
            return any(_has_run(self._runs, time) for time in _times(one))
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


def _is_same_number(one: Quantity, other: Quantity) -> bool:
    if one.clock or other.clock:  # "15 h" is not read as a time, and may become "3 pm".
        runs = _digit_runs(one.number)  # Nor is "15.30 Uhr".
        hour, minute = other.clock or (None, None)
        return not one.clock and runs in ([hour], [hour, minute])
    own, others = values_of(one.number), values_of(other.number)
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
    own, others = ({value * q.scale for value in values_of(q.number)} for q in (one, other))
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

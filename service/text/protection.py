"""Divides a sentence into what is translated and what is carried over, and picks stand-ins."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise, product
from typing import Literal, NamedTuple, TypeAlias

import regex

from dragoman.service.text.amounts import with_own_separators, write_sum
from dragoman.service.text.glossary import Glossary
from dragoman.service.text.plurals import Count
from dragoman.service.text.quantities import IN_LAKHS
from dragoman.service.text.syntaxes import (
    COUNTING,
    MESSAGE,
    ORDERED,
    PROSE,
    RELATIVE,
    Syntaxes,
    branches,
    find_patterns,
)
from dragoman.service.text.traced import Traced, join
from dragoman.service.text.words import JOINERS, SPACED_LETTER

Unreadable: TypeAlias = Callable[[str], set[int]]  # Where a text has what a model cannot read.

# Invented names, which models copy. None is part of another.
NAMES = ("Zorbek", "Valtrix", "Pindor", "Kelvano", "Dormak", "Tarvin", "Moxtel", "Brandix")
LONGEST_SUM = 80  # Characters, with its scale and the other end of a range.

_CLUSTER = regex.compile(r"\X")
_SPACED_WORD = regex.compile(rf"(?V1){SPACED_LETTER}[{SPACED_LETTER}\p{{M}}\p{{No}}{JOINERS}]*")
# Scripts without capitals are left out: they join particles or the next word to any stand-in.
_CASED_LETTER = regex.compile(r"\p{LC}")
_SEPARATED = re.compile(r"\d{4,}|\d+\.\d+")
_ORNAMENT = regex.compile(r"(?:[\p{So}\p{Sk}\p{Cf}\p{M}\s•]|[\d#*]\ufe0f)+")

# Four digits or more, perhaps in groups of three. A decade is rightly shortened: "les années 80".
_LONG = re.compile(
    rf"(?<!\d)(?:{IN_LAKHS}"
    r"|\d{1,3}(?:[,.'’\u00a0\u202f]\d{3})++(?!\d)|\d{4,}+(?!(?<=0)['’]?s\b))"
)
# An account's or a card's number, or a telephone's: three groups or more.
_GROUPED = re.compile(r"(?<![\w,.])[A-Z]{0,2}\d{2,}+(?:[ \u00a0]\d{2,}+){2,}+(?!\w|[,.]\d)")
_GROUPED_OR_LONG = re.compile(f"{_GROUPED.pattern}|{_LONG.pattern}")
_NUMBER = re.compile(r"\d++(?:[,.'’\s]\d{3}(?!\d))*+")
_DIGITS = re.compile(r"\d++")
_FRACTION = re.compile(r"[.,]\d++(?![.,]\d)")
_CURRENCY = regex.compile(r"\p{Sc}")
_MORE_DIGITS = re.compile(r"(?:[.,:]| ?h ?)\d")


class Kept(NamedTuple):
    """Characters `start` to `end` of a sentence, which must come back as `text`."""

    start: int
    end: int
    text: str
    kind: Literal["pattern", "unreadable", "term", "number", "count", "sum"]


def find_kept(
    original: str,
    sentence: str,
    unreadable_of: Unreadable,
    glossary: Glossary,
    in_plural: bool,
    syntaxes: Syntaxes = PROSE,
) -> list[Kept]:
    """Finds the spans that the model may not change: patterns, terms and what it cannot read.

    `sentence` is `original` with plainer spaces and punctuation, and is equally long.
    """
    spans = list(find_patterns(original, syntaxes))
    if in_plural:  # There # is the number.
        spans += (mark.span() for mark in re.finditer("#", sentence))
    kept = [Kept(start, end, original[start:end], "pattern") for start, end in spans]
    if glossary:
        kept += (Kept(*term, "term") for term in glossary.find(sentence))
    if unreadable := unreadable_of(sentence):
        for pattern in (_SPACED_WORD, _CLUSTER):  # A name stays whole, and so does an emoji.
            found = (
                m for m in pattern.finditer(sentence) if not unreadable.isdisjoint(range(*m.span()))
            )
            kept += (Kept(*match.span(), match[0], "unreadable") for match in found)
    return _joined(original, kept) if kept else []


def _joined(sentence: str, candidates: Iterable[Kept]) -> list[Kept]:
    """Drops the later of two spans that overlap, and joins those with no word between them."""
    free, chosen = bytearray(b"\1") * len(sentence), []
    for candidate in candidates:
        start, end = candidate.start, candidate.end
        if 0 not in free[start:end]:
            free[start:end] = bytes(end - start)
            chosen.append(candidate)
    result: list[Kept] = []
    for item in sorted(chosen):
        last = result[-1] if result else None
        gap = sentence[last.end : item.start] if last else ""
        # Across a space only alike things join: "{user} {count}" may need to part in translation.
        alike = last is not None and last.kind == item.kind == "unreadable" and gap.isspace()
        joined = alike or (gap in ("", "/", ".", ":", "-", "=") and not branches(item.text))
        if last and joined:
            kind = last.kind if last.kind == item.kind else "pattern"
            result[-1] = Kept(last.start, item.end, last.text + gap + item.text, kind)
        else:
            result.append(item)
    return result


def with_numbers(sentence: str, kept: list[Kept], languages: tuple[str, str]) -> list[Kept]:
    """Adds the long numbers, which models miscopy, to the kept spans, as the target writes them."""
    free = bytearray(b"\1") * len(sentence)
    for item in kept:
        free[item.start : item.end] = bytes(item.end - item.start)
    numbers = []
    for start, end in find_long_numbers(sentence):
        if not sentence[start:end].isdecimal() and (fraction := _FRACTION.match(sentence, end)):
            end = fraction.end()
        if 0 not in free[start:end]:
            free[start:end] = bytes(end - start)
            text = with_own_separators(sentence[start:end], languages)
            numbers.append(Kept(start, end, text, "number"))
    return sorted([*kept, *numbers])


def with_sums(sentence: str, kept: list[Kept], languages: tuple[str, str]) -> list[Kept]:
    """Makes a sum of each currency sign that the model cannot read, with any number after it.

    Beside a bare number, a model would write a currency of its own.
    """
    joined = []
    for item, limit in zip(kept, [*(one.start for one in kept[1:]), len(sentence)], strict=False):
        if item.kind == "unreadable" and _CURRENCY.fullmatch(item.text):
            length, text = write_sum(sentence[item.start : item.start + LONGEST_SUM], languages)
            if item.start + length > limit:
                length, text = 1, item.text
            item = Kept(item.start, item.start + length, text, "sum")
        joined.append(item)
    return joined


def with_count(kept: list[Kept], count: Count) -> list[Kept]:
    """Marks the spans that hold a plural form's number."""
    return [
        item._replace(kind="count") if item.text == count.placeholder else item for item in kept
    ]


def is_ornament(kept: Kept) -> bool:
    """Whether it is an emoji or a bullet, which at a sentence's edge is outside the grammar."""
    return kept.kind == "unreadable" and _ORNAMENT.fullmatch(kept.text) is not None


def stand_ins(
    sentence: str, kept: list[Kept], unreadable_of: Unreadable, count: Count | None = None
) -> Iterator[list[str]]:
    """Yields ways to write the kept spans into the source, best first: a word for each span."""
    lowered = sentence.lower()
    names = [name for name in NAMES if name.lower() not in lowered]
    counts = count.numbers if count and any(item.kind == "count" for item in kept) else ()
    numbers = [str(n) for n in range(37, 99, 3) if str(n) not in sentence and str(n) not in counts]
    codes = [f"{x}{n}" for x in "XQ" for n in range(1, 10) if f"{x.lower()}{n}" not in lowered]

    if len(kept) <= min(len(names), len(numbers)):
        # A number in place of a count gets the right plural around it.
        invented = [
            number if item.kind == "number" or COUNTING.fullmatch(item.text) else name
            for item, name, number in zip(kept, names, numbers, strict=False)
        ]
        # The target's own term, where the model copies it, gets the right article.
        with_terms = [
            item.text if item.kind == "term" and not unreadable_of(item.text) else other
            for item, other in zip(kept, invented, strict=True)
        ]
        ways = [invented] if with_terms == invented else [with_terms, invented]
        for own, words in product(counts, ways):
            yield [own if i.kind == "count" else w for i, w in zip(kept, words, strict=True)]
        yield from ways
    for others in (codes, numbers):
        if len(kept) <= len(others):
            yield others[: len(kept)]


def substitute(source: Traced, kept: list[Kept], words: list[str]) -> Traced:
    """Returns the source with these words in place of the kept spans."""
    parts, position = [], 0
    for item, word in zip(kept, words, strict=True):
        parts += [
            source.part(position, item.start),
            source.part(item.start, item.end).replaced(word),
        ]
        position = item.end
    return join([*parts, source.part(position)]) if kept else source


def blanked(sentence: str, kept: list[Kept], blank: str) -> str:
    """Returns the sentence with `blank` for each character of a kept span."""
    parts, position = [], 0
    for item in kept:
        parts += [sentence[position : item.start], blank * (item.end - item.start)]
        position = item.end
    return "".join([*parts, sentence[position:]])


def set_apart(source: str, kept: list[Kept], words: list[str]) -> list[str]:
    """Adds a space where a stand-in would touch a word, and make one unknown word with it."""
    sides = (_touching(source, item, _SPACED_WORD) for item in kept)
    return [
        " " * left + word + " " * right for word, (left, right) in zip(words, sides, strict=True)
    ]


def _touching(source: str, item: Kept, letter: regex.Pattern[str]) -> tuple[bool, bool]:
    """Whether such a letter stands right before the span, and whether one stands right after it."""
    if item.kind == "count":  # As in "1st" and "5km".
        return False, False
    before, after = source[max(0, item.start - 1) : item.start], source[item.end : item.end + 1]
    return bool(letter.match(before)), bool(letter.match(after))


def carried(source: Traced, kept: list[Kept]) -> Traced:
    """Returns the source untranslated, but with its terms in place."""
    return substitute(source, kept, [item.text for item in kept])


def section(source: Traced, kept: list[Kept], start: int, end: int) -> tuple[Traced, list[Kept]]:
    """Returns a part of the source, with the kept spans that start in it."""
    inside = (item for item in kept if start <= item.start < end)
    moved = [item._replace(start=item.start - start, end=item.end - start) for item in inside]
    return source.part(start, end), moved


def find_stand_ins(
    text: str, kept: list[Kept], words: list[str]
) -> list[tuple[int, int, Kept]] | None:
    """Returns where each stand-in lies in a translation, or None if any did not survive."""
    places: list[tuple[int, int, Kept]] = []
    for word in dict.fromkeys(words):
        items = [item for item, own in zip(kept, words, strict=True) if own == word]
        # A number may come back with the target's separators.
        pattern = r"[.,\s]?".join(word.replace(".", "")) if _SEPARATED.fullmatch(word) else None
        pattern = rf"(?<!\d){pattern or re.escape(word)}(?!\d)"
        found = list(re.finditer(pattern, text, re.IGNORECASE))
        if len(found) != len(items):
            return None
        places += ((*match.span(), item) for match, item in zip(found, items, strict=True))
    places.sort()
    has_relative = any(RELATIVE.search(item.text) for item in kept)
    ordered = [
        item
        for _, _, item in places
        if ORDERED.search(item.text) or (has_relative and "%" in item.text)
    ]
    if ordered != sorted(ordered) or any(a[1] > b[0] for a, b in pairwise(places)):
        return None
    return places


def restore(result: Traced, source: Traced, kept: list[Kept], words: list[str]) -> Traced | None:
    """Puts the kept spans in place of their stand-ins, or gives None if those did not survive."""
    if (places := find_stand_ins(result.text, kept, words)) is None:
        return None
    parts, position = [], 0
    for start, end, item in places:
        left, right = _touching(source.text, item, _CASED_LETTER)
        before = "" if left else result.text[start - 1 : start]
        after = "" if right else result.text[end : end + 1]
        if item.kind == "pattern" and _is_changed_by(before, item.text, after):
            return None
        # A model may make "37.00 Uhr" of a stand-in, which would give "8.30.00 Uhr".
        has_grown = item.kind == "number" and _MORE_DIGITS.match(result.text, end)
        if has_grown and not _MORE_DIGITS.match(source.text, item.end):
            return None
        start -= left and result.text[position:start].endswith(" ")
        own = source.part(item.start, item.end).replaced(item.text)
        parts += [result.part(position, start), own]
        position = end + (right and result.text.startswith(" ", end))
    parts.append(result.part(position))
    # Models also fail by copying the stand-ins and dropping the words around them.
    expected = _letters(blanked(source.text, kept, ""))
    return join(parts) if 5 * sum(_letters(part.text) for part in parts[::2]) >= expected else None


def _is_changed_by(before: str, span: str, after: str) -> bool:
    """Whether a letter that the model joined to a stand-in would make the span another one, as the
    Romanian ending in ":firstului" does. One with a closing mark, as "{first}", stays the same.
    """
    before, after = (side if _CASED_LETTER.match(side) else "" for side in (before, after))
    if not (before or after):
        return False
    alone = [(a + len(before), b + len(before)) for a, b in find_patterns(span, MESSAGE)]
    return alone != list(find_patterns(before + span + after, MESSAGE))


def _letters(text: str) -> int:
    """Counts roughly in Latin letters: a Chinese or Japanese character says as much as three."""
    return sum(3 if character >= "\u2e80" else 1 for character in text if character.isalpha())


def find_long_numbers(text: str) -> list[tuple[int, int]]:
    """Returns the spans of the numbers that have four digits or more, or three groups."""
    return [match.span() for match in _GROUPED_OR_LONG.finditer(text)]


def has_numbers(text: str, numbers: list[str]) -> bool:
    """Whether a text has these numbers, separators aside and in the digits of any script.

    One in groups, other than thousands, must have exactly its groups.
    """
    grouped = {one for one in numbers if _GROUPED.fullmatch(one) and not _NUMBER.fullmatch(one)}
    if not {*map(_groups, grouped)} <= {*map(_groups, _GROUPED.findall(text))}:
        return False
    # A space may or may not stand between two numbers, so both readings count.
    found = {_digits(one) for pattern in (_NUMBER, _LONG, _DIGITS) for one in pattern.findall(text)}
    return found.issuperset(map(_digits, set(numbers) - grouped))


def _groups(number: str) -> tuple[tuple[int, ...], ...]:
    return tuple(map(_digits, number.split()))


def _digits(number: str) -> tuple[int, ...]:
    return tuple(int(character) for character in number if character.isdecimal())

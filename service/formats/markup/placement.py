"""Puts a paragraph's elements back around the words that came from within them."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple, TypeAlias

from dragoman.service.formats.markup.inline import Element, Paragraph, trace_letters
from dragoman.service.formats.skeleton import Slot, Writing
from dragoman.service.text.traced import Traced
from dragoman.service.text.words import unit_lengths

_STAND_IN = re.compile("([\U000f0000-\U0010ffff])")
REACH = 20  # Words beyond an element's own sentences in which it may still be placed.

# Is given a stretch of text, and the index of the innermost element around it.
TextWriter: TypeAlias = Callable[[str, int | None], str]


class _TextUnit(NamedTuple):
    """A word of the translation, a space, or a punctuation mark."""

    text: str
    origin: int


class _Place(NamedTuple):
    """The units that an element encloses."""

    first: int
    end: int
    element: int


@dataclass(slots=True)
class TaggedParagraph(Slot):
    """A paragraph of HTML or XML. It stays as `written` unless its translation differs."""

    written: str
    paragraph: Paragraph
    escape: Callable[[str], str]
    stripped: str = ""  # The characters that are dropped at its edges.

    def fill(self, writing: Writing) -> str:
        if not self.paragraph.is_changed(writing):
            return self.written
        return write_paragraph(self.paragraph, writing, self.escape).strip(self.stripped)


def write_paragraph(paragraph: Paragraph, writing: Writing, escape: Callable[[str], str]) -> str:
    """Writes a paragraph's translation with exactly its elements and atoms, nested as before."""
    return ParagraphWriter(paragraph, writing, lambda text, _: escape(text)).write()


class ParagraphWriter:
    """Writes a paragraph; `write_text` may repeat an element's formatting around each stretch."""

    def __init__(self, paragraph: Paragraph, writing: Writing, write_text: TextWriter) -> None:
        self._paragraph = paragraph
        self._writing = writing
        self._write_text = write_text
        self._children: dict[int | None, dict[int, Element]] = defaultdict(dict)
        for index, element in enumerate(paragraph.elements):
            self._children[element.parent][index] = element
        self._parts: list[str] = []

    def write(self) -> str:
        translation = self._writing.translations[self._paragraph.passage]
        if self._paragraph.elements:
            self._add_content(self._units(self._with_letters_traced(translation)), None)
        else:
            self._add_text(translation.text, None)
        return "".join(self._parts)

    def _with_letters_traced(self, translation: Traced) -> Traced:
        """Traces letters to the elements that hold part of a word, and empties those with none."""
        elements = self._paragraph.elements
        held = {i: one for i, one in enumerate(elements) if one.content != "words"}
        if not held:
            return translation
        translation = trace_letters(translation, self._paragraph.text, held.values())
        origins = set(translation.origins)
        for index, element in held.items():
            if element.start not in origins:
                self._children[element.parent][index] = element._replace(end=element.start)
        return translation

    def _units(self, translation: Traced) -> list[_TextUnit]:
        text, origins = translation
        atoms = self._paragraph.atoms
        units = []
        for start, end in pairwise([0, *accumulate(unit_lengths(text))]):
            if end - start == 1 or (not atoms and len(set(origins[start:end])) == 1):
                units.append(_TextUnit(text[start:end], origins[start]))
                continue
            # Carried-over text keeps its own origins, and a tag may lie within one of its words.
            for i in range(start + 1, end):
                if origins[i] != origins[i - 1] or text[i - 1] in atoms or text[i] in atoms:
                    units.append(_TextUnit(text[start:i], origins[start]))
                    start = i
            units.append(_TextUnit(text[start:end], origins[start]))
        return units

    def _add_content(self, units: list[_TextUnit], parent: int | None) -> None:
        source, children = self._paragraph.text, self._children.get(parent)
        if not children:
            self._add_units(units, parent)
            return
        places = _place(units, children, len(source))
        edges = [0, *(edge for place in places for edge in (place.first, place.end)), len(units)]
        stretches = [units[start:end] for start, end in pairwise(edges)]  # Odd ones are elements.
        if self._paragraph.atoms:
            stretches = self._return_atoms(stretches, [children[p.element] for p in places])

        self._add_units(stretches[0], parent)
        for place, inside, after in zip(places, stretches[1::2], stretches[2::2], strict=True):
            element = children[place.element]
            if not inside and source[element.start : element.end].strip():
                message = "An element found no words and is empty."
                self._writing.warn("markup_misplaced", message, self._paragraph.where)
            self._parts.append(self._writing.fill([element.opening]))
            self._add_content(inside, place.element)
            self._parts.append(self._writing.fill([element.closing]))
            # An icon at the start of its parent keeps the space that set it off.
            is_first = place is places[0] and not stretches[0]
            is_icon = element.start == element.end and source.startswith(" ", element.end)
            if is_first and is_icon and after and not after[0].text.isspace():
                self._add_text(" ", parent)
            self._add_units(after, parent)

    def _return_atoms(
        self, stretches: list[list[_TextUnit]], elements: list[Element]
    ) -> list[list[_TextUnit]]:
        """Moves each atom into the element that held it, whatever the alignment says."""
        holders = sorted(
            (element.start, element.end, 2 * index + 1)
            for index, element in enumerate(elements)
            if element.start < element.end
        )
        starts = [start for start, _, _ in holders]
        # Atoms join their stretch from the side that they come from, so their order is kept.
        returned: list[list[_TextUnit]] = [[] for _ in stretches]
        for index, stretch in enumerate(stretches):
            for unit in stretch:
                home = index
                if atom := self._paragraph.atoms.get(unit.text):
                    home = index + index % 2  # Outside any element, unless one holds it.
                    if count := bisect_right(starts, atom.position):
                        _, end, own_stretch = holders[count - 1]
                        home = own_stretch if atom.position < end else home
                returned[home].append(unit)
        return returned

    def _add_units(self, units: list[_TextUnit], parent: int | None) -> None:
        if units:
            self._add_text("".join(unit.text for unit in units), parent)

    def _add_text(self, text: str, parent: int | None) -> None:
        for piece in _STAND_IN.split(text.replace("\t", "")):
            if atom := self._paragraph.atoms.get(piece):
                self._parts.append(self._writing.fill([atom.markup]))
            else:
                self._parts.append(self._write_text(piece, parent))


def _place(
    units: list[_TextUnit], elements: dict[int, Element], source_length: int
) -> list[_Place]:
    """Chooses a stretch of units for each element, in order and not overlapping."""
    free = [True] * len(units)
    words = [index for index, unit in enumerate(units) if not unit.text.isspace()]
    # Words move only within their sentence, so these two say where an element's words can be.
    highest = list(accumulate((units[index].origin for index in words), max))
    lowest = list(accumulate((units[index].origin for index in reversed(words)), min))[::-1]
    places = []
    for index, element in elements.items():
        earliest = max(0, bisect_left(highest, element.start) - REACH)
        candidates = words[earliest : bisect_left(lowest, element.end) + REACH]
        is_empty = element.start == element.end
        first, end = (0, 0) if is_empty else _best_stretch(units, candidates, free, element)
        if is_empty and element.start in (0, source_length):  # An icon at either end.
            first = end = len(units) if element.start else 0
        elif first == end:
            # No word points there, as when two words became one.
            nearest = _nearest(units, [word for word in candidates if free[word]], element)
            if nearest is None:
                first = end = len(units)
            elif is_empty:  # It stays on its side of that word.
                first = end = nearest + (units[nearest].origin < element.start)
            else:
                first, end = nearest, nearest + 1
        free[first:end] = [False] * (end - first)
        places.append(_Place(first, end, index))
    return _without_overlaps(places)


def _best_stretch(
    units: list[_TextUnit], words: list[int], free: list[bool], element: Element
) -> tuple[int, int]:
    """Finds the free stretch with the most text from inside the element and the least other."""
    best, stretch, score, first = 0.0, (0, 0), 0.0, 0
    for index in words:
        text, origin = units[index]
        if score <= 0 or not free[index]:
            score, first = 0.0, index
        if free[index]:
            weight = len(text) if text.isalnum() else 0.5
            score += weight if element.start <= origin < element.end else -0.6 * weight
            if score > best:
                best, stretch = score, (first, index + 1)
    return stretch


def _nearest(units: list[_TextUnit], candidates: list[int], element: Element) -> int | None:
    """Finds the word that came from nearest to the element; punctuation only if there is none."""

    def distance(index: int) -> int:
        return max(element.start - units[index].origin, units[index].origin - element.end + 1)

    words = [index for index in candidates if units[index].text.isalnum()]
    return min(words or candidates, key=distance, default=None)


def _without_overlaps(places: list[_Place]) -> list[_Place]:
    """Moves each empty stretch that a later one has grown over to that one's start."""
    result = []
    around = _Place(0, 0, 0)  # The last stretch that is not empty.
    for place in sorted(places):
        if place.first < place.end:
            around = place
        elif around.first < place.first < around.end:
            place = _Place(around.first, around.first, place.element)
        result.append(place)
    return sorted(result)

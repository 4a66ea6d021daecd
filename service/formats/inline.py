"""Translates text with inline elements whole, then puts each element around its words again."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, count, pairwise
from typing import NamedTuple, TypeAlias

from dragoman.service.text.output import UNIT
from dragoman.service.text.rendering import Rendering

# Stand-ins for atoms. No model reads private-use characters, so they are protected like emoji.
_PRIVATE = range(0xF0000, 0x10FFFE)
_COLLAPSIBLE = re.compile(r"[ \t\r\n\f]+")


class Atom(NamedTuple):
    """Markup that stands among the words and is not translated: code, an image, a line break."""

    markup: str
    is_word: bool = True
    breaks: bool = False


@dataclass
class Element:
    opening: str
    closing: str
    children: list["Inline"] = field(default_factory=list)


Inline: TypeAlias = str | Atom | Element


@dataclass
class _Range:
    element: Element
    start: int
    end: int = 0
    inside: list["_Range"] = field(default_factory=list)


class _Unit(NamedTuple):
    text: str
    origin: int


class _Run:
    def __init__(self, nodes: list[Inline]) -> None:
        self.text = ""
        self.atoms: dict[str, Atom] = {}
        self.places: dict[str, int] = {}  # Of the atoms, in `text`.
        self.marks: list[int] = []
        taken = set("".join(_strings(nodes)))
        self._free = (chr(code) for code in count(_PRIVATE.start) if chr(code) not in taken)
        self.ranges = self._flatten(nodes)

    def _flatten(self, nodes: list[Inline]) -> list[_Range]:
        ranges = []
        for node in nodes:
            if isinstance(node, str):
                text = _COLLAPSIBLE.sub(" ", node)
                self.text += text.removeprefix(" ") if self.text.endswith(" ") else text
            elif isinstance(node, Atom):
                self.atoms[symbol := next(self._free)] = node
                self.places[symbol] = len(self.text)
                # A tab ends a sentence, and none of the text's own is left.
                is_apart = node.breaks or (
                    not node.is_word and not any(map(str.isalnum, self.text[-40:]))
                )
                self.text += f"\t{symbol}\t" if is_apart else symbol
            else:
                ranges.append(found := _Range(node, len(self.text)))
                found.inside, found.end = self._flatten(node.children), len(self.text)
                self.marks += [found.start, found.end]
        return ranges


def _strings(nodes: list[Inline]) -> Iterator[str]:
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if isinstance(node, Element):
            pending += node.children
        elif isinstance(node, str):
            yield node


def has_words(nodes: list[Inline]) -> bool:
    return any(character.isalpha() for text in _strings(nodes) for character in text)


def translate_inline(
    nodes: list[Inline], rendering: Rendering, escape: Callable[[str], str]
) -> str:
    """The result has exactly the elements and atoms of `nodes`, nested as they were."""
    run = _Run(nodes)
    text, origins = rendering.translate(run.text, run.marks)
    units: list[_Unit] = []
    for unit in UNIT.finditer(text):
        # Carried-over text keeps its own origins, and a tag may lie within one of its words.
        cuts = [
            i
            for i in range(unit.start() + 1, unit.end())
            if origins[i] != origins[i - 1] or text[i - 1] in run.atoms or text[i] in run.atoms
        ]
        starts = [unit.start(), *cuts]
        units += (
            _Unit(text[a:b], origins[a]) for a, b in zip(starts, [*cuts, unit.end()], strict=True)
        )

    def write(part: list[_Unit]) -> str:
        plain = "".join(unit.text for unit in part).replace("\t", "")
        pieces = re.split("([\U000f0000-\U0010ffff])", plain)
        return "".join(run.atoms[p].markup if p in run.atoms else escape(p) for p in pieces)

    def nest(part: list[_Unit], ranges: list[_Range]) -> str:
        places = _place(part, ranges, run.text)
        edges = [0, *(edge for place in places for edge in place[:2]), len(part)]
        stretches = [part[start:end] for start, end in pairwise(edges)]  # Odd ones are elements.
        owners = [own for _, _, own in places]
        _return_atoms(stretches, owners, run.places)
        pieces = [write(stretches[0])]
        for own, inside, after in zip(owners, stretches[1::2], stretches[2::2], strict=True):
            if not inside and run.text[own.start : own.end].strip():
                rendering.warn("markup_misplaced", "An element found no words and is empty.")
            # An icon at the start of its parent keeps the space that set it off.
            is_icon = own.start == own.end and run.text.startswith(" ", own.end) and pieces == [""]
            space = " " if is_icon and after and not after[0].text.isspace() else ""
            pieces += [own.element.opening, nest(inside, own.inside), own.element.closing]
            pieces += [space, write(after)]
        return "".join(pieces)

    return nest(units, run.ranges)


def _return_atoms(
    stretches: list[list[_Unit]], owners: list[_Range], places: dict[str, int]
) -> None:
    """Whatever the alignment says, an atom lies in the element that held it, and in no other."""
    for index, stretch in enumerate(stretches):
        for unit in [unit for unit in stretch if unit.text in places]:
            holders = (
                i for i, own in enumerate(owners) if own.start <= places[unit.text] < own.end
            )
            home = 2 * next(holders, -1) + 1
            if home < 0 and index % 2:
                stretch.remove(unit)
                stretches[index + 1].insert(0, unit)
            elif 0 < home != index:
                stretch.remove(unit)
                stretches[home].insert(0 if index < home else len(stretches[home]), unit)


def _place(units: list[_Unit], ranges: list[_Range], source: str) -> list[tuple[int, int, _Range]]:
    """A stretch of units for each range, in order and not overlapping."""
    free, places = [True] * len(units), []
    every = [index for index, unit in enumerate(units) if not unit.text.isspace()]
    # Words move only within their sentence, so these two say where a range's words can be.
    highest = list(accumulate((units[index].origin for index in every), max))
    lowest = list(accumulate((units[index].origin for index in reversed(every)), min))[::-1]
    for own in ranges:
        words = every[
            max(0, bisect_left(highest, own.start) - 20) : bisect_left(lowest, own.end) + 20
        ]
        first, end = _best_stretch(units, words, free, own)
        if own.start == own.end and own.start in (0, len(source)):  # An icon at either end.
            first = end = len(units) if own.start else 0
        elif first == end:
            # No word points there, as when two words became one: take the nearest in the source.
            nearest = min(
                (index for index in words if free[index]),
                key=lambda i: (
                    not units[i].text.isalnum(),
                    max(own.start - units[i].origin, units[i].origin - own.end + 1),
                ),
                default=None,
            )
            first = len(units) if nearest is None else nearest
            end = first + (nearest is not None and own.end > own.start)
        free[first:end] = [False] * (end - first)
        places.append((first, end, own))
    # An empty stretch that a later one has grown over moves to that one's start.
    wide = [(first, end) for first, end, _ in places if first < end]
    for index, (first, end, own) in enumerate(places):
        if (
            first == end
            and (around := next((a for a, b in wide if a < first < b), None)) is not None
        ):
            places[index] = (around, around, own)
    return sorted(places, key=lambda place: place[:2])


def _best_stretch(
    units: list[_Unit], words: list[int], free: list[bool], own: _Range
) -> tuple[int, int]:
    """The free stretch with the most text from inside the range and the least from outside."""
    best, stretch, score, first = 0.0, (0, 0), 0.0, 0
    for index in words:
        text, origin = units[index]
        if score <= 0 or not free[index]:
            score, first = 0.0, index
        if free[index]:
            weight = len(text) if text.isalnum() else 0.5
            score += weight if own.start <= origin < own.end else -0.6 * weight
            if score > best:
                best, stretch = score, (first, index + 1)
    return stretch

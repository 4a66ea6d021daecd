"""Says where in its source a text came from: for each character, or by its line."""

import unicodedata
from array import array
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

import regex

from dragoman.service.languages.tags import uses_spaces
from dragoman.service.text.words import FULL_STOPS

Replacement: TypeAlias = tuple[int, int, str]  # A start, an end, and the text to put there.

_DECOMPOSED = regex.compile(r"\p{L}[\p{M}\u1160-\u11ff]++")  # With accents, or Hangul's parts.


class Traced(NamedTuple):
    """A text, and the place in the source that each of its characters came from."""

    text: str
    origins: Sequence[int]  # An index into the source for each character.

    def part(self, start: int, end: int | None = None) -> "Traced":
        return Traced(self.text[start:end], self.origins[start:end])

    def replaced(self, text: str) -> "Traced":
        """Returns other text from the same place: character for character if it is as long."""
        if len(text) == len(self.text):
            return Traced(text, self.origins)
        return self.gives(text)

    def gives(self, text: str) -> "Traced":
        """Returns other text, all of which comes from where this starts."""
        return Traced(text, array("i", self.origins[:1] or [0]) * len(text))

    def edited(self, edits: Iterable[Replacement]) -> "Traced":
        """Returns it with these edits. New text comes from where the text it replaces starts."""
        parts, position = [], 0
        for start, end, new in sorted(edits):
            place = min(start, len(self.text) - 1)
            parts += [self.part(position, start), self.part(place, place + 1).gives(new)]
            position = end
        return join([*parts, self.part(position)])

    def without(self, places: Iterable[int]) -> "Traced":
        return self.edited((place, place + 1, "") for place in places)

    def without_full_stop(self) -> "Traced":
        return self.part(0, -1) if self.text.endswith(FULL_STOPS) else self

    def composed(self, but: Sequence[tuple[int, int]]) -> "Traced":
        """Joins letters with their accents, which macOS saves apart, `but` within these spans."""
        edits = []
        for found in _DECOMPOSED.finditer(self.text):
            letter = unicodedata.normalize("NFC", found[0])
            if len(letter) < len(found[0]) and not any(a <= found.start() < b for a, b in but):
                edits.append((*found.span(), letter))
        return self.edited(edits)

    def upper(self) -> "Traced":
        counts = (len(character.upper()) for character in self.text)  # ß becomes SS.
        origins = array("i")
        for origin, count in zip(self.origins, counts, strict=True):
            origins.extend([origin] * count)
        return Traced(self.text.upper(), origins)


def trace(text: str, first: int = 0) -> Traced:
    """Returns a text as its own source, in which it starts at `first`."""
    return Traced(text, range(first, first + len(text)))


def join(parts: Iterable[Traced]) -> Traced:
    texts, origins = [], array("i")
    for part in parts:
        texts.append(part.text)
        origins.extend(part.origins)
    return Traced("".join(texts), origins)


def join_words(parts: Iterable[Traced], language: str) -> Traced:
    """Joins parts, with a space between words that would run together in a spaced target."""
    spaced: list[Traced] = []
    for part in (part for part in parts if part.text):
        if spaced and uses_spaces(language) and (spaced[-1].text[-1] + part.text[0]).isalnum():
            spaced.append(part.part(0, 1).replaced(" "))
        spaced.append(part)
    return join(spaced)


class LineCounter:
    """Names the line of each position, in linear time. Positions must come in rising order."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0
        self._line = 1

    def place_of(self, position: int) -> str:
        if position > self._position:
            self._line += self._text.count("\n", self._position, position)
            self._position = position
        return f"line {self._line}"

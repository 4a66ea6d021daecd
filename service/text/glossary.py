"""Finds a glossary's terms in a sentence."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import regex

from dragoman.service.text.words import SPACED_LETTER

_WORD = regex.compile(rf"(?sV1)[{SPACED_LETTER}\p{{M}}\p{{N}}]+|.")
LONGEST_ACRONYM = 5


class Term(NamedTuple):
    start: int
    end: int
    text: str  # The target's term.


class TermIndex:
    """Terms match whole words in any letter case. An acronym matches only in capitals, or IT would
    replace "it".
    """

    def __init__(self, terms: dict[str, str]) -> None:
        self._exact = terms
        self._lowered: dict[str, str] = {}
        self._lengths: dict[str, set[int]] = defaultdict(set)  # Of the terms, by their first word.
        for term, translation in terms.items():
            lowered = " ".join(term.lower().split())
            if not (term.isupper() and len(term) <= LONGEST_ACRONYM):
                self._lowered[lowered] = translation
            if first_word := _WORD.match(term):
                self._lengths[first_word[0].lower()] |= {len(term), len(lowered)}

    def __len__(self) -> int:
        return len(self._exact)

    @cached_property
    def onward(self) -> "TermIndex":
        """For the second model of a route, whose source already has the target's terms."""
        return TermIndex({term: term for term in self._exact.values()})

    def longest_at(self, word: regex.Match[str], ends: set[int]) -> Term | None:
        """`ends` are those of the sentence's words."""
        start = word.start()
        for length in sorted(self._lengths.get(word[0].lower(), ()), reverse=True):
            if start + length in ends:
                found = word.string[start : start + length]
                if translation := self._exact.get(found) or self._lowered.get(found.lower()):
                    return Term(start, start + length, translation)
        return None


class Glossary:
    """All the terms of a request. The longest wins, and among equals the earliest index's."""

    def __init__(self, *indexes: TermIndex) -> None:
        self._indexes = [index for index in indexes if index]

    @cached_property
    def onward(self) -> "Glossary":
        return Glossary(*(index.onward for index in self._indexes))

    def find(self, sentence: str) -> Iterator[Term]:
        if not self._indexes:
            return
        words = list(_WORD.finditer(sentence))
        ends = {word.end() for word in words}
        for word in words:
            if found := [term for own in self._indexes if (term := own.longest_at(word, ends))]:
                yield max(found, key=lambda term: term.end)

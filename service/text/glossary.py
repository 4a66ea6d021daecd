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


class Glossary:
    """Terms match whole words in any letter case, the longest first. An acronym matches only in
    capitals, or IT would replace "it".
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

    @cached_property
    def onward(self) -> "Glossary":
        """For the second model of a route, whose source already has the target's terms."""
        return Glossary({term: term for term in self._exact.values()})

    def find(self, sentence: str) -> Iterator[Term]:
        if not self._exact:
            return
        words = list(_WORD.finditer(sentence))
        ends = {word.end() for word in words}
        for word in words:
            start = word.start()
            for length in sorted(self._lengths.get(word[0].lower(), ()), reverse=True):
                if start + length in ends:
                    found = sentence[start : start + length]
                    if translation := self._exact.get(found) or self._lowered.get(found.lower()):
                        yield Term(start, start + length, translation)
                        break

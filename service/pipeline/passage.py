"""Joins a passage's sentences, with the source's whitespace, and combines their alternatives."""

import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from dragoman.service.concurrency import Steps
from dragoman.service.formats.skeleton import Passage
from dragoman.service.languages.tags import uses_spaces
from dragoman.service.pipeline.sentence import Sentence, SentenceSettings, Variant
from dragoman.service.registry.router import Route
from dragoman.service.registry.served import Direction
from dragoman.service.text.splitting import Beginning, unwrap
from dragoman.service.text.traced import Traced, join, trace

FULL_WIDTH_ENDS = tuple("。！？」”")


def _is_word(direction: Direction, word: str) -> bool:
    """Whether a word is one token of the source's vocabulary, as only common words are."""
    return len(direction.tokenizer.locate(word, direction.tokenizer.encode(word))) == 1


class SplitPassage:
    """A passage, and the sentences that were found in it."""

    __slots__ = ("context", "counter", "marks", "sentences", "syntaxes", "text", "where")

    def __init__(self, passage: Passage) -> None:
        self.text, self.where, self.marks, self.syntaxes, self.counter, self.context = passage
        self.sentences: list[Sentence] = []

    def start(self, sentence: Sentence, settings: SentenceSettings, beginning: Beginning) -> None:
        start, end = sentence.span
        marks = self.marks or ()
        within = marks[bisect_right(marks, start) : bisect_left(marks, end)]
        source = trace(self.text[start:end], start)
        if settings.options.split == "paragraphs" and settings.options.format != "raw":
            source = unwrap(source, self.syntaxes, partial(_is_word, settings.route.directions[0]))
        sentence.start(source, settings, beginning, within, keeps_origins=self.marks is not None)

    def result(self, route: Route, variants: Mapping[Sentence, Traced]) -> Traced:
        """Joins the translations, or these variants of them. It has origins only with marks."""
        parts, position = [], 0
        for index, sentence in enumerate([*self.sentences, None]):
            if gap := self.gap_before(index, route):
                parts.append(Traced(gap, ()) if self.marks is None else trace(gap, position))
            if sentence:
                parts.append(variants.get(sentence) or Traced(sentence.text, sentence.origins))
                position = sentence.span[1]
        return parts[0] if len(parts) == 1 else join(parts)

    def gap_before(self, index: int, route: Route) -> str:
        """Returns what stands before a sentence or, one past the last index, at the end.

        It is the source's own, unless the target's script differs.
        """
        start = self.sentences[index - 1].span[1] if index else 0
        if index == len(self.sentences):
            return self.text[start:]
        gap = self.text[start : self.sentences[index].span[0]]
        if index == 0 or gap not in ("", " "):
            return gap
        if uses_spaces(route.target):
            return gap if uses_spaces(route.source) else " "
        return "" if self.sentences[index - 1].text.endswith(FULL_WIDTH_ENDS) else gap


class Mix(NamedTuple):
    """A variant of each sentence that has any."""

    variants: dict[Sentence, Variant]
    score: float | None  # Their mean.


class _Picks(NamedTuple):
    """The variants chosen so far. It is a linked list, last first, so that it grows uncopied."""

    total: float
    variant: Variant
    earlier: "_Picks | None"


def best_mixes(sentences: Sequence[Sentence], count: int) -> Steps[list[Mix]]:
    """Returns the `count` mixes with the highest scores, best first."""
    varied = [sentence for sentence in sentences if sentence.variants]
    best = [_Picks(0.0, Variant(Traced("", []), 0.0, []), None)] if varied else []
    for sentence in varied:
        # The pair of the r-th and the s-th best is beaten by r * s - 1 others.
        grown = (
            _Picks(picks.total + variant.score, variant, picks)
            for rank, picks in enumerate(best, 1)
            for variant in sentence.variants[: count // rank]
        )
        best = heapq.nlargest(count, grown, key=lambda picks: picks.total)
        yield
    mixes = []
    for picks in best:
        mixes.append(Mix({}, round(picks.total / len(varied), 5)))
        for sentence in reversed(varied):
            mixes[-1].variants[sentence] = picks.variant
            picks = picks.earlier or picks
        yield
    return mixes

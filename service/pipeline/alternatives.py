"""Combines the alternatives of a text's sentences into those of the text."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

from dragoman.service.concurrency import Steps
from dragoman.service.pipeline.sentence import Sentence, Variant
from dragoman.service.text.traced import Traced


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

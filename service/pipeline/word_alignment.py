"""Sums the attention between tokens into that between words, as a reader would see them."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from dragoman.model.spec import Floats
from dragoman.service.schema.results import Alignment
from dragoman.service.text.words import unit_lengths


class StandIn(NamedTuple):
    """Characters `start` to `end` of what a model read or wrote stand for `text`."""

    start: int
    end: int
    text: str


class Tokenized(NamedTuple):
    """What a model read or wrote."""

    text: str
    token_ends: Sequence[int]
    stand_ins: Sequence[StandIn] = ()  # In the text's order.


def between_words(source: Tokenized, target: Tokenized, weights: Floats) -> Alignment:
    """`weights` has a row for each target token and a column for each source token."""
    source_words, first_columns = _words(source) if source.token_ends else ([], [])
    if not weights.size:
        return _alignment(source_words, [], weights)
    target_words, first_rows = _words(target)
    by_word = np.add.reduceat(np.add.reduceat(weights, first_columns, axis=1), first_rows)
    return _alignment(source_words, target_words, by_word / by_word.sum(axis=1, keepdims=True))


def across_pivot(first: list[Alignment], second: list[Alignment]) -> list[Alignment]:
    """From the source to the target, if the second model read the words that the first wrote."""
    written = [len(alignment.target_tokens) for alignment in first]
    read = [len(alignment.source_tokens) for alignment in second]
    if written != read or not all(alignment.weights for alignment in [*first, *second]):
        return [*first, *second]
    return [
        _alignment(one.source_tokens, other.target_tokens, np.dot(other.weights, one.weights))
        for one, other in zip(first, second, strict=True)
    ]


def _alignment(source_words: list[str], target_words: list[str], weights: Floats) -> Alignment:
    # Validating would copy every row.
    return Alignment.model_construct(
        source_tokens=source_words,
        target_tokens=target_words,
        weights=weights.astype(float).round(4).tolist(),
    )


def _words(tokenized: Tokenized) -> tuple[list[str], list[int]]:
    """The words, and the index of each one's first token.

    A word ends where both a token and a unit do. So in a script without spaces it is a token.
    """
    text, stand_ins = tokenized.text, tokenized.stand_ins
    token_ends = [*accumulate(tokenized.token_ends, max)]
    possible = set(accumulate(unit_lengths(text))).intersection(token_ends[:-1])
    for start, end, _ in stand_ins:
        possible.difference_update(range(start + 1, end))
    last = min(token_ends[-1], len(text.rstrip()))
    cuts = sorted(end for end in possible if end < last and not text[end - 1].isspace())
    words = [_as_written(tokenized, *span) for span in pairwise([0, *cuts, len(text)])]
    return words, [0, *(bisect_left(token_ends, cut + 1) for cut in cuts)]


def _as_written(tokenized: Tokenized, start: int, end: int) -> str:
    parts, position = [], start
    for stand_in in tokenized.stand_ins:
        if start <= stand_in.start < end:
            parts += [tokenized.text[position : stand_in.start], stand_in.text]
            position = stand_in.end
    return "".join([*parts, tokenized.text[position:end]]).strip()

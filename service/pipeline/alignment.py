"""Aligns a translation with its source, by cross-attention.

Each word is traced to a word of the source, so that markup can be put back. For a reply, the
attention is reported between tokens, or summed into that between words.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from dragoman.model.spec import Floats
from dragoman.model.tokenizer import Tokenizer
from dragoman.service.registry.served import Direction
from dragoman.service.schema.requests import AlignmentKind
from dragoman.service.schema.results import Alignment
from dragoman.service.text.traced import Traced
from dragoman.service.text.words import unit_lengths


class StandIn(NamedTuple):
    """Says that characters `start` to `end` of what a model read or wrote stand for `text`."""

    start: int
    end: int
    text: str


class Tokenized(NamedTuple):
    """What a model read or wrote, and where its tokens end."""

    text: str
    token_ends: Sequence[int]
    stand_ins: Sequence[StandIn] = ()  # In the text's order.


class Aligned(NamedTuple):
    """A traced translation, with the attention between its tokens and its source's."""

    result: Traced
    source_tokens: list[str]
    target_ids: list[int]
    weights: Floats  # [target tokens, source tokens]
    source: Tokenized
    target: Tokenized

    def with_stand_ins(self, source: list[StandIn], target: list[StandIn]) -> "Aligned":
        return self._replace(
            source=self.source._replace(stand_ins=source),
            target=self.target._replace(stand_ins=target),
        )

    def report(self, kind: AlignmentKind, tokenizer: Tokenizer) -> Alignment:
        """Returns the attention for a reply, between words or between tokens."""
        if kind == "words":
            return between_words(self.source, self.target, self.weights)
        return _alignment(
            self.source_tokens, [*map(tokenizer.piece, self.target_ids)], self.weights
        )


def align(
    direction: Direction,
    source: Traced,
    ids: list[int],
    tokens: list[int],
    text: str,
    attention: Floats,
    marks: Sequence[int],
) -> Aligned:
    """Gives each word of `text` the origin of the source word that its tokens attend to most.

    `ids` are the source's as the model got them, and `tokens` the translation's.
    """
    tokenizer, prefix = direction.tokenizer, len(direction.prefix)
    unframed = ids[len(direction.frame.before) : len(ids) - len(direction.frame.after)]
    located = tokenizer.locate(direction.prefix + source.text, unframed)
    # The prefix and the end token draw attention but translate into nothing.
    columns = [index for index, (_, _, end) in enumerate(located) if end > prefix]
    spellings = [*map(tokenizer.spelling, tokens)]
    rows = [index for index, spelling in enumerate(spellings) if spelling]
    pieces = [located[column][0] for column in columns]
    read = Tokenized(source.text, [located[column][2] - prefix for column in columns])
    if not (columns and rows and text):
        return Aligned(source.gives(text), pieces, [], attention[:0], read, Tokenized(text, []))
    # Language tags stand before both texts.
    attention = attention[len(direction.task.opening) - 1 :, len(direction.frame.before) :]
    weights = attention.take(rows, 0).take(columns, 1) + np.float32(1e-9)
    weights /= weights.sum(axis=1, keepdims=True)

    last_characters = [min(end, len(source.text)) - 1 for end in read.token_ends]
    hyphen = " " if _marks_a_hyphen(source, marks) else "-"
    source_lengths = unit_lengths(source.text.replace("-", hyphen))
    words = _word_starts(source.text, source_lengths, last_characters)  # For each column.
    firsts = [index for index, word in enumerate(words) if index == 0 or word != words[index - 1]]
    by_word = np.add.reduceat(weights, firsts, axis=1)
    by_word /= np.sqrt(np.maximum(by_word.sum(axis=0), 1))  # Some words draw everyone's attention.

    # Each character votes with its token's weights, and each unit takes its characters' winner.
    ends = _token_ends(tokenizer, tokens, spellings, text)
    row_of_character = np.searchsorted(ends, np.arange(len(text)), "right")
    lengths = np.array(unit_lengths(text.replace("-", hyphen)))
    votes = np.add.reduceat(
        by_word.take(row_of_character, 0, mode="clip"), lengths.cumsum() - lengths
    )
    word_origins = np.array([source.origins[words[first]] for first in firsts], np.int32)
    origins = array("i", word_origins[votes.argmax(axis=1)].repeat(lengths).tobytes())
    target_ids = [tokens[row] for row in rows]
    return Aligned(Traced(text, origins), pieces, target_ids, weights, read, Tokenized(text, ends))


def between_words(source: Tokenized, target: Tokenized, weights: Floats) -> Alignment:
    """Sums the attention between tokens, [target, source], into that between words."""
    source_words, first_columns = _words(source) if source.token_ends else ([], [])
    if not weights.size:
        return _alignment(source_words, [], weights)
    target_words, first_rows = _words(target)
    by_word = np.add.reduceat(np.add.reduceat(weights, first_columns, axis=1), first_rows)
    return _alignment(source_words, target_words, by_word / by_word.sum(axis=1, keepdims=True))


def across_pivot(first: list[Alignment], second: list[Alignment]) -> list[Alignment]:
    """Chains two models' alignments, if the second read the words that the first wrote."""
    written = [len(alignment.target_tokens) for alignment in first]
    read = [len(alignment.source_tokens) for alignment in second]
    if written != read or not all(alignment.weights for alignment in [*first, *second]):
        return [*first, *second]
    return [
        _alignment(one.source_tokens, other.target_tokens, np.dot(other.weights, one.weights))
        for one, other in zip(first, second, strict=True)
    ]


def _alignment(source: list[str], target: list[str], weights: Floats) -> Alignment:
    # Validating would copy every row.
    return Alignment.model_construct(
        source_tokens=source, target_tokens=target, weights=weights.astype(float).round(4).tolist()
    )


def _words(tokenized: Tokenized) -> tuple[list[str], list[int]]:
    """Returns a text's words, and the index of each one's first token.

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
    """Returns a part of the text, with what its stand-ins stand for."""
    parts, position = [], start
    for stand_in in tokenized.stand_ins:
        if start <= stand_in.start < end:
            parts += [tokenized.text[position : stand_in.start], stand_in.text]
            position = stand_in.end
    return "".join([*parts, tokenized.text[position:end]]).strip()


def _marks_a_hyphen(source: Traced, marks: Sequence[int]) -> bool:
    """Whether an element starts or ends at a hyphen, whose sides are then two words."""
    if "-" not in source.text:
        return False
    hyphens = {origin for character, origin in zip(*source, strict=True) if character == "-"}
    return any(mark in hyphens or mark - 1 in hyphens for mark in marks)


def _word_starts(text: str, lengths: list[int], positions: list[int]) -> list[int]:
    """Returns where the word at each position starts. A space counts with the word after it."""
    starts = [0, *accumulate(lengths)]
    return [
        min(position + 1, len(text) - 1)
        if text[position].isspace()
        else starts[bisect_right(starts, position) - 1]
        for position in positions
    ]


def _token_ends(
    tokenizer: Tokenizer, tokens: list[int], spellings: list[str], text: str
) -> list[int]:
    """Returns where in the text each token with a spelling ends."""
    ends, end = [], 0
    for index, spelling in enumerate(spellings):
        if spelling:
            start = text.find(spelling, end, end + 1 + len(spelling))
            # Decoding all up to here is slow, but also right for part of a character.
            end = (
                start + len(spelling) if start >= 0 else len(tokenizer.decode(tokens[: index + 1]))
            )
            ends.append(end)
    return ends

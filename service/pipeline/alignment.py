"""Traces each word of a translation to a word of its source, by cross-attention."""

from array import array
from itertools import groupby
from typing import NamedTuple

import numpy as np

from dragoman.model.spec import Floats
from dragoman.service.registry.direction import Direction
from dragoman.service.schema import Alignment
from dragoman.service.text.traced import Traced
from dragoman.service.text.words import UNIT, word_starts


class Aligned(NamedTuple):
    result: Traced
    source_tokens: list[str]
    target_tokens: list[str]
    weights: Floats  # [target tokens, source tokens]

    def report(self) -> Alignment:
        # Validating would copy every row.
        return Alignment.model_construct(
            source_tokens=self.source_tokens,
            target_tokens=self.target_tokens,
            weights=self.weights.astype(float).round(4).tolist(),
        )


def align(
    direction: Direction, source: Traced, tokens: list[int], text: str, attention: Floats
) -> Aligned:
    """Gives each word of `text` the origin of the source word that its tokens attend to most."""
    tokenizer, prefix = direction.tokenizer, len(direction.prefix)
    located = tokenizer.locate(direction.prefix + source.text)
    # The prefix and the end token draw attention but translate into nothing.
    columns = [index for index, (_, _, end) in enumerate(located) if end > prefix]
    rows = [index for index, token in enumerate(tokens) if tokenizer.decode([token])]
    pieces = [located[column][0] for column in columns]
    if not (columns and rows and text):
        return Aligned(source.gives(text), pieces, [], attention[:0])
    # Language tags stand before both texts.
    attention = attention[len(direction.task.opening) - 1 :, len(direction.frame.before) :]
    weights = attention[np.ix_(rows, columns)] + 1e-9
    weights /= weights.sum(axis=1, keepdims=True)

    source_words = word_starts(source.text)
    word_of_column = [
        source_words[min(located[c][2] - prefix, len(source.text)) - 1] for c in columns
    ]
    groups = [(word, len([*same])) for word, same in groupby(word_of_column)]
    firsts = np.cumsum([0, *(count for _, count in groups[:-1])])
    by_word = np.add.reduceat(weights, firsts, axis=1)
    by_word /= np.sqrt(by_word.sum(axis=0).clip(min=1))  # Some words draw everyone's attention.

    ends = [len(tokenizer.decode(tokens[: row + 1])) for row in rows]
    row_of_character = np.searchsorted(ends, np.arange(len(text)), "right").clip(max=len(rows) - 1)
    origins = array("i")
    for unit in UNIT.finditer(text):
        votes = by_word[row_of_character[unit.start() : unit.end()]].sum(axis=0)
        origins.extend([source.origins[groups[votes.argmax()][0]]] * len(unit[0]))
    return Aligned(
        Traced(text, origins), pieces, [tokenizer.piece(tokens[r]) for r in rows], weights
    )

"""Asks a model what a given translation owes to its source."""

import math
from collections.abc import Sequence
from itertools import pairwise

from dragoman.model.tokenizer import Tokenizer
from dragoman.service.pipeline.attempts import Calls, ModelCall
from dragoman.service.pipeline.mending import NO_SOURCE
from dragoman.service.registry.served import Direction
from dragoman.service.text.examples import WORD
from dragoman.service.text.splitting import Span
from dragoman.service.text.words import STOPS

# All are log-probabilities. A word is stray if it is less likely than the first, and its source
# adds less than the second. A rare term for something in the source is as unlikely, but gains more.
STRAY_SCORE, STRAY_GAIN = -12.0, 4.0
EARLY_END = -1.5  # Of the end and its full stop, where the model has more to say.
LEAST_WEIGHT = 3.0  # What a translation loses without a word of the source that it translates.


def scores_of(
    direction: Direction, ids: list[int], targets: list[list[int]]
) -> Calls[Sequence[Sequence[float]]]:
    """Returns the log-probability of each token of each target, after this input."""
    query = direction.query(ids)._replace(targets=targets, rough=True)
    return (yield ModelCall(direction, query)).outcome.scores


def tokens_by_word(tokenizer: Tokenizer, tokens: list[int], text: str) -> dict[Span, list[int]]:
    """Returns, for the span of each word in the tokens' text, the places of its tokens."""
    ends = [len(tokenizer.decode(tokens[:count])) for count in range(len(tokens) + 1)]
    return {
        (first, last): [
            index
            for index, (start, stop) in enumerate(pairwise(ends))
            # A token that is only a word's mark decodes to nothing, and belongs to the next word.
            if (start < last and stop > first) or (start == stop and first - 1 <= stop < last)
        ]
        for first, last in (word.span() for word in WORD.finditer(text))
    }


class Weighing:
    """One translation and its source. Each source that it is scored after takes one pass."""

    def __init__(self, direction: Direction, source: str, tokens: Sequence[int]) -> None:
        self._direction, self._source = direction, source
        end = direction.model.checkpoint.rules.end
        self._tokens = [*(token for token in tokens if token != end), end]
        self._scores: dict[str, list[float]] = {}

    @property
    def fits(self) -> bool:
        """Whether both are short enough for the model."""
        direction = self._direction
        length = len(direction.task.opening) + len(self._tokens)
        return max(length, len(direction.encode(self._source))) <= direction.max_length

    def scores(self, source: str | None = None) -> Calls[list[float]]:
        """Returns its tokens' log-probabilities, after its own source or another."""
        source, direction = self._source if source is None else source, self._direction
        if source not in self._scores:
            ids = direction.encode(source)[: direction.max_length]
            [found] = yield from scores_of(direction, ids, [self._tokens])
            # A token that the model may never write says nothing about the source.
            self._scores[source] = [value if math.isfinite(value) else 0.0 for value in found]
        return self._scores[source]

    def gains(self, other: str = NO_SOURCE) -> Calls[list[float]]:
        """Returns how much likelier each token is after its source than after another."""
        own = yield from self.scores()
        return [a - b for a, b in zip(own, (yield from self.scores(other)), strict=True)]

    def has_stray_word(self) -> Calls[bool]:
        """Whether it has a word that the model cannot account for."""
        own, tokenizer = (yield from self.scores()), self._direction.tokenizer
        if sum(own) >= STRAY_SCORE:
            return False
        words = tokens_by_word(tokenizer, self._tokens, tokenizer.decode(self._tokens)).values()
        unlikely = [places for places in words if sum(own[i] for i in places) < STRAY_SCORE]
        gains = (yield from self.gains()) if unlikely else []
        return any(sum(gains[i] for i in places) < STRAY_GAIN for places in unlikely)

    def ends_early(self) -> Calls[bool]:
        """Whether the model would have gone on where it ends."""
        has_stop = self._direction.tokenizer.decode(self._tokens[-2:-1]).strip() in [*STOPS]
        return sum((yield from self.scores())[-2 if has_stop else -1 :]) < EARLY_END

    def ignores(self, span: Span) -> Calls[bool]:
        """Whether it is nearly as likely without this part of its source."""
        rest = " ".join((self._source[: span[0]] + self._source[span[1] :]).split())
        return sum((yield from self.gains(rest or NO_SOURCE))) < LEAST_WEIGHT

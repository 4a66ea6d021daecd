"""One beam that looks at its whole distribution: to draw from it, or to report probabilities."""

import zlib
from collections.abc import Callable, Sequence

import numpy as np

from dragoman.model.interface import Candidates
from dragoman.model.search.greedy import GreedyGroup
from dragoman.model.search.group import Progress, Search
from dragoman.model.search.query import Query
from dragoman.model.spec import Floats, SearchOptions

COLDEST = 1e-6  # A lower temperature changes nothing, until it rounds to zero.


class SamplingGroup(GreedyGroup):
    def advance(self, candidates: Candidates, logits: Callable[[], Floats]) -> list[Progress]:
        chosen = candidates.tokens.copy()
        for index, (search, row) in enumerate(zip(self.searches, logits(), strict=True)):
            position = int(self.records["position"][index, 0])
            if position < search.forced:
                continue
            if search.query.options.temperature:
                chance = _chance(search.query, position)
                chosen[index, 0] = draw(
                    self._edited(row, search, position), search.query.options, chance
                )
            if search.query.scored:
                shifted = row - row.max()
                score = shifted[chosen[index, 0]] - np.log(np.exp(shifted).sum())
                self.history.scores[search.rows[0], position] = score
        return super().advance(Candidates(chosen, candidates.scores), logits)

    def _edited(self, logits: Floats, search: Search, position: int) -> Floats:
        """With the penalties and bans that a back end applies to a greedy row."""
        options, logits = search.query.options, logits.copy()
        written = self.history.tokens[search.rows[0], :position].tolist()
        history = [search.query.opening.tokens[0], *written]
        seen, penalty = logits[history], options.repetition_penalty
        logits[history] = np.where(seen < 0, seen * penalty, seen / penalty)
        banned = [*self.rules.banned, *_repeats(history, options.no_repeat_ngram_size)]
        if len(history) < options.min_length:
            banned.append(self.rules.end)
        logits[banned] = -np.inf
        return logits


def _chance(query: Query, position: int) -> float:
    """From 0 to 1. With a seed it never depends on the batch, and differs between sources."""
    seed = None if query.seed is None else [query.seed, zlib.crc32(query.source), position]
    return np.random.default_rng(seed).random()


def _repeats(history: Sequence[int], size: int) -> list[int]:
    """The tokens that would complete a run of `size` for the second time."""
    starts = range(len(history) - size + 1) if size else ()
    last = history[len(history) - size + 1 :]
    return [history[i + size - 1] for i in starts if history[i : i + size - 1] == last]


def draw(logits: Floats, options: SearchOptions, chance: float) -> int:
    """The token at `chance`, from 0 to 1, along what temperature, top-k and top-p leave."""
    if not np.isfinite(peak := logits.max()):
        return 0
    weights = np.exp((logits - peak) / np.float32(max(options.temperature, COLDEST)))
    # Both cuts are found as a least weight, since sorting values is far faster than sorting tokens.
    if 0 < options.top_k < len(logits):
        weights[logits < np.partition(logits, -options.top_k)[-options.top_k]] = 0
    if options.top_p < 1:
        falling = np.sort(weights)[::-1]
        sums = falling.cumsum(dtype=np.float64)
        weights[weights < falling[sums.searchsorted(options.top_p * sums[-1])]] = 0
    sums = weights.cumsum(dtype=np.float64)
    return int(sums.searchsorted(chance * sums[-1], "right"))

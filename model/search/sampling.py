"""One beam that looks at its whole distribution: to draw from it, or to report probabilities."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from dragoman.model.plan import Candidates
from dragoman.model.search.greedy import GreedyGroup
from dragoman.model.search.group import Progress, Search
from dragoman.model.spec import Floats, SearchOptions

# Nearly every nucleus lies within this many tokens, and sorting a whole vocabulary is slow.
LIKELY_NUCLEUS = 512


class SamplingGroup(GreedyGroup):
    def advance(self, candidates: Candidates, logits: Callable[[], Floats]) -> list[Progress]:
        chosen = candidates.tokens.copy()
        for index, (search, row) in enumerate(zip(self.searches, logits(), strict=True)):
            position = int(self.records["position"][index, 0])
            if position < search.forced:
                continue
            if search.options.temperature:
                # A draw depends on the seed and the position alone, never on the batch.
                seed = None if search.seed is None else [*search.seed, position]
                chance = np.random.default_rng(seed).random()
                chosen[index, 0] = draw(self._edited(row, search, position), search.options, chance)
            if search.scored:
                shifted = row - row.max()
                score = shifted[chosen[index, 0]] - np.log(np.exp(shifted).sum())
                self.trail.scores[search.rows[0], position] = score
        return super().advance(Candidates(chosen, candidates.scores), logits)

    def _edited(self, logits: Floats, search: Search, position: int) -> Floats:
        """With the penalties and bans that a back end applies to a greedy row."""
        options, logits = search.options, logits.copy()
        history = [search.opening.tokens[0], *self.trail.tokens[search.rows[0], :position].tolist()]
        seen, penalty = logits[history], options.repetition_penalty
        logits[history] = np.where(seen < 0, seen * penalty, seen / penalty)
        banned = [*self.rules.banned, *_repeats(history, options.no_repeat_ngram_size)]
        if len(history) < options.min_length:
            banned.append(self.rules.end)
        logits[banned] = -np.inf
        return logits


def _repeats(history: Sequence[int], size: int) -> list[int]:
    """The tokens that would complete a run of `size` for the second time."""
    starts = range(len(history) - size + 1) if size else ()
    last = history[len(history) - size + 1 :]
    return [history[i + size - 1] for i in starts if history[i : i + size - 1] == last]


def draw(logits: Floats, options: SearchOptions, chance: float) -> int:
    """The token at `chance`, from 0 to 1, along what temperature, top-k and top-p leave."""
    if (peak := logits.max()) == -np.inf:
        return 0
    weights = np.exp((logits - peak) / np.float32(options.temperature))
    tokens = np.arange(len(weights))
    if options.top_k:
        tokens = _best(logits, options.top_k)
    if options.top_p < 1:
        wanted = options.top_p * weights[tokens].sum(dtype=np.float64)
        if not options.top_k:
            tokens = _best(logits, LIKELY_NUCLEUS)
            if weights[tokens].sum(dtype=np.float64) < wanted:
                tokens = _best(logits, len(logits))
        tokens = tokens[: weights[tokens].cumsum(dtype=np.float64).searchsorted(wanted) + 1]
    sums = weights[tokens].cumsum(dtype=np.float64)
    return int(tokens[sums.searchsorted(chance * sums[-1], "right")])


def _best(logits: Floats, count: int) -> NDArray[np.intp]:
    """Best first."""
    tokens = (-logits).argpartition(min(count, len(logits)) - 1)[:count]
    return tokens[(-logits[tokens]).argsort(kind="stable")]

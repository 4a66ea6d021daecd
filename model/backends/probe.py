"""A short, fixed script that exercises a back end, so that two of them can be compared."""

from collections import deque
from typing import NamedTuple

import numpy as np

from dragoman.model.interface import ROW, Backend, Candidates, Later
from dragoman.model.spec import Ints, Spec

SOURCE_LENGTHS = (3, 70)  # The second is more than one block of an attention kernel.
STEPS = 4


def probe(backend: Backend, spec: Spec, rows: int) -> Candidates:
    """Runs the script, and returns the two best candidates [STEPS * rows, 2].

    Its beams are reordered at every step and have mixed penalties. The tokens fed are fixed, so a
    small difference cannot grow.
    """
    pool = backend.slot_pool()
    slots = pool.take(sum(SOURCE_LENGTHS) + STEPS * rows)
    try:
        return _run_script(backend, spec, rows, slots)
    finally:
        pool.give_back(slots)


def _run_script(backend: Backend, spec: Spec, rows: int, slots: Ints) -> Candidates:
    chance = np.random.default_rng(0)
    lengths = np.minimum(SOURCE_LENGTHS, spec.max_length)
    sources = [chance.integers(spec.source_vocabulary, size=n, dtype=np.int32) for n in lengths]
    source_rows = np.array([rows, rows + 1], np.int32)
    backend.attach(backend.encode(sources), source_rows, slots[: sum(lengths)])

    plan, numbers = np.zeros(rows, ROW), np.arange(rows)
    plan["row"], plan["parent"] = numbers, numbers[::-1]
    plan["source_row"], plan["source_length"] = source_rows[numbers % 2], lengths[numbers % 2]
    plan["candidates"] = 2
    plan["no_repeat_ngram_size"] = numbers % 3
    plan["repetition_penalty"] = np.where(numbers % 4 == 1, 1.5, 1)
    tokens, scores, under_way = [], [], deque[Later[Candidates]]()
    for position in range(STEPS):
        plan["token"] = chance.integers(spec.target_vocabulary, size=rows)
        plan["position"], plan["slot"] = position, slots[sum(lengths) + position * rows + numbers]
        under_way.append(backend.launch(plan.copy()))
        # As many steps overlap as a batch would let, or a fault in that would not show here.
        while len(under_way) >= (backend.capacity.lanes if position < STEPS - 1 else 1):
            best = under_way.popleft()()
            tokens.append(best.tokens[:, :2].copy())
            scores.append(best.scores[:, :2].copy())
    return Candidates(np.concatenate(tokens), np.concatenate(scores))


class Difference(NamedTuple):
    """How far two probes' log-probabilities differ. The mean is NaN if any score is."""

    mean: float
    ninth_decile: float
    largest: float
    # The most by which the first's best token led, where the second chose another.
    overturned_lead: float

    @classmethod
    def between(cls, first: Candidates, second: Candidates) -> "Difference":
        errors = np.abs(first.scores - second.scores)
        leads = first.scores[:, 0] - first.scores[:, 1]
        overturned = leads[first.tokens[:, 0] != second.tokens[:, 0]].max(initial=0)
        return cls(*map(float, (errors.mean(), np.quantile(errors, 0.9), errors.max(), overturned)))

    def is_within(self, tolerance: float) -> bool:
        """Says whether rounding explains the difference.

        Rounding alone makes a few of many differences large, so the extremes get more room.
        """
        is_usually_close = self.mean <= tolerance / 2 and self.ninth_decile <= tolerance
        return is_usually_close and max(self.largest, self.overturned_lead) <= 5 * tolerance

    def __str__(self) -> str:
        return (
            f"mean {self.mean:.2g}, ninth decile {self.ninth_decile:.2g}, largest "
            f"{self.largest:.2g}, overturned lead {self.overturned_lead:.2g}"
        )

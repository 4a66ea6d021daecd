"""A short, fixed script that exercises a back end, so that two of them can be compared."""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dragoman.model.interface import BONUS, ROW, Backend, Bonuses, Candidates, Later
from dragoman.model.spec import Ints, Spec

SOURCE_LENGTHS = (3, 70)  # The second is more than one block of an attention kernel.
STEPS = 4
# Of every so many rows, one chooses with bonuses and one draws with them.
STEERED_ONE_IN = 16
# They decide a row's two best tokens, so that rounding cannot change which is chosen or drawn.
BONUS_VALUES = (2000, 1000)


def slots_for_probe(spec: Spec, rows: int) -> int:
    """Returns how many of the pool's slots `probe` borrows."""
    return int(_source_lengths(spec).sum()) + STEPS * rows


def probe(backend: Backend, spec: Spec, rows: int) -> Candidates:
    """Runs the script, and returns the two best candidates [STEPS * rows, 2].

    Its beams are reordered at every step and have mixed penalties, and some have bonuses or draw.
    The tokens fed are fixed, so a small difference cannot grow.
    """
    pool = backend.slot_pool()
    slots = pool.take(slots_for_probe(spec, rows))
    try:
        return _run_script(backend, spec, rows, slots)
    finally:
        pool.give_back(slots)


def _source_lengths(spec: Spec) -> Ints:
    return np.minimum(SOURCE_LENGTHS, spec.max_length, dtype=np.int32)


def _run_script(backend: Backend, spec: Spec, rows: int, slots: Ints) -> Candidates:
    chance = np.random.default_rng(rows)  # So what another size left in the slots is of no use.
    lengths = _source_lengths(spec)
    sources = [chance.integers(spec.source_vocabulary, size=n, dtype=np.int32) for n in lengths]
    source_rows = np.array([rows, rows + 1], np.int32)
    memories = backend.encode(sources)
    backend.encode(sources[::-1])  # A memory must outlast the next call, as in the cache.
    backend.attach(memories, source_rows, slots[: sum(lengths)])

    plan, numbers = np.zeros(rows, ROW), np.arange(rows)
    plan["row"], plan["parent"] = numbers, numbers[::-1]
    plan["source_row"], plan["source_length"] = source_rows[numbers % 2], lengths[numbers % 2]
    draws = numbers % STEERED_ONE_IN == 7
    is_steered = draws | (numbers % STEERED_ONE_IN == 5)
    plan["candidates"] = np.where(draws, 1, 2)
    plan["scored"] = plan["temperature"] = plan["top_k"] = plan["top_p"] = draws
    columns = np.column_stack([np.zeros(rows, np.intp), ~draws])  # A draw has no second candidate.
    plan["no_repeat_ngram_size"] = numbers % 3
    plan["repetition_penalty"] = np.where(numbers % 4 == 1, 1.5, 1)
    tokens, scores, under_way = [], [], deque[Later[Candidates]]()
    for position in range(STEPS):
        plan["token"] = chance.integers(spec.target_vocabulary, size=rows)
        plan["position"], plan["slot"] = position, slots[sum(lengths) + position * rows + numbers]
        under_way.append(backend.launch(plan.copy(), _bonuses(spec, is_steered, chance)))
        # As many steps overlap as a batch would let, or a fault in that would not show here.
        while len(under_way) >= (backend.capacity.lanes if position < STEPS - 1 else 1):
            best = under_way.popleft()()
            tokens.append(np.take_along_axis(best.tokens, columns, 1))
            scores.append(np.take_along_axis(best.scores, columns, 1))
    return Candidates(np.concatenate(tokens), np.concatenate(scores))


def _bonuses(spec: Spec, is_steered: NDArray[np.bool_], chance: np.random.Generator) -> Bonuses:
    """Returns bonuses for two neighbouring tokens in each of the steered rows."""
    entries = np.zeros((is_steered.sum(), 2), BONUS)
    first = chance.integers(spec.target_vocabulary - 1, size=len(entries))
    entries["token"] = np.column_stack([first, first + 1])
    entries["value"] = BONUS_VALUES
    starts = np.concatenate([[0], 2 * is_steered.cumsum()], dtype=np.int32)
    return Bonuses(starts, entries.ravel())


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

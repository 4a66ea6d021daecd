"""Greedy search and sampling: each sentence has one row, and goes on with one token."""

import secrets
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dragoman.model.interface import Bonuses, Candidates, Plan
from dragoman.model.search.group import FinishReason, Indices, Search, SearchGroup, SearchUpdate
from dragoman.model.spec import Floats, Ints

COLDEST = 1e-6  # A lower temperature changes nothing, until it rounds to zero.


class GreedyGroup(SearchGroup):
    """The sentences that go on with their best token."""

    def plan(self) -> Plan:
        return self.records[:, 0]

    def advance(
        self, candidates: Candidates, bonuses: Bonuses | None
    ) -> tuple[list[SearchUpdate], Indices]:
        chosen, state, history = candidates.tokens[:, 0].copy(), self.state, self.history
        if forced := self._forced():
            chosen[forced[0]] = forced[1]
        self._go_on(chosen[:, None])
        rows, lengths = self.records["row"][:, 0], self.records["position"][:, 0]
        ended = (chosen == self.rules.end) & (lengths > state["forced"])  # Not in its opening.
        done = ended | (lengths == state["limit"])

        progress, due = [], (done | state["streamed"]).nonzero()[0]
        for index, row, length in zip(
            due.tolist(), rows[due].tolist(), lengths[due].tolist(), strict=True
        ):
            search = self.searches[index]
            if length <= search.reported:
                continue
            unreported = slice(search.reported, length), row
            tokens = history.tokens[unreported].tolist()
            search.reported = length
            reason: FinishReason | None = None
            if tokens[-1] == self.rules.end:
                reason = "stop"
            elif length == search.limit:
                reason = "length"
                if self.rules.forces_end:
                    tokens[-1], history.scores[length - 1, row] = self.rules.end, 0
            scores = history.scores[unreported].tolist() if search.query.scored else ()
            progress.append(SearchUpdate(search, tokens, reason, scores))
        return progress, done.nonzero()[0]


class SamplingGroup(GreedyGroup):
    """The sentences whose whole distribution counts: to draw from it, or to report probabilities.

    The back end draws, for all rows in the one step.
    """

    def _layout(self) -> list[Any]:
        return [*super()._layout(), ("seed", np.uint64)]

    def _first_state(self, searches: Sequence[Search]) -> NDArray[np.void]:
        state = super()._first_state(searches)
        queries = [search.query for search in searches]
        seeds = [secrets.randbits(64) if query.seed is None else query.seed for query in queries]
        # Sentences with one seed must not all make the same draws.
        sources = np.array([zlib.crc32(query.source) for query in queries], np.uint64)
        state["seed"] = _scrambled(_scrambled(np.array(seeds, np.uint64)) + sources)
        return state

    def add(self, searches: Sequence[Search], rows: Ints, source_lengths: Ints) -> None:
        super().add(searches, rows, source_lengths)
        records = self.records[-len(searches) :, 0]
        options = [search.query.options for search in searches]
        # With two candidates the step itself gives log-probabilities, as it does for beams. That is
        # far cheaper than a `scored` row, and the same unless a token is drawn or penalised.
        is_plain = np.array(
            [
                not (one.temperature or one.no_repeat_ngram_size) and one.repetition_penalty == 1
                for one in options
            ]
        )
        records["candidates"] = 1 + is_plain
        records["scored"] = ~is_plain & [search.query.scored for search in searches]
        records["temperature"] = [
            one.temperature and max(one.temperature, COLDEST) for one in options
        ]
        records["top_k"] = [one.top_k for one in options]
        records["top_p"] = [one.top_p for one in options]

    def plan(self) -> Plan:
        plan = super().plan()
        plan["chance"] = chances(self.state["seed"], plan["position"].astype(np.uint64))
        return plan

    def advance(
        self, candidates: Candidates, bonuses: Bonuses | None
    ) -> tuple[list[SearchUpdate], Indices]:
        self.history.scores.put(self._places, candidates.scores[:, 0])
        return super().advance(candidates, bonuses)


def chances(seeds: NDArray[np.uint64], positions: NDArray[np.uint64]) -> Floats:
    """Returns a point from 0 to 1 for each seed and position. It never depends on the batch."""
    bits = _scrambled(seeds + positions * np.uint64(0x9E3779B97F4A7C15))
    return (bits >> np.uint64(40)).astype(np.float32) * np.float32(2**-24)


def _scrambled(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Applies SplitMix64's mixing function. NumPy's generators take only one seed at a time."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))

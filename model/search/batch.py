"""The running batch: sentences join and leave between any two steps."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from dragoman.model.plan import Backend, Candidates, Memory
from dragoman.model.search.beam import BeamGroup
from dragoman.model.search.greedy import GreedyGroup
from dragoman.model.search.group import Group, Progress, Search, Trail, join
from dragoman.model.search.pool import Pool
from dragoman.model.spec import Spec, TokenRules


class Batch:
    """Slots are reserved for a search's longest outcome, so that nothing is ever pre-empted, but
    taken only as it grows, so that memory in use follows the tokens that really exist.
    """

    def __init__(self, backend: Backend, spec: Spec, rules: TokenRules) -> None:
        self._backend = backend
        self._rules = rules
        capacity = backend.capacity
        self.free_rows = capacity.rows
        self.free_slots = capacity.slots
        self.rows_run = 0  # In the last step.
        self.rows = Pool(capacity.table_rows)
        self.slots = Pool(capacity.slots)
        self._trail = Trail(capacity.table_rows, spec.max_length + 1)
        self._groups: dict[int, Group] = {}

    def __len__(self) -> int:
        return sum(len(group.searches) for group in self._groups.values())

    def add(self, searches: Sequence[Search], memories: Sequence[Memory]) -> None:
        """The searches must fit `free_rows` and `free_slots`. If this fails, none has joined."""
        for search in searches:
            search.rows = self.rows.take(search.options.beam_size + 1)
            search.source_slots = self.slots.take(len(search.source))
            self.free_rows -= search.options.beam_size
            self.free_slots -= search.most_slots
        try:
            source_rows = np.array([search.rows[-1] for search in searches], np.int32)
            slots = np.concatenate([search.source_slots for search in searches])
            self._backend.attach(memories, source_rows, slots)
        except Exception:
            self._release(searches)
            raise
        for beams, members in _by_beam_size(searches).items():
            if beams not in self._groups:
                kind = GreedyGroup if beams == 1 else BeamGroup
                self._groups[beams] = kind(beams, self._rules, self._trail, self.slots)
            self._groups[beams].add(members)

    def remove(self, searches: Collection[Search]) -> None:
        for beams, members in _by_beam_size(searches).items():
            self._groups[beams].remove(set(members))
            if not self._groups[beams].searches:
                del self._groups[beams]
        self._release(searches)

    def step(self) -> list[Progress]:
        """Advances every sentence by a token. Finished ones leave."""
        plans = [group.plan() for group in self._groups.values()]
        tokens, scores = self._backend.step(plans[0] if len(plans) == 1 else join(*plans))
        progress, first = [], 0
        for group, plan in zip(self._groups.values(), plans, strict=True):
            rows = slice(first, first + len(plan))
            progress += group.advance(Candidates(tokens[rows], scores[rows]))
            first = rows.stop
        self.rows_run = first
        if finished := [step.search for step in progress if step.finish_reason]:
            self.remove(finished)
        return progress

    def _release(self, searches: Iterable[Search]) -> None:
        for search in searches:
            self.rows.give_back(search.rows)
            self.slots.give_back(search.source_slots)
            self.free_rows += search.options.beam_size
            self.free_slots += search.most_slots


def _by_beam_size(searches: Iterable[Search]) -> dict[int, list[Search]]:
    groups = defaultdict(list)
    for search in searches:
        groups[search.options.beam_size].append(search)
    return groups

"""The running batch: sentences join and leave between any two steps."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import TypeAlias

import numpy as np

from dragoman.model.interface import Backend, Candidates, Memory
from dragoman.model.search.beam import BeamGroup
from dragoman.model.search.greedy import GreedyGroup
from dragoman.model.search.group import Group, Progress, RowHistory, Search, join
from dragoman.model.search.pool import Pool
from dragoman.model.search.sampling import SamplingGroup
from dragoman.model.spec import Spec, TokenRules

Kind: TypeAlias = tuple[type[Group], int]  # With its beams.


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
        self._history = RowHistory(capacity.table_rows, spec.max_length + 1)
        self._groups: dict[Kind, Group] = {}

    def __len__(self) -> int:
        return sum(len(group.searches) for group in self._groups.values())

    def add(self, searches: Sequence[Search], memories: Sequence[Memory]) -> None:
        """The searches must fit `free_rows` and `free_slots`. If this fails, none has joined."""
        for search in searches:
            search.rows = self.rows.take(search.query.options.beam_size + 1)
            search.source_slots = self.slots.take(len(search.source))
            self.free_rows -= search.query.options.beam_size
            self.free_slots -= search.most_slots
        try:
            source_rows = np.array([search.rows[-1] for search in searches], np.int32)
            slots = np.concatenate([search.source_slots for search in searches])
            self._backend.attach(memories, source_rows, slots)
        except Exception:
            self._release(searches)
            raise
        for kind, members in _by_kind(searches).items():
            if kind not in self._groups:
                self._groups[kind] = kind[0](kind[1], self._rules, self._history, self.slots)
            self._groups[kind].add(members)

    def remove(self, searches: Collection[Search]) -> None:
        for kind, members in _by_kind(searches).items():
            self._groups[kind].remove(set(members))
        self._release(searches)

    def step(self) -> list[Progress]:
        """Advances every sentence by a token. Finished ones leave."""
        groups = [group for group in self._groups.values() if group.searches]
        plans = [group.plan() for group in groups]
        tokens, scores = self._backend.step(plans[0] if len(plans) == 1 else join(*plans))
        progress, first = [], 0
        for group, plan in zip(groups, plans, strict=True):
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
            self.free_rows += search.query.options.beam_size
            self.free_slots += search.most_slots


def _by_kind(searches: Iterable[Search]) -> dict[Kind, list[Search]]:
    groups: dict[Kind, list[Search]] = defaultdict(list)
    for search in searches:
        beams = search.query.options.beam_size
        looks_at_all = search.query.options.temperature or search.query.scored
        kind = BeamGroup if beams > 1 else SamplingGroup if looks_at_all else GreedyGroup
        groups[kind, beams].append(search)
    return groups

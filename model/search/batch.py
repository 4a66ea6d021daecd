"""The running batch: sentences join and leave between any two steps."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import TypeAlias

import numpy as np

from dragoman.model.errors import NotFiniteError
from dragoman.model.interface import Backend, Candidates, Memory, Plan
from dragoman.model.search.beam import BeamGroup
from dragoman.model.search.greedy import GreedyGroup
from dragoman.model.search.group import Group, Indices, Progress, RowHistory, Search, join
from dragoman.model.search.pool import Pool
from dragoman.model.search.sampling import SamplingGroup
from dragoman.model.spec import Floats, Spec, TokenRules

Kind: TypeAlias = tuple[type[Group], int]  # With its beams.


class OverflowedSearchesError(NotFiniteError):
    """Once these have been removed, the batch can go on."""

    def __init__(self, searches: Collection[Search]) -> None:
        super().__init__()
        self.searches = searches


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
        lengths = np.array([len(search.source) for search in searches], np.int32)
        source_rows, slots = self.rows.take(len(searches)), self.slots.take(int(lengths.sum()))
        try:
            self._backend.attach(memories, source_rows, slots)
        except Exception:
            self.rows.give_back(source_rows)
            self.slots.give_back(slots)
            raise
        self._history.slots.put(self._history.first_places(source_rows, lengths), slots)
        self.free_slots -= sum(search.most_slots for search in searches)
        for kind, members in _by_kind(searches).items():
            beams = kind[1]
            if kind not in self._groups:
                self._groups[kind] = kind[0](beams, self._rules, self._history, self.slots)
            self.free_rows -= beams * len(members)
            beam_rows = self.rows.take(beams * len(members)).reshape(-1, beams)
            rows = np.column_stack([beam_rows, source_rows[members]])
            self._groups[kind].add([searches[index] for index in members], rows, lengths[members])

    def remove(self, searches: Collection[Search]) -> None:
        leaving = set(searches)
        for group in self._groups.values() if leaving else ():
            self._remove(group, group.find(leaving))

    def step(self) -> list[Progress]:
        """Advances every sentence by a token. Finished ones leave."""
        groups = [group for group in self._groups.values() if group.searches]
        plans = [group.plan() for group in groups]
        whole = plans[0] if len(plans) == 1 else join(*plans)
        tokens, scores = self._backend.step(whole)
        self._check_finite(groups, whole, scores[:, 0])
        progress, first = [], 0
        for group, plan in zip(groups, plans, strict=True):
            rows = slice(first, first + len(plan))
            own, finished = group.advance(Candidates(tokens[rows], scores[rows]))
            progress += own
            self._remove(group, finished)
            first = rows.stop
        self.rows_run = first
        return progress

    def _check_finite(self, groups: Sequence[Group], plan: Plan, best: Floats) -> None:
        if np.isfinite(best).all():
            return
        # In a tiny vocabulary, the ban on repeats can leave a row no token at all.
        is_all_banned = (best == -np.inf) & (plan["no_repeat_ngram_size"] > 0)
        source_rows = plan["source_row"][~np.isfinite(best) & ~is_all_banned]
        if not len(source_rows):
            return
        overflowed = []
        for group in groups:
            indices = np.isin(group.records["source_row"][:, 0], source_rows).nonzero()[0]
            overflowed += [group.searches[index] for index in indices]
            # The step will be run again, and its beams must not be reordered twice.
            group.records["parent"] = group.records["row"]
        raise OverflowedSearchesError(overflowed)

    def _remove(self, group: Group, indices: Indices) -> None:
        if not len(indices):
            return
        searches, records = group.remove(indices)
        sources, beams = records[:, 0], records.ravel()
        rows = np.concatenate([sources["source_row"], beams["row"]])
        used = np.concatenate([sources["source_length"], beams["position"] + 1])
        self.rows.give_back(rows)
        self.slots.give_back(self._history.slots.take(self._history.first_places(rows, used)))
        self.free_rows += len(beams)
        self.free_slots += sum(search.most_slots for search in searches)


def _by_kind(searches: Sequence[Search]) -> dict[Kind, list[int]]:
    """The searches' indices."""
    groups: dict[Kind, list[int]] = defaultdict(list)
    for index, search in enumerate(searches):
        beams = search.query.options.beam_size
        looks_at_all = search.query.options.temperature or search.query.scored
        kind = BeamGroup if beams > 1 else SamplingGroup if looks_at_all else GreedyGroup
        groups[kind, beams].append(index)
    return groups

"""The running batch: sentences join and leave between any two steps.

A GPU would stand still while the host searches. So there the batch has several *lanes* of
sentences, which take their steps in turn: the host works on one while the device runs the others.
"""

import time
from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from dragoman.model.errors import NotFiniteError
from dragoman.model.interface import Backend, Bonuses, Candidates, Later, Memory, Plan
from dragoman.model.pool import Pool, PoolAccount
from dragoman.model.search.beam import BeamGroup
from dragoman.model.search.greedy import GreedyGroup, SamplingGroup
from dragoman.model.search.group import Indices, RowHistory, Search, SearchGroup, SearchUpdate, join
from dragoman.model.search.guide import GuidedRows
from dragoman.model.spec import Floats, Spec, TokenRules

Kind: TypeAlias = tuple[type[SearchGroup], int]  # With its beams.
# A small step costs a GPU nearly as much as one of some hundred rows, so few rows are not split.
# These are shares of a step's most rows: the batch's, from which it takes a second lane, and each
# lane's, from which it takes a further one. Those only bridge the host's bursts of work.
SECOND_LANE_FROM, FURTHER_LANE_FROM = 0.25, 0.75


class OverflowedSearchesError(NotFiniteError):
    """Names the searches whose scores are not finite. Without them the batch can go on."""

    def __init__(self, searches: Collection[Search]) -> None:
        super().__init__()
        self.searches = searches


class Launched(NamedTuple):
    """A step that the device has been given."""

    groups: list[SearchGroup]
    group_rows: list[int]  # How many rows of the plan each has.
    plan: Plan
    bonuses: Bonuses | None
    candidates: Later[Candidates]


class Advance(NamedTuple):
    """What came of a step."""

    progress: list[SearchUpdate]
    rows: int
    newcomers: list[Search]  # It was their first.
    continued: int  # The other sentences,
    seconds: float  # and how long ago they had their last.


@dataclass(eq=False)
class Lane:
    """Sentences that take their steps together. Its groups cannot change while it is launched."""

    groups: dict[Kind, SearchGroup] = field(default_factory=dict)
    rows: int = 0
    launched: Launched | None = None
    newcomers: list[Search] = field(default_factory=list)
    leaving: set[Search] = field(default_factory=set)  # Once the launched step is over.
    advanced_at: float = 0

    def __len__(self) -> int:
        return sum(len(group.searches) for group in self.groups.values())


class Batch:
    """The searches that are running on one back end, with their rows and slots.

    Slots are reserved for a search's longest outcome, so that nothing is ever pre-empted, but taken
    only as it grows, so that memory in use follows the tokens that really exist.
    """

    def __init__(self, backend: Backend, spec: Spec, rules: TokenRules) -> None:
        self._backend = backend
        self._rules = rules
        self._capacity = capacity = backend.capacity
        self.rows = Pool(capacity.table_rows)
        self.slots = PoolAccount(backend.slot_pool())
        self._history = RowHistory(capacity.table_rows, spec.max_length + 1)
        self._guided = GuidedRows(capacity.table_rows)
        # In the order of their turns. The first is never launched, and each other is or is empty.
        self._lanes = deque(Lane() for _ in range(capacity.lanes))

    def __len__(self) -> int:
        """Counts the sentences. Removed ones count until their last step is over."""
        return sum(map(len, self._lanes))

    @property
    def is_open(self) -> bool:
        """Says whether sentences should join before the next step, or wait for a later one.

        They go to the smallest of the lanes that the load calls for, so that these stay level and
        any others run empty.
        """
        sizes = sorted((lane.rows for lane in self._lanes), reverse=True)
        return self._lanes[0].rows == sizes[self._lanes_wanted() - 1]

    @property
    def free_rows(self) -> int:
        return self._capacity.rows - self._lanes[0].rows

    @property
    def free_slots(self) -> int:
        return self.slots.available

    def add(self, searches: Sequence[Search], memories: Sequence[Memory]) -> None:
        """Admits searches that fit `free_rows` and `free_slots`. If this fails, none has joined."""
        lane = self._lanes[0]
        lengths = np.array([len(search.source) for search in searches], np.int32)
        source_rows, slots = self.rows.take(len(searches)), self.slots.take(int(lengths.sum()))
        try:
            self._backend.attach(memories, source_rows, slots)
        except Exception:
            self.rows.give_back(source_rows)
            self.slots.give_back(slots)
            raise
        self._history.slots.put(self._history.first_places(source_rows, lengths), slots)
        self.slots.pool.unreserved -= sum(search.most_slots for search in searches)
        lane.newcomers += searches
        for index, search in enumerate(searches):
            if search.query.guide:
                self._guided.add(int(source_rows[index]), search.query.guide)
        for kind, members in _by_kind(searches).items():
            beams = kind[1]
            if kind not in lane.groups:
                lane.groups[kind] = kind[0](beams, self._rules, self._history, self.slots)
            lane.rows += beams * len(members)
            beam_rows = self.rows.take(beams * len(members)).reshape(-1, beams)
            rows = np.column_stack([beam_rows, source_rows[members]])
            lane.groups[kind].add([searches[index] for index in members], rows, lengths[members])

    def remove(self, searches: Collection[Search]) -> None:
        """Ends the searches: none has any more progress."""
        for lane in self._lanes if searches else ():
            lane.leaving.update(searches)
            if lane.launched is None:
                self._remove_leaving(lane)

    def step(self) -> Advance | None:
        """Launches one lane's step, and advances the lane that is next by a token.

        With one lane in use, these are the same. Returns None if the next has no step under way.
        Finished sentences leave.
        """
        if (lane := self._lanes[0]).rows:
            self._launch(lane)
        if self._lanes_wanted() > 1 or any(one.rows for one in self._lanes if one is not lane):
            self._lanes.rotate(-1)
        lane = self._lanes[0]
        launched, lane.launched = lane.launched, None
        try:
            return None if launched is None else self._collect(lane, launched)
        finally:
            self._remove_leaving(lane)

    def close(self) -> None:
        """Gives back all slots, without waiting: the device does its work in the order given."""
        self.slots.claim(None)
        for lane in self._lanes:
            lane.launched = None
            for group in lane.groups.values():
                self._remove(lane, group, np.arange(len(group.searches)))

    def _lanes_wanted(self) -> int:
        full_steps = sum(lane.rows for lane in self._lanes) / self._capacity.rows
        if full_steps < SECOND_LANE_FROM:
            return 1
        return min(max(2, 1 + int(full_steps / FURTHER_LANE_FROM)), len(self._lanes))

    def _launch(self, lane: Lane) -> None:
        groups = [group for group in lane.groups.values() if group.searches]
        plans = [group.plan() for group in groups]
        whole = plans[0] if len(plans) == 1 else join(*plans)
        bonuses = self._guided.bonuses(whole) if self._guided else None
        candidates = self._backend.launch(whole, bonuses)
        lane.launched = Launched(groups, [*map(len, plans)], whole, bonuses, candidates)

    def _collect(self, lane: Lane, launched: Launched) -> Advance | None:
        """Waits for a launched step, advances the lane's searches, and removes the finished."""
        tokens, scores = launched.candidates()
        if overflowed := _overflowed(launched, scores[:, 0]):
            for group in launched.groups:
                # The step will be run again, and its beams must not be reordered twice.
                group.records["parent"] = group.records["row"]
            if overflowed <= lane.leaving:
                return None
            raise OverflowedSearchesError(overflowed - lane.leaving)
        continued, progress, first = len(lane) - len(lane.newcomers), [], 0
        for group, count in zip(launched.groups, launched.group_rows, strict=True):
            rows = slice(first, first + count)
            if bonuses := launched.bonuses:
                bonuses = bonuses._replace(starts=bonuses.starts[rows.start : rows.stop + 1])
            own, finished = group.advance(Candidates(tokens[rows], scores[rows]), bonuses)
            progress += own
            self._remove(lane, group, finished)
            first = rows.stop
        newcomers, lane.newcomers = lane.newcomers, []
        if lane.leaving:
            progress = [one for one in progress if one.search not in lane.leaving]
            newcomers = [search for search in newcomers if search not in lane.leaving]
        before, lane.advanced_at = lane.advanced_at, time.monotonic()
        return Advance(progress, first, newcomers, continued, lane.advanced_at - before)

    def _remove_leaving(self, lane: Lane) -> None:
        if lane.leaving:
            for group in lane.groups.values():
                self._remove(lane, group, group.find(lane.leaving))
            lane.newcomers = [search for search in lane.newcomers if search not in lane.leaving]
            lane.leaving.clear()

    def _remove(self, lane: Lane, group: SearchGroup, indices: Indices) -> None:
        if not len(indices):
            return
        searches, records = group.remove(indices)
        sources, beams = records[:, 0], records.ravel()
        rows = np.concatenate([sources["source_row"], beams["row"]])
        used = np.concatenate([sources["source_length"], beams["position"] + 1])
        self.rows.give_back(rows)
        if self._guided:
            self._guided.remove(sources["source_row"].tolist())
        self.slots.give_back(self._history.slots.take(self._history.first_places(rows, used)))
        lane.rows -= len(beams)
        self.slots.pool.unreserved += sum(search.most_slots for search in searches)


def _overflowed(launched: Launched, best: Floats) -> set[Search]:
    """Returns the searches with a row whose best score is not finite."""
    if np.isfinite(best).all():
        return set()
    # In a tiny vocabulary, the ban on repeats can leave a row no token at all.
    is_all_banned = (best == -np.inf) & (launched.plan["no_repeat_ngram_size"] > 0)
    source_rows = launched.plan["source_row"][~np.isfinite(best) & ~is_all_banned]
    return {
        group.searches[index]
        for group in launched.groups
        for index in np.isin(group.records["source_row"][:, 0], source_rows).nonzero()[0]
    }


def _by_kind(searches: Sequence[Search]) -> dict[Kind, list[int]]:
    """Groups the searches' indices by their kind of search and number of beams."""
    groups: dict[Kind, list[int]] = defaultdict(list)
    for index, search in enumerate(searches):
        beams = search.query.options.beam_size
        looks_at_all = search.query.options.temperature or search.query.scored
        kind = BeamGroup if beams > 1 else SamplingGroup if looks_at_all else GreedyGroup
        groups[kind, beams].append(index)
    return groups


def run_all(
    backend: Backend, spec: Spec, rules: TokenRules, searches: Sequence[Search]
) -> list[list[int]]:
    """Runs searches to their ends and returns their tokens, for callers that have no engine."""
    batch, waiting = Batch(backend, spec, rules), deque(searches)
    results: dict[Search, list[int]] = {search: [] for search in searches}

    def fits(search: Search) -> bool:
        return (
            search.query.options.beam_size <= batch.free_rows
            and search.most_slots <= batch.free_slots
        )

    while waiting or len(batch):
        while waiting and fits(waiting[0]):
            search = waiting.popleft()
            batch.add([search], backend.encode([search.source]))
        advance = batch.step()
        for progress in advance.progress if advance else ():
            results[progress.search] += progress.tokens
    return list(results.values())

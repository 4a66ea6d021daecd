"""Decides which waiting sentences join a model's batch, and which model runs next."""

import heapq
import itertools
from collections import Counter, OrderedDict, deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from operator import attrgetter
from typing import NamedTuple, TypeAlias

from dragoman.model.interface import Capacity, Memory
from dragoman.model.pool import SlotClaim
from dragoman.model.search.group import FinishReason, Hypothesis, Search
from dragoman.model.search.query import Query
from dragoman.service.engine.messages import Submit

RESERVE_ONE_IN = 16  # Of the rows and the slots.
# An admission runs the encoder, whose fixed cost few sentences would not repay. So after each, the
# next waits a step for every so many rows in the batch: a quarter of its most rows, within
# these bounds.
FEWEST_ROWS_PER_PAUSE, MOST_ROWS_PER_PAUSE, LONGEST_PAUSE = 32, 128, 3
# Every row makes a step longer. So jobs keep to a reserve's rows beside live requests, and for so
# many steps after the last of those, as another is likely to come.
STEPS_OF_RESTRAINT = 200
JOB_TIME_WEIGHT = 4  # A model that runs only jobs gets a quarter of another's time.
# A request's queries, as a heap by their sentences' numbers. So a second attempt at a sentence does
# not wait for the rest of the book, which would hold up its stream and its progress.
Queue: TypeAlias = list[tuple[int, Query]]


class Party(NamedTuple):
    """Who shares the batch: each tenant's live requests are one party, and its jobs another."""

    tenant: str
    is_job: bool


class Rank(IntEnum):
    """Which party goes first. Within a rank, it is the one that holds the fewest rows."""

    SMALL = 0  # Live requests that together hold less than a reserve.
    STALLED_JOBS = 1  # They get one sentence, or a busy server would never finish them.
    LIVE = 2
    JOBS = 3


@dataclass(eq=False, slots=True)
class BatchEntry:
    """An admitted query, and whose it is."""

    request: int
    party: Party
    sentence: int
    query: Query
    search: Search
    admitted_at: float = 0
    first_token_at: float = 0
    encode_seconds: float = 0
    cached: bool = True
    memory: Memory | None = None  # Kept only for a sentence that is to be aligned or scored.
    tokens: list[int] = field(default_factory=list)  # Those that have settled,
    log_probabilities: list[float] = field(default_factory=list)
    reported: int = 0  # and how many of them an update has carried.
    finish_reason: FinishReason = "stop"
    hypotheses: Sequence[Hypothesis] = ()


@dataclass(slots=True)
class Room:
    """What is free for one admission."""

    rows: int
    slots: int
    source_tokens: int  # This bounds how long the encoder holds up running sentences.
    encoder_is_full: bool = False


_holding = attrgetter("party", "request", "query.options.beam_size")


class Scheduler:
    """Parties share the batch equally. Within a party, requests take turns, a sentence each, so
    that a short request overtakes a book.

    One reserve of rows and slots is kept for parties that hold little, and a second for requests
    that hold nothing. Or a short request would wait for the end of a long sentence.
    """

    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity
        self._reserve_rows = capacity.rows // RESERVE_ONE_IN
        self._reserve_slots = capacity.slots // RESERVE_ONE_IN
        # By party and request, whoever has waited longest first.
        self._queues: OrderedDict[Party, OrderedDict[int, Queue]] = OrderedDict()
        self._parties: dict[int, Party] = {}  # Of the requests that wait.
        self._pause = 0  # Steps until the next admission.
        quarter = capacity.rows // 4
        self._rows_per_pause = min(max(quarter, FEWEST_ROWS_PER_PAUSE), MOST_ROWS_PER_PAUSE)
        self._restraint = 0  # Steps until jobs may fill the batch.
        self._has_new_party = False
        self.waiting = 0
        # The slots of the sentence that did not fit at the last admission. Other models that share
        # the slots must leave them, or their short sentences would starve a long one.
        self.claim: SlotClaim | None = None
        self._claiming_request = 0

    @property
    def has_live_requests(self) -> bool:
        return not all(party.is_job for party in self._queues)

    @property
    def requests(self) -> set[int]:
        """The numbers of those with sentences that wait."""
        return set(self._parties)

    def is_stuck_with(self, slots: int) -> bool:
        """Says whether `admit` is sure to fail again, with an empty batch and these free slots."""
        return bool(self.claim and self.claim.size > slots and not self._has_new_party)

    def add(self, submit: Submit) -> None:
        if submit.queries:
            party = self._parties[submit.request] = Party(submit.tenant, submit.is_job)
            self._restraint = self._restraint if party.is_job else STEPS_OF_RESTRAINT
            self._has_new_party |= bool(self._queues) and party not in self._queues
            requests = self._queues.setdefault(party, OrderedDict())
            queue = requests.setdefault(submit.request, [])
            for numbered in submit.queries.items():
                heapq.heappush(queue, numbered)
            self.waiting += len(submit.queries)

    def cancel(self, request: int) -> None:
        if request == self._claiming_request:
            self.claim = None
        if party := self._parties.pop(request, None):
            self.waiting -= len(self._queues[party].pop(request))
            if not self._queues[party]:
                del self._queues[party]

    def admit(self, rows: int, slots: int, running: Collection[BatchEntry]) -> list[BatchEntry]:
        """Returns the sentences that join the batch. It is called for each step."""
        self._pause -= 1
        self._restraint -= 1
        if not self.waiting or (self._pause >= 0 and not self._has_new_party):
            return []
        self._has_new_party, self.claim = False, None
        room = Room(rows, slots, self._capacity.source_tokens)
        admitted = self._fill(room, running)
        if admitted and not room.encoder_is_full:
            self._pause = min((self._capacity.rows - rows) // self._rows_per_pause, LONGEST_PAUSE)
        return admitted

    def _fill(self, room: Room, running: Collection[BatchEntry]) -> list[BatchEntry]:
        held = Counter[Party]()  # Rows.
        present = set[int]()
        # A GPU's batch has a thousand entries. Counting equal ones first keeps that loop in C.
        for (party, request, beams), count in Counter(map(_holding, running)).items():
            held[party] += beams * count
            present.add(request)
        if not all(party.is_job for party in (*held, *self._queues)):
            self._restraint = STEPS_OF_RESTRAINT
        admitted: list[BatchEntry] = []

        def admit_from(party: Party, rank: Rank, request: int) -> bool:
            """Admits a sentence. One that does not fit keeps its turn, lest it be starved."""
            is_absent = request not in present
            reserves = _reserves_left_by(party, rank, is_absent) if running or admitted else 0
            if fits := self._admit_next(party, request, room, reserves, admitted):
                held[party] += admitted[-1].query.options.beam_size
                present.add(request)
            return fits

        # Those that hold nothing come first. If there are very many, the rest are never ranked.
        for party in list(self._queues):
            is_new = not (party.is_job or party in held)
            if is_new and not admit_from(party, Rank.SMALL, next(iter(self._queues[party]))):
                return admitted

        absent = {
            party: deque(request for request in requests if request not in present)
            for party, requests in self._queues.items()
        }
        order = itertools.count()

        def turn_of(party: Party) -> tuple[Rank, int, int, Party]:
            return self._rank(party, held[party]), held[party], next(order), party

        turns = sorted(map(turn_of, self._queues))
        while turns:
            rank, _, _, party = heapq.heappop(turns)
            if rank is Rank.JOBS and self._holds_jobs_back(held):
                break
            request = absent[party].popleft() if absent[party] else next(iter(self._queues[party]))
            if not admit_from(party, rank, request):
                break
            if party in self._queues:
                heapq.heappush(turns, turn_of(party))
        return admitted

    def _holds_jobs_back(self, held: Counter[Party]) -> bool:
        """Whether jobs have all the rows that they get while there are live requests."""
        if self._restraint <= 0:
            return False
        of_jobs = sum(rows for party, rows in held.items() if party.is_job)
        return of_jobs >= self._reserve_rows

    def _rank(self, party: Party, rows: int) -> Rank:
        if party.is_job:
            return Rank.JOBS if rows else Rank.STALLED_JOBS
        return Rank.SMALL if rows < max(1, self._reserve_rows) else Rank.LIVE

    def _admit_next(
        self, party: Party, request: int, room: Room, reserves: int, admitted: list[BatchEntry]
    ) -> bool:
        """Admits the request's next sentence if it fits beside that many reserves, and says so."""
        queue = self._queues[party][request]
        sentence, query = queue[0]
        search = Search(query)
        rows, slots, tokens = query.options.beam_size, search.most_slots, len(search.source)
        if query.targets:
            rows, slots, tokens = 0, 0, tokens + sum(map(len, query.targets))
        free_rows = max(0, room.rows - reserves * self._reserve_rows)
        free_slots = max(0, room.slots - reserves * self._reserve_slots)
        if rows > free_rows:
            return False
        if slots > free_slots:
            self.claim, self._claiming_request = SlotClaim(slots, (request, sentence)), request
            return False
        if tokens > room.source_tokens and admitted:
            room.encoder_is_full = True
            return False
        room.rows -= rows
        room.slots -= slots
        room.source_tokens -= tokens
        admitted.append(BatchEntry(request, party, sentence, query, search))
        self.waiting -= 1
        heapq.heappop(queue)
        self._queues.move_to_end(party)
        self._queues[party].move_to_end(request)
        if not queue:
            self.cancel(request)
        return True


def _reserves_left_by(party: Party, rank: Rank, is_absent: bool) -> int:
    """Returns how many reserves a request must leave. `is_absent`: it has nothing in the batch."""
    if rank is Rank.SMALL:
        return 0
    for_tenants = 1 if party.tenant else 0  # A server without keys has no other tenant.
    for_requests = 0 if is_absent and not party.is_job else 1
    return for_tenants + for_requests


class ModelScheduler:
    """Busy models get equal time on the device, however long their steps take."""

    def __init__(self) -> None:
        self._seconds: dict[str, float] = {}  # By which each model is ahead.

    def next(self, busy: Collection[str]) -> str:
        chosen = min(busy, key=lambda model: self._seconds.get(model, 0))
        # An idle model keeps level with the one that is furthest behind: it saves up no time.
        if level := self._seconds.get(chosen):
            self._seconds = {m: s - level for m, s in self._seconds.items() if s > level}
        return chosen

    def charge(self, model: str, seconds: float, has_only_jobs: bool = False) -> None:
        seconds *= JOB_TIME_WEIGHT if has_only_jobs else 1
        self._seconds[model] = self._seconds.get(model, 0) + seconds

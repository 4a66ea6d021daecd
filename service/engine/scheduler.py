"""Decides which waiting sentences join a model's batch, and which model runs next."""

from collections import OrderedDict, deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from dragoman.model.interface import Capacity, Memory
from dragoman.model.search.group import FinishReason, Hypothesis, Search
from dragoman.model.search.query import Query
from dragoman.service.engine.messages import Submit

RESERVE_ONE_IN = 16  # Of the rows and the slots.
# An admission runs the encoder, whose fixed cost few sentences would not repay. So after each, the
# next waits a step for every so many rows in the batch.
ROWS_PER_PAUSE, LONGEST_PAUSE = 128, 3


@dataclass(eq=False, slots=True)
class BatchEntry:
    """An admitted query, and whose it is."""

    request: int
    tenant: str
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


class Scheduler:
    """Requests take turns, a sentence each, so that a short request overtakes a book.

    Part of the batch is kept for requests that have nothing in it. Or a short one would wait for
    the end of a long sentence.
    """

    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity
        # By request: the tenant, and each sentence's number and query.
        self._queues: OrderedDict[int, deque[tuple[str, int, Query]]] = OrderedDict()
        self._pause = 0  # Steps until the next admission.
        self.waiting = 0

    def add(self, submit: Submit) -> None:
        if submit.queries:
            queue = self._queues.setdefault(submit.request, deque())
            queue.extend((submit.tenant, *numbered) for numbered in submit.queries.items())
            self.waiting += len(submit.queries)

    def cancel(self, request: int) -> None:
        self.waiting -= len(self._queues.pop(request, ()))

    def admit(self, rows: int, slots: int, running: Iterable[int]) -> list[BatchEntry]:
        """For each step, the sentences that join. `running` are the requests in the batch."""
        self._pause -= 1
        if self._pause >= 0 or not self.waiting:
            return []
        room = Room(rows, slots, self._capacity.source_tokens)
        admitted = self._fill(room, set(running))
        if admitted and not room.encoder_is_full:
            self._pause = min((self._capacity.rows - rows) // ROWS_PER_PAUSE, LONGEST_PAUSE)
        return admitted

    def _fill(self, room: Room, running: set[int]) -> list[BatchEntry]:
        admitted: list[BatchEntry] = []
        # What does not fit keeps its turn, or small sentences would starve a large one for ever.
        for request in [request for request in self._queues if request not in running]:
            if not self._admit_next(request, room, admitted):
                return admitted
        room.rows = max(0, room.rows - self._capacity.rows // RESERVE_ONE_IN)
        room.slots = max(0, room.slots - self._capacity.slots // RESERVE_ONE_IN)
        while self._queues and self._admit_next(next(iter(self._queues)), room, admitted):
            pass
        return admitted

    def _admit_next(self, request: int, room: Room, admitted: list[BatchEntry]) -> bool:
        """False if the request's next sentence does not fit."""
        queue = self._queues[request]
        tenant, sentence, query = queue[0]
        search = Search(query)
        rows, slots, tokens = query.options.beam_size, search.most_slots, len(search.source)
        if query.targets:
            rows, slots, tokens = 0, 0, tokens + sum(map(len, query.targets))
        if rows > room.rows or slots > room.slots:
            return False
        if tokens > room.source_tokens and admitted:
            room.encoder_is_full = True
            return False
        room.rows -= rows
        room.slots -= slots
        room.source_tokens -= tokens
        admitted.append(BatchEntry(request, tenant, sentence, query, search))
        self.waiting -= 1
        queue.popleft()
        if queue:
            self._queues.move_to_end(request)
        else:
            del self._queues[request]
        return True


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

    def charge(self, model: str, seconds: float) -> None:
        self._seconds[model] = self._seconds.get(model, 0) + seconds

"""Decides which waiting sentences join a model's batch, and which model runs next."""

from collections import OrderedDict, deque
from collections.abc import Collection
from dataclasses import dataclass, field

from dragoman.model.interface import Memory
from dragoman.model.search.group import Search
from dragoman.model.search.query import Query
from dragoman.service.engine.messages import Submit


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
    # Kept only for a sentence that is to be aligned.
    memory: Memory | None = None
    tokens: list[int] = field(default_factory=list)


class Scheduler:
    """Requests take turns, a sentence each, so that a short request overtakes a book."""

    def __init__(self, source_tokens: int) -> None:
        """`source_tokens` bounds one admission, and so how long running sentences are held up."""
        self._source_tokens = source_tokens
        # By request: the tenant, and each sentence's number and query.
        self._queues: OrderedDict[int, deque[tuple[str, int, Query]]] = OrderedDict()
        self.waiting = 0

    def add(self, submit: Submit) -> None:
        if submit.queries:
            queue = self._queues.setdefault(submit.request, deque())
            queue.extend((submit.tenant, *numbered) for numbered in submit.queries.items())
            self.waiting += len(submit.queries)

    def cancel(self, request: int) -> None:
        self.waiting -= len(self._queues.pop(request, ()))

    def admit(self, rows: int, slots: int) -> list[BatchEntry]:
        """The next sentences that fit."""
        admitted: list[BatchEntry] = []
        tokens = self._source_tokens
        while self._queues:
            request, queue = next(iter(self._queues.items()))
            tenant, sentence, query = queue[0]
            search = Search(query)
            if not query.targets:
                rows -= query.options.beam_size
                slots -= search.most_slots
            tokens -= len(search.source) + sum(map(len, query.targets))
            if min(rows, slots) < 0 or (tokens < 0 and admitted):
                break  # It keeps its turn, or small sentences would starve a large one for ever.
            admitted.append(BatchEntry(request, tenant, sentence, query, search))
            queue.popleft()
            if queue:
                self._queues.move_to_end(request)
            else:
                del self._queues[request]
        self.waiting -= len(admitted)
        return admitted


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

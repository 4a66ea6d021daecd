"""Decides which waiting sentences join a model's batch, and which model runs next."""

import zlib
from collections import OrderedDict, deque
from dataclasses import dataclass, field

import numpy as np

from dragoman.model.plan import Memory
from dragoman.model.search.group import Search
from dragoman.model.spec import Opening
from dragoman.service.engine.messages import Sentence, Submit


@dataclass(eq=False, slots=True)
class Ticket:
    """An admitted sentence."""

    request: int
    tenant: str
    sentence: Sentence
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

    def __init__(self, start_token: int, source_tokens: int) -> None:
        """`source_tokens` bounds one admission, and so how long running sentences are held up."""
        self._opening = Opening((start_token,))
        self._source_tokens = source_tokens
        self._queues: OrderedDict[int, deque[tuple[Submit, Sentence]]] = OrderedDict()
        self.waiting = 0

    def add(self, submit: Submit) -> None:
        if submit.sentences:
            queue = self._queues.setdefault(submit.request, deque())
            queue.extend((submit, sentence) for sentence in submit.sentences)
            self.waiting += len(submit.sentences)

    def cancel(self, request: int) -> None:
        self.waiting -= len(self._queues.pop(request, ()))

    def admit(self, rows: int, slots: int) -> list[Ticket]:
        """The next sentences that fit."""
        admitted: list[Ticket] = []
        tokens = self._source_tokens
        while self._queues:
            request, queue = next(iter(self._queues.items()))
            submit, sentence = queue[0]
            search = self._search(submit, sentence)
            if not sentence.targets:
                rows -= submit.options.beam_size
                slots -= search.most_slots
            tokens -= len(search.source) + sum(map(len, sentence.targets))
            if min(rows, slots) < 0 or (tokens < 0 and admitted):
                break  # It keeps its turn, or small sentences would starve a large one for ever.
            admitted.append(Ticket(request, submit.tenant, sentence, search))
            queue.popleft()
            if queue:
                self._queues.move_to_end(request)
            else:
                del self._queues[request]
        self.waiting -= len(admitted)
        return admitted

    def _search(self, submit: Submit, sentence: Sentence) -> Search:
        return Search(
            np.frombuffer(sentence.source, np.int32),
            submit.options,
            sentence.opening or self._opening,
            sentence.max_new_tokens,
            sentence.streamed,
            sentence.scored,
            sentence.ranked,
            # Sentences with one seed must not all make the same draws.
            None if sentence.seed is None else (sentence.seed, zlib.crc32(sentence.source)),
        )


class Turns:
    """Busy models get equal time on the device, however long their steps take."""

    def __init__(self, models: int) -> None:
        self._seconds = [0.0] * models

    def next(self, busy: list[int]) -> int:
        chosen = min(busy, key=self._seconds.__getitem__)
        # An idle model keeps level with the one that is furthest behind: it saves up no time.
        self._seconds = [max(seconds, self._seconds[chosen]) for seconds in self._seconds]
        return chosen

    def charge(self, model: int, seconds: float) -> None:
        self._seconds[model] += seconds

"""Decides which waiting sentences join the batch."""

from collections import OrderedDict, deque
from dataclasses import dataclass, field

import numpy as np

from dragoman.model.plan import Memory
from dragoman.model.search.group import Search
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
    # Kept only for a sentence that is to be aligned or has rivals.
    memory: Memory | None = None
    tokens: list[int] = field(default_factory=list)


class Scheduler:
    """Requests take turns, a sentence each, so that a short request overtakes a book."""

    def __init__(self) -> None:
        self._queues: OrderedDict[int, deque[tuple[Submit, Sentence]]] = OrderedDict()
        self.waiting = 0

    def add(self, submit: Submit) -> None:
        if submit.sentences:
            queue = self._queues.setdefault(submit.request, deque())
            queue.extend((submit, sentence) for sentence in submit.sentences)
            self.waiting += len(submit.sentences)

    def cancel(self, request: int) -> None:
        self.waiting -= len(self._queues.pop(request, ()))

    def admit(self, rows: int, slots: int, source_tokens: int) -> list[Ticket]:
        """The next sentences that fit. `source_tokens` bounds how long running ones are held up."""
        admitted = []
        while self._queues:
            request, queue = next(iter(self._queues.items()))
            submit, sentence = queue[0]
            source = np.frombuffer(sentence.source, np.int32)
            search = Search(source, submit.options, sentence.max_new_tokens, sentence.streamed)
            rows -= submit.options.beam_size
            slots -= search.most_slots
            source_tokens -= len(source)
            if min(rows, slots, source_tokens) < 0:
                break  # It keeps its turn, or small sentences would starve a large one for ever.
            admitted.append(Ticket(request, submit.tenant, sentence, search))
            queue.popleft()
            if queue:
                self._queues.move_to_end(request)
            else:
                del self._queues[request]
        self.waiting -= len(admitted)
        return admitted

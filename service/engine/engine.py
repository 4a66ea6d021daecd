"""Schedule, run, update: the loop's body, apart from any process or socket."""

import time
import traceback
from collections.abc import Collection
from itertools import takewhile
from typing import Final

import numpy as np

from dragoman.model.plan import Backend, Memory
from dragoman.model.search.batch import Batch
from dragoman.model.search.group import Search
from dragoman.model.spec import Floats, Spec, TokenRules
from dragoman.service.engine.memory_cache import Key, MemoryCache
from dragoman.service.engine.messages import Failure, Outcome, Report, Step, Submit, Update
from dragoman.service.engine.scheduler import Scheduler, Ticket


class Engine:
    def __init__(self, backend: Backend, spec: Spec, rules: TokenRules, cache_bytes: int) -> None:
        self._backend = backend
        self._start_token, self._spec = rules.start, spec
        self._batch = Batch(backend, spec, rules)
        self._cache = MemoryCache(cache_bytes)
        self._scheduler = Scheduler()
        self._running: dict[Search, Ticket] = {}
        self._last_step_at = 0.0
        self.pending = Report()

    @property
    def busy(self) -> bool:
        return bool(self._running or self._scheduler.waiting)

    def submit(self, submit: Submit) -> None:
        self._scheduler.add(submit)

    def cancel(self, requests: Collection[int]) -> None:
        for request in requests:
            self._scheduler.cancel(request)
        leaving = [search for search, ticket in self._running.items() if ticket.request in requests]
        self._batch.remove(leaving)
        for search in leaving:
            del self._running[search]

    def step(self) -> None:
        """Admits what fits, then advances every running sentence by a token."""
        batch, continued = self._batch, len(self._running)
        newcomers = self._scheduler.admit(
            batch.free_rows, batch.free_slots, self._backend.capacity.source_tokens
        )
        if newcomers:
            self._admit(newcomers)
        if not self._running:
            return
        try:
            progress = batch.step()
        except MemoryError as error:  # A step that stopped halfway cannot be run again.
            self._fail({ticket.request for ticket in self._running.values()}, error)
            return

        now = time.monotonic()
        self.pending.steps.append(Step(batch.rows_run, now - self._last_step_at, continued))
        self._last_step_at = now
        for ticket in newcomers:
            ticket.first_token_at = now
        failed: dict[int, Exception] = {}
        for search, tokens, reason in progress:
            ticket, outcome = self._running[search], None
            if ticket.memory is not None:
                ticket.tokens += tokens
            if reason:
                del self._running[search]
                try:
                    extras = self._align(ticket), self._score(ticket)
                except MemoryError as error:
                    failed[ticket.request] = error
                    continue
                times = ticket.admitted_at, ticket.first_token_at, ticket.encode_seconds
                outcome = Outcome(reason, *times, ticket.cached, *extras)
            self.pending.updates.append(
                Update(ticket.request, ticket.sentence.number, tokens, outcome)
            )
        for request, cause in failed.items():
            self._fail({request}, cause)

    def take_report(self) -> Report:
        report, self.pending = self.pending, Report()
        report.running, report.waiting = len(self._running), self._scheduler.waiting
        report.cache_bytes, report.slots_used = self._cache.bytes, self._batch.slots.taken
        return report

    def _admit(self, tickets: list[Ticket]) -> None:
        """If they fail together, each request is tried alone, so that only the culprit fails."""
        try:
            self._join(tickets)
        except Exception as error:
            requests = dict.fromkeys(ticket.request for ticket in tickets)
            if len(requests) == 1:
                self._fail(requests, error)
                return
            for request in requests:
                self._admit([ticket for ticket in tickets if ticket.request == request])

    def _join(self, tickets: list[Ticket]) -> None:
        began = time.monotonic()
        keys = [(ticket.tenant, ticket.sentence.source) for ticket in tickets]
        memories: dict[Key, Memory] = {}
        unseen: dict[Key, Ticket] = {}  # Equal sources are encoded once.
        for key, ticket in zip(keys, tickets, strict=True):
            if (memory := self._cache.get(key)) is not None:
                memories[key] = memory
            else:
                unseen.setdefault(key, ticket)
        if unseen:
            memories |= self._encode(unseen)
        self._batch.add([ticket.search for ticket in tickets], [memories[key] for key in keys])
        for key, ticket in zip(keys, tickets, strict=True):
            ticket.admitted_at = began
            if ticket.sentence.aligned or ticket.sentence.rivals:
                ticket.memory = memories[key]
            self._running[ticket.search] = ticket
        self.pending.cache_misses += len(unseen)
        self.pending.cache_hits += len(tickets) - len(unseen)

    def _encode(self, tickets: dict[Key, Ticket]) -> dict[Key, Memory]:
        began = time.monotonic()
        sources = [ticket.search.source for ticket in tickets.values()]
        memories = dict(zip(tickets, self._backend.encode(sources), strict=True))
        seconds = time.monotonic() - began
        self.pending.encode_seconds.append(seconds)
        per_token = seconds / sum(map(len, sources))
        for key, ticket in tickets.items():
            ticket.cached, ticket.encode_seconds = False, per_token * len(ticket.search.source)
            self._cache.put(key, memories[key])
        return memories

    def _align(self, ticket: Ticket) -> Floats | None:
        if ticket.memory is None or not ticket.sentence.aligned:
            return None
        count = len(ticket.tokens)
        inputs = np.array([self._start_token, *ticket.tokens][: self._spec.max_length], np.int32)
        first = 1 if self._spec.aligns_when == "read" else 0
        rows = np.minimum(np.arange(first, first + count), len(inputs) - 1)
        return self._backend.attention(ticket.memory, inputs)[rows]

    def _score(self, ticket: Ticket) -> list[float]:
        memory, rivals = ticket.memory, ticket.sentence.rivals
        if memory is None or not rivals:
            return []
        # What all of them start with cannot tell them apart, so it is not scored.
        columns = zip(*(rival[:-1] for rival in rivals), strict=False)
        given = 1 + len([*takewhile(lambda column: len(set(column)) == 1, columns)])
        inputs = (np.array([self._start_token, *rival], np.int32) for rival in rivals)
        return [float(self._backend.score(memory, tokens, given).sum()) for tokens in inputs]

    def _fail(self, requests: Collection[int], error: Exception) -> None:
        self.cancel(requests)
        cause = "".join(traceback.format_exception(error))
        if isinstance(error, MemoryError):
            self._cache.clear()
        code: Final = "out_of_memory" if isinstance(error, MemoryError) else "internal_error"
        self.pending.failures += [Failure(request, code, cause) for request in requests]

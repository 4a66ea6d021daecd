"""Schedule, run, update: the loop's body, apart from any process or socket."""

import time
import traceback
from collections.abc import Collection
from typing import Final

import numpy as np

from dragoman.model.plan import Backend, Memory
from dragoman.model.search.batch import Batch
from dragoman.model.search.group import FinishReason, Progress, Search
from dragoman.model.spec import Floats, Spec, TokenRules
from dragoman.service.engine.memory_cache import Key, MemoryCache
from dragoman.service.engine.messages import Failure, Outcome, Report, Step, Submit, Update
from dragoman.service.engine.scheduler import Scheduler, Ticket


class Engine:
    """Runs one model."""

    def __init__(self, backend: Backend, spec: Spec, rules: TokenRules, cache_bytes: int) -> None:
        self._backend = backend
        self._spec = spec
        self._batch = Batch(backend, spec, rules)
        self._cache = MemoryCache(cache_bytes)
        self._scheduler = Scheduler(rules.start, backend.capacity.source_tokens)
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
        newcomers = self._scheduler.admit(batch.free_rows, batch.free_slots)
        if newcomers:
            self._admit(newcomers)
        if not self._running:
            return
        try:
            progress = batch.step()
        except Exception as error:  # A step that stopped halfway cannot be run again.
            self._fail({ticket.request for ticket in self._running.values()}, error)
            return

        now = time.monotonic()
        self.pending.steps.append(Step(batch.rows_run, now - self._last_step_at, continued))
        self._last_step_at = now
        for ticket in newcomers:
            ticket.first_token_at = now
        failed: dict[int, Exception] = {}
        for step in progress:
            ticket, outcome = self._running[step.search], None
            if ticket.memory is not None:
                ticket.tokens += step.tokens
            if step.finish_reason:
                del self._running[step.search]
                try:
                    alignments = self._align(ticket, step)
                except Exception as error:
                    failed[ticket.request] = error
                    continue
                outcome = Outcome(
                    *_account(ticket, step.finish_reason), step.hypotheses, alignments
                )
            number, scores = ticket.sentence.number, step.log_probabilities
            self.pending.updates.append(
                Update(ticket.request, number, step.tokens, scores, outcome)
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
        searched = {t: memories[key] for key, t in zip(keys, tickets, strict=True)}
        scored = {t: self._score(t, searched.pop(t)) for t in tickets if t.sentence.targets}
        if searched:
            self._batch.add([ticket.search for ticket in searched], list(searched.values()))
        for ticket, memory in searched.items():
            ticket.admitted_at = began
            ticket.memory = memory if ticket.sentence.aligned else None
            self._running[ticket.search] = ticket
        for ticket, scores in scored.items():
            ticket.admitted_at, ticket.first_token_at = began, time.monotonic()
            outcome = Outcome(*_account(ticket, "stop"), scores=scores)
            self.pending.updates.append(
                Update(ticket.request, ticket.sentence.number, [], (), outcome)
            )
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

    def _align(self, ticket: Ticket, last: Progress) -> list[Floats]:
        if ticket.memory is None:
            return []
        found, first = [], 1 if self._spec.aligns_when == "read" else 0
        for tokens in (ticket.tokens, *(hypothesis.tokens for hypothesis in last.hypotheses)):
            whole = np.array([*ticket.search.opening.tokens, *tokens], np.int32)
            inputs = whole[: self._spec.max_length]
            rows = np.minimum(np.arange(first, first + len(whole) - 1), len(inputs) - 1)
            found.append(self._backend.attention(ticket.memory, inputs)[rows])
        return found

    def _score(self, ticket: Ticket, memory: Memory) -> list[list[float]]:
        opening = ticket.search.opening.tokens
        inputs = (np.array([*opening, *target], np.int32) for target in ticket.sentence.targets)
        return [self._backend.score(memory, tokens, len(opening)).tolist() for tokens in inputs]

    def _fail(self, requests: Collection[int], error: Exception) -> None:
        self.cancel(requests)
        cause = "".join(traceback.format_exception(error))
        if isinstance(error, MemoryError):
            self._cache.clear()
        code: Final = "out_of_memory" if isinstance(error, MemoryError) else "internal_error"
        self.pending.failures += [Failure(request, code, cause) for request in requests]


def _account(
    ticket: Ticket, reason: FinishReason
) -> tuple[FinishReason, float, float, float, bool]:
    return reason, ticket.admitted_at, ticket.first_token_at, ticket.encode_seconds, ticket.cached

"""Schedule, run, update: the loop's body, apart from any process or socket."""

import time
import traceback
from collections.abc import Collection, Sequence
from typing import Final

import numpy as np

from dragoman.model.interface import Backend, Memory
from dragoman.model.search.batch import Batch
from dragoman.model.search.group import FinishReason, Hypothesis, Progress, Search
from dragoman.model.spec import Floats, Spec, TokenRules
from dragoman.service.engine.memory_cache import Key, MemoryCache
from dragoman.service.engine.messages import Failure, Outcome, Report, Step, Submit, Update
from dragoman.service.engine.scheduler import BatchEntry, Scheduler

# An update costs the HTTP process far more than a token does. So the more streams there are, the
# more tokens go into each update; a single stream gets every token at once. In seconds.
PAUSE_PER_STREAM, LONGEST_PAUSE = 0.001, 0.04


class Engine:
    """Runs one model."""

    def __init__(
        self, model: str, backend: Backend, spec: Spec, rules: TokenRules, cache_bytes: int
    ) -> None:
        self._model = model
        self._backend = backend
        self._spec = spec
        self._batch = Batch(backend, spec, rules)
        self._cache = MemoryCache(cache_bytes)
        self._scheduler = Scheduler(backend.capacity)
        self._running: dict[Search, BatchEntry] = {}
        self._unreported: set[BatchEntry] = set()  # Streams with tokens that wait for an update.
        self._last_step_at = self._streams_due_at = 0.0
        self.pending = Report(model)

    @property
    def busy(self) -> bool:
        return bool(self._running or self._scheduler.waiting)

    def submit(self, submit: Submit) -> None:
        self._scheduler.add(submit)

    def cancel(self, requests: Collection[int]) -> None:
        for request in requests:
            self._scheduler.cancel(request)
        leaving = [search for search, entry in self._running.items() if entry.request in requests]
        self._batch.remove(leaving)
        for search in leaving:
            self._unreported.discard(self._running.pop(search))

    def step(self) -> None:
        """Admits what fits, then advances every running sentence by a token."""
        batch, continued = self._batch, len(self._running)
        newcomers = []
        if self._scheduler.waiting:
            running = {entry.request for entry in self._running.values()}
            newcomers = self._scheduler.admit(batch.free_rows, batch.free_slots, running)
        if newcomers:
            self._admit(newcomers)
        if not self._running:
            return
        try:
            progress = batch.step()
        except Exception as error:  # A step that stopped halfway cannot be run again.
            self._fail({entry.request for entry in self._running.values()}, error)
            return

        now = time.monotonic()
        self.pending.steps.append(Step(batch.rows_run, now - self._last_step_at, continued))
        self._last_step_at = now
        for entry in newcomers:
            entry.first_token_at = now
        failed: dict[int, Exception] = {}
        for step in progress:
            entry = self._running[step.search]
            entry.tokens += step.tokens
            entry.log_probabilities += step.log_probabilities
            if step.finish_reason:
                del self._running[step.search]
                try:
                    alignments = self._align(entry, step)
                except Exception as error:
                    failed[entry.request] = error
                    continue
                self._update(
                    entry, _outcome(entry, step.finish_reason, step.hypotheses, alignments)
                )
            elif entry.reported:
                self._unreported.add(entry)
            else:
                self._update(entry, None)  # A first token never waits.
        if self._unreported and now >= self._streams_due_at:
            pause = min((len(self._unreported) - 1) * PAUSE_PER_STREAM, LONGEST_PAUSE)
            self._streams_due_at = now + pause
            for entry in list(self._unreported):
                self._update(entry, None)
        for request, cause in failed.items():
            self._fail({request}, cause)

    def take_report(self) -> Report:
        report, self.pending = self.pending, Report(self._model)
        report.running, report.waiting = len(self._running), self._scheduler.waiting
        report.cache_bytes, report.slots_used = self._cache.bytes, self._batch.slots.taken
        return report

    def _update(self, entry: BatchEntry, outcome: Outcome | None) -> None:
        new = slice(entry.reported, None)
        self.pending.updates.append(
            Update(
                entry.request,
                entry.sentence,
                entry.tokens[new],
                entry.log_probabilities[new],
                outcome,
            )
        )
        entry.reported = len(entry.tokens)
        self._unreported.discard(entry)

    def _admit(self, admitted: list[BatchEntry]) -> None:
        """If they fail together, each request is tried alone, so that only the culprit fails."""
        try:
            self._join(admitted)
        except Exception as error:
            requests = dict.fromkeys(entry.request for entry in admitted)
            if len(requests) == 1:
                self._fail(requests, error)
                return
            for request in requests:
                self._admit([entry for entry in admitted if entry.request == request])

    def _join(self, admitted: list[BatchEntry]) -> None:
        began = time.monotonic()
        keys = [(entry.tenant, entry.query.source) for entry in admitted]
        memories: dict[Key, Memory] = {}
        unseen: dict[Key, BatchEntry] = {}  # Equal sources are encoded once.
        for key, entry in zip(keys, admitted, strict=True):
            if (memory := self._cache.get(key)) is not None:
                memories[key] = memory
            else:
                unseen.setdefault(key, entry)
        if unseen:
            memories |= self._encode(unseen)
        searched: dict[BatchEntry, Memory] = {}
        scored: dict[BatchEntry, list[list[float]]] = {}
        for key, entry in zip(keys, admitted, strict=True):
            if entry.query.targets:
                scored[entry] = self._score(entry, memories[key])
            else:
                searched[entry] = memories[key]
        if searched:
            self._batch.add([entry.search for entry in searched], list(searched.values()))
        for entry, memory in searched.items():
            entry.admitted_at = began
            entry.memory = memory if entry.query.aligned else None
            self._running[entry.search] = entry
        for entry, scores in scored.items():
            entry.admitted_at, entry.first_token_at = began, time.monotonic()
            outcome = _outcome(entry, "stop")._replace(scores=scores)
            self._update(entry, outcome)
        self.pending.cache_misses += len(unseen)
        self.pending.cache_hits += len(admitted) - len(unseen)

    def _encode(self, admitted: dict[Key, BatchEntry]) -> dict[Key, Memory]:
        began = time.monotonic()
        sources = [entry.search.source for entry in admitted.values()]
        memories = dict(zip(admitted, self._backend.encode(sources), strict=True))
        seconds = time.monotonic() - began
        self.pending.encode_seconds.append(seconds)
        per_token = seconds / sum(map(len, sources))
        for key, entry in admitted.items():
            entry.cached, entry.encode_seconds = False, per_token * len(entry.search.source)
            self._cache.put(key, memories[key])
        return memories

    def _align(self, entry: BatchEntry, last: Progress) -> list[Floats]:
        if entry.memory is None:
            return []
        found = []
        first = 1 if self._spec.aligns_when == "read" else 0
        for tokens in (entry.tokens, *(hypothesis.tokens for hypothesis in last.hypotheses)):
            whole = np.array([*entry.query.opening.tokens, *tokens], np.int32)
            inputs = whole[: self._spec.max_length]
            rows = np.minimum(np.arange(first, first + len(whole) - 1), len(inputs) - 1)
            found.append(self._backend.attention(entry.memory, inputs)[rows])
        return found

    def _score(self, entry: BatchEntry, memory: Memory) -> list[list[float]]:
        opening = entry.query.opening.tokens
        inputs = (np.array([*opening, *target], np.int32) for target in entry.query.targets)
        return [self._backend.score(memory, tokens, len(opening)).tolist() for tokens in inputs]

    def _fail(self, requests: Collection[int], error: Exception) -> None:
        self.cancel(requests)
        cause = "".join(traceback.format_exception(error))
        if isinstance(error, MemoryError):
            self._cache.clear()
        code: Final = "out_of_memory" if isinstance(error, MemoryError) else "internal_error"
        self.pending.failures += [Failure(request, code, cause) for request in requests]


def _outcome(
    entry: BatchEntry,
    reason: FinishReason,
    hypotheses: Sequence[Hypothesis] = (),
    alignments: Sequence[Floats] = (),
) -> Outcome:
    return Outcome(
        finish_reason=reason,
        admitted_at=entry.admitted_at,
        first_token_at=entry.first_token_at,
        encode_seconds=entry.encode_seconds,
        cached=entry.cached,
        hypotheses=hypotheses,
        alignments=alignments,
    )

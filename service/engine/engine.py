"""Schedule, run, update: the loop's body, apart from any process or socket."""

import time
import traceback
from collections import deque
from collections.abc import Callable, Collection, Sequence

from dragoman.model.errors import NotFiniteError, summary_of
from dragoman.model.interface import Backend, Later, Memory
from dragoman.model.search.batch import Advance, Batch, OverflowedSearchesError
from dragoman.model.search.group import Search
from dragoman.model.spec import Floats, Spec, TokenRules
from dragoman.service.engine import given_targets
from dragoman.service.engine.memory_cache import Key, MemoryCache
from dragoman.service.engine.messages import (
    Failure,
    FailureKind,
    Outcome,
    Report,
    Step,
    Submit,
    Update,
)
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
        self._streams_due_at = 0.0
        # Runs of the encoder whose time is still to be read, and whom each was for.
        self._untimed = deque[tuple[Later[float], list[BatchEntry]]]()
        self.pending = Report(model)
        self.last_failure = ""  # In one line.
        self.is_broken = False  # The device will work again only for a new process.

    @property
    def busy(self) -> bool:
        return bool(self._running or self._scheduler.waiting or len(self._batch))

    @property
    def waits_for_slots(self) -> bool:
        """Says whether a step would do nothing, as other models hold the slots that it needs."""
        return self._scheduler.is_stuck_with(self._batch.free_slots) and not len(self._batch)

    @property
    def has_only_jobs(self) -> bool:
        is_live = (not entry.party.is_job for entry in self._running.values())
        return self.busy and not (any(is_live) or self._scheduler.has_live_requests)

    @property
    def requests(self) -> set[int]:
        """The numbers of those with sentences that run or wait."""
        return {entry.request for entry in self._running.values()} | self._scheduler.requests

    def submit(self, submit: Submit) -> None:
        self._scheduler.add(submit)

    def cancel(self, requests: Collection[int]) -> None:
        for request in requests:
            self._scheduler.cancel(request)
        self._batch.slots.claim(self._scheduler.claim)
        leaving = [search for search, entry in self._running.items() if entry.request in requests]
        self._batch.remove(leaving)
        for search in leaving:
            self._unreported.discard(self._running.pop(search))

    def step(self) -> None:
        """Admits what fits, then advances one lane of the running sentences by a token."""
        batch, running = self._batch, self._running.values()
        if batch.is_open and (
            newcomers := self._scheduler.admit(batch.free_rows, batch.free_slots, running)
        ):
            self._apart_on_error(self._join, newcomers)
        batch.slots.claim(self._scheduler.claim)
        if (advance := self._advance()) is None:
            return

        now = time.monotonic()
        self.pending.steps.append(Step(advance.rows, advance.seconds, advance.continued))
        self._note_first_tokens([self._running[search] for search in advance.newcomers], now)
        unaligned = []
        for search, tokens, finish_reason, log_probabilities, hypotheses in advance.progress:
            entry = self._running[search]
            entry.tokens += tokens
            entry.log_probabilities += log_probabilities
            if finish_reason:
                del self._running[search]
                entry.finish_reason, entry.hypotheses = finish_reason, hypotheses
                if entry.query.aligned:
                    self._unreported.discard(entry)
                    unaligned.append(entry)
                else:
                    self._finish(entry)
            elif entry.reported:
                self._unreported.add(entry)
            else:
                self._update(entry, None)  # A first token never waits.
        if unaligned:
            self._apart_on_error(self._align, unaligned)
        if self._unreported and now >= self._streams_due_at:
            pause = min((len(self._unreported) - 1) * PAUSE_PER_STREAM, LONGEST_PAUSE)
            self._streams_due_at = now + pause
            for entry in list(self._unreported):
                self._update(entry, None)

    def take_unseen_seconds(self) -> float:
        """Returns what to add to the time that `step` took, to get what it cost this model."""
        return self._backend.take_unseen_seconds()

    def trim(self) -> None:
        """Gives back working memory. Call it only while the engine is not busy."""
        self._backend.trim()

    def close(self) -> None:
        """Gives back the slots of any sentences that remain, as other models may share them."""
        self._batch.close()

    def take_report(self) -> Report:
        report, self.pending = self.pending, Report(self._model)
        report.running, report.waiting = len(self._running), self._scheduler.waiting
        report.cache_bytes, report.slots_used = self._cache.bytes, self._batch.slots.taken
        return report

    def _advance(self) -> Advance | None:
        """Takes the batch's next step, failing the requests that stand in its way."""
        while len(self._batch):
            try:
                return self._batch.step()
            except OverflowedSearchesError as error:
                self._fail({self._running[search].request for search in error.searches}, error)
            except Exception as error:  # A step that stopped halfway cannot be run again.
                self._fail({entry.request for entry in self._running.values()}, error)
        return None

    def _note_first_tokens(self, entries: list[BatchEntry], now: float) -> None:
        """Records when they got their first token, and their shares of the encoder's time.

        Only now is the device sure to be done with their sources, and with any before them.
        """
        for entry in entries:
            entry.first_token_at = now
        while entries and self._untimed:
            read_seconds, encoded = self._untimed[0]
            if encoded[0].admitted_at > entries[-1].admitted_at:
                break
            self._untimed.popleft()
            self.pending.encode_seconds.append(seconds := read_seconds())
            per_token = seconds / sum(len(entry.search.source) for entry in encoded)
            for entry in encoded:
                entry.encode_seconds = per_token * len(entry.search.source)

    def _update(self, entry: BatchEntry, outcome: Outcome | None) -> None:
        new = slice(entry.reported, None)
        tokens, scores = entry.tokens[new], entry.log_probabilities[new]
        self.pending.updates.append(Update(entry.request, entry.sentence, tokens, scores, outcome))
        entry.reported = len(entry.tokens)
        self._unreported.discard(entry)

    def _finish(
        self,
        entry: BatchEntry,
        alignments: Sequence[Floats] = (),
        scores: Sequence[list[float]] = (),
    ) -> None:
        outcome = Outcome(
            entry.finish_reason,
            entry.admitted_at,
            entry.first_token_at,
            entry.encode_seconds,
            entry.cached,
            entry.hypotheses,
            alignments,
            scores,
        )
        self._update(entry, outcome)

    def _apart_on_error(
        self, work: Callable[[list[BatchEntry]], None], entries: list[BatchEntry]
    ) -> None:
        """Does the work for all entries or, if that fails, for each request alone."""
        try:
            work(entries)
        except Exception as error:
            requests = dict.fromkeys(entry.request for entry in entries)
            if len(requests) == 1:
                self._fail(requests, error)
                return
            for request in requests:
                self._apart_on_error(work, [one for one in entries if one.request == request])

    def _join(self, admitted: list[BatchEntry]) -> None:
        began = time.monotonic()
        keys = [(entry.party.tenant, entry.query.source) for entry in admitted]
        memories: dict[Key, Memory] = {}
        unseen: dict[Key, BatchEntry] = {}  # Equal sources are encoded once.
        for key, entry in zip(keys, admitted, strict=True):
            if (memory := self._cache.get(key)) is not None:
                memories[key] = memory
            else:
                unseen.setdefault(key, entry)
        if unseen:
            memories |= self._encode(unseen)
        searched: dict[Search, BatchEntry] = {}
        searched_memories, scored = [], []
        for key, entry in zip(keys, admitted, strict=True):
            entry.admitted_at = began
            if entry.query.targets or entry.query.aligned:
                entry.memory = memories[key]
            if entry.query.targets:
                scored.append(entry)
            else:
                searched[entry.search] = entry
                searched_memories.append(memories[key])
        all_scores = given_targets.score(self._backend, scored) if scored else []
        if searched:
            self._batch.add(list(searched), searched_memories)
        # Nothing below can fail, so no entry is entered or answered twice.
        self._running |= searched
        self._note_first_tokens(scored, time.monotonic())
        for entry, scores in zip(scored, all_scores, strict=True):
            self._finish(entry, scores=scores)
        self.pending.cache_misses += len(unseen)
        self.pending.cache_hits += len(admitted) - len(unseen)

    def _encode(self, admitted: dict[Key, BatchEntry]) -> dict[Key, Memory]:
        sources = [entry.search.source for entry in admitted.values()]
        memories = dict(zip(admitted, self._backend.encode(sources), strict=True))
        self._untimed.append((self._backend.encoder_seconds(), list(admitted.values())))
        for key, entry in admitted.items():
            entry.cached = False
            self._cache.put(key, memories[key])
        return memories

    def _align(self, entries: list[BatchEntry]) -> None:
        found = given_targets.align(self._backend, self._spec, entries)
        for entry, alignments in zip(entries, found, strict=True):
            self._finish(entry, alignments)

    def _fail(self, requests: Collection[int], error: Exception) -> None:
        self.cancel(requests)
        kind: FailureKind = "internal_error"
        cause = "".join(traceback.format_exception(error))
        if isinstance(error, NotFiniteError):
            kind, cause = "not_finite", str(error)
        elif isinstance(error, MemoryError):
            kind = "out_of_memory"
            self._cache.clear()
        self.last_failure = cause if kind == "not_finite" else summary_of(error)
        self.pending.failures += [Failure(request, kind, cause) for request in requests]
        self.is_broken = self.is_broken or not self._backend.is_usable()

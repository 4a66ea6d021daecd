"""The engine's process: an `Engine` for each loaded model, which take turns on the device.

It is a process, not a thread, so that a step never waits for the interpreter lock.
"""

import gc
import os
import selectors
import socket
import sys
import time
import traceback
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from dragoman.model.backends import describe_device, load_backend
from dragoman.model.errors import ModelError, lacking_package, summary_of
from dragoman.model.families import open_checkpoint
from dragoman.model.interface import Description
from dragoman.model.search.query import Query
from dragoman.model.spec import Opening, SearchOptions, TokenRules
from dragoman.service.engine.engine import Engine
from dragoman.service.engine.messages import (
    REQUESTS_PER_CLIENT,
    Cancel,
    CheckDevice,
    Failure,
    Load,
    Loaded,
    Loading,
    Replies,
    Report,
    Submit,
    Unload,
    accept_client,
    model_name,
)
from dragoman.service.engine.scheduler import ModelScheduler
from dragoman.service.processes.channel import (
    Channel,
    Ping,
    connect_to_parent,
    inherited_descriptors,
)
from dragoman.service.processes.counters import CounterFile, SharedCounters
from dragoman.service.telemetry import metrics

# With no tokens to deliver, the metrics are brought up to date this often.
REPORT_SECONDS = 0.1
# Between collections. At Python's 700, they would walk each sentence's objects while it runs.
GC_ALLOCATIONS = 50_000
# So many models, the last used, keep their working memory while idle: a pivot has two.
UNTRIMMED_MODELS = 2


class Departure(NamedTuple):
    """A client's connection has closed."""

    client: int


class EngineSockets:
    """The sockets to the main process and to the clients. It never waits for one to read, so a
    stopped worker stalls nobody.
    """

    def __init__(self, parent: Channel, door: socket.socket) -> None:
        self.parent = parent
        self._door = door
        self._clients: dict[int, Channel] = {}  # By their process ids.
        self._selector = selectors.DefaultSelector()
        self._selector.register(parent.connection, selectors.EVENT_READ)
        self._selector.register(door, selectors.EVENT_READ)

    def receive(self, wait: bool) -> list[Any]:
        """Returns the messages that have come; with `wait`, only once something has happened."""
        messages: list[Any] = []
        for key, events in self._selector.select(None if wait else 0):
            if key.fileobj is self.parent.connection:
                messages += self.parent.receive(wait=False)
            elif key.fileobj is self._door:
                client, connection = accept_client(self._door)
                channel = self._clients[client] = Channel(connection)
                self._selector.register(connection, selectors.EVENT_READ, (client, channel))
            else:
                client, channel = key.data
                messages += self._serve_client(client, channel, events)
        return messages

    def send(self, report: Report) -> None:
        """Sends each client one message, with its part of the report."""
        parts = defaultdict[int, Replies](lambda: Replies([], []))
        for update in report.updates:
            parts[update.request // REQUESTS_PER_CLIENT].updates.append(update)
        for failure in report.failures:
            parts[failure.request // REQUESTS_PER_CLIENT].failures.append(failure)
        for client, replies in parts.items():
            if channel := self._clients.get(client):
                channel.queue(replies)
                with suppress(ConnectionError):  # The next `receive` tells of its departure.
                    self._flush(client, channel)

    def _serve_client(self, client: int, channel: Channel, events: int) -> list[Any]:
        """Sends what waits for a client whose socket is ready, and returns its messages."""
        try:
            if events & selectors.EVENT_WRITE:
                self._flush(client, channel)
            return channel.receive(wait=False)
        except ConnectionError:
            self._selector.unregister(channel.connection)
            channel.connection.close()
            if self._clients.get(client) is not channel:  # It has connected again since.
                return []
            del self._clients[client]
            return [Departure(client)]

    def _flush(self, client: int, channel: Channel) -> None:
        events = selectors.EVENT_READ | (0 if channel.flush() else selectors.EVENT_WRITE)
        self._selector.modify(channel.connection, events, (client, channel))


class EngineLoop:
    def __init__(self, sockets: EngineSockets, counters: SharedCounters) -> None:
        self._sockets = sockets
        self._counters = counters
        self._engines: dict[str, Engine] = {}
        self._scheduler = ModelScheduler()
        self._cancelled: set[int] = set()
        # Models that have run, or lost a request, since their last report; and since when.
        self._unreported: dict[str, float] = {}
        self._untrimmed: dict[str, None] = {}  # As an ordered set, with the last used last.
        self._loads = deque[Load | CheckDevice]()
        self._last_turn_at = 0.0

    def run(self) -> None:
        """Takes turns until a fault such as CUDA's, which lasts for as long as the process."""
        while not any(engine.is_broken for engine in self._engines.values()):
            self._turn(may_wait=not self._loads)
            if self._loads:
                load = self._loads.popleft()
                self._sockets.parent.send(Loading())
                self._sockets.parent.send(Loaded(load.model, self._load(load)))

    def _turn(self, may_wait: bool) -> None:
        for message in self._sockets.receive(wait=may_wait and not self._busy_models()):
            self._handle(message)
        self._drop_cancelled()
        self._step()
        self._report()
        self._last_turn_at = time.monotonic()

    def _turns_within_load(self) -> None:
        """Gives the loaded models as much time as the load has just had."""
        now = time.monotonic()
        until = now + (now - self._last_turn_at)
        self._turn(may_wait=False)
        while self._busy_models() and time.monotonic() < until:
            self._turn(may_wait=False)

    def _handle(
        self, message: Submit | Cancel | Departure | Load | CheckDevice | Unload | Ping
    ) -> None:
        match message:
            case Submit() if message.model in self._engines:
                self._engines[message.model].submit(message)
            case Submit():
                failure = Failure(message.request, "not_ready")
                self._sockets.send(Report(message.model, failures=[failure]))
            case Cancel():
                self._cancelled.add(message.request)
            case Departure():
                for engine in self._engines.values():
                    self._cancelled.update(
                        one
                        for one in engine.requests
                        if one // REQUESTS_PER_CLIENT == message.client
                    )
            case Ping():
                self._sockets.parent.send(message)
            case Load() | CheckDevice():
                self._loads.append(message)
            case Unload():
                self._unload(message.model)

    def _busy_models(self) -> list[str]:
        return [model for model, engine in self._engines.items() if engine.busy]

    def _drop_cancelled(self) -> None:
        if self._cancelled:
            for model in self._busy_models():
                self._engines[model].cancel(self._cancelled)
                self._unreported.setdefault(model, time.monotonic())
            self._cancelled.clear()

    def _step(self) -> None:
        ready = [model for model in self._busy_models() if not self._engines[model].waits_for_slots]
        if not ready:
            return
        model, began = self._scheduler.next(ready), time.monotonic()
        engine = self._engines[model]
        engine.step()
        seconds = time.monotonic() - began + engine.take_unseen_seconds()
        self._scheduler.charge(model, seconds, engine.has_only_jobs)
        self._unreported.setdefault(model, began)
        # A request that fails in one model is over in the others too.
        self._cancelled.update(failure.request for failure in engine.pending.failures)
        self._untrimmed.pop(model, None)
        self._untrimmed[model] = None
        self._trim_idle(list(self._untrimmed)[:-UNTRIMMED_MODELS])

    def _trim_idle(self, models: list[str]) -> None:
        for model in models:
            if not self._engines[model].busy:
                self._engines[model].trim()
                del self._untrimmed[model]

    def _report(self) -> None:
        for model, since in list(self._unreported.items()):
            engine = self._engines[model]
            is_awaited = engine.pending.updates or engine.pending.failures
            if is_awaited or not engine.busy or time.monotonic() > since + REPORT_SECONDS:
                _record(report := engine.take_report(), self._counters)
                self._sockets.send(report)
                del self._unreported[model]

    def _load(self, load: Load | CheckDevice) -> Description | str:
        try:
            return self._add(load) if isinstance(load, Load) else describe_device(load.backend)
        except ModelError as error:
            return str(error)
        except MemoryError:
            return "The model does not fit in memory; lower --kv-cache-mb."
        except ModuleNotFoundError as error:
            return lacking_package(error)
        except ConnectionError:
            raise
        except Exception as error:  # The other models need not end with this one.
            traceback.print_exc()
            return f"The model cannot be loaded ({summary_of(error)})."

    def _add(self, load: Load) -> Description:
        self._unload(load.model)  # If it was loaded on demand just before all were restored.
        self._trim_idle(list(self._untrimmed))  # A load needs working memory of its own.
        checkpoint = open_checkpoint(load.path, load.adapter)
        backend = load_backend(checkpoint, load.backend, self._turns_within_load)
        parts = load.model, backend, checkpoint.spec, checkpoint.rules
        _warm_up(Engine(*parts, cache_bytes=0), checkpoint.rules, self._turns_within_load)
        backend.trim()
        backend.take_unseen_seconds()  # Those of its checks, which no request should pay for.
        self._engines[load.model] = Engine(*parts, load.memory_cache_bytes)
        gc.freeze()  # Or each full collection walks all of torch while clients wait.
        return backend.description

    def _unload(self, model: str) -> None:
        """Frees a model. None holds a lease on it, so any sentences that remain are cancelled."""
        if model not in self._engines:
            return
        self._engines.pop(model).close()
        self._unreported.pop(model, None)
        self._untrimmed.pop(model, None)
        gc.unfreeze()
        gc.collect()
        gc.freeze()
        _record(Report(model), self._counters)  # Which sets its gauges to zero.


def _record(report: Report, counters: SharedCounters) -> None:
    """Brings a model's metrics up to date. Each version has its own part of the gauges."""
    model = model_name(key := report.model)
    for step in report.steps:
        metrics.BATCH_ROWS.observe(counters, step.rows, model)
        metrics.INTER_TOKEN.observe(counters, step.seconds, model, times=step.continued)
    for seconds in report.encode_seconds:
        metrics.ENCODE_TIME.observe(counters, seconds, model)
    metrics.CACHE_HITS.add(counters, model, amount=report.cache_hits)
    metrics.CACHE_MISSES.add(counters, model, amount=report.cache_misses)
    metrics.CACHE_BYTES.set(counters, report.cache_bytes, model, key)
    metrics.RUNNING.set(counters, report.running, model, key)
    metrics.WAITING.set(counters, report.waiting, model, key)
    metrics.IN_FLIGHT.set(counters, report.running + report.waiting, model, key)
    metrics.SLOTS_USED.set(counters, report.slots_used, model, key)


def _warm_up(engine: Engine, rules: TokenRules, run_others: Callable[[], None]) -> None:
    """Runs a query, so that no client pays for lazy set-up and a broken model stops here."""
    source = np.array([rules.end], np.int32).tobytes()
    query = Query(source, SearchOptions(), Opening((rules.start,)), max_new_tokens=2)
    engine.submit(Submit(request=0, tenant="", model=engine.pending.model, queries={0: query}))
    while engine.busy:
        engine.step()
        run_others()  # They may hold the slots that it waits for.
    if failures := engine.pending.failures:
        if failures[0].kind == "internal_error":
            print(failures[0].cause, file=sys.stderr)
        raise ModelError(f"The model loaded but cannot run: {engine.last_failure}")


def main() -> None:
    gc.set_threshold(GC_ALLOCATIONS)
    door, counters = inherited_descriptors()
    sockets = EngineSockets(connect_to_parent(), socket.socket(fileno=door))
    with suppress(ConnectionError):  # The main process has gone.
        EngineLoop(sockets, SharedCounters(CounterFile(counters))).run()
    os._exit(0)  # There is nothing to save, and a broken device can hang its own clean-up.


if __name__ == "__main__":
    main()

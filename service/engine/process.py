"""The engine's process: an `Engine` for each loaded model, which take turns on the device.

It is a process, not a thread, so that a step never waits for the interpreter lock.
"""

import gc
import os
import sys
import time
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from dragoman.model.backends import describe_device, load_backend
from dragoman.model.errors import ModelError, lacking_package, summary_of
from dragoman.model.families import open_checkpoint
from dragoman.model.interface import Description
from dragoman.model.search.query import Query
from dragoman.model.spec import Opening, SearchOptions, TokenRules
from dragoman.service.engine.engine import Engine
from dragoman.service.engine.messages import (
    Cancel,
    CheckDevice,
    Failure,
    Load,
    Loaded,
    Report,
    Submit,
    Unload,
)
from dragoman.service.engine.scheduler import ModelScheduler
from dragoman.service.processes.channel import Channel, connect_to_parent

# With no tokens to deliver, a report is due this often: it feeds the metrics and is the heartbeat.
REPORT_SECONDS = 0.1
# Between collections. At Python's 700, they would walk each sentence's objects while it runs.
GC_ALLOCATIONS = 50_000
# So many models, the last used, keep their working memory while idle: a pivot has two.
UNTRIMMED_MODELS = 2


class EngineLoop:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._engines: dict[str, Engine] = {}
        self._scheduler = ModelScheduler()
        self._cancelled: set[int] = set()
        # Models that have run, or lost a request, since their last report; and since when.
        self._unreported: dict[str, float] = {}
        self._untrimmed: dict[str, None] = {}  # As an ordered set, with the last used last.
        self._loads = deque[Load | CheckDevice]()
        self._last_turn_at = 0.0

    def run(self) -> None:
        """Ends after a fault such as CUDA's, which lasts for as long as the process."""
        while not any(engine.is_broken for engine in self._engines.values()):
            self._turn(may_wait=not self._loads)
            if self._loads:
                load = self._loads.popleft()
                self._channel.send(Loaded(load.model, self._load(load)))

    def _turn(self, may_wait: bool) -> None:
        for message in self._channel.receive(wait=may_wait and not self._busy_models()):
            self._handle(message)
        self._drop_cancelled()
        self._step()
        self._report()
        self._last_turn_at = time.monotonic()

    def _turns_within_load(self) -> None:
        """The loaded models get as much time as the load has just had."""
        now = time.monotonic()
        until = now + (now - self._last_turn_at)
        self._turn(may_wait=False)
        while self._busy_models() and time.monotonic() < until:
            self._turn(may_wait=False)

    def _handle(self, message: Load | CheckDevice | Unload | Submit | Cancel) -> None:
        match message:
            case Submit() if message.model in self._engines:
                self._engines[message.model].submit(message)
            case Submit():
                failure = Failure(message.request, "not_ready")
                self._channel.send(Report(message.model, failures=[failure]))
            case Cancel():
                self._cancelled.add(message.request)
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
        if not (busy := self._busy_models()):
            return
        model, began = self._scheduler.next(busy), time.monotonic()
        engine = self._engines[model]
        engine.step()
        self._scheduler.charge(model, time.monotonic() - began, engine.has_only_jobs)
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
                self._channel.send(engine.take_report())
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
        self._trim_idle(list(self._untrimmed))  # A load needs working memory of its own.
        checkpoint = open_checkpoint(load.path)
        backend = load_backend(checkpoint, load.backend, self._turns_within_load)
        parts = load.model, backend, checkpoint.spec, checkpoint.rules
        _warm_up(Engine(*parts, cache_bytes=0), checkpoint.rules, self._turns_within_load)
        backend.trim()
        self._engines[load.model] = Engine(*parts, load.memory_cache_bytes)
        gc.freeze()  # Or each full collection walks all of torch while clients wait.
        return backend.description

    def _unload(self, model: str) -> None:
        """No request holds a lease on it, so any sentences that remain are cancelled ones."""
        if model in self._engines:
            self._engines.pop(model).close()
        self._unreported.pop(model, None)
        self._untrimmed.pop(model, None)
        gc.unfreeze()
        gc.collect()
        gc.freeze()
        self._channel.send(Report(model))  # Which sets its gauges to zero.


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
    with suppress(ConnectionError):
        EngineLoop(connect_to_parent()).run()
    os._exit(0)  # There is nothing to save, and a broken device can hang its own clean-up.


if __name__ == "__main__":
    main()

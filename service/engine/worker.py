"""The engine's process. Its argument is a socket to the HTTP process, and it ends with that socket.

It is a process, not a thread, so that a step never waits for the interpreter lock.
"""

import gc
import signal
import socket
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dragoman.model.backends import load_backend
from dragoman.model.backends.options import BackendOptions
from dragoman.model.errors import ModelError
from dragoman.model.families import open_checkpoint
from dragoman.model.plan import Description
from dragoman.model.spec import SearchOptions
from dragoman.service.engine.engine import Engine
from dragoman.service.engine.messages import Cancel, Load, Sentence, Submit, frame, unframe
from dragoman.service.engine.scheduler import Turns

# With no tokens to deliver, a report is due this often: it feeds the metrics and shows life.
REPORT_SECONDS = 0.1


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._received = bytearray()
        connection.setblocking(True)

    def send(self, message: object) -> None:
        self._connection.sendall(frame(message))

    def receive(self, wait: bool) -> list[Any]:
        """All messages that have arrived; with `wait`, at least one."""
        messages: list[Any] = []
        with suppress(BlockingIOError):
            while data := self._connection.recv(
                2**16, 0 if wait and not messages else socket.MSG_DONTWAIT
            ):
                self._received += data
                messages += unframe(self._received)
            raise ConnectionResetError
        return messages


def start(load: Load) -> list[tuple[Engine, Description]]:
    count = len(load.folders)
    return [
        _start_one(
            folder, replace(load.backend, sharers=count - i), load.memory_cache_bytes // count
        )
        for i, folder in enumerate(load.folders)
    ]


def _start_one(folder: Path, options: BackendOptions, cache: int) -> tuple[Engine, Description]:
    checkpoint = open_checkpoint(folder)
    backend = load_backend(checkpoint, options)
    # A trial run, so that the first client pays for no lazy set-up and a broken model stops here.
    trial = Engine(backend, checkpoint.spec, checkpoint.rules, 0)
    source = np.array([checkpoint.rules.end], np.int32).tobytes()
    trial.submit(Submit(0, "", SearchOptions(), [Sentence(0, source, 2, False)]))
    while trial.busy:
        trial.step()
    for failure in trial.pending.failures:
        raise ModelError(f"The model loaded but cannot run: {failure.cause.splitlines()[-1]}")
    engine = Engine(backend, checkpoint.spec, checkpoint.rules, cache)
    return engine, backend.description


def serve(engines: list[Engine], channel: Channel) -> None:
    turns, reported_at = Turns(len(engines)), [0.0] * len(engines)
    due: set[int] = set()  # Models that have run, or lost a request, since their last report.
    cancelled: set[int] = set()
    while True:
        for message in channel.receive(wait=not any(engine.busy for engine in engines)):
            if isinstance(message, Cancel):
                cancelled.add(message.request)
            else:
                engines[message.model].submit(message)
        for model, engine in enumerate(engines):
            if cancelled and engine.busy:
                engine.cancel(cancelled)
                due.add(model)
        cancelled.clear()
        if busy := [model for model, engine in enumerate(engines) if engine.busy]:
            model, began = turns.next(busy), time.monotonic()
            engines[model].step()
            turns.charge(model, time.monotonic() - began)
            due.add(model)
            # A request that fails in one model is over in the others too.
            cancelled.update(failure.request for failure in engines[model].pending.failures)
        for model in list(due):
            engine, now = engines[model], time.monotonic()
            has_news = engine.pending.updates or engine.pending.failures or not engine.busy
            if has_news or now > reported_at[model] + REPORT_SECONDS:
                report = engine.take_report()
                report.model, reported_at[model] = model, now
                channel.send(report)
                due.remove(model)


def main() -> None:
    # A signal to the whole process group must not end the engine while requests drain.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    channel = Channel(socket.socket(fileno=int(sys.argv[1])))
    with suppress(ConnectionError):
        try:
            loaded = start(channel.receive(wait=True)[0])
        except ModelError as error:
            return channel.send(str(error))
        except MemoryError:
            return channel.send("The model does not fit in memory; lower --kv-cache-mb.")
        gc.freeze()  # Or each full collection walks all of torch while clients wait.
        channel.send([description for _, description in loaded])
        serve([engine for engine, _ in loaded], channel)
    return None


if __name__ == "__main__":
    main()

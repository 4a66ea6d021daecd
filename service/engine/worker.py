"""The engine's process. Its argument is a socket to the HTTP process, and it ends with that socket.

It is a process, not a thread, so that a step never waits for the interpreter lock.
"""

import gc
import signal
import socket
import sys
import time
from contextlib import suppress
from typing import Any

import numpy as np

from dragoman.model.backends import load_backend
from dragoman.model.errors import ModelError
from dragoman.model.families import open_checkpoint
from dragoman.model.plan import Description
from dragoman.model.spec import SearchOptions
from dragoman.service.engine.engine import Engine
from dragoman.service.engine.messages import Cancel, Load, Sentence, Submit, frame, unframe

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


def start(load: Load) -> tuple[Engine, Description]:
    checkpoint = open_checkpoint(load.folder)
    backend = load_backend(checkpoint, load.backend)
    # A trial run, so that the first client pays for no lazy set-up and a broken model stops here.
    trial = Engine(backend, checkpoint.spec, checkpoint.rules, 0)
    source = np.array([checkpoint.rules.end], np.int32).tobytes()
    trial.submit(Submit(0, "", SearchOptions(), [Sentence(0, source, 2, False)]))
    while trial.busy:
        trial.step()
    for failure in trial.pending.failures:
        raise ModelError(f"The model loaded but cannot run: {failure.cause.splitlines()[-1]}")
    engine = Engine(backend, checkpoint.spec, checkpoint.rules, load.memory_cache_bytes)
    return engine, backend.description


def serve(engine: Engine, channel: Channel) -> None:
    reported_at = 0.0
    while True:
        cancelled = set()
        for message in channel.receive(wait=not engine.busy):
            if isinstance(message, Cancel):
                cancelled.add(message.request)
            else:
                engine.submit(message)
        if cancelled:
            engine.cancel(cancelled)
        engine.step()
        news, now = engine.pending, time.monotonic()
        if news.updates or news.failures or not engine.busy or now > reported_at + REPORT_SECONDS:
            channel.send(engine.take_report())
            reported_at = now


def main() -> None:
    # A signal to the whole process group must not end the engine while requests drain.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    channel = Channel(socket.socket(fileno=int(sys.argv[1])))
    with suppress(ConnectionError):
        try:
            engine, description = start(channel.receive(wait=True)[0])
        except ModelError as error:
            return channel.send(str(error))
        except MemoryError:
            return channel.send("The model does not fit in memory; lower --kv-cache-mb.")
        gc.freeze()  # Or each full collection walks all of torch while clients wait.
        channel.send(description)
        serve(engine, channel)
    return None


if __name__ == "__main__":
    main()

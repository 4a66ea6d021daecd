"""Starts a Python module in a process of its own, and replaces one that has died or hung.

`multiprocessing` would run the user's script again, unless it has a `__main__` guard.
"""

import asyncio
import logging
import os
import signal
import socket
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from dragoman.service.concurrency import in_background
from dragoman.service.processes.channel import Peer, Ping
from dragoman.service.processes.counters import CounterFile

log = logging.getLogger(__name__)

PINGS = 8  # In the time for which a process may be silent.
# The pause before a replacement doubles with each death within this time.
RECENT_SECONDS, LONGEST_PAUSE_SECONDS = 300, 30


class ChildProcess(Peer):
    """A child that exchanges messages with the event loop, and lives as long as their socket."""

    def __init__(self, on_message: Callable[[Any], None], on_end: Callable[[], None]) -> None:
        super().__init__(on_message, on_end)
        self.ended = asyncio.Event()
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        assert self._process is not None
        return self._process.pid

    async def start(self, module: str, descriptors: Sequence[int] = ()) -> None:
        """Runs the module, which calls `connect_to_parent` and `inherited_descriptors`."""
        ours, theirs = socket.socketpair()
        try:
            with theirs, _blocking_signals():
                passed = [theirs.fileno(), *descriptors]
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", module, *map(str, passed)],
                    pass_fds=passed,
                    stdin=subprocess.DEVNULL,
                    # NumPy's own thread pool would never be used, but takes memory for every core.
                    env={"OPENBLAS_NUM_THREADS": "1", **os.environ},
                )
            await self.connect(ours)
        except BaseException:
            self.kill()
            ours.close()
            raise

    def kill(self) -> None:
        """Kills it, and returns at once: a large process takes a while to end."""
        if self._process is not None:
            self._process.kill()
        self.disconnect()
        self.ended.set()

    async def wait(self) -> int | None:
        """Returns its exit status, once it has ended."""
        return None if self._process is None else await in_background(self._process.wait)

    def connection_lost(self, exc: Exception | None) -> None:
        self.kill()
        super().connection_lost(exc)


class Supervisor(ABC):
    """Keeps one child running, be it the engine or an HTTP worker."""

    def __init__(self, name: str, silent_seconds: float, counters: CounterFile) -> None:
        """`name` is for the log. `counters` are the child's, and pass to its successors."""
        self.process = ChildProcess(self._hear, self.on_end)
        self.counters = counters
        self._name = name
        self._silent_seconds = silent_seconds
        self._unanswered_pings = 0
        self._deaths: list[float] = []
        self._supervising: asyncio.Task[None] | None = None

    @abstractmethod
    async def launch(self) -> None:
        """Starts `self.process`, and returns once it is fit for work."""

    @abstractmethod
    def on_message(self, message: Any) -> None: ...

    @abstractmethod
    def on_end(self) -> None:
        """Is called when the child's socket has closed, for whatever reason."""

    @abstractmethod
    def on_death(self) -> None:
        """Is called for each child that has to be replaced."""

    @property
    def allowed_silence(self) -> float:
        """Seconds after which the child has hung, in what it is doing now."""
        return self._silent_seconds

    @property
    def recent_deaths(self) -> int:
        self._deaths = [at for at in self._deaths if at > time.monotonic() - RECENT_SECONDS]
        return len(self._deaths)

    def supervise(self) -> None:
        """Replaces the child from now on. Until then, its end is a failure to start."""
        self._supervising = asyncio.create_task(self._keep_running())

    def stop_supervising(self) -> None:
        if self._supervising is not None:
            self._supervising.cancel()

    async def close(self) -> None:
        """Kills the child, which holds nothing that needs saving."""
        self.stop_supervising()
        if self._supervising is not None:
            await asyncio.wait([self._supervising])
        await self.reap()

    async def reap(self) -> int | None:
        """Makes sure that the child has ended, frees all that it held, and returns its status."""
        self.process.kill()
        status = await self.process.wait()
        self.counters.release_holds()
        return status

    async def _keep_running(self) -> None:
        while True:
            await self._wait_for_end_or_silence()
            pause = min(2**self.recent_deaths - 1, LONGEST_PAUSE_SECONDS)
            self._deaths.append(time.monotonic())
            self.on_death()
            status = await self.reap()  # An engine's successor needs the device's memory.
            log.error("%s has stopped (status %s), and is being replaced.", self._name, status)
            await asyncio.sleep(pause)
            self.process = ChildProcess(self._hear, self.on_end)
            try:
                await self.launch()
            except Exception as error:  # Whatever it is, a later try may work.
                log.error("%s did not start: %s", self._name, str(error) or "it hung.")
                self.process.kill()
            else:
                log.info("%s is running again.", self._name)

    async def _wait_for_end_or_silence(self) -> None:
        """Pings the child until it ends, or has been silent for too long.

        It counts pings, not seconds. An event loop that was itself held up has not read what came
        meanwhile, and must not take that for silence.
        """
        self._unanswered_pings, interval = 0, self._silent_seconds / PINGS
        while not self.process.ended.is_set():
            if (seconds := self._unanswered_pings * interval) >= self.allowed_silence:
                log.error("%s has been silent for %g seconds.", self._name, seconds)
                return
            self._unanswered_pings += 1
            self.process.send(Ping())
            with suppress(TimeoutError):
                await asyncio.wait_for(self.process.ended.wait(), interval)

    def _hear(self, message: Any) -> None:
        self._unanswered_pings = 0
        if not isinstance(message, Ping):
            self.on_message(message)


@contextmanager
def _blocking_signals() -> Iterator[None]:
    """Blocks the signals that end a process, which a child that starts meanwhile inherits.

    A signal to the whole process group must not end it: its parent may let its requests drain.
    """
    signals = signal.SIGHUP, signal.SIGINT, signal.SIGTERM
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)

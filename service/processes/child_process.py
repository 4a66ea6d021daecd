"""A Python module in a process of its own, which exchanges messages with the event loop.

`multiprocessing` would run the user's script again, unless it has a `__main__` guard.
"""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from dragoman.service.concurrency import in_background
from dragoman.service.processes.peer import Peer


@contextmanager
def _blocking_signals() -> Iterator[None]:
    """A child inherits this. A signal to the whole process group must not end it, not even as it
    starts: its parent may go on, or let its requests drain.
    """
    signals = signal.SIGHUP, signal.SIGINT, signal.SIGTERM
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class ChildProcess(Peer):
    def __init__(self, on_message: Callable[[Any], None], on_end: Callable[[], None]) -> None:
        super().__init__(on_message, on_end)
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        assert self._process is not None
        return self._process.pid

    async def start(self, module: str, shared: Sequence[socket.socket] = ()) -> None:
        """The module calls `channel.connect_to_parent`, and ends with that connection. Its further
        arguments are the descriptors of the `shared` sockets.
        """
        ours, theirs = socket.socketpair()
        try:
            with theirs, _blocking_signals():
                descriptors = [one.fileno() for one in (theirs, *shared)]
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", module, *map(str, descriptors)],
                    pass_fds=descriptors,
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
        """Returns at once: a large process takes a while to end."""
        if self._process is not None:
            self._process.kill()
        self.disconnect()

    async def wait(self) -> int | None:
        """Its exit status, once it has ended."""
        return None if self._process is None else await in_background(self._process.wait)

    def connection_lost(self, exc: Exception | None) -> None:
        self.kill()
        super().connection_lost(exc)

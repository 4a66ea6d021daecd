"""A Python module in a process of its own, which exchanges messages with the event loop.

`multiprocessing` would run the user's script again, unless it has a `__main__` guard.
"""

import asyncio
import os
import socket
import subprocess
import sys
from collections.abc import Callable
from typing import Any, cast

from dragoman.service.concurrency.channel import frame, unframe
from dragoman.service.concurrency.slicing import in_background


class ChildProcess(asyncio.Protocol):
    def __init__(self, on_message: Callable[[Any], None], on_end: Callable[[], None]) -> None:
        self._on_message = on_message
        self._on_end = on_end
        self._received = bytearray()
        self._unsent: list[bytes] = []
        self._transport: asyncio.Transport | None = None
        self._process: subprocess.Popen[bytes] | None = None

    async def start(self, module: str) -> None:
        """The module calls `channel.connect_to_parent`, and ends with that connection."""
        ours, theirs = socket.socketpair()
        try:
            with theirs:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", module, str(theirs.fileno())],
                    pass_fds=[theirs.fileno()],
                    stdin=subprocess.DEVNULL,
                    # NumPy's own thread pool would never be used, but takes memory for every core.
                    env={"OPENBLAS_NUM_THREADS": "1", **os.environ},
                )
            await asyncio.get_running_loop().create_unix_connection(lambda: self, sock=ours)
        except BaseException:
            self.kill()
            ours.close()
            raise

    def send(self, message: object) -> None:
        """All messages of one round of the event loop share a system call."""
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._flush)
        self._unsent.append(frame(message))

    def _flush(self) -> None:
        unsent, self._unsent = self._unsent, []
        if self._transport is not None and not self._transport.is_closing():
            self._transport.writelines(unsent)

    def kill(self) -> None:
        """Returns at once: a large process takes a while to end."""
        if self._process is not None:
            self._process.kill()
        if self._transport is not None:
            self._transport.abort()

    async def wait(self) -> int | None:
        """Its exit status, once it has ended."""
        return None if self._process is None else await in_background(self._process.wait)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._received += data
        for message in unframe(self._received):
            self._on_message(message)

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport = None
        self.kill()
        self._on_end()

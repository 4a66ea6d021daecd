"""The HTTP process's end of the engine: starts it, routes its reports, and notices its death."""

import asyncio
import logging
import os
import socket
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Final, TypeAlias, cast

from dragoman.model.errors import ModelError
from dragoman.model.plan import Description
from dragoman.service.engine.messages import (
    Cancel,
    Failure,
    Load,
    Report,
    Submit,
    Update,
    frame,
    unframe,
)

log = logging.getLogger(__name__)

Inbox: TypeAlias = asyncio.Queue[list[Update] | Failure]


class EngineClient(asyncio.Protocol):
    def __init__(self, timeout: float, on_report: Callable[[Report], None]) -> None:
        self._timeout = timeout
        self._on_report = on_report
        self._inboxes: dict[int, Inbox] = {}
        self._received = bytearray()
        self._heard_at = 0.0
        self._process: subprocess.Popen[bytes] | None = None
        self._watchdog: asyncio.TimerHandle | None = None
        self._closing = False
        self._models = 0
        self.dead = False

    async def start(self, load: Load) -> list[Description]:
        loop = asyncio.get_running_loop()
        self._loaded: asyncio.Future[list[Description]] = loop.create_future()
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.worker", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                # NumPy's own thread pool would never be used, but takes memory for every core.
                env={"OPENBLAS_NUM_THREADS": "1", **os.environ},
            )
        await loop.create_unix_connection(lambda: self, sock=ours)
        self._send(load)
        self._models = len(load.folders)
        descriptions = await self._loaded
        self._watch()
        return descriptions

    async def close(self) -> None:
        self._closing = True
        if self._process is not None:
            self._loaded.cancel()
            self._process.kill()  # It holds nothing that needs saving.
            self._process.wait()
            await asyncio.sleep(0.01)  # Lets the lost connection fail whoever still waits.

    def submit(self, submit: Submit, inbox: Inbox) -> None:
        if self.dead:
            return inbox.put_nowait(Failure(submit.request, "not_ready"))
        if not self._inboxes:
            self._heard_at = time.monotonic()  # An idle engine is silent.
        self._inboxes[submit.request] = inbox
        return self._send(submit)

    def release(self, request: int, cancel: bool) -> None:
        if self._inboxes.pop(request, None) is not None and cancel and not self.dead:
            self._send(Cancel(request))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._heard_at = time.monotonic()
        self._received += data
        for message in unframe(self._received):
            if isinstance(message, Report):
                self._deliver(message)
            elif self._loaded.cancelled():
                return
            elif isinstance(message, list):
                self._loaded.set_result(message)
            else:
                self._closing = True
                self._loaded.set_exception(ModelError(message))

    def connection_lost(self, exc: Exception | None) -> None:
        self.dead = True
        if self._watchdog is not None:
            self._watchdog.cancel()
        if not self._loaded.done():
            cause = "The engine ended while loading the model; check that there is enough memory."
            self._loaded.set_exception(ModelError(cause))
        elif not self._closing:
            log.error("The engine has stopped; restart the server.")
        code: Final = "not_ready" if self._closing else "internal_error"
        for model in range(self._models):  # Which also sets each one's gauges to zero.
            self._deliver(Report(model, failures=[Failure(r, code) for r in self._inboxes]))

    def _send(self, message: object) -> None:
        self._transport.write(frame(message))

    def _deliver(self, report: Report) -> None:
        self._on_report(report)
        updates = defaultdict(list)
        for update in report.updates:
            updates[update.request].append(update)
        for request, own in updates.items():
            if inbox := self._inboxes.get(request):
                inbox.put_nowait(own)
        for cause in {failure.cause for failure in report.failures} - {""}:
            log.error("The engine failed a request.", extra={"stack": cause})
        for failure in report.failures:
            if inbox := self._inboxes.pop(failure.request, None):
                inbox.put_nowait(failure)

    def _watch(self) -> None:
        """A hung engine is ended, which then fails its requests like any other death."""
        if self._inboxes and time.monotonic() - self._heard_at > self._timeout:
            log.error("The engine has not finished a step in %g seconds.", self._timeout)
            cast("subprocess.Popen[bytes]", self._process).kill()
            self._transport.abort()
        elif not self.dead:
            self._watchdog = asyncio.get_running_loop().call_later(self._timeout / 4, self._watch)

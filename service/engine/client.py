"""An HTTP process's own connection to the engine: it sends queries, and hands out the answers.

To connect, it makes a pair of sockets and passes one through the *door*: a datagram socket that
the engine reads, and that outlives any one engine. So the socket has no name by which a stranger
could reach it, and the main process has no part in it.
"""

import asyncio
import itertools
import logging
import os
import socket
from collections.abc import Mapping

from dragoman.model.errors import NotFiniteError
from dragoman.model.search.query import Query
from dragoman.service.engine.messages import (
    REQUESTS_PER_CLIENT,
    RUNNING_ENGINE,
    Cancel,
    FailureKind,
    Replies,
    Submit,
    Update,
)
from dragoman.service.errors import Code, TranslationError
from dragoman.service.processes.channel import Peer
from dragoman.service.processes.counters import SharedCounters

log = logging.getLogger(__name__)

FAILURES: dict[FailureKind, tuple[Code, str]] = {
    "out_of_memory": (
        "out_of_memory",
        "The server ran out of memory; try again, or send less at once.",
    ),
    "not_finite": ("internal_error", NotFiniteError.MESSAGE),
    "internal_error": ("internal_error", "The engine failed; the server's log has the cause."),
    "not_ready": ("not_ready", "The engine is being started again; try again shortly."),
}


def error_for(kind: FailureKind) -> TranslationError:
    return TranslationError(*FAILURES[kind])


class EngineClient:
    """It connects at the first request for each engine, as that may have been replaced."""

    def __init__(self, door: socket.socket, counters: SharedCounters) -> None:
        self._door = door
        self._counters = counters
        self._numbers = itertools.count(os.getpid() * REQUESTS_PER_CLIENT)
        self._connection: _EngineConnection | None = None

    def check_running(self) -> None:
        """Raises `not_ready` while the engine is being replaced."""
        self._connect()

    def open_request(self, tenant: str, is_job: bool, keys: Mapping[str, str]) -> "EngineRequest":
        """Opens a request. `keys` says, by a model's name, which version is to answer it."""
        return EngineRequest(self._connect(), next(self._numbers), tenant, is_job, keys)

    def close(self) -> None:
        if self._connection:
            self._connection.disconnect()

    def _connect(self) -> "_EngineConnection":
        engine, connection = self._counters.total(RUNNING_ENGINE), self._connection
        if engine and not (connection and connection.engine == engine):
            connection = self._connection = _EngineConnection(self._door, engine)
        if not (engine and connection) or connection.has_ended:
            raise error_for("not_ready")
        return connection


class _EngineConnection(Peer):
    def __init__(self, door: socket.socket, engine: float) -> None:
        super().__init__(self._deliver, self._fail_all)
        self.engine = engine
        self.has_ended = False
        self.requests: dict[int, EngineRequest] = {}
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(door, [b"%d" % os.getpid()], [theirs.fileno()])
        self._connecting = asyncio.create_task(self.connect(ours))

    def _deliver(self, replies: Replies) -> None:
        for update in replies.updates:
            if request := self.requests.get(update.request):
                request.deliver(update)
        for cause in {failure.cause for failure in replies.failures} - {""}:
            log.error("The engine failed a request.", extra={"stack": cause})
        for failure in replies.failures:
            if request := self.requests.get(failure.request):
                request.fail(failure.kind)

    def _fail_all(self) -> None:
        self.has_ended = True
        for request in self.requests.values():
            if request.owed:
                request.fail("internal_error")


class EngineRequest:
    """One request's dealings with the engine. All its queries go to the same engine."""

    def __init__(
        self,
        connection: _EngineConnection,
        number: int,
        tenant: str,
        is_job: bool,
        keys: Mapping[str, str],
    ) -> None:
        self.owed = 0  # Queries that are not yet answered.
        self._connection = connection
        self._number = number
        self._tenant = tenant
        self._is_job = is_job
        self._keys = keys
        self._updates: list[Update] = []
        self._failure: FailureKind | None = None
        self._waiting: asyncio.Future[None] | None = None
        connection.requests[number] = self

    def submit(self, model: str, queries: dict[int, Query]) -> None:
        """Sends the queries, which are by the number that their updates will carry."""
        if self._connection.has_ended:
            self.fail("not_ready")
            return
        self.owed += len(queries)
        key = self._keys[model]
        self._connection.send(Submit(self._number, self._tenant, key, queries, self._is_job))

    async def receive(self) -> list[Update]:
        """Returns all updates that have come, and at least one."""
        if not (self._updates or self._failure):
            self._waiting = asyncio.get_running_loop().create_future()
            await self._waiting
        if self._failure:
            raise error_for(self._failure)
        updates, self._updates = self._updates, []
        return updates

    def close(self) -> None:
        """Frees the rows of any sentences that are unanswered."""
        del self._connection.requests[self._number]
        if self.owed:
            self._connection.send(Cancel(self._number))

    def deliver(self, update: Update) -> None:
        self._updates.append(update)
        self.owed -= update.outcome is not None
        self._wake()

    def fail(self, kind: FailureKind) -> None:
        self._failure = self._failure or kind
        self._wake()

    def _wake(self) -> None:
        if self._waiting and not self._waiting.done():
            self._waiting.set_result(None)

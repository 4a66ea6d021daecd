"""HTTP/1.1 connections: limits on a request's head and its time, and on how many there are."""

import asyncio
import logging
import math
import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

import httptools
from starlette.requests import ClientDisconnect
from starlette.types import Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from dragoman.service.concurrency import Cancellation
from dragoman.service.errors import TranslationError

log = logging.getLogger(__name__)

MOST_DESCRIPTORS = 2**16  # The hard limit may be a billion, or infinite.
WARN_EVERY_SECONDS = 60
MAX_URL_BYTES = 2**20  # Some clients send their whole text in the query string.
MAX_HEADER_BYTES = 2**16
URL_TOO_LONG = (
    b"400 Bad Request",
    "An address is at most 1 MB; send the text in the request's body.",
)
HEADERS_TOO_LARGE = b"431 Request Header Fields Too Large", "Headers are at most 64 kB."
NOT_HTTP = b"400 Bad Request", "This is not a valid HTTP/1.1 request."


def raise_descriptor_limit() -> None:
    """Raises the soft limit, which is often 256 or 1,024, towards the hard one."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _capped(hard)
    if _capped(soft) < wanted:
        with suppress(ValueError, OSError):  # macOS has a lower limit of its own.
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def most_connections() -> int:
    """Returns half of the descriptors. The others are for files, parsers and the database."""
    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return _capped(soft) // 2


def _capped(limit: int) -> int:
    return MOST_DESCRIPTORS if limit == resource.RLIM_INFINITY else min(limit, MOST_DESCRIPTORS)


def too_many_connections() -> TranslationError:
    return TranslationError("overloaded", "Too many connections are in use; try again.")


class ConnectionTable:
    """Keeps a process's connections within `limit`, by closing the one that is idle the longest.

    Requests may keep only three quarters of them busy. So there is always room for a probe, and
    for a new client to be told that the server is full.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._idle: dict[asyncio.Transport, None] = {}  # The longest idle first.
        self._busy: set[asyncio.Transport] = set()
        self._warned_at = -math.inf

    def add(self, connection: asyncio.Transport) -> None:
        self._idle[connection] = None
        if len(self._idle) + len(self._busy) > self._limit:
            longest_idle = next(iter(self._idle))
            self.remove(longest_idle)
            longest_idle.close()
            self._warn()

    def remove(self, connection: asyncio.Transport) -> None:
        self._idle.pop(connection, None)
        self._busy.discard(connection)

    def begin_request(self, connection: asyncio.Transport) -> bool:
        """Notes that the connection is busy, and returns whether there is room for its request."""
        self._idle.pop(connection, None)
        self._busy.add(connection)
        if not (has_room := len(self._busy) <= self._limit * 3 // 4):
            self._warn()
        return has_room

    def end_request(self, connection: asyncio.Transport) -> None:
        if connection in self._busy:
            self._busy.remove(connection)
            self._idle[connection] = None

    def _warn(self) -> None:
        if (now := time.monotonic()) > self._warned_at + WARN_EVERY_SECONDS:
            self._warned_at = now
            log.warning(
                "The limit of %d connections is near, so idle ones are closed and requests may get "
                "429. It is half of the limit on open files: see ulimit -Hn.",
                self._limit,
            )


class Connection(HttpToolsProtocol):
    """One client's connection, which a request finds as scope["connection"].

    It also sets scope["has_room"], which is false for a request beyond the table's limit.
    """

    def __init__(
        self, *arguments: Any, table: ConnectionTable, head_timeout: float, **keywords: Any
    ) -> None:
        super().__init__(*arguments, **keywords)
        self._table = table
        self._head_timeout = head_timeout
        self._head_timer: asyncio.TimerHandle | None = None
        self._header_bytes = 0
        # The parser collects a header in silence, so one that never ends is known only by this.
        self._unparsed_bytes = 0
        self._refusal = NOT_HTTP
        self._running: set[Cancellation] = set()

    @contextmanager
    def cancel_on_hang_up(self) -> Iterator[Cancellation]:
        """Runs a block that ends with ClientDisconnect if the client leaves."""
        with Cancellation() as cancellation:
            self._running.add(cancellation)
            try:
                yield cancellation
            finally:
                self._running.remove(cancellation)

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_head_timer()
        self._table.add(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_head_timer()
        self._table.remove(self.transport)
        super().connection_lost(exc)
        for cancellation in self._running:
            cancellation.cancel(ClientDisconnect())

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._unparsed_bytes += len(data)
        try:
            self._parse(memoryview(data))
        except httptools.HttpParserError:
            self.logger.warning("A request was refused: %s", self._refusal[1])
            self._refuse(*self._refusal)
        if self._unparsed_bytes > MAX_HEADER_BYTES:
            self._refuse(*HEADERS_TOO_LARGE)
        elif self.cycle is None or self.cycle.response_complete:
            self._start_head_timer()  # Any data has stopped uvicorn's keep-alive timer.

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._header_bytes = 0

    def on_url(self, url: bytes) -> None:
        super().on_url(url)
        self._unparsed_bytes = 0
        if len(self.url) > MAX_URL_BYTES:
            self._stop_parser(URL_TOO_LONG)

    def on_header(self, name: bytes, value: bytes) -> None:
        self._header_bytes += len(name) + len(value) + len(": \r\n")
        if self._header_bytes > MAX_HEADER_BYTES:
            self._stop_parser(HEADERS_TOO_LARGE)
        super().on_header(name, value)

    def on_headers_complete(self) -> None:
        if self.parser.get_method() == b"CONNECT":  # What follows it is not HTTP.
            self._stop_parser(NOT_HTTP)
        if self.parser.should_upgrade():
            return  # `_parse` starts this request again.
        self._stop_head_timer()
        self._unparsed_bytes = 0
        # uvicorn's parser of addresses gives up at 64 kB, which is 7,000 Chinese characters.
        self.url, _, query = self.url.partition(b"?")
        super().on_headers_complete()
        self.scope["query_string"] = query  # The application's task has not run yet.
        has_room = self._table.begin_request(self.transport)
        cast(Scope, self.scope).update(connection=self, has_room=has_room)

    def on_body(self, body: bytes) -> None:
        self._unparsed_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()
            if not self.pipeline:  # A large body has paused reading, which alone shows a hang-up.
                self.flow.resume_reading()

    def on_response_complete(self) -> None:
        if not self.pipeline:
            self._table.end_request(self.transport)
        super().on_response_complete()

    def _parse(self, data: memoryview) -> None:
        """Feeds the parser, and declines any offer to switch protocols (RFC 9110, section 7.8).

        Java's client and `curl --http2` offer HTTP/2. httptools then stops after the head, and
        would lose the body. So a new parser gets that head without the offer, and then the rest.
        """
        while data:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as offer:
                data = data[offer.args[0] :]
            head = self._head_without_upgrade()
            self.parser = httptools.HttpRequestParser(self)
            self.parser.feed_data(head)

    def _head_without_upgrade(self) -> bytes:
        version = self.parser.get_http_version().encode()
        lines = [b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)]
        lines += [b"%b: %b" % (name, value) for name, value in self.headers if name != b"upgrade"]
        return b"\r\n".join([*lines, b"", b""])

    def _stop_parser(self, refusal: tuple[bytes, str]) -> None:
        self._refusal = refusal
        raise ValueError  # The parser turns it into an error of its own.

    def _refuse(self, status: bytes, message: str) -> None:
        if not self.transport.is_closing():
            head = b"HTTP/1.1 %b\r\ncontent-type: text/plain\r\nconnection: close\r\n" % status
            self.transport.write(head + f"content-length: {len(message)}\r\n\r\n{message}".encode())
            self.transport.close()

    def _start_head_timer(self) -> None:
        if self._head_timer is None:
            self._head_timer = self.loop.call_later(self._head_timeout, self.transport.close)

    def _stop_head_timer(self) -> None:
        if self._head_timer is not None:
            self._head_timer.cancel()
            self._head_timer = None

"""An HTTP connection, with limits on the size of a request's head and on the time that it takes."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_URL_BYTES = 2**20  # Some clients send their whole text in the query string.
MAX_HEADER_BYTES = 2**16
URL_TOO_LONG = (
    b"400 Bad Request",
    "An address is at most 1 MB; send the text in the request's body.",
)
HEADERS_TOO_LARGE = b"431 Request Header Fields Too Large", "Headers are at most 64 kB."


class Connection(HttpToolsProtocol):
    def __init__(self, *arguments: Any, head_timeout: float, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._head_timeout = head_timeout
        self._head_timer: asyncio.TimerHandle | None = None
        self._header_bytes = 0
        # The parser collects a header in silence, so one that never ends is known only by this.
        self._unparsed_bytes = 0
        self._refusal: tuple[bytes, str] | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_head_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_head_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unparsed_bytes += len(data)
        super().data_received(data)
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
        self._stop_head_timer()
        self._unparsed_bytes = 0
        # uvicorn's parser of addresses gives up at 64 kB, which is 7,000 Chinese characters.
        self.url, _, query = self.url.partition(b"?")
        super().on_headers_complete()
        self.scope["query_string"] = query  # The application's task has not run yet.

    def on_body(self, body: bytes) -> None:
        self._unparsed_bytes = 0
        super().on_body(body)

    def send_400_response(self, msg: str) -> None:
        self._refuse(*self._refusal or (b"400 Bad Request", msg))

    def _stop_parser(self, refusal: tuple[bytes, str]) -> None:
        self._refusal = refusal
        raise ValueError  # uvicorn then calls `send_400_response`.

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

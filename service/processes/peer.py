"""The event loop's end of a private socket to another of our processes."""

import asyncio
import socket
from collections.abc import Callable
from typing import Any, cast

from dragoman.service.processes.channel import frame, unframe


class Peer(asyncio.Protocol):
    def __init__(self, on_message: Callable[[Any], None], on_end: Callable[[], None]) -> None:
        self._on_message = on_message
        self._on_end = on_end
        self._received = bytearray()
        self._unsent: list[object] = []
        self._transport: asyncio.Transport | None = None

    async def connect(self, connection: socket.socket) -> None:
        await asyncio.get_running_loop().create_unix_connection(lambda: self, sock=connection)

    def send(self, message: object) -> None:
        """All messages of one round of the event loop share a system call. They are pickled then,
        so they must not change meanwhile.
        """
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self.flush)
        self._unsent.append(message)

    def flush(self) -> None:
        unsent, self._unsent = self._unsent, []
        if unsent and self._transport is not None and not self._transport.is_closing():
            self._transport.write(frame(unsent))

    def disconnect(self) -> None:
        if self._transport is not None:
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._received += data
        for message in unframe(self._received):
            self._on_message(message)

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport = None
        self._on_end()

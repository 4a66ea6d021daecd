"""Messages between two of our processes, over a private socket. Its closing tells of a death."""

import asyncio
import io
import pickle
import socket
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple, cast

_LENGTH = struct.Struct("<I")
_READ_BYTES = 2**16


class Ping(NamedTuple):
    """A supervised process sends this back, to show that it has not hung."""


def encode_messages(messages: list[object]) -> bytes:
    """Pickles the messages into one length-prefixed frame, which names each class only once."""
    # Pickle is safe here: both ends of the socket are our own processes.
    # The length is filled in afterwards, as joining the two would copy a whole document again.
    frame = io.BytesIO()
    frame.seek(_LENGTH.size)
    pickle.dump(messages, frame, pickle.HIGHEST_PROTOCOL)
    length = frame.tell() - _LENGTH.size
    frame.seek(0)
    frame.write(_LENGTH.pack(length))
    return frame.getvalue()


def take_messages(received: bytearray) -> Iterator[Any]:
    """Takes the messages of all whole frames off the front of `received`."""
    while len(received) >= _LENGTH.size:
        end = _LENGTH.size + _LENGTH.unpack_from(received)[0]
        if len(received) < end:
            return
        messages = pickle.loads(memoryview(received)[_LENGTH.size : end])
        del received[:end]
        yield from messages


class Channel:
    """An end without an event loop. It raises ConnectionError once the other end has gone."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._received = bytearray()
        self._unsent = bytearray()
        connection.setblocking(True)

    def send(self, message: object) -> None:
        """Sends the message, and waits while the other end does not read."""
        self.connection.sendall(encode_messages([message]))

    def queue(self, message: object) -> None:
        """Keeps the message for `flush`."""
        self._unsent += encode_messages([message])

    def flush(self) -> bool:
        """Sends as much of what is queued as needs no waiting. Returns whether that was all."""
        with suppress(BlockingIOError):
            while self._unsent:
                del self._unsent[: self.connection.send(self._unsent, socket.MSG_DONTWAIT)]
        return not self._unsent

    def receive(self, wait: bool) -> list[Any]:
        """Returns all messages that have arrived; with `wait`, at least one."""
        messages: list[Any] = []
        with suppress(BlockingIOError):
            while True:
                flags = 0 if wait and not messages else socket.MSG_DONTWAIT
                if not (data := self.connection.recv(_READ_BYTES, flags)):
                    raise ConnectionResetError
                self._received += data
                messages += take_messages(self._received)
                if messages and len(data) < _READ_BYTES:
                    break
        return messages


class Peer(asyncio.Protocol):
    """An end on the event loop."""

    def __init__(self, on_message: Callable[[Any], None], on_end: Callable[[], None]) -> None:
        self._on_message = on_message
        self._on_end = on_end
        self._received = bytearray()
        self._unsent: list[object] = []
        self._transport: asyncio.Transport | None = None

    async def connect(self, connection: socket.socket) -> None:
        await asyncio.get_running_loop().create_unix_connection(lambda: self, sock=connection)

    def send(self, message: object) -> None:
        """Sends the message with all others of this round of the event loop, in one system call.

        It is pickled only then, so it must not change meanwhile.
        """
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self.flush)
        self._unsent.append(message)

    def flush(self) -> None:
        """Sends what waits now. Before the socket is connected, it goes on waiting."""
        if self._transport is not None:
            unsent, self._unsent = self._unsent, []
            if unsent and not self._transport.is_closing():
                self._transport.write(encode_messages(unsent))

    def disconnect(self) -> None:
        if self._transport is not None:
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self.flush()

    def data_received(self, data: bytes) -> None:
        self._received += data
        for message in take_messages(self._received):
            self._on_message(message)

    def connection_lost(self, exc: Exception | None) -> None:
        self._on_end()


def connect_to_parent() -> Channel:
    """Returns the channel of a module that `ChildProcess` has started."""
    return Channel(socket.socket(fileno=int(sys.argv[1])))


def inherited_descriptors() -> list[int]:
    """Returns the further descriptors that `ChildProcess` has passed to this module."""
    return [int(argument) for argument in sys.argv[2:]]

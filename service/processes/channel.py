"""Messages between a process and its child, over a private socket."""

import io
import pickle
import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

_LENGTH = struct.Struct("<I")


def frame(messages: list[object]) -> bytes:
    """Messages that are pickled together name their classes only once."""
    # Pickle is safe here: both ends of the socket are our own processes.
    # The length is filled in afterwards, as joining the two would copy a whole document again.
    framed = io.BytesIO()
    framed.seek(_LENGTH.size)
    pickle.dump(messages, framed, pickle.HIGHEST_PROTOCOL)
    length = framed.tell() - _LENGTH.size
    framed.seek(0)
    framed.write(_LENGTH.pack(length))
    return framed.getvalue()


def unframe(received: bytearray) -> Iterator[Any]:
    """Takes the whole messages off the front of `received`."""
    while len(received) >= _LENGTH.size:
        end = _LENGTH.size + _LENGTH.unpack_from(received)[0]
        if len(received) < end:
            return
        messages = pickle.loads(memoryview(received)[_LENGTH.size : end])
        del received[:end]
        yield from messages


class Channel:
    """The child's end, which blocks. It raises ConnectionError once the parent has gone."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._received = bytearray()
        connection.setblocking(True)

    def send(self, message: object) -> None:
        self.connection.sendall(frame([message]))

    def receive(self, wait: bool) -> list[Any]:
        """All messages that have arrived; with `wait`, at least one."""
        messages: list[Any] = []
        with suppress(BlockingIOError):
            while True:
                flags = 0 if wait and not messages else socket.MSG_DONTWAIT
                if not (data := self.connection.recv(2**16, flags)):
                    raise ConnectionResetError
                self._received += data
                messages += unframe(self._received)
        return messages


def connect_to_parent() -> Channel:
    """For a module that `ChildProcess` has started."""
    return Channel(socket.socket(fileno=int(sys.argv[1])))

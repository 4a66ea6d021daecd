"""The socket on which all HTTP processes accept connections."""

import os
import socket

from dragoman.service.settings import Settings


def listen(settings: Settings) -> socket.socket:
    address = settings.host, settings.port
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise OSError(
            f"Cannot listen on {settings.host}:{settings.port} ({cause}); change --host or --port."
        ) from None
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        # Connections inherit this. The kernel then drops a client that stops reading, which frees
        # its buffers and cancels its request like any other disconnect.
        milliseconds = int(settings.client_timeout * 1000)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, milliseconds)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

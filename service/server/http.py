"""What the main process and each HTTP worker have in common: uvicorn in front of a pipeline."""

import asyncio
import gc
import os
import socket
from functools import partial
from typing import cast

import uvicorn

from dragoman.service.api.app import create_app
from dragoman.service.api.connection import Connection, ConnectionTable, most_connections
from dragoman.service.api.route_class import Services
from dragoman.service.server.tls import Certificate
from dragoman.service.settings import Settings

# Longer than the 60 seconds of common proxies: a connection that we close first can lose a request.
KEEP_ALIVE_SECONDS = 75
# Between collections. At Python's 700, they would walk each request's objects while it still runs.
GC_ALLOCATIONS = 20_000


class HttpServer(uvicorn.Server):
    def __init__(self, services: Services) -> None:
        self.pipeline = services.pipeline
        self.settings = settings = services.pipeline.settings
        table = ConnectionTable(most_connections())
        connection = partial(Connection, table=table, head_timeout=settings.client_timeout)
        config = uvicorn.Config(
            create_app(services),
            http=cast(type[asyncio.Protocol], connection),
            ws="none",
            lifespan="off",
            root_path=settings.root_path,
            proxy_headers=False,
            log_config=None,
            access_log=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_lame_duck=settings.drain_delay,
            # By then `shutdown` has failed what still ran; this is for clients that do not read.
            timeout_graceful_shutdown=settings.drain_timeout + 2,
        )
        chain, key = settings.tls_cert, settings.tls_key
        self._certificate = Certificate(chain, key) if chain and key else None
        if self._certificate:
            config.load()  # Which sets `ssl`, and so must come first.
            config.ssl = self._certificate.context
        super().__init__(config)

    def reload_certificate(self) -> None:
        if self._certificate:
            self._certificate.reload()

    async def load(self) -> None:
        await self.pipeline.start()
        gc.freeze()  # Or each full collection walks every imported module while clients wait.
        gc.set_threshold(GC_ALLOCATIONS)

    async def on_tick(self, counter: int) -> bool:
        self.pipeline.follow_reloads()
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        async def give_up() -> None:
            await asyncio.sleep(self.settings.drain_delay + self.settings.drain_timeout)
            await self.pipeline.end_requests()

        timer = asyncio.create_task(give_up())
        await super().shutdown(sockets)
        timer.cancel()


def listen(settings: Settings) -> socket.socket:
    """Returns the socket on which all HTTP processes accept connections."""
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


def url_of(listener: socket.socket, settings: Settings) -> str:
    host, port = listener.getsockname()[:2]
    scheme = "https" if settings.tls_cert else "http"
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"

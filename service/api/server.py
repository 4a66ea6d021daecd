"""The server's life: listen, load, serve, drain."""

import asyncio
import gc
import logging
import os
import signal
import socket
from functools import partial
from types import FrameType
from typing import cast

import uvicorn
import uvloop

from dragoman.service.api.app import create_app
from dragoman.service.api.call import Services
from dragoman.service.api.connection import Connection
from dragoman.service.api.keys import Keys
from dragoman.service.pipeline.pipeline import Pipeline
from dragoman.service.settings import Settings
from dragoman.service.store.downloads import Downloads
from dragoman.service.telemetry.logs import configure_logs

log = logging.getLogger(__name__)

# Longer than the 60 seconds of common proxies: a connection that we close first can lose a request.
KEEP_ALIVE_SECONDS = 75
# Between collections. At Python's 700, they would walk each request's objects while it still runs.
GC_ALLOCATIONS = 20_000


class Server(uvicorn.Server):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._pipeline = Pipeline(settings)
        self._downloads = Downloads(settings)
        services = Services(
            self._pipeline, Keys(settings), self._downloads, lambda: self.should_exit
        )
        connection = partial(Connection, head_timeout=settings.client_timeout)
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
        super().__init__(config)

    async def run_on(self, listener: socket.socket) -> None:
        """The model loads while the port already answers, so that liveness probes pass."""
        loading = asyncio.create_task(self._load(listener))
        sweeping = asyncio.create_task(self._downloads.keep_sweeping())
        try:
            await self.serve([listener])
            if loading.done():
                loading.result()
        finally:
            loading.cancel()
            sweeping.cancel()
            await self._pipeline.close()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # uvicorn's own would raise the signal again after the drain, for a non-zero exit status.
        self.force_exit = self.should_exit and sig == signal.SIGINT
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        async def give_up() -> None:
            await asyncio.sleep(self._settings.drain_delay + self._settings.drain_timeout)
            await self._pipeline.close()

        timer = asyncio.create_task(give_up())
        await super().shutdown(sockets)
        timer.cancel()

    async def _load(self, listener: socket.socket) -> None:
        try:
            await self._pipeline.start()
        except Exception:
            self.config.timeout_lame_duck, self.should_exit = 0, True
            raise
        gc.freeze()  # Or each full collection walks every imported module while clients wait.
        gc.set_threshold(GC_ALLOCATIONS)
        host, port = listener.getsockname()[:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        for info in self._pipeline.registry.infos.values():
            how = f"{info.device}, {info.precision}, {info.kernels} kernels"
            log.info("Serving %s (%s) at %s", info.name, how, url, extra={"url": url})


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


def serve(settings: Settings) -> None:
    configure_logs(settings.log_format)
    server = Server(settings)
    with listen(settings) as listener:
        uvloop.run(server.run_on(listener))

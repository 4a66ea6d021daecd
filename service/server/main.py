"""The main process: the core, and either the one HTTP server or the parent of several."""

import asyncio
import logging
import signal
import socket
from collections.abc import Mapping
from functools import partial
from types import FrameType
from typing import Any

import uvloop

from dragoman.model.resources import available_cores
from dragoman.service.api.connection import raise_descriptor_limit
from dragoman.service.api.origins import is_loopback
from dragoman.service.api.route_class import Services
from dragoman.service.core import Core
from dragoman.service.jobs.runner import JobRunner
from dragoman.service.pipeline.pipeline import Pipeline
from dragoman.service.server.config import read_settings
from dragoman.service.server.http import HttpServer, listen, url_of
from dragoman.service.server.reloading import ModelReloader
from dragoman.service.server.workers import HttpWorkers, MakeRoom, ReloadKeys
from dragoman.service.settings import Settings
from dragoman.service.store.downloads import Downloads
from dragoman.service.telemetry.logs import configure_logs
from dragoman.service.telemetry.tracing import tracing
from dragoman.service.tenants.keys import Keys
from dragoman.service.tenants.limits import KeylessBodies

log = logging.getLogger(__name__)

# Each has its own detector and tokenizers, and so many feed a GPU.
MOST_DEFAULT_WORKERS = 8
KILL_AFTER_DRAIN_SECONDS = 4


def default_workers(on_gpu: bool, cores: int) -> int:
    """Returns how many HTTP processes to run. On a CPU the model needs the cores."""
    return max(1, min(cores - 2, MOST_DEFAULT_WORKERS)) if on_gpu else 1


class MainServer(HttpServer):
    """It answers while the models load, so that liveness probes pass. If there are to be several
    HTTP processes, it then leaves the port to them: they would all wait for its share of the work.
    """

    def __init__(
        self, settings: Settings, flags: Mapping[str, Any], listener: socket.socket
    ) -> None:
        self._listener = listener
        self._downloads = Downloads(settings)
        self._keys = keys = Keys(settings)
        self._core = Core(settings, keys, self._count_workers)
        self._core.why_unready = "The server is still starting; try again shortly."
        self._workers = HttpWorkers(self._core, keys, listener)
        pipeline = Pipeline(settings, self._core)
        keyless = KeylessBodies(
            settings, self._core.counters, partial(self._workers.tell, MakeRoom())
        )
        self._jobs: asyncio.Task[None] | None = None
        self._reloader = ModelReloader(self._core, flags)
        self._reloading: asyncio.Task[None] | None = None
        self._should_reload = False
        super().__init__(Services(pipeline, keys, keyless, self._downloads))

    async def run_until_stopped(self) -> None:
        loading = asyncio.create_task(self._load_or_stop())
        chores = [
            asyncio.create_task(self._downloads.keep_sweeping()),
            asyncio.create_task(self._keys.keep_refreshing()),
            asyncio.create_task(self._core.ledger.keep_syncing()),
        ]
        signal.signal(signal.SIGHUP, self._handle_sighup)
        try:
            await self.serve([self._listener.dup()])  # uvicorn closes the one that it is given.
            if loading.done():
                loading.result()
        finally:
            signal.signal(signal.SIGHUP, signal.SIG_IGN)  # Python drops its handlers as it exits.
            for task in filter(None, (loading, self._reloading, *chores)):
                task.cancel()
            await self._stop_jobs()
            await self._workers.close()
            await self._core.ledger.close()
            await self.pipeline.close()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # uvicorn's own would raise the signal again after the drain, for a non-zero exit status.
        self.force_exit = self.should_exit and sig == signal.SIGINT
        self.should_exit = True
        self._core.why_unready = "The server is shutting down."

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        loop, settings = asyncio.get_running_loop(), self.settings
        kill_at = loop.time() + settings.drain_delay + settings.drain_timeout
        if self._reloading:
            self._reloading.cancel()
        self._workers.drain()
        self._listener.close()  # Or connections would queue up once nobody accepts them.
        await asyncio.gather(super().shutdown(sockets), self._stop_jobs())
        while self._workers.any_running and not self.force_exit:
            if loop.time() > kill_at + KILL_AFTER_DRAIN_SECONDS:
                break
            await asyncio.sleep(0.05)

    def _handle_sighup(self, sig: int, frame: FrameType | None) -> None:
        self._should_reload = True  # However many come before the next tick, they count as one.

    async def on_tick(self, counter: int) -> bool:
        if self._should_reload:
            self._should_reload = False
            log.info("Reading the keys and the models again after SIGHUP.")
            self._keys.reload()
            self.reload_certificate()
            self._workers.tell(ReloadKeys())
            self._reloader.wanted.set()
        return await super().on_tick(counter)

    async def _stop_jobs(self) -> None:
        if jobs := self._jobs:
            self._jobs = None
            jobs.cancel()
            await asyncio.wait([jobs])

    async def _load_or_stop(self) -> None:
        url = url_of(self._listener, self.settings)
        is_local = is_loopback(self._listener.getsockname()[0])
        if not (self._keys.required or is_local):
            log.warning("Without --keys or --api-key, all who can reach %s can use it.", url)
        try:
            await self.pipeline.store.check()
            await self.load()
            await self._core.ledger.sync()  # Quotas hold from the first request.
            infos = await self.pipeline.describe_models()
            count = self._core.registry.workers
            if count > 1 and not self.should_exit:
                await self._workers.start(count)
        except Exception:
            self.config.timeout_lame_duck, self.should_exit = 0, True
            raise
        if self.should_exit:
            return
        if count > 1:
            self._stop_accepting()
            log.info("%d HTTP workers are running.", count)
        self._core.why_unready = None
        self._jobs = asyncio.create_task(JobRunner(self.pipeline, self._core).run())
        self._reloading = asyncio.create_task(self._reloader.keep_reloading())
        if on_demand := sum(offer.is_on_demand for offer in self._core.registry.offers):
            message = "Serving %d models at %s, each loaded at its first use"
            log.info(message, on_demand, url, extra={"url": url})
        for info in infos[: len(infos) - on_demand]:
            how = f"{info.device}, {info.precision}, {info.kernels} kernels"
            log.info("Serving %s (%s) at %s", info.name, how, url, extra={"url": url})

    def _count_workers(self, on_gpu: bool) -> int:
        return self.settings.workers or default_workers(on_gpu, available_cores())

    def _stop_accepting(self) -> None:
        for server in self.servers:
            server.close()
        for connection in self.server_state.connections:
            connection.retire(within=0)  # Its next response closes it.


def serve(flags: Mapping[str, Any]) -> None:
    """Runs a server with these flags, by the names of `Settings`, until it is stopped."""
    settings = read_settings(flags)
    configure_logs(settings.log_format)
    raise_descriptor_limit()
    with tracing(), listen(settings) as listener:
        uvloop.run(MainServer(settings, flags, listener).run_until_stopped())

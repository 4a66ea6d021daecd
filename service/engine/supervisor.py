"""The main process's hold on the engine: it loads models, and replaces one that dies or hangs."""

import asyncio
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from dragoman.model.errors import ModelError
from dragoman.model.interface import Description
from dragoman.service.engine.messages import (
    RUNNING_ENGINE,
    CheckDevice,
    Load,
    Loaded,
    Loading,
    Unload,
    accept_client,
)
from dragoman.service.processes.counters import CounterFile, SharedCounters
from dragoman.service.processes.supervisor import RECENT_SECONDS, Supervisor
from dragoman.service.telemetry import metrics

ENGINE_MODULE = f"{__package__}.process"
ENDED_WHILE_LOADING = "The engine ended while loading the model; check that there is enough memory."
UNHEALTHY_DEATHS = 3  # After so many recent ones, the whole server should be replaced.
LOAD_SILENCE_SECONDS = 600  # A load answers between weights, but not while it compiles kernels.
SLOWEST_RELOAD = 10  # Times the first load. Beyond that and the timeout, the new engine has hung.


class EngineSupervisor(Supervisor):
    def __init__(
        self, timeout: float, counters: SharedCounters, restore: Callable[[], Awaitable[None]]
    ) -> None:
        """`restore` loads into a new engine the models that its predecessor had."""
        super().__init__("The engine", timeout, CounterFile())
        counters.files.append(self.counters)
        self.door, self._inner_door = socket.socketpair(type=socket.SOCK_DGRAM)
        self._inner_door.setblocking(False)
        self._shared = counters
        self._timeout = timeout
        self._restore = restore
        self._loading: dict[str, asyncio.Future[Description | str]] = {}
        self._is_loading = False  # By its own word: one that has hung never begins.
        self._load_seconds: dict[str, float] = {}  # That each loaded model first took.
        self._engines_launched = 0
        self._down_since: float | None = None

    @property
    def is_running(self) -> bool:
        return bool(self._shared.own.get(RUNNING_ENGINE))

    @property
    def is_beyond_repair(self) -> bool:
        """Whether the engine keeps dying, or has not come back for a long time."""
        seconds_down = time.monotonic() - self._down_since if self._down_since else 0
        is_stuck = seconds_down > RECENT_SECONDS + sum(self._load_seconds.values())
        return is_stuck or self.recent_deaths >= UNHEALTHY_DEATHS

    @property
    def allowed_silence(self) -> float:
        return max(self._timeout, LOAD_SILENCE_SECONDS) if self._is_loading else self._timeout

    async def launch(self) -> None:
        descriptors = self._inner_door.fileno(), self.counters.descriptor
        await self.process.start(ENGINE_MODULE, descriptors)
        seconds = self._timeout + SLOWEST_RELOAD * sum(self._load_seconds.values())
        async with asyncio.timeout(seconds):
            await self._restore()
        self._engines_launched += 1
        self._down_since = None
        self._shared.set(RUNNING_ENGINE, self._engines_launched)

    async def load(self, load: Load | CheckDevice) -> Description:
        """Has the engine load a model, or describe its device. Raises ModelError if it cannot."""
        if self.process.ended.is_set():
            raise ModelError(ENDED_WHILE_LOADING)
        began = time.monotonic()
        answer = self._loading[load.model] = asyncio.Future[Description | str]()
        self.process.send(load)
        if isinstance(result := await asyncio.shield(answer), str):
            raise ModelError(result)
        self._load_seconds.setdefault(load.model, time.monotonic() - began)
        return result

    def unload(self, model: str) -> None:
        self._load_seconds.pop(model, None)
        self.process.send(Unload(model))

    async def reap(self) -> int | None:
        """Ends the engine, and turns away the clients that it had not yet accepted."""
        status = await super().reap()
        with suppress(BlockingIOError):
            while True:
                accept_client(self._inner_door)[1].close()
        return status

    async def close(self) -> None:
        await super().close()
        self.door.close()
        self._inner_door.close()

    def on_message(self, message: Loading | Loaded) -> None:
        self._is_loading = isinstance(message, Loading)
        if isinstance(message, Loaded):
            self._loading.pop(message.model).set_result(message.result)

    def on_end(self) -> None:
        self._shared.set(RUNNING_ENGINE, 0)
        self._is_loading = False
        while self._loading:
            self._loading.popitem()[1].set_result(ENDED_WHILE_LOADING)

    def on_death(self) -> None:
        self._shared.set(RUNNING_ENGINE, 0)
        self._down_since = self._down_since or time.monotonic()
        metrics.ENGINE_RESTARTS.add(self._shared)

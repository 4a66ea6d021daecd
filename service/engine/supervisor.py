"""Keeps an engine running: one that has died or hung is replaced, with the same models."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from dragoman.model.backends.options import BackendOptions
from dragoman.model.interface import Description
from dragoman.service.engine.client import EngineClient
from dragoman.service.engine.messages import CheckDevice, Load, Report

log = logging.getLogger(__name__)

# After so many deaths in so many seconds, or as long without an engine, the whole server should be
# replaced.
UNHEALTHY_DEATHS, UNHEALTHY_SECONDS = 3, 300
LONGEST_PAUSE_SECONDS = 30
SLOWEST_RELOAD = 10  # Times the first load. Beyond that and the timeout, the new engine has hung.


class EngineSupervisor:
    def __init__(
        self, timeout: float, on_report: Callable[[Report], None], on_death: Callable[[], None]
    ) -> None:
        self._new_client = partial(EngineClient, timeout, on_report)
        self._timeout = timeout
        self._on_death = on_death
        self.on_reload: Callable[[str, Description], None] = lambda *_: None
        # It stays the ended one until its successor has all the models.
        self.client = self._new_client()
        self._loads: dict[str, Load] = {}
        self._seconds_by_model: dict[str, float] = {}  # That each took to load.
        self._deaths = deque[float]()
        self._down_since: float | None = None
        self._supervising: asyncio.Task[None] | None = None

    @property
    def is_running(self) -> bool:
        return not self.client.ended.is_set()

    @property
    def is_beyond_repair(self) -> bool:
        seconds_down = time.monotonic() - self._down_since if self._down_since else 0
        is_stuck = seconds_down > UNHEALTHY_SECONDS + self._load_seconds
        return is_stuck or self._recent_deaths() >= UNHEALTHY_DEATHS

    @property
    def _load_seconds(self) -> float:
        return sum(self._seconds_by_model.values())

    async def start(self) -> None:
        await self.client.start()

    async def load(self, load: Load) -> Description:
        began = time.monotonic()
        description = await self.client.load(load)
        self._loads[load.model] = load
        self._seconds_by_model[load.model] = time.monotonic() - began
        return description

    async def check_device(self, options: BackendOptions) -> Description:
        return await self.client.load(CheckDevice(options))

    def unload(self, model: str) -> None:
        del self._loads[model], self._seconds_by_model[model]
        self.client.unload(model)

    def supervise(self) -> None:
        """Until this is called, the engine's end is a failure to start."""
        self._supervising = asyncio.create_task(self._keep_running())

    async def close(self) -> None:
        if self._supervising is not None:
            self._supervising.cancel()
            await asyncio.wait([self._supervising])
        await self.client.close()

    async def _keep_running(self) -> None:
        while True:
            await self.client.ended.wait()
            log.error("The engine has stopped, and is being started again.")
            earlier_deaths = self._recent_deaths()
            self._deaths.append(time.monotonic())
            self._on_death()
            self._down_since = self._down_since or time.monotonic()
            try:
                await asyncio.sleep(min(2**earlier_deaths - 1, LONGEST_PAUSE_SECONDS))
                await self.client.close()  # Its successor needs the device's memory.
                self.client = await self._start_successor()
            except Exception as error:  # Whatever it is, a later try may work.
                log.error("The engine did not start: %s", str(error) or "it hung while loading.")
            else:
                self._down_since = None
                log.info("The engine is running again.")

    async def _start_successor(self) -> EngineClient:
        client = self._new_client()
        try:
            async with asyncio.timeout(self._timeout + SLOWEST_RELOAD * self._load_seconds):
                await client.start()
                loaded = []
                for load in list(self._loads.values()):
                    self.on_reload(load.model, await client.load(load))
                    loaded.append(load.model)
        except BaseException:
            await client.close()
            raise
        for model in set(loaded) - self._loads.keys():  # Unloaded meanwhile.
            client.unload(model)
        return client

    def _recent_deaths(self) -> int:
        while self._deaths and self._deaths[0] < time.monotonic() - UNHEALTHY_SECONDS:
            self._deaths.popleft()
        return len(self._deaths)

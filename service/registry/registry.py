"""The offered models by name: it fetches and loads each on demand, and unloads idle ones."""

import asyncio
import logging
import math
import time
from collections.abc import Collection, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from dragoman.model.backends.options import MEGABYTE
from dragoman.model.errors import ModelError
from dragoman.model.interface import Description
from dragoman.service.concurrency.slicing import in_background
from dragoman.service.engine.messages import Load
from dragoman.service.engine.supervisor import EngineSupervisor
from dragoman.service.errors import TranslationError
from dragoman.service.registry.offer import Offer
from dragoman.service.schema.results import ModelInfo, ModelState
from dragoman.service.settings import Settings
from dragoman.service.telemetry.metrics import RegistryMetrics

log = logging.getLogger(__name__)

# How many models on demand will be loaded is not known. They count as this many where memory is
# shared out.
ON_DEMAND_SHARES = 8
DOWNLOADS_AT_ONCE = 4
TOKENIZER_BYTES = 12 * MEGABYTE  # For 32,000 pieces, in each HTTP process.
# After a failure, a model on demand is left alone for 2 seconds, then for 4, and so on.
LONGEST_PAUSE_SECONDS = 120
RETRY_WHILE_LOADING_SECONDS = 5


@dataclass(eq=False)
class _Entry:
    offer: Offer
    path: Path | None
    description: Description  # From its last load, or else only of the device.
    is_loaded: bool = False
    size: int = 0  # In bytes, as of its last load.
    leases: int = 0
    last_used: float = 0
    loading: asyncio.Task[None] | None = None
    failure: str | None = None  # Of its last load.
    failures_in_a_row: int = 0
    retry_at: float = 0

    @property
    def state(self) -> ModelState:
        if self.is_loaded:
            return "loaded"
        return "loading" if self.loading else "on_disk" if self.path else "available"


class Registry:
    """A request holds a lease on each model that it uses, and a leased model stays loaded.

    So no load ever waits for room: the limit on memory is exceeded while leases demand it.
    """

    _device: Description  # From `start`.

    def __init__(
        self, engine: EngineSupervisor, settings: Settings, metrics: RegistryMetrics
    ) -> None:
        self._engine = engine
        engine.on_reload = self._describe
        self._settings = settings
        self._metrics = metrics
        self._max_bytes = settings.max_models_bytes()
        self._entries: dict[str, _Entry] = {}
        self._loaded_bytes = 0
        self._shares = 1
        self._downloading = asyncio.Semaphore(DOWNLOADS_AT_ONCE)
        self._one_load_at_a_time = asyncio.Lock()
        self._logged: set[str] = set()

    @property
    def offers(self) -> list[Offer]:
        return [entry.offer for entry in self._entries.values()]

    async def start(self, offers: Sequence[Offer]) -> None:
        """Loads those that are not on demand."""
        hub, on_demand = self._settings.hub(), sum(offer.is_on_demand for offer in offers)
        self._shares = len(offers) - on_demand + min(on_demand, ON_DEMAND_SHARES)
        self._device = device = await self._engine.check_device(self._settings.backend_options())
        self._log_once(device)
        paths = await in_background(lambda: [offer.find_on_disk(hub) for offer in offers])
        for offer, path in zip(offers, paths, strict=True):
            entry = self._entries[offer.name] = _Entry(offer, path, device)
            if offer.path:
                await self._load(entry, offer.path)
            self._record_state(entry)

    def describe(self) -> list[ModelInfo]:
        return [
            ModelInfo(
                name=name,
                family=entry.offer.family,
                licence=entry.offer.licence,
                state=entry.state,
                **asdict(entry.description),
            )
            for name, entry in self._entries.items()
        ]

    def locate_loaded(self) -> dict[str, Path]:
        return {name: e.path for name, e in self._entries.items() if e.is_loaded and e.path}

    def is_loaded(self, name: str) -> bool:
        return self._entries[name].is_loaded

    def lease(self, name: str) -> None:
        self._entries[name].leases += 1

    def release(self, name: str) -> None:
        entry = self._entries[name]
        entry.leases -= 1
        entry.last_used = time.monotonic()
        self._make_room()

    async def wait_for(self, names: Collection[str]) -> None:
        """For leased models. Each is loaded once, however many ask, and even if they leave."""
        entries = [entry for name in names if not (entry := self._entries[name]).is_loaded]
        for entry in entries:
            if entry.loading is None and time.monotonic() >= entry.retry_at:
                entry.loading = asyncio.create_task(self._fetch_and_load(entry))
                self._record_state(entry)
        give_up_at = time.monotonic() + self._settings.model_timeout
        while entries := [entry for entry in entries if not entry.is_loaded]:
            if failed := next((entry for entry in entries if entry.loading is None), None):
                pause = max(1, math.ceil(failed.retry_at - time.monotonic()))
                raise TranslationError("not_ready", failed.failure or "", pause)
            if (left := give_up_at - time.monotonic()) <= 0:
                doing = "loaded" if entries[0].path else "downloaded"
                message = f"{entries[0].offer.name} is still being {doing}; try again shortly."
                raise TranslationError("not_ready", message, RETRY_WHILE_LOADING_SECONDS)
            loads = [entry.loading for entry in entries if entry.loading]
            # On the command line `left` is infinite.
            await asyncio.wait(loads, timeout=min(left, 60), return_when=asyncio.FIRST_COMPLETED)

    def unload(self, name: str) -> bool:
        """False for a model that is leased or not loaded. Its next lease loads it again."""
        entry = self._entries[name]
        if entry.leases or not entry.is_loaded:
            return False
        entry.is_loaded = False
        self._loaded_bytes -= entry.size
        self._engine.unload(name)
        self._metrics.evictions.labels(name).inc()
        self._record_state(entry)
        return True

    async def close(self) -> None:
        if loads := [entry.loading for entry in self._entries.values() if entry.loading]:
            for loading in loads:
                loading.cancel()
            await asyncio.wait(loads)

    async def _fetch_and_load(self, entry: _Entry) -> None:
        name, began, hub = entry.offer.name, time.monotonic(), self._settings.hub()
        try:
            # Even one that was on disk may have been removed since.
            if not await in_background(partial(entry.offer.find_on_disk, hub)):
                entry.path = None
            async with nullcontext() if entry.path else self._downloading:
                entry.path = await in_background(partial(entry.offer.fetch, hub))
            await self._load(entry, entry.path)
        except Exception as error:
            entry.failure = str(unavailable(name, error, entry.path))
            self._metrics.load_failures.labels(name).inc()
            if entry.offer.is_on_demand:
                entry.failures_in_a_row += 1
                pause = min(2**entry.failures_in_a_row, LONGEST_PAUSE_SECONDS)
                entry.retry_at = time.monotonic() + pause
        else:
            entry.failures_in_a_row = 0
            log.info("Loaded %s in %.1f s.", name, time.monotonic() - began)
        finally:
            entry.loading = None
            self._record_state(entry)

    async def _load(self, entry: _Entry, path: Path) -> None:
        name, settings = entry.offer.name, self._settings
        async with self._one_load_at_a_time:
            self._make_room(coming=entry.size)
            sharers = self._shares - len(self.locate_loaded())
            if entry.offer.is_on_demand:
                sharers = max(sharers, self._shares // 2)  # More may follow.
            # The device is chosen once, or an engine that replaces a broken one might take the CPU.
            device, sharers = self._device.device, max(1, sharers)
            backend = replace(settings.backend_options(), device=device, sharers=sharers)
            cache_bytes = settings.memory_cache_mb * MEGABYTE // self._shares
            self._describe(name, await self._engine.load(Load(name, path, backend, cache_bytes)))
            entry.is_loaded, entry.last_used = True, time.monotonic()
            entry.size = entry.description.idle_bytes + cache_bytes
            if entry.offer.is_on_demand:  # The others' tokenizers stay open.
                entry.size += TOKENIZER_BYTES * (settings.workers or 1)
            self._loaded_bytes += entry.size
            self._make_room()
        self._metrics.loads.labels(name).inc()

    def _describe(self, name: str, description: Description) -> None:
        """Also after a new engine has loaded it again."""
        notices = (*self._device.notices, *description.notices)
        self._entries[name].description = replace(description, notices=notices)
        self._log_once(description)

    def _make_room(self, coming: int = 0) -> None:
        """Unless another is coming, the last used stays: it may exceed the limit by itself."""
        if self._loaded_bytes + coming <= self._max_bytes:
            return
        loaded = [entry for entry in self._entries.values() if entry.is_loaded]
        loaded.sort(key=lambda entry: entry.last_used)
        for entry in loaded if coming else loaded[:-1]:
            if self._loaded_bytes + coming > self._max_bytes:
                self.unload(entry.offer.name)

    def _record_state(self, entry: _Entry) -> None:
        self._metrics.record_state(entry.offer.name, entry.state, entry.size * entry.is_loaded)

    def _log_once(self, description: Description) -> None:
        """Most lines are the same for all models."""
        levels = {logging.WARNING: description.notices, logging.INFO: description.details}
        for level, lines in levels.items():
            for line in lines:
                if line not in self._logged:
                    self._logged.add(line)
                    log.log(level, line)


def unavailable(name: str, error: Exception, path: Path | None) -> TranslationError:
    """Logs the error, and gives what a client is told: the cause, without the server's paths."""
    is_expected = isinstance(error, ModelError)
    log.error("%s cannot be loaded: %s", name, error, exc_info=None if is_expected else error)
    cause = str(error) if is_expected else "The server's log has the cause."
    if path is not None:
        cause = cause.replace(f"{path.parent}/", "")
    message = cause if cause.startswith(f"{name} ") else f"{name} cannot be loaded. {cause}"
    return TranslationError("not_ready", message)

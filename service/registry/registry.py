"""The offered models by name: it fetches and loads each on demand, and unloads idle ones."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import asdict, dataclass, field, replace
from functools import partial, reduce
from pathlib import Path

from dragoman.model.backends.options import MEGABYTE
from dragoman.model.errors import ModelError
from dragoman.model.hub import FORBIDDEN
from dragoman.model.interface import Description
from dragoman.service.concurrency import in_background
from dragoman.service.engine.messages import Load
from dragoman.service.engine.supervisor import EngineSupervisor
from dragoman.service.errors import TranslationError
from dragoman.service.registry.budget import Footprint, budget_for, footprint_of
from dragoman.service.registry.model_files import ModelFiles
from dragoman.service.registry.offer import Offer
from dragoman.service.schema.results import ModelInfo, ModelState
from dragoman.service.settings import Settings
from dragoman.service.telemetry.metrics import RegistryMetrics

log = logging.getLogger(__name__)

# How many models on demand will be loaded is not known. They count as this many where the memory
# cache is shared out.
ON_DEMAND_SHARES = 8
DOWNLOADS_AT_ONCE = 4
# After a failure, a model on demand is left alone for 2 seconds, then for 4, and so on.
LONGEST_PAUSE_SECONDS = 120
RETRY_WHILE_LOADING_SECONDS = 5


@dataclass(eq=False)
class _Entry:
    offer: Offer
    path: Path | None
    description: Description  # From its last load, or else only of the device.
    is_loaded: bool = False
    # Both are fixed by its first load. Any process may have that version's tokenizer open.
    files: ModelFiles | None = None
    version: str | None = None
    footprint: Footprint = field(default_factory=Footprint)  # As of its last load.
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

    # From `start`:
    workers: int
    _device: Description
    _budget: Footprint

    def __init__(
        self,
        engine: EngineSupervisor,
        settings: Settings,
        metrics: RegistryMetrics,
        count_workers: Callable[[bool], int] | None = None,
    ) -> None:
        """A server gives `count_workers`: its HTTP processes, by whether the device is a GPU."""
        self._engine = engine
        engine.on_reload, engine.on_reload_failure = self._describe, self._go_on_without
        self._settings = settings
        self._metrics = metrics
        self._count_workers = count_workers
        self._entries: dict[str, _Entry] = {}
        self._loaded = Footprint()  # Kept, as every request's end looks at it.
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
        self.workers = self._count_workers(device.device != "cpu") if self._count_workers else 1
        self._budget = budget_for(self._settings, device, self.workers, on_demand > 0)
        paths = await in_background(lambda: [offer.find_on_disk(hub) for offer in offers])
        if hub.offline and (missing := paths.count(None)):
            log.warning(
                "%d of %d models are not on disk, and %s. Their requests will fail; fetch them "
                "with `dragoman download`, or choose others with --languages or --model.",
                missing,
                len(offers),
                FORBIDDEN,
            )
        for offer, path in zip(offers, paths, strict=True):
            entry = self._entries[offer.name] = _Entry(offer, path, device)
            if offer.files:
                await self._load(entry, offer.files)
            self._record_state(entry)

    def describe(self) -> list[ModelInfo]:
        return [
            ModelInfo(
                name=name,
                version=entry.version,
                family=entry.offer.family,
                licence=entry.offer.licence,
                state=entry.state,
                **asdict(entry.description),
            )
            for name, entry in self._entries.items()
        ]

    def locate_loaded(self) -> dict[str, ModelFiles]:
        return {name: e.files for name, e in self._entries.items() if e.is_loaded and e.files}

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
        self._drop(entry)
        self._metrics.evictions.labels(name).inc()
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
                files = await in_background(partial(entry.offer.fetch, hub, entry.files))
            entry.path = files.path
            await self._load(entry, files)
        except Exception as error:
            path = entry.path or (entry.files.path if entry.files else None)
            entry.failure = str(unavailable(name, error, path))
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

    async def _load(self, entry: _Entry, files: ModelFiles) -> None:
        name, settings = entry.offer.name, self._settings
        async with self._one_load_at_a_time:
            self._make_room(coming=entry.footprint)
            # The device is chosen once, or an engine that replaces a broken one might take the CPU.
            backend = replace(settings.backend_options(), device=self._device.device)
            cache_bytes = settings.memory_cache_mb * MEGABYTE // self._shares
            load = Load(name, files.path, backend, cache_bytes)
            self._describe(name, await self._engine.load(load, partial(_unchanged, files)))
            entry.files, entry.version = files, entry.offer.version_of(files)
            entry.is_loaded, entry.last_used = True, time.monotonic()
            tokenizers = self.workers if entry.offer.is_on_demand else 0  # The others' stay open.
            entry.footprint = footprint_of(entry.description, cache_bytes, tokenizers)
            self._add_up_footprints()
            self._make_room()
        self._metrics.loads.labels(name).inc()

    def _describe(self, name: str, description: Description) -> None:
        """Also after a new engine has loaded it again."""
        entry = self._entries[name]
        notices = (*entry.offer.notices, *self._device.notices, *description.notices)
        entry.description = replace(description, notices=notices)
        self._log_once(description)

    def _go_on_without(self, name: str, error: ModelError) -> bool:
        """Leaves out a model that a new engine cannot load, unless there is nothing else to serve.

        Its next request tries again, and is told the cause.
        """
        entry = self._entries[name]
        if len(self._entries) == 1 and not entry.offer.is_on_demand:
            return False
        log.error("%s cannot be loaded again: %s", name, error)
        self._metrics.load_failures.labels(name).inc()
        if entry.is_loaded:
            self._drop(entry)
        return True

    def _drop(self, entry: _Entry) -> None:
        entry.is_loaded = False
        self._add_up_footprints()
        self._engine.unload(entry.offer.name)
        self._record_state(entry)

    def _make_room(self, coming: Footprint | None = None) -> None:
        """Unloads idle models, oldest use first, until both memories have room for what is coming.

        If nothing is, the last one used stays, even beyond the budget.
        """
        needed = coming or Footprint()
        if self._loaded.plus(needed).fits(self._budget):
            return
        loaded = [entry for entry in self._entries.values() if entry.is_loaded]
        loaded.sort(key=lambda entry: entry.last_used)
        for entry in loaded if any(needed) else loaded[:-1]:
            if not self._loaded.plus(needed).fits(self._budget):
                self.unload(entry.offer.name)

    def _record_state(self, entry: _Entry) -> None:
        loaded_bytes = int(sum(entry.footprint)) if entry.is_loaded else 0
        self._metrics.record_state(entry.offer.name, entry.state, loaded_bytes)

    def _add_up_footprints(self) -> None:
        footprints = (entry.footprint for entry in self._entries.values() if entry.is_loaded)
        self._loaded = reduce(Footprint.plus, footprints, Footprint())

    def _log_once(self, description: Description) -> None:
        """Most lines are the same for all models."""
        levels = {logging.WARNING: description.notices, logging.INFO: description.details}
        for level, lines in levels.items():
            for line in lines:
                if line not in self._logged:
                    self._logged.add(line)
                    log.log(level, line)


@asynccontextmanager
async def _unchanged(files: ModelFiles) -> AsyncIterator[None]:
    """Raises unless the engine, within the block, reads this version of the files."""
    stamps = await in_background(files.confirm)
    # The first time they are hashed here, while the engine reads them too.
    hashing = asyncio.create_task(in_background(files.hashes))
    try:
        yield
        await hashing
    finally:
        hashing.cancel()
        await asyncio.gather(hashing, return_exceptions=True)
    await in_background(partial(files.require_untouched_since, stamps))


def unavailable(name: str, error: Exception, path: Path | None) -> TranslationError:
    """Logs the error, and gives what a client is told: the cause, without the server's paths."""
    is_expected = isinstance(error, ModelError)
    log.error("%s cannot be loaded: %s", name, error, exc_info=None if is_expected else error)
    cause = str(error) if is_expected else "The server's log has the cause."
    if path is not None:
        cause = cause.replace(f"{path.parent}/", "")
    message = cause if cause.startswith(f"{name} ") else f"{name} cannot be loaded. {cause}"
    return TranslationError("not_ready", message)

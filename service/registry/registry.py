"""The offered models by key: it loads each on demand, and unloads idle and replaced ones."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field, replace
from functools import partial, reduce
from pathlib import Path
from typing import NamedTuple, get_args

from dragoman.model.backends.options import MEGABYTE
from dragoman.model.errors import ModelError
from dragoman.model.hub import FORBIDDEN
from dragoman.model.interface import Description
from dragoman.model.resources import available_memory
from dragoman.service.concurrency import in_background
from dragoman.service.engine.messages import CheckDevice, Load
from dragoman.service.engine.supervisor import EngineSupervisor
from dragoman.service.errors import TranslationError
from dragoman.service.processes.counters import SharedCounters
from dragoman.service.registry.leases import Leases
from dragoman.service.registry.lineups import Lineup, LineupHolds
from dragoman.service.registry.model_files import ModelFiles
from dragoman.service.registry.offer import Offer
from dragoman.service.schema.results import Download, ModelInfo, ModelState
from dragoman.service.settings import Settings
from dragoman.service.telemetry import metrics

log = logging.getLogger(__name__)

# How many models on demand will be loaded is not known. They count as this many where the memory
# cache is shared out.
ON_DEMAND_SHARES = 8
DOWNLOADS_AT_ONCE = 4
# After a failure, a model on demand is left alone for 2 seconds, then for 4, and so on.
LONGEST_PAUSE_SECONDS = 120
RETRY_WHILE_LOADING_SECONDS = 5
BUDGET_CHECK_SECONDS = 0.2  # While leases keep more models loaded than the budget allows.
SWITCH_SECONDS = 30  # For all processes to take up a new lineup.
SWITCH_CHECK_SECONDS, DRAIN_CHECK_SECONDS = 0.02, 0.2
TOKENIZER_BYTES = 12 * MEGABYTE  # For 32,000 pieces, in each HTTP process.
WORKER_BYTES = 200 * MEGABYTE  # Its interpreter, libraries and language detector.


class Footprint(NamedTuple):
    """Bytes of each memory. On a CPU nothing is on the device."""

    host: float = 0
    device: float = 0

    def plus(self, other: "Footprint") -> "Footprint":
        return Footprint(self.host + other.host, self.device + other.device)

    def fits(self, budget: "Footprint") -> bool:
        return self.host <= budget.host and self.device <= budget.device


def budget_for(
    settings: Settings, device: Description, workers: int, any_on_demand: bool
) -> Footprint:
    """Returns what all loaded models may hold together."""
    given = settings.max_models_mb * MEGABYTE if settings.max_models_mb else math.inf
    if not any_on_demand:  # Each model was asked for by name, and is meant to stay.
        return Footprint(given, given)
    on_device = min(given, device.device_budget)
    if settings.max_models_mb:
        return Footprint(given, on_device)
    # One worker is the main process itself.
    of_workers = workers * WORKER_BYTES if workers > 1 else 0
    return Footprint(max(0, available_memory() - of_workers) / 2, on_device)


def footprint_of(model: Description, cache_bytes: int, tokenizers: int) -> Footprint:
    """Returns what unloading a model frees. Its memory cache lies where its encoder runs."""
    own = Footprint(model.idle_bytes + tokenizers * TOKENIZER_BYTES, model.device_bytes)
    cache = Footprint(host=cache_bytes) if model.device == "cpu" else Footprint(device=cache_bytes)
    return own.plus(cache)


@dataclass(eq=False)
class _OfferState:
    offer: Offer
    path: Path | None
    description: Description  # From its last load, or else only of the device.
    load: Load | None = None  # While it is loaded: what a new engine is to be sent.
    # Both are fixed by its first load. Any process may have that version's tokenizer open.
    files: ModelFiles | None = None
    version: str | None = None
    footprint: Footprint = field(default_factory=Footprint)  # As of its last load.
    loading: asyncio.Task[None] | None = None
    download: Download | None = None
    failure: str | None = None  # Of its last load.
    failures_in_a_row: int = 0
    retry_at: float = 0
    lineups: range | None = None  # Those that had it, once it has been replaced or taken away.

    @property
    def is_loaded(self) -> bool:
        return self.load is not None

    @property
    def state(self) -> ModelState:
        if self.is_loaded:
            return "loaded"
        return "loading" if self.loading else "on_disk" if self.path else "available"

    def note_download(self, bytes_done: int, size: int | None) -> None:
        """Notes a download's progress. Its thread calls this, so the value is replaced whole."""
        self.download = Download(bytes_done=bytes_done, bytes=size)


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
        settings: Settings,
        counters: SharedCounters,
        count_workers: Callable[[bool], int] | None = None,
    ) -> None:
        """A server gives `count_workers`: its HTTP processes, by whether the device is a GPU."""
        self.engine = EngineSupervisor(settings.engine_timeout, counters, self._restore)
        self._settings = settings
        self._counters = counters
        self._leases = Leases(counters)
        self._budget_check: asyncio.TimerHandle | None = None
        self._count_workers = count_workers
        self._holds = LineupHolds(counters)
        self._drain_check: asyncio.TimerHandle | None = None
        self.lineup = Lineup(0, [])
        self._entries: dict[str, _OfferState] = {}  # With versions that are coming or going.
        self._shown: dict[str, _OfferState] = {}  # By name: what all processes route by.
        self._shares = 1
        self._downloading = asyncio.Semaphore(DOWNLOADS_AT_ONCE)
        self._one_load_at_a_time = asyncio.Lock()
        self._logged: set[str] = set()

    @property
    def offers(self) -> list[Offer]:
        return self.lineup.offers

    async def start(self, offers: Sequence[Offer]) -> None:
        """Starts the engine, and loads the models that are not on demand."""
        await self.engine.launch()
        hub, self._shares = self._settings.hub(), _cache_shares(offers)
        self._device = device = await self.engine.load(
            CheckDevice(self._settings.backend_options())
        )
        self._log_once(device)
        self.workers = self._count_workers(device.device != "cpu") if self._count_workers else 1
        self._budget = budget_for(self._settings, device, self.workers, _any_on_demand(offers))
        paths = await in_background(lambda: [offer.find_on_disk(hub) for offer in offers])
        if hub.offline and (missing := paths.count(None)):
            log.warning(
                "%d of %d models are not on disk, and %s. Their requests will fail; fetch them "
                "with `dragoman download`, or choose others with --languages or --model.",
                missing,
                len(offers),
                FORBIDDEN,
            )
        self.lineup = Lineup(0, list(offers))
        for offer, path in zip(offers, paths, strict=True):
            entry = _OfferState(offer, path, device)
            self._entries[offer.key] = self._shown[offer.name] = entry
            if offer.files:
                await self._load(entry, offer.files)
            self._record_state(entry)
        self.engine.supervise()

    async def add(self, offer: Offer, replaces: Offer | None) -> None:
        """Takes in an offer for the next lineup, and loads it, or raises.

        One that is on demand is loaded now only if the one that it replaces is.
        """
        hub = self._settings.hub()
        entry = _OfferState(
            offer, await in_background(partial(offer.find_on_disk, hub)), self._device
        )
        self._entries[offer.key] = entry
        try:
            if offer.files or (replaces and self._entries[replaces.key].is_loaded):
                files = await in_background(partial(offer.fetch, hub, None))
                entry.path = files.path
                await self._load(entry, files)
        except Exception:
            del self._entries[offer.key]
            raise

    async def switch_to(self, offers: Sequence[Offer]) -> bool:
        """Makes these offers the lineup, and returns whether all processes took it up in time.

        Those that it lacks are unloaded once their last request has ended.
        """
        number, keys = self.lineup.number + 1, {offer.key for offer in offers}
        for offer in self.offers:
            if offer.key not in keys:
                self._entries[offer.key].lineups = range(offer.first_lineup, number)
        if (any_on_demand := _any_on_demand(offers)) != _any_on_demand(self.offers):
            self._budget = budget_for(self._settings, self._device, self.workers, any_on_demand)
        self.lineup, self._shares = Lineup(number, list(offers)), _cache_shares(offers)
        self._holds.publish(number)
        give_up_at = time.monotonic() + SWITCH_SECONDS
        while not self._holds.do_all_route_by(number) and time.monotonic() < give_up_at:
            await asyncio.sleep(SWITCH_CHECK_SECONDS)
        self._show_lineup()
        self._remove_drained()
        self._keep_within_budget()
        return self._holds.do_all_route_by(number)

    def _show_lineup(self) -> None:
        """Has `describe`, the metrics and the log tell of the latest lineup."""
        before, counters = self._shown, self._counters
        self._shown = {offer.name: self._entries[offer.key] for offer in self.offers}
        for name, old in before.items():
            if self._shown.get(name) is not old and old.version:
                metrics.MODEL_INFO.set(counters, 0, name, old.version)
            if name not in self._shown:
                log.info("%s is no longer served.", name)
                metrics.MODEL_BYTES.set(counters, 0, name)
                for state in get_args(ModelState):
                    metrics.MODEL_STATE.set(counters, 0, name, state)
        for name, entry in self._shown.items():
            self._record_state(entry)
            if before.get(name) is not entry and entry.version:
                log.info("Serving version %s of %s.", entry.version, name)

    def _remove_drained(self) -> None:
        """Unloads the replaced models that no request can reach. It looks again for the others."""
        if self._drain_check:
            self._drain_check.cancel()
        for key, entry in list(self._entries.items()):
            is_busy = entry.loading or self._one_load_at_a_time.locked()
            if not entry.lineups or is_busy or self._shown.get(entry.offer.name) is entry:
                continue
            if not self._holds.is_any_held(entry.lineups):
                if entry.is_loaded:
                    self._drop(entry)
                    log.info("Unloaded version %s of %s.", entry.version, entry.offer.name)
                del self._entries[key]
        if any(entry.lineups for entry in self._entries.values()):
            loop = asyncio.get_running_loop()
            self._drain_check = loop.call_later(DRAIN_CHECK_SECONDS, self._remove_drained)

    def describe(self) -> list[ModelInfo]:
        return [
            ModelInfo(
                name=name,
                version=entry.version,
                family=entry.offer.family,
                licence=entry.offer.licence,
                state=entry.state,
                download=entry.download,
                **asdict(entry.description),
            )
            for name, entry in self._shown.items()
        ]

    def locate_loaded(self) -> dict[str, ModelFiles]:
        return {key: e.files for key, e in self._entries.items() if e.is_loaded and e.files}

    async def wait_for(self, keys: Collection[str]) -> None:
        """Waits until leased models are loaded. Each is loaded once, even if all who ask leave."""
        entries = [entry for key in keys if not (entry := self._entries[key]).is_loaded]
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

    def unload(self, key: str) -> bool:
        """Unloads a model unless it is leased, and returns whether it did."""
        entry = self._entries[key]
        if not (entry.is_loaded and self._leases.withdraw(key)):
            return False
        self._drop(entry)
        metrics.MODEL_EVICTIONS.add(self._counters, entry.offer.name)
        return True

    async def close(self) -> None:
        for check in filter(None, (self._budget_check, self._drain_check)):
            check.cancel()
        if loads := [entry.loading for entry in self._entries.values() if entry.loading]:
            for loading in loads:
                loading.cancel()
            await asyncio.wait(loads)
        await self.engine.close()

    async def _fetch_and_load(self, entry: _OfferState) -> None:
        name, began = entry.offer.name, time.monotonic()
        hub = replace(self._settings.hub(), on_progress=entry.note_download)
        try:
            # Even one that was on disk may have been removed since.
            if not await in_background(partial(entry.offer.find_on_disk, hub)):
                entry.path = None
            async with nullcontext() if entry.path else self._downloading:
                files = await in_background(partial(entry.offer.fetch, hub, entry.files))
            entry.path, entry.download = files.path, None
            await self._load(entry, files)
        except Exception as error:
            path = entry.path or (entry.files.path if entry.files else None)
            entry.failure = str(unavailable(name, error, path))
            metrics.MODEL_LOAD_FAILURES.add(self._counters, name)
            if entry.offer.is_on_demand:
                entry.failures_in_a_row += 1
                pause = min(2**entry.failures_in_a_row, LONGEST_PAUSE_SECONDS)
                entry.retry_at = time.monotonic() + pause
        else:
            entry.failures_in_a_row = 0
            log.info("Loaded %s in %.1f s.", name, time.monotonic() - began)
        finally:
            entry.loading = entry.download = None
            self._record_state(entry)

    async def _load(self, entry: _OfferState, files: ModelFiles) -> None:
        key, settings = entry.offer.key, self._settings
        async with self._one_load_at_a_time:
            self._unload_idle_models(room_needed=entry.footprint)
            # The device is chosen once, or an engine that replaces a broken one might take the CPU.
            backend = replace(settings.backend_options(), device=self._device.device)
            cache_bytes = settings.memory_cache_mb * MEGABYTE // self._shares
            load = Load(key, files.path, backend, cache_bytes, files.adapter)
            await self._load_unchanged(entry, load, files)
            entry.load, entry.files, entry.version = load, files, entry.offer.version_of(files)
            tokenizers = self.workers if entry.offer.is_on_demand else 0  # The others' stay open.
            entry.footprint = footprint_of(entry.description, cache_bytes, tokenizers)
            self._leases.mark_loaded(key)
        metrics.MODEL_LOADS.add(self._counters, entry.offer.name)
        self._keep_within_budget()

    async def _load_unchanged(self, entry: _OfferState, load: Load, files: ModelFiles) -> None:
        """Has the engine load a model, and raises unless it read this version of the files."""
        stamps = await in_background(files.confirm)
        # The first time they are hashed here, while the engine reads them too.
        hashing = asyncio.create_task(in_background(files.hashes))
        try:
            description = await self.engine.load(load)
            await hashing
            await in_background(partial(files.require_untouched_since, stamps))
        except ModelError:
            self.engine.unload(load.model)
            raise
        finally:
            hashing.cancel()
            await asyncio.gather(hashing, return_exceptions=True)
        notices = (*entry.offer.notices, *self._device.notices, *description.notices)
        entry.description = replace(description, notices=notices)
        self._log_once(description)

    async def _restore(self) -> None:
        """Loads into a new engine what its predecessor had.

        A model that cannot be loaded is left out, unless there is nothing else to serve. Its next
        request tries again, and is told the cause.
        """
        async with self._one_load_at_a_time:
            for entry in list(self._entries.values()):
                name = entry.offer.name
                try:
                    if entry.load and entry.files:
                        await self._load_unchanged(entry, entry.load, entry.files)
                except ModelError as error:
                    is_only_model = self.offers == [entry.offer] and not entry.offer.is_on_demand
                    if is_only_model or self.engine.process.ended.is_set():
                        raise
                    log.error("%s cannot be loaded again: %s", name, error)
                    metrics.MODEL_LOAD_FAILURES.add(self._counters, name)
                    self._drop(entry)

    def _drop(self, entry: _OfferState) -> None:
        entry.load = None
        self._leases.mark_unloaded(entry.offer.key)
        self.engine.unload(entry.offer.key)
        self._record_state(entry)

    def _keep_within_budget(self) -> None:
        """Unloads what exceeds the budget. It looks again while it must, as leases end unseen."""
        if self._budget_check:
            self._budget_check.cancel()
        if not self._one_load_at_a_time.locked():
            self._unload_idle_models(room_needed=Footprint())
        if not self._has_room_for(Footprint()):
            loop = asyncio.get_running_loop()
            self._budget_check = loop.call_later(BUDGET_CHECK_SECONDS, self._keep_within_budget)

    def _unload_idle_models(self, room_needed: Footprint) -> None:
        """Unloads idle models, oldest use first, until both memories have that much room.

        If nothing is needed, the last one used stays, even beyond the budget. Versions that are
        coming or going stay too, and do not count: their files may be gone.
        """
        coming = {e.offer.name for e in self._entries.values() if self._is_coming(e.offer)}
        loaded = [entry.offer for entry in self._loaded_of_lineup()]
        loaded.sort(key=lambda offer: self._leases.last_use(offer.key))
        for offer in loaded if any(room_needed) else loaded[:-1]:
            if not self._has_room_for(room_needed) and offer.name not in coming:
                self.unload(offer.key)

    def _is_coming(self, offer: Offer) -> bool:
        return offer.first_lineup > self.lineup.number

    def _loaded_of_lineup(self) -> list[_OfferState]:
        loaded = (entry for entry in self._entries.values() if entry.is_loaded)
        return [entry for entry in loaded if not (entry.lineups or self._is_coming(entry.offer))]

    def _has_room_for(self, needed: Footprint) -> bool:
        footprints = (entry.footprint for entry in self._loaded_of_lineup())
        return reduce(Footprint.plus, footprints, needed).fits(self._budget)

    def _record_state(self, entry: _OfferState) -> None:
        counters, name = self._counters, entry.offer.name
        if self._shown.get(name) is not entry:
            return
        if entry.version:
            metrics.MODEL_INFO.set(counters, 1, name, entry.version)
            for by_version in metrics.SENTENCES, metrics.SENTENCES_WARNED:
                by_version.add(counters, name, entry.version, amount=0)
        for state in get_args(ModelState):
            metrics.MODEL_STATE.set(counters, state == entry.state, name, state)
        loaded_bytes = int(sum(entry.footprint)) if entry.is_loaded else 0
        metrics.MODEL_BYTES.set(counters, loaded_bytes, name)
        for counter in (metrics.MODEL_LOADS, metrics.MODEL_LOAD_FAILURES, metrics.MODEL_EVICTIONS):
            counter.add(counters, name, amount=0)  # So that its series starts at zero.

    def _log_once(self, description: Description) -> None:
        """Logs the lines that no earlier model has had, as most are the same for all."""
        levels = {logging.WARNING: description.notices, logging.INFO: description.details}
        for level, lines in levels.items():
            for line in lines:
                if line not in self._logged:
                    self._logged.add(line)
                    log.log(level, line)


def _any_on_demand(offers: Sequence[Offer]) -> bool:
    return any(offer.is_on_demand for offer in offers)


def _cache_shares(offers: Sequence[Offer]) -> int:
    """Returns into how many parts the memory cache is divided."""
    on_demand = sum(offer.is_on_demand for offer in offers)
    return len(offers) - on_demand + min(on_demand, ON_DEMAND_SHARES)


def unavailable(name: str, error: Exception, path: Path | None) -> TranslationError:
    """Logs the error, and gives what a client is told: the cause, without the server's paths."""
    is_expected = isinstance(error, ModelError)
    log.error("%s cannot be loaded: %s", name, error, exc_info=None if is_expected else error)
    cause = str(error) if is_expected else "The server's log has the cause."
    if path is not None:
        cause = cause.replace(f"{path.parent}/", "")
    message = cause if cause.startswith(f"{name} ") else f"{name} cannot be loaded. {cause}"
    return TranslationError("not_ready", message)

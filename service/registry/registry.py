"""The served models by name, and which of them the engine has loaded."""

import asyncio
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace

from dragoman.model.backends.options import MEGABYTE
from dragoman.model.errors import ModelError
from dragoman.service.engine.messages import Load
from dragoman.service.engine.supervisor import EngineSupervisor
from dragoman.service.errors import TranslationError
from dragoman.service.registry.catalogue import licence_of
from dragoman.service.registry.served import ServedModel
from dragoman.service.schema import ModelInfo
from dragoman.service.settings import Settings

log = logging.getLogger(__name__)


class Registry:
    """A request holds a lease on each model that it uses, and a leased model stays loaded."""

    def __init__(self, engine: EngineSupervisor, settings: Settings) -> None:
        self.infos: dict[str, ModelInfo] = {}  # Of those that have been loaded.
        self._models: dict[str, ServedModel] = {}
        self._engine = engine
        self._settings = settings
        self._loaded: set[str] = set()
        self._loading: dict[str, asyncio.Task[None]] = {}
        self._leases = Counter[str]()
        self._logged: set[str] = set()

    @property
    def models(self) -> list[ServedModel]:
        return list(self._models.values())

    async def start(self, models: Sequence[ServedModel]) -> None:
        self._models = {model.name: model for model in models}
        for name in self._models:
            await self._load(name)

    def is_loaded(self, name: str) -> bool:
        return name in self._loaded

    async def load(self, name: str) -> None:
        """For a leased model: once, however many ask, and even if they leave meanwhile."""
        try:
            if name not in self._loaded:
                await asyncio.shield(self._loading.get(name) or self._start_loading(name))
        except ModelError as error:
            log.error("%s cannot be loaded: %s", name, error)
            message = f"{name} cannot be loaded; the server's log has the cause."
            raise TranslationError("not_ready", message) from None

    def lease(self, name: str) -> None:
        self._leases[name] += 1

    def release(self, name: str) -> None:
        self._leases[name] -= 1

    def unload(self, name: str) -> bool:
        """False for a model that is leased or not loaded. Its next lease loads it again."""
        if self._leases[name] or name not in self._loaded:
            return False
        self._loaded.remove(name)
        self._engine.unload(name)
        return True

    def _start_loading(self, name: str) -> asyncio.Task[None]:
        loading = self._loading[name] = asyncio.create_task(self._load(name))
        loading.add_done_callback(lambda _: self._loading.pop(name))
        return loading

    async def _load(self, name: str) -> None:
        model, settings = self._models[name], self._settings
        backend = replace(settings.backend_options(), sharers=len(self._models) - len(self._loaded))
        cache_bytes = settings.memory_cache_mb * MEGABYTE // len(self._models)
        description = await self._engine.load(Load(name, model.folder, backend, cache_bytes))
        self._loaded.add(name)
        self.infos[name] = ModelInfo(
            name=name,
            family=model.checkpoint.family,
            licence=licence_of(model.settings.location),
            **asdict(description),
        )
        self._log_once(logging.WARNING, description.notices)
        self._log_once(logging.INFO, description.details)

    def _log_once(self, level: int, lines: Sequence[str]) -> None:
        """Most are the same for all models."""
        for line in lines:
            if line not in self._logged:
                self._logged.add(line)
                log.log(level, line)

"""What a server has only one of: the engine, the models, the ledger and the default database.

They live in the main process. A request needs only the shared counters and the engine's door, so
an ordinary one never comes here. For the rest a process asks a *question*: by a call in the main
process itself, and as a message from an HTTP worker.
"""

import asyncio
import logging
import socket
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from dragoman.service.concurrency import in_background
from dragoman.service.engine.client import error_for
from dragoman.service.errors import TranslationError
from dragoman.service.processes.counters import CounterFile, SharedCounters
from dragoman.service.registry.lineups import Lineup
from dragoman.service.registry.model_files import ModelFiles
from dragoman.service.registry.offer import Offer
from dragoman.service.registry.registry import Registry
from dragoman.service.registry.reload import Reload
from dragoman.service.registry.routed import RoutedModel
from dragoman.service.registry.selection import select_models
from dragoman.service.schema.results import JobError, KeyUsage, ModelInfo
from dragoman.service.settings import Settings
from dragoman.service.store.records import this_month
from dragoman.service.store.store import DefaultFileLock, Store
from dragoman.service.telemetry import metrics
from dragoman.service.telemetry.scraping import Scraper
from dragoman.service.tenants.keys import Keys, name_of_tenant
from dragoman.service.tenants.usage import Ledger
from dragoman.service.text.checks import MESSAGES

log = logging.getLogger(__name__)

T = TypeVar("T", covariant=True)


class Question(ABC, Generic[T]):
    """Plain data that says what is wanted of the core, and how that is found there."""

    @abstractmethod
    async def answer(self, core: "Core") -> T:
        """Runs in the main process. It may outlast its asker, so it must hold nothing for it."""


class CoreAccess(Protocol):
    """What each process has of the core: `Core` itself, or a worker's `RemoteCore`."""

    counters: SharedCounters
    door: socket.socket
    store: Store

    @property
    def keys(self) -> Keys | None: ...

    async def start(self) -> None:
        """Returns once the engine runs."""

    async def open_models(self, offers: Sequence[Offer]) -> Sequence[RoutedModel]:
        """Returns the latest lineup's models for this process, opening those that are new to it."""

    async def ask(self, question: Question[T]) -> T: ...

    async def close(self) -> None: ...


class Core:
    def __init__(
        self,
        settings: Settings,
        keys: Keys | None = None,
        count_workers: Callable[[bool], int] | None = None,
    ) -> None:
        """Only a server has keys, a ledger that is stored, and HTTP processes to count."""
        self.settings = settings
        self.keys = keys
        self.counters = SharedCounters(CounterFile())
        self._lock = DefaultFileLock()
        self.store = Store(settings.database, self._lock.take)
        is_stored = keys and (settings.database or settings.keys or settings.rate_limit)
        self.ledger = Ledger(self.counters, self.store if is_stored else None, keys)
        self.registry = Registry(settings, self.counters, count_workers)
        self.engine = self.registry.engine
        self.door = self.engine.door
        self.scraper = Scraper(self.counters, MESSAGES)
        self.jobs_changed = asyncio.Event()
        self.why_unready: str | None = None  # Though the engine may run.
        self._models: Sequence[RoutedModel] = ()  # Of the latest lineup.

    async def start(self) -> None:
        """Downloads, loads and warms up the models that are not on demand."""
        offers, self._models = await in_background(lambda: select_models(self.settings))
        await self.registry.start(offers)

    async def open_models(self, offers: Sequence[Offer]) -> Sequence[RoutedModel]:
        """Returns the latest lineup's models, which were opened when they were chosen."""
        return self._models

    async def reload(self, settings: Settings) -> bool:
        """Serves the models of these settings as they now are, and returns whether all could be."""
        reload = Reload(self.registry, self.counters, self._models)
        self._models = await reload.prepare(settings)
        if not (has_switched := await self.registry.switch_to([m.offer for m in self._models])):
            log.error("An HTTP worker has not yet taken up the new models, and serves the old.")
        return has_switched and not reload.has_failures

    async def ask(self, question: Question[T]) -> T:
        return await question.answer(self)

    async def close(self) -> None:
        await self.registry.close()
        self.store.close()
        self._lock.release()
        for file in self.counters.files:
            file.close()


@dataclass
class SpendRate(Question[None]):
    """Counts a request against its tenant's rate limit, or raises. One process keeps the window."""

    tenant: str

    async def answer(self, core: Core) -> None:
        assert core.keys is not None
        core.keys.refresh()
        core.ledger.spend(self.tenant, core.keys.limits_of(self.tenant).rate_limit)


@dataclass
class LoadModels(Question[dict[str, ModelFiles]]):
    """Waits until these leased models are loaded, and gives the files of all that are."""

    keys: Collection[str]

    async def answer(self, core: Core) -> dict[str, ModelFiles]:
        await core.registry.wait_for(self.keys)
        return core.registry.locate_loaded()


class ReadLineup(Question[Lineup]):
    async def answer(self, core: Core) -> Lineup:
        return core.registry.lineup


class DescribeModels(Question[list[ModelInfo]]):
    async def answer(self, core: Core) -> list[ModelInfo]:
        return core.registry.describe()


class CheckHealthy(Question[None]):
    async def answer(self, core: Core) -> None:
        if core.engine.is_beyond_repair:
            raise TranslationError("not_ready", "The engine keeps stopping; the log has the cause.")


class CheckReady(Question[None]):
    async def answer(self, core: Core) -> None:
        if core.why_unready:
            raise TranslationError("not_ready", core.why_unready)
        if not core.engine.is_running:
            raise error_for("not_ready")


class ExportMetrics(Question[bytes]):
    async def answer(self, core: Core) -> bytes:
        metrics.DATABASE_UP.set(core.counters, core.store.is_up)
        return core.scraper.export()


@dataclass
class ReadUsage(Question[KeyUsage]):
    """Gives a tenant's usage this month, with what other replicas have just counted."""

    tenant: str

    async def answer(self, core: Core) -> KeyUsage:
        assert core.keys is not None
        core.keys.refresh()
        await core.ledger.sync_briefly()
        return KeyUsage(
            key=name_of_tenant(self.tenant),
            month=this_month(),
            monthly_characters=core.ledger.quotas.quota_of(self.tenant),
            **core.ledger.quotas.used(self.tenant)._asdict(),
        )


class HoldDefaultDatabase(Question[None]):
    """Raises unless this server holds the default database, or can take it now."""

    async def answer(self, core: Core) -> None:
        await core.store.hold()


class WhyJobsWait(Question[JobError | None]):
    """Gives the cause that no job's row can tell: that nothing can be written."""

    async def answer(self, core: Core) -> JobError | None:
        refusal = core.store.health.last_write_refusal
        return JobError(code=refusal.code, message=str(refusal)) if refusal else None


class AnnounceJob(Question[None]):
    async def answer(self, core: Core) -> None:
        core.jobs_changed.set()

"""The engine, the models, the limits and the metrics: all that holds for a server as a whole."""

import asyncio
from collections.abc import Callable, Sequence

from dragoman.model.backends.options import MEGABYTE
from dragoman.service.concurrency import in_background
from dragoman.service.engine.messages import Report
from dragoman.service.engine.supervisor import EngineSupervisor
from dragoman.service.registry.registry import Registry
from dragoman.service.registry.routed import RoutedModel
from dragoman.service.registry.selection import select_models
from dragoman.service.settings import Settings
from dragoman.service.store.default_file import DefaultFileLock
from dragoman.service.store.store import Store
from dragoman.service.telemetry.metrics import Metrics
from dragoman.service.tenants.allowance import (
    UNPROVEN_BODIES,
    UNPROVEN_REQUESTS,
    Allowance,
    EvictingAllowance,
    SharedLimit,
)
from dragoman.service.tenants.key_file import KeyLimits
from dragoman.service.tenants.keys import Keys, name_of_tenant
from dragoman.service.tenants.ledger import Ledger


class Coordinator:
    """It lives in the main process. Requests use it through an `Account`."""

    def __init__(
        self,
        settings: Settings,
        keys: Keys | None = None,
        count_workers: Callable[[bool], int] | None = None,
    ) -> None:
        """Only a server has keys, a ledger that is stored, and HTTP processes to count."""
        self.settings = settings
        self.keys = keys
        self._lock = DefaultFileLock()
        self.store = Store(settings.database, self._lock.take)
        is_stored = keys and (settings.database or settings.keys or settings.rate_limit)
        self.ledger = Ledger(self.store if is_stored else None, keys)
        self.jobs_changed = asyncio.Event()
        self.metrics = Metrics()
        self.engine = EngineSupervisor(
            settings.engine_timeout, self._record_report, self.metrics.engine_restarts.inc
        )
        self.registry = Registry(self.engine, settings, self.metrics.models, count_workers)
        max_bytes = settings.max_mb_in_flight * MEGABYTE
        self.proven_bodies = Allowance(settings.max_requests_in_flight, max_bytes)
        max_bytes = UNPROVEN_BODIES * settings.max_upload_bytes()
        self.unproven_bodies = EvictingAllowance(UNPROVEN_REQUESTS, max_bytes)
        refusal = "Too many sentences are in flight; try again."
        self.sentences = SharedLimit(settings.max_sentences_in_flight, refusal)
        self.why_unready: str | None = None  # Though the engine may run.

    async def start(self) -> Sequence[RoutedModel]:
        """Downloads, loads and warms up the models that are not on demand."""
        offers, models = await in_background(lambda: select_models(self.settings))
        for offer in offers:
            if not offer.is_on_demand:
                self.metrics.of_model(offer.name)  # So that its series start at zero.
        await self.engine.start()
        await self.registry.start(offers)
        self.engine.supervise()
        return models

    def limits_of(self, tenant: str) -> KeyLimits:
        return self.keys.limits_of(tenant) if self.keys else KeyLimits()

    def count_usage(self, tenant: str, characters: int, is_in_store: bool = False) -> None:
        if not is_in_store:
            self.ledger.count(tenant, characters)
        self.metrics.key_characters.labels(name_of_tenant(tenant)).inc(characters)

    async def close(self) -> None:
        await self.registry.close()
        await self.engine.close()
        self._lock.release()

    def _record_report(self, report: Report) -> None:
        self.metrics.of_model(report.model).record_report(report)

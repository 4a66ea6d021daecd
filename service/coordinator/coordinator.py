"""The engine, the models, the limits and the metrics: all that holds for a server as a whole."""

from collections import Counter
from collections.abc import Sequence

from dragoman.model.backends.options import MEGABYTE
from dragoman.service.concurrency.slicing import in_background
from dragoman.service.coordinator.allowance import (
    UNPROVEN_BODIES,
    UNPROVEN_REQUESTS,
    Allowance,
    EvictingAllowance,
)
from dragoman.service.coordinator.rates import RateLimit
from dragoman.service.engine.messages import Report
from dragoman.service.engine.supervisor import EngineSupervisor
from dragoman.service.registry.registry import Registry
from dragoman.service.registry.routed import RoutedModel
from dragoman.service.registry.selection import select_models
from dragoman.service.settings import Settings
from dragoman.service.telemetry.metrics import Metrics


class Coordinator:
    """It lives in the main process. Requests use it through an `Account`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self.engine = EngineSupervisor(
            settings.engine_timeout, self._record_report, self.metrics.engine_restarts.inc
        )
        self.registry = Registry(self.engine, settings, self.metrics.models)
        self.rate_limit = RateLimit(settings.rate_limit)
        max_bytes = settings.max_mb_in_flight * MEGABYTE
        self.proven_bodies = Allowance(settings.max_requests_in_flight, max_bytes)
        max_bytes = UNPROVEN_BODIES * settings.max_upload_bytes()
        self.unproven_bodies = EvictingAllowance(UNPROVEN_REQUESTS, max_bytes)
        self.sentences = 0  # In flight.
        self.billed_characters = Counter[str]()  # DeepL's count, by tenant.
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

    async def close(self) -> None:
        await self.registry.close()
        await self.engine.close()

    def _record_report(self, report: Report) -> None:
        self.metrics.of_model(report.model).record_report(report)

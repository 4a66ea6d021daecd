"""One HTTP process's dealings with the coordinator.

Its methods are called through a `Link`, so their arguments and results are plain data.
"""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import TypeAlias

from prometheus_client import generate_latest

from dragoman.model.search.query import Query
from dragoman.service.coordinator.coordinator import Coordinator
from dragoman.service.engine.messages import Update
from dragoman.service.engine.request import EngineRequest, error_for
from dragoman.service.errors import TranslationError
from dragoman.service.registry.offer import Offer
from dragoman.service.schema import ModelInfo
from dragoman.service.telemetry.metrics import Latencies

# What reaches a request unasked: the engine's answers, or why the request must end.
Notification: TypeAlias = list[Update] | TranslationError


class _Holding:
    """All that one ticket holds."""

    __slots__ = ("engine", "leases", "notify", "sentences")

    def __init__(self, notify: Callable[[Notification], None]) -> None:
        self.notify = notify
        self.sentences = 0
        self.leases: list[str] = []
        self.engine: EngineRequest | None = None


class Account:
    """Whatever a request takes is held under a *ticket*, a number that its process chooses."""

    def __init__(
        self, coordinator: Coordinator, notify: Callable[[int, Notification], None]
    ) -> None:
        self._server = coordinator
        self._notify = notify
        self._holdings: dict[int, _Holding] = {}

    def spend(self, tenant: str) -> None:
        self._server.rate_limit.spend(tenant)

    def hold_body(self, ticket: int, size: int, declared: int, is_proven: bool) -> None:
        """Room for a request and `size` bytes, unless the `declared` ones would not fit."""
        server, holding = self._server, self._holding(ticket)
        if is_proven:
            server.unproven_bodies.release(holding)
        allowance = server.proven_bodies if is_proven else server.unproven_bodies
        allowance.check(holding, declared)
        allowance.hold(holding, size)

    def check_room(self, sentences: int) -> None:
        """An idle server has room for any request."""
        server = self._server
        if not server.engine.is_running:
            raise error_for("not_ready")
        if (
            server.sentences
            and server.sentences + sentences > server.settings.max_sentences_in_flight
        ):
            raise TranslationError("overloaded", "Too many sentences are in flight; try again.")

    def reserve(self, ticket: int, sentences: int, models: Collection[str]) -> bool:
        """Room for the sentences, and a lease on each model. True if all of those are loaded."""
        self.check_room(sentences)
        holding, registry = self._holding(ticket), self._server.registry
        self._server.sentences += sentences
        holding.sentences += sentences
        holding.leases += models
        for model in models:
            registry.lease(model)
        return all(map(registry.is_loaded, models))

    async def wait_for_models(self, models: Collection[str]) -> None:
        await self._server.registry.wait_for(models)

    def submit(self, ticket: int, tenant: str, model: str, queries: dict[int, Query]) -> None:
        """`queries` are by the number that their updates will carry."""
        holding = self._holding(ticket)
        if holding.engine is None:
            holding.engine = EngineRequest(self._server.engine.client, tenant, holding.notify)
        holding.engine.submit(model, queries)

    def release(self, ticket: int) -> None:
        if (holding := self._holdings.pop(ticket, None)) is None:
            return
        server = self._server
        if holding.engine is not None:
            holding.engine.close()
        for model in holding.leases:
            server.registry.release(model)
        server.sentences -= holding.sentences
        server.proven_bodies.release(holding)
        server.unproven_bodies.release(holding)

    def close(self) -> None:
        """Its process has ended."""
        for ticket in list(self._holdings):
            self.release(ticket)

    def check_healthy(self) -> None:
        if self._server.engine.is_beyond_repair:
            raise TranslationError("not_ready", "The engine keeps stopping; the log has the cause.")

    def check_ready(self) -> None:
        if self._server.why_unready:
            raise TranslationError("not_ready", self._server.why_unready)
        if not self._server.engine.is_running:
            raise error_for("not_ready")

    def list_offers(self) -> list[Offer]:
        return self._server.registry.offers

    def locate_loaded_models(self) -> dict[str, Path]:
        return self._server.registry.locate_loaded()

    def describe_models(self) -> list[ModelInfo]:
        return self._server.registry.describe()

    def count_request(self, route: str, outcome: str) -> None:
        self._server.metrics.requests.labels(route, outcome).inc()

    def record_reply(self, model: str, latencies: Latencies, usage: Mapping[str, int]) -> None:
        self._server.metrics.of_model(model).record_reply(latencies, usage)

    def export_metrics(self) -> bytes:
        return generate_latest(self._server.metrics.registry)

    def bill(self, tenant: str, characters: int) -> None:
        self._server.billed_characters[tenant] += characters

    def billed(self, tenant: str) -> int:
        return self._server.billed_characters[tenant]

    def _holding(self, ticket: int) -> _Holding:
        if ticket not in self._holdings:
            self._holdings[ticket] = _Holding(partial(self._notify, ticket))
        return self._holdings[ticket]

"""One HTTP process's dealings with the coordinator.

Its methods are called through a `Link`, so their arguments and results are plain data.
"""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import NamedTuple, TypeAlias

from prometheus_client import generate_latest

from dragoman.model.search.query import Query
from dragoman.service.engine.messages import Update
from dragoman.service.engine.request import EngineRequest, error_for
from dragoman.service.errors import TranslationError
from dragoman.service.registry.model_files import ModelFiles
from dragoman.service.registry.offer import Offer
from dragoman.service.schema.results import JobError, KeyUsage, ModelInfo
from dragoman.service.store.records import this_month
from dragoman.service.telemetry.metrics import Latencies
from dragoman.service.tenants.allowance import Allowance
from dragoman.service.tenants.coordinator import Coordinator
from dragoman.service.tenants.keys import name_of_tenant

# What reaches a request unasked: the engine's answers, or why the request must end.
Notification: TypeAlias = list[Update] | TranslationError


class Caller(NamedTuple):
    """Whose a request is."""

    tenant: str = ""
    is_job: bool = False  # Jobs are few, take no room from live requests, and give way to them.


class _Holding:
    """All that one ticket holds."""

    __slots__ = ("characters", "engine", "leases", "notify", "sentences", "tenant")

    def __init__(self, notify: Callable[[Notification], None]) -> None:
        self.notify = notify
        self.tenant = ""
        self.sentences = 0
        self.characters = 0  # Of the tenant's quota.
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
        self._server.ledger.spend(tenant, self._server.limits_of(tenant).rate_limit)

    def hold_body(self, ticket: int, size: int, declared: int, tenant: str | None) -> None:
        """Room for a request and `size` bytes, unless the `declared` ones would not fit. There is
        no tenant while the key is still to come in the body.
        """
        server, holding = self._server, self._holding(ticket)
        allowance: Allowance = server.unproven_bodies
        if tenant is not None:
            allowance.release(holding)
            allowance, holding.tenant = server.proven_bodies, tenant
        allowance.check(holding, declared)
        allowance.hold(holding, size)

    def check_quota(self, tenant: str, characters: int) -> None:
        quota = self._server.limits_of(tenant).monthly_characters
        self._server.ledger.check(tenant, characters, quota)

    def check_room(self, caller: Caller, sentences: int) -> None:
        if not self._server.engine.is_running:
            raise error_for("not_ready")
        if not caller.is_job:
            self._server.sentences.check(caller.tenant, sentences)

    def reserve(
        self, ticket: int, caller: Caller, sentences: int, characters: int, models: Collection[str]
    ) -> bool:
        """Quota, room for the sentences and a lease on each model. True if all are loaded."""
        self.check_quota(caller.tenant, characters)
        self.check_room(caller, sentences)
        server, holding = self._server, self._holding(ticket)
        holding.tenant, holding.characters = caller.tenant, characters
        holding.sentences = 0 if caller.is_job else sentences
        server.ledger.hold(holding.tenant, holding.characters)
        server.sentences.add(holding.tenant, holding.sentences)
        holding.leases += models
        for model in models:
            server.registry.lease(model)
        return all(map(server.registry.is_loaded, models))

    async def wait_for_models(self, models: Collection[str]) -> None:
        await self._server.registry.wait_for(models)

    def submit(self, ticket: int, caller: Caller, model: str, queries: dict[int, Query]) -> None:
        """`queries` are by the number that their updates will carry."""
        holding = self._holding(ticket)
        if holding.engine is None:
            holding.engine = EngineRequest(self._server.engine.client, *caller, holding.notify)
        holding.engine.submit(model, queries)

    def count_usage(self, ticket: int, tenant: str) -> None:
        """The request and the characters that it holds count as used."""
        holding = self._holding(ticket)
        self._server.ledger.release(tenant, holding.characters)
        self._server.count_usage(tenant, holding.characters)
        holding.characters = 0

    def release(self, ticket: int) -> None:
        if (holding := self._holdings.pop(ticket, None)) is None:
            return
        server = self._server
        if holding.engine is not None:
            holding.engine.close()
        for model in holding.leases:
            server.registry.release(model)
        server.ledger.release(holding.tenant, holding.characters)
        server.sentences.add(holding.tenant, -holding.sentences)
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

    def locate_loaded_models(self) -> dict[str, ModelFiles]:
        return self._server.registry.locate_loaded()

    def describe_models(self) -> list[ModelInfo]:
        return self._server.registry.describe()

    def count_request(self, route: str, outcome: str, key: str | None) -> None:
        """`key` is its name, for a request that had one."""
        self._server.metrics.requests.labels(route, outcome).inc()
        if key:
            self._server.metrics.key_requests.labels(key, outcome).inc()

    def record_reply(
        self,
        model: str,
        latencies: Latencies,
        usage: Mapping[str, int],
        warnings: Mapping[str, int],
    ) -> None:
        self._server.metrics.of_model(model).record_reply(latencies, usage, warnings)

    def export_metrics(self) -> bytes:
        return generate_latest(self._server.metrics.registry)

    async def usage_of(self, tenant: str) -> KeyUsage:
        await self._server.ledger.sync_briefly()
        return KeyUsage(
            key=name_of_tenant(tenant),
            month=this_month(),
            monthly_characters=self._server.limits_of(tenant).monthly_characters,
            **self._server.ledger.used(tenant)._asdict(),
        )

    async def hold_default_database(self) -> None:
        """Raises unless this server holds the default database, or can take it now."""
        await self._server.store.hold()

    def why_jobs_wait(self) -> JobError | None:
        """Returns the cause that no job's row can tell: that nothing can be written."""
        refusal = self._server.store.health.last_write_refusal
        return JobError(code=refusal.code, message=str(refusal)) if refusal else None

    def announce_job(self) -> None:
        self._server.jobs_changed.set()

    def _holding(self, ticket: int) -> _Holding:
        if ticket not in self._holdings:
            self._holdings[ticket] = _Holding(partial(self._notify, ticket))
        return self._holdings[ticket]

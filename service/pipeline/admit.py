"""Admits a request: its share of the server, its deadline, and the one way to cancel it."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from dragoman.service.concurrency.cancellation import Cancellation
from dragoman.service.engine.request import EngineRequest
from dragoman.service.engine.supervisor import EngineSupervisor
from dragoman.service.errors import TranslationError, too_many_texts
from dragoman.service.registry.registry import Registry
from dragoman.service.settings import Settings


class Permit:
    """All that an admitted request holds."""

    def __init__(self, engine: EngineRequest, deadline: float | None) -> None:
        self.engine = engine
        self.cancellation = Cancellation()
        self.sentences = 0
        self.leases: list[str] = []
        self._timer: asyncio.TimerHandle | None = None
        if deadline is not None:
            message = f"The request took over {deadline:g} seconds; send less."
            error = TranslationError("deadline_exceeded", message)
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(deadline, self.cancellation.cancel, error)

    def lift_deadline(self) -> None:
        if self._timer is not None:
            self._timer.cancel()


class Admission:
    """All requests in flight."""

    def __init__(self, engine: EngineSupervisor, registry: Registry, settings: Settings) -> None:
        self._engine = engine
        self._registry = registry
        self._settings = settings
        self._permits: set[Permit] = set()
        self._sentences = 0

    @contextmanager
    def admit(self, texts: int, tenant: str) -> Iterator[Permit]:
        """However the block ends, all that the permit holds is given back."""
        if texts > self._settings.max_texts:
            raise too_many_texts(self._settings.max_texts)
        permit = Permit(EngineRequest(self._engine, tenant), self._settings.deadline)
        self._permits.add(permit)
        try:
            with permit.cancellation:
                yield permit
        finally:
            permit.lift_deadline()
            permit.engine.close()
            for model in permit.leases:
                self._registry.release(model)
            self._sentences -= permit.sentences
            self._permits.remove(permit)

    def check_room(self, sentences: int = 1) -> None:
        """An idle server has room for any request."""
        if self._sentences and self._sentences + sentences > self._settings.max_sentences_in_flight:
            raise TranslationError("overloaded", "Too many sentences are in flight; try again.")

    async def reserve(self, permit: Permit, sentences: int, models: Iterable[str]) -> None:
        """Room for the sentences, and a lease on each model."""
        self.check_room(sentences)
        self._sentences += sentences
        permit.sentences += sentences
        for model in models:
            await self._registry.lease(model)
            permit.leases.append(model)

    async def cancel_all(self, error: TranslationError) -> None:
        """Returns once they have ended."""
        for permit in self._permits:
            permit.cancellation.cancel(error)
        while self._permits:
            await asyncio.sleep(0)

"""Admits a request: its share of the server, its deadline, and the one way to cancel it."""

import asyncio
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from dragoman.model.search.query import Query
from dragoman.service.concurrency import Cancellation
from dragoman.service.engine.messages import Update
from dragoman.service.errors import TranslationError, too_many_texts
from dragoman.service.settings import Settings
from dragoman.service.tenants.account import Account, Caller, Notification
from dragoman.service.tenants.link import Link


class Permit:
    """All that an admitted request holds, and its way to the engine."""

    def __init__(self, link: Link, caller: Caller, deadline: float | None) -> None:
        self.cancellation = Cancellation()
        self._link = link
        self._caller = caller
        self._is_counted = False
        self._inbox = asyncio.Queue[Notification]()
        self._ticket = link.open_ticket(self._inbox.put_nowait)
        self._timer: asyncio.TimerHandle | None = None
        if deadline is not None:
            message = f"The request took over {deadline:g} seconds; send less."
            error = TranslationError("deadline_exceeded", message)
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(deadline, self.cancellation.cancel, error)

    async def reserve(self, sentences: int, characters: int, models: Collection[str]) -> None:
        """Quota, room for the sentences, and a lease on each model."""
        ticket, caller = self._ticket, self._caller
        if not await self._link.ask(Account.reserve, ticket, caller, sentences, characters, models):
            await self._link.wait_for(Account.wait_for_models, models)

    def submit(self, model: str, queries: dict[int, Query]) -> None:
        """`queries` are by the number that their updates will carry."""
        self._link.tell(Account.submit, self._ticket, self._caller, model, queries)

    async def receive(self) -> list[Update]:
        """All updates that have come, and at least one."""
        updates: list[Update] = []
        while not (updates and self._inbox.empty()):
            message = await self._inbox.get()
            if isinstance(message, TranslationError):
                raise message
            updates += message
        return updates

    def count_usage(self) -> None:
        """Once, however often it is called. A job is counted when its result is stored."""
        if not (self._is_counted or self._caller.is_job):
            self._is_counted = True
            self._link.tell(Account.count_usage, self._ticket, self._caller.tenant)

    def lift_deadline(self) -> None:
        if self._timer is not None:
            self._timer.cancel()

    def close(self) -> None:
        self.lift_deadline()
        self._link.close_ticket(self._ticket)


class Admission:
    """This process's requests in flight."""

    def __init__(self, link: Link, settings: Settings) -> None:
        self._link = link
        self._settings = settings
        self._permits: set[Permit] = set()

    @contextmanager
    def admit(self, texts: int, caller: Caller) -> Iterator[Permit]:
        """However the block ends, all that the permit holds is given back."""
        if texts > self._settings.max_texts:
            raise too_many_texts(self._settings.max_texts)
        permit = Permit(self._link, caller, None if caller.is_job else self._settings.deadline)
        self._permits.add(permit)
        try:
            with permit.cancellation:
                yield permit
        finally:
            permit.close()
            self._permits.remove(permit)

    async def cancel_all(self, error: TranslationError) -> None:
        """Returns once they have ended."""
        for permit in self._permits:
            permit.cancellation.cancel(error)
        while self._permits:
            await asyncio.sleep(0)

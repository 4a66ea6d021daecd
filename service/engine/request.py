"""One request's dealings with the engine."""

import itertools

from dragoman.model.search.query import Query
from dragoman.service.engine.client import EngineClient, Inbox
from dragoman.service.engine.messages import Failure, Submit, Update
from dragoman.service.engine.supervisor import EngineSupervisor
from dragoman.service.errors import TranslationError

FAILURES = {
    "out_of_memory": "The server ran out of memory; try again, or send less at once.",
    "internal_error": "The engine failed; the server's log has the cause.",
    "not_ready": "The engine is being started again; try again shortly.",
}
_numbers = itertools.count()


class EngineRequest:
    def __init__(self, engine: EngineSupervisor, tenant: str) -> None:
        self._engine = engine
        self._tenant = tenant
        self._number = next(_numbers)
        self._inbox = Inbox()
        self._client: EngineClient | None = None  # The engine that has the first queries gets all.

    def submit(self, model: str, queries: dict[int, Query]) -> None:
        """`queries` are by the number that their updates will carry."""
        self._client = self._client or self._engine.client
        self._client.submit(Submit(self._number, self._tenant, model, queries), self._inbox)

    async def receive(self) -> list[Update]:
        """All updates that have come, and at least one."""
        updates: list[Update] = []
        while not (updates and self._inbox.empty()):
            message = await self._inbox.get()
            if isinstance(message, Failure):
                raise TranslationError(message.code, FAILURES[message.code])
            updates += message
        return updates

    def close(self) -> None:
        """Frees the rows of any sentences that are unanswered."""
        if self._client is not None:
            self._client.release(self._number)

"""One request's dealings with the engine."""

import itertools
from collections.abc import Callable

from dragoman.model.errors import NotFiniteError
from dragoman.model.search.query import Query
from dragoman.service.engine.client import EngineClient
from dragoman.service.engine.messages import Failure, FailureKind, Submit, Update
from dragoman.service.errors import Code, TranslationError

FAILURES: dict[FailureKind, tuple[Code, str]] = {
    "out_of_memory": (
        "out_of_memory",
        "The server ran out of memory; try again, or send less at once.",
    ),
    "not_finite": ("internal_error", NotFiniteError.MESSAGE),
    "internal_error": ("internal_error", "The engine failed; the server's log has the cause."),
    "not_ready": ("not_ready", "The engine is being started again; try again shortly."),
}
_numbers = itertools.count()


def error_for(kind: FailureKind) -> TranslationError:
    return TranslationError(*FAILURES[kind])


class EngineRequest:
    """The engine that gets its first queries gets all, even if it has ended meanwhile."""

    def __init__(
        self,
        engine: EngineClient,
        tenant: str,
        is_job: bool,
        notify: Callable[[list[Update] | TranslationError], None],
    ) -> None:
        self._engine = engine
        self._tenant = tenant
        self._is_job = is_job
        self._notify = notify
        self._number = next(_numbers)

    def submit(self, model: str, queries: dict[int, Query]) -> None:
        submit = Submit(self._number, self._tenant, model, queries, self._is_job)
        self._engine.submit(submit, self._receive)

    def close(self) -> None:
        """Frees the rows of any sentences that are unanswered."""
        self._engine.release(self._number)

    def _receive(self, message: list[Update] | Failure) -> None:
        self._notify(error_for(message.kind) if isinstance(message, Failure) else message)

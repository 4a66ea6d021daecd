"""What the pipeline adds to an HTTP request's line in the access log. None of it is text."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_current = ContextVar["AccessNote | None"]("access note", default=None)


class AccessNote:
    """The sum of all that one HTTP request has had the pipeline do."""

    def __init__(self) -> None:
        self.models: dict[str, str] = {}  # Their versions, by name.
        self.languages: set[str] = set()  # Pairs, as en:de.
        self.counts = Counter[str]()
        self.queue_ms: float | None = None  # Only once there is an answer.
        self.warnings: set[str] = set()  # Their codes.

    def fields(self) -> dict[str, Any]:
        """Returns the log's fields, or none if no translation was begun."""
        if not self.counts:
            return {}
        fields = {
            "models": list(self.models),
            "model_versions": list(self.models.values()),
            "languages": sorted(self.languages),
            **self.counts,
        }
        if self.queue_ms is not None:
            fields |= {"queue_ms": self.queue_ms, "warnings": sorted(self.warnings)}
        return fields


@contextmanager
def taking_note() -> Iterator[AccessNote]:
    """Gives the note that `current_note` returns within the block, and in tasks started there."""
    token = _current.set(note := AccessNote())
    try:
        yield note
    finally:
        _current.reset(token)


def current_note() -> AccessNote | None:
    return _current.get()

"""What the store takes and gives. Importing this does not import SQLAlchemy."""

import re
import time
import uuid
from datetime import UTC, datetime
from typing import NamedTuple

from dragoman.model.backends.options import MEGABYTE
from dragoman.service.errors import TranslationError

MAX_STORED_TERMS = 100_000  # Of one dictionary.
MAX_STORED_EXAMPLES, MAX_MEMORY_MEGABYTES = 500_000, 200  # Of one translation memory.
_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Dictionary(NamedTuple):
    """A glossary's terms for one pair."""

    source: str
    target: str
    terms: dict[str, str]


class DictionaryInfo(NamedTuple):
    """A stored dictionary, without its terms."""

    source: str
    target: str
    term_count: int
    revision: str  # A new one for each change, so that compiled terms are never out of date.


class GlossaryInfo(NamedTuple):
    """A stored glossary, without its terms."""

    id: str
    name: str
    created: datetime
    dictionaries: list[DictionaryInfo]


class MemoryInfo(NamedTuple):
    """A stored translation memory, without its examples."""

    id: str
    name: str
    source: str
    target: str
    created: datetime
    example_count: int
    batch_count: int
    size: int  # In bytes.


class NewJob(NamedTuple):
    owner: str
    name: str
    target: str
    models: str  # A digest of the names and versions of those that the accepting server has.
    files: dict[str, bytes]


class Claim(NamedTuple):
    """The right to run a job, for as long as it is renewed."""

    job: str
    token: str
    owner: str
    created: float
    failures: int  # Earlier attempts that ended with their process or with the server's own error.


class Totals(NamedTuple):
    """What an owner has used."""

    characters: int = 0
    requests: int = 0

    def plus(self, other: "Totals") -> "Totals":
        return Totals(self.characters + other.characters, self.requests + other.requests)


class KeyName(NamedTuple):
    """A name that a key has had."""

    digest: str  # In hex.
    owner: str


class RateWindow(NamedTuple):
    """The requests that count against an owner's rate limit."""

    seconds: float  # For which each counts.
    requests: list[tuple[float, int]]  # A time and a count, oldest first.


def new_id() -> str:
    return str(uuid.uuid4())


def check_id(given: str, if_unknown: TranslationError) -> None:
    """Raises `if_unknown` for what cannot be an id, as the database refuses some characters."""
    if not _ID.fullmatch(given):
        raise if_unknown


def check_term_count(count: int) -> None:
    """Refuses more terms than one dictionary may hold."""
    if count > MAX_STORED_TERMS:
        message = f"A glossary holds at most {MAX_STORED_TERMS} terms for each pair."
        raise TranslationError("too_large", message)


def check_memory_size(examples: int, size: int) -> None:
    """Refuses more examples, or more bytes of them, than one translation memory may hold."""
    if examples > MAX_STORED_EXAMPLES or size > MAX_MEMORY_MEGABYTES * MEGABYTE:
        limits = f"{MAX_STORED_EXAMPLES} examples and {MAX_MEMORY_MEGABYTES} MB"
        raise TranslationError("too_large", f"A translation memory holds at most {limits}.")


def as_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def this_month() -> str:
    """Returns the month in UTC, as 2026-12."""
    return time.strftime("%Y-%m", time.gmtime())

"""Why a database cannot be used: an `OSError` for the log, and its refusal for clients."""

from dragoman.service.errors import TranslationError

RETRY_SECONDS, FULL_RETRY_SECONDS = 5, 10


class UnreachableError(OSError):
    """The database cannot be used just now."""


class DiskFullError(UnreachableError):
    """The database's disk has no room for a write."""


class HeldElsewhereError(UnreachableError):
    """Another server holds the default database."""


class NewerSchemaError(OSError):
    """A later release has migrated the database."""

    def __init__(self, database: str, found: str, known: str) -> None:
        super().__init__(
            f"The database {database} has schema version {found}, from a newer Dragoman; this one "
            f"knows up to version {known}. Upgrade, or change --database."
        )


class StoreFullError(TranslationError):
    """Tells a client that the disk is full. A smaller write, or one that deletes, may succeed."""


def unavailable(cause: OSError | None = None) -> TranslationError:
    """Returns what a client is told, which names no path or address."""
    if isinstance(cause, DiskFullError):
        message = (
            "The disk of the server's database is full, or refuses writes. Deleting jobs or "
            "glossaries makes room."
        )
        return StoreFullError("store_unavailable", message, FULL_RETRY_SECONDS)
    if isinstance(cause, HeldElsewhereError):
        message = (
            "Another server holds the default database, which glossaries, jobs and usage need. "
            "Stop that one, or start this one with a --database of its own."
        )
    else:
        message = (
            "Glossaries, jobs and usage need the server's --database, which cannot be used just "
            "now; try again. The server's log has the cause."
        )
    return TranslationError("store_unavailable", message, RETRY_SECONDS)


def wrong_url(why: str) -> TranslationError:
    """Returns the error for a wrong --database. It never repeats the URL, with its password."""
    return TranslationError("invalid_request", f"--database {why}.")

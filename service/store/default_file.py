"""The database of a server that is given none, which one server at a time may hold.

Two that happen to run as the same user must not see each other's glossaries or run each other's
jobs. Servers that are meant to share say so with `--database`.
"""

import fcntl
import os
from pathlib import Path

import platformdirs

from dragoman.service.store.failures import HeldElsewhereError, UnreachableError


def default_path() -> Path:
    return platformdirs.user_data_path("dragoman") / "dragoman.db"


class DefaultFileLock:
    """A lock on the default file, which the main process takes for the whole server.

    The system frees it if that process dies.
    """

    def __init__(self) -> None:
        self._descriptor: int | None = None

    async def take(self) -> None:
        """Takes the lock, or raises at once."""
        if self._descriptor is not None:
            return
        path = default_path()
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            # Not the database itself: closing any descriptor of that would drop SQLite's own locks.
            descriptor = os.open(f"{path}-lock", os.O_RDWR | os.O_CREAT, 0o600)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                os.close(descriptor)
                raise
        except BlockingIOError:
            raise HeldElsewhereError(f"Another server holds {path}.") from None
        except OSError as error:
            raise UnreachableError(str(error)) from None
        self._descriptor = descriptor

    def release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

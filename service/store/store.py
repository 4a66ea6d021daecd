"""One process's way to the database, from the event loop.

SQLAlchemy is imported at the first use, so a server that stores nothing does not pay for it.
"""

import asyncio
import fcntl
import logging
import os
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias, TypeVar

import platformdirs

from dragoman.service.errors import TranslationError
from dragoman.service.store.failures import (
    DiskFullError,
    HeldElsewhereError,
    NewerSchemaError,
    UnreachableError,
    unavailable,
)

if TYPE_CHECKING:
    from dragoman.service.store.database import Database, Transaction

log = logging.getLogger(__name__)
T = TypeVar("T")
Work: TypeAlias = Callable[["Transaction"], T]  # It runs on a thread.
Access: TypeAlias = Literal["read", "write", "remove"]
THREADS = 4
WAIT_SECONDS = 30  # For a thread and the transaction together.
# On a nearly full disk small writes succeed between the large ones that fail, so it counts as
# full until none has failed for this long.
FULL_FOR_SECONDS = 60


def default_path() -> Path:
    return platformdirs.user_data_path("dragoman") / "dragoman.db"


class DefaultFileLock:
    """A lock on the database of a server that is given none. The main process takes it.

    Two servers that happen to run as the same user must not see each other's glossaries or run each
    other's jobs. Those that are meant to share say so with `--database`. The system frees the lock
    if its process dies.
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


class StoreHealth:
    """Whether the database works, as its transactions show. An outage logs each cause once."""

    def __init__(self) -> None:
        self.fault: OSError | None = None
        self.awaits_write = False  # Reads work on a full or read-only disk, and so prove nothing.
        self.last_write_refusal: TranslationError | None = None  # None if that write succeeded.
        self._full_until = 0.0
        self._logged: set[str] = set()  # The causes of this outage.

    def note_failure(self, cause: OSError, writes: bool) -> None:
        """Marks the database as down, and logs a cause that is new."""
        if (message := str(cause) or "No answer.") not in self._logged:
            self._logged.add(message)
            log.error("The database cannot be used; see --database: %s", message)
        self.fault = cause
        if writes and not isinstance(cause, HeldElsewhereError):
            self.awaits_write, self.last_write_refusal = True, unavailable(cause)
        if isinstance(cause, DiskFullError):
            self._full_until = time.monotonic() + FULL_FOR_SECONDS

    def note_success(self, has_written: bool) -> None:
        """Marks the database as up again, if this success proves that the fault is over."""
        if has_written:
            self.last_write_refusal = None
        is_proof = (has_written or not self.awaits_write) and time.monotonic() > self._full_until
        if self.fault and is_proof:
            self.fault, self.awaits_write = None, False
            self._logged.clear()
            log.info("The database can be used again.")


class Store:
    """Runs functions as transactions on threads. Any failure is raised as `store_unavailable`."""

    def __init__(self, url: str | None, hold: Callable[[], Awaitable[None]] | None = None) -> None:
        """Uses the database at `url`, or else the default file.

        A server's process gives `hold`, which takes the default file for that server or raises. It
        is called before the file is first used.
        """
        self.health = StoreHealth()
        self._location = url or default_path()
        self._hold = None if url else hold
        self._threads = ThreadPoolExecutor(THREADS, "store")
        self._database: Database | None = None
        self._opening = threading.Lock()

    @property
    def is_up(self) -> bool:
        return self.health.fault is None

    @property
    def exists(self) -> bool:
        """Whether there is a database yet. The default file is made by the first `add`."""
        with suppress(OSError):
            return not isinstance(self._location, Path) or self._location.exists()
        return False

    async def check(self) -> None:
        """Connects, and raises for a wrong URL or a newer schema.

        A database that is down is only noted, as it may yet come up.
        """
        if self.exists:
            try:
                await self._on_thread(lambda _: None, "read")
            except UnreachableError as error:
                self.health.note_failure(error, writes=False)

    async def hold(self) -> None:
        """Takes the default database for this server, or raises what a client is to be told."""
        with self._noting_health("read"):
            await self._take_hold()

    async def read(self, work: Work[T]) -> T:
        """Runs work that only reads."""
        return await self._run(work, "read")

    async def add(self, work: Work[T]) -> T:
        """Runs work that stores something new, and makes the default file if need be."""
        return await self._run(work, "write")

    async def change(self, work: Work[T]) -> T:
        """Runs work that changes what is already stored."""
        return await self._run(work, "write" if self.exists else "read")

    async def remove(self, work: Work[T]) -> T:
        """Runs work that deletes. On a full disk it may use the room that is kept for this."""
        return await self._run(work, "remove" if self.exists else "read")

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        if self._database:
            self._database.close()

    async def _run(self, work: Work[T], access: Access) -> T:
        with self._noting_health(access):
            async with asyncio.timeout(WAIT_SECONDS):
                return await self._on_thread(work, access)

    @contextmanager
    def _noting_health(self, access: Access) -> Iterator[None]:
        try:
            yield
        except (UnreachableError, NewerSchemaError, TimeoutError) as error:
            self.health.note_failure(error, writes=access != "read")
            raise unavailable(error) from None
        if self.exists:
            self.health.note_success(has_written=access == "write")

    async def _take_hold(self) -> None:
        if self._hold:
            await self._hold()
            self._hold = None

    async def _on_thread(self, work: Work[T], access: Access) -> T:
        if uses_file := access != "read" or self.exists:
            await self._take_hold()
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._threads, self._transact, work, access, uses_file)

    def _transact(self, work: Work[T], access: Access, uses_file: bool) -> T:
        with self._opening:
            from dragoman.service.store.database import Database, run_on_empty

            self._database = self._database or Database(self._location)
        if not uses_file:
            return run_on_empty(work)
        if access == "remove":
            return self._database.remove(work)
        return self._database.run(work, writes=access == "write")

"""One process's way to the database, from the event loop.

SQLAlchemy is imported at the first use, so a server that stores nothing does not pay for it.
"""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeVar

import platformdirs

from dragoman.service.errors import TranslationError
from dragoman.service.store.failures import NewerSchemaError, UnreachableError

if TYPE_CHECKING:
    from dragoman.service.store.database import Database, Transaction

log = logging.getLogger(__name__)

T = TypeVar("T")
Work: TypeAlias = Callable[["Transaction"], T]  # It runs on a thread.
THREADS = 4
WAIT_SECONDS = 30  # For a thread and the transaction together.
RETRY_SECONDS = 5
UNAVAILABLE = (
    "Glossaries and jobs need the server's database, which cannot be used just now; try again. "
    "The server's log has the cause."
)


class Store:
    def __init__(self, url: str | None) -> None:
        self.is_up = True  # As far as the last transaction showed.
        self._location = url or platformdirs.user_data_path("dragoman") / "dragoman.db"
        self._threads = ThreadPoolExecutor(THREADS, "store")
        self._database: Database | None = None
        self._opening = threading.Lock()

    @property
    def exists(self) -> bool:
        """The default file is made when the first thing is added."""
        with suppress(OSError):
            return not isinstance(self._location, Path) or self._location.exists()
        return False

    async def check(self) -> None:
        """Raises for a wrong URL or a newer schema. A database that is down may yet come up."""
        if self.exists:
            try:
                await self._on_thread(lambda _: None, writes=False)
            except UnreachableError as error:
                self._note_down(error)

    async def read(self, work: Work[T]) -> T:
        return await self._run(work, writes=False)

    async def change(self, work: Work[T]) -> T:
        """For what is already stored."""
        return await self._run(work, writes=self.exists)

    async def add(self, work: Work[T]) -> T:
        return await self._run(work, writes=True)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        if self._database:
            self._database.close()

    async def _run(self, work: Work[T], writes: bool) -> T:
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                result = await self._on_thread(work, writes)
        except (UnreachableError, NewerSchemaError, TimeoutError) as error:
            self._note_down(error)
            raise TranslationError("store_unavailable", UNAVAILABLE, RETRY_SECONDS) from None
        if not self.is_up and self.exists:
            self.is_up = True
            log.info("The database can be used again.")
        return result

    async def _on_thread(self, work: Work[T], writes: bool) -> T:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._threads, self._transact, work, writes)

    def _transact(self, work: Work[T], writes: bool) -> T:
        with self._opening:
            from dragoman.service.store.database import Database, run_on_empty

            self._database = self._database or Database(self._location)
        return self._database.run(work, writes) if writes or self.exists else run_on_empty(work)

    def _note_down(self, error: OSError) -> None:
        if self.is_up:
            self.is_up = False
            log.error("The database cannot be used; see --database: %s", str(error) or "No answer.")

"""Connections to a database whose schema is kept up to date, and transactions. All this blocks."""

import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    column,
    create_engine,
    event,
    func,
    inspect,
    make_url,
    select,
    table,
)
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from dragoman.service.store import tables
from dragoman.service.store.failures import (
    DiskFullError,
    NewerSchemaError,
    UnreachableError,
    wrong_url,
)
from dragoman.service.store.glossaries import GlossaryStore
from dragoman.service.store.jobs import JobQueue, JobStore
from dragoman.service.store.memories import MemoryStore
from dragoman.service.store.usage import UsageStore

T = TypeVar("T")
MIGRATION_LOCK = 0x647261676F6D616E  # Any number that no other program takes.
# SQLite reports a quota and a limit on files' sizes as a failed write.
SQLITE_FULL, POSTGRESQL_FULL = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE), "53100"
_ALEMBIC = threading.Lock()  # It keeps its context in globals.
RESERVE_BYTES = 4 * 2**20  # Deleting one chunk of a job's file takes about half of this.
RESERVE_RETRY_SECONDS = 60
LOCK_SECONDS = 10
EXAMPLES = "sqlite:///dragoman.db or postgresql://USER:PASSWORD@HOST/DATABASE"


class Transaction:
    """What a function that the store runs is given: one object for each kind of thing."""

    def __init__(self, connection: Connection) -> None:
        self.glossaries = GlossaryStore(connection)
        self.memories = MemoryStore(connection)
        self.jobs = JobStore(connection)
        self.queue = JobQueue(connection)
        self.usage = UsageStore(connection)


class Database:
    """A pool of connections. The first transaction migrates the schema."""

    def __init__(self, location: str | Path) -> None:
        self._engine = engine_for(location)
        self._is_migrated = False
        is_file = self._engine.dialect.name == "sqlite"
        self._reserve = DiskReserve(str(self._engine.url.database)) if is_file else None

    def run(self, work: Callable[[Transaction], T], writes: bool) -> T:
        """Runs the work as one transaction. A failure of the database becomes an `OSError`."""
        try:
            if not self._is_migrated:
                self._migrate()
                self._is_migrated = True
            with self._begin(writes) as connection:
                result = work(Transaction(connection))
        except NewerSchemaError:
            raise
        except DBAPIError as error:
            raise _fault_of(error) from None
        except (SQLAlchemyError, OSError) as error:
            cause = error if isinstance(error, OSError) else type(error).__name__
            raise UnreachableError(str(cause)) from None
        if writes and self._reserve:
            self._reserve.restore()
        return result

    def remove(self, work: Callable[[Transaction], T]) -> T:
        """Runs work that deletes, and on a full disk gives up the reserve for it."""
        try:
            return self.run(work, writes=True)
        except DiskFullError:
            if not self._reserve:
                raise
            self._reserve.give_up()
            return self.run(work, writes=True)

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _begin(self, writes: bool) -> Iterator[Connection]:
        with self._engine.connect() as own, own.execution_options(writes=writes).begin():
            yield own

    def _migrate(self) -> None:
        with self._begin(writes=False) as connection:
            if self._is_current(connection):
                return
        from alembic import command, config

        with _ALEMBIC, self._begin(writes=True) as connection:
            if connection.dialect.name == "postgresql":  # Replicas start together.
                connection.execute(select(func.pg_advisory_xact_lock(MIGRATION_LOCK)))
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", f"{__package__}:migrations")
            command.upgrade(settings, "head")

    def _is_current(self, connection: Connection) -> bool:
        if not inspect(connection).has_table(tables.VERSION_TABLE):
            return False
        versions = table(tables.VERSION_TABLE, column("version_num"))
        found = str(connection.scalar(select(versions.c.version_num)) or "0")
        if not found.isdecimal() or int(found) > int(tables.VERSION):
            raise NewerSchemaError(self._engine.url.database or "", found, tables.VERSION)
        return found == tables.VERSION


def run_on_empty(work: Callable[[Transaction], T]) -> T:
    """Runs the work on empty tables in memory, in place of a database that is not made yet."""
    engine = create_engine("sqlite://")
    try:
        with engine.begin() as connection:
            tables.metadata.create_all(connection)
            return work(Transaction(connection))
    finally:
        engine.dispose()


def _fault_of(error: DBAPIError) -> UnreachableError:
    cause = str(error.orig).partition("\n")[0]  # PostgreSQL's further lines may quote a row.
    is_full = (
        getattr(error.orig, "sqlite_errorcode", None) in SQLITE_FULL
        or getattr(error.orig, "sqlstate", None) == POSTGRESQL_FULL
    )
    return DiskFullError(f"Its disk has no room ({cause}).") if is_full else UnreachableError(cause)


class DiskReserve:
    """Room on the disk that is kept for deleting.

    SQLite copies all that a transaction changes into a journal first, so on a full disk it could
    not even delete. A file beside the database holds that room until it is needed.
    """

    def __init__(self, database: str) -> None:
        self._path = Path(f"{database}-reserve")
        self._next_try = 0.0

    def restore(self) -> None:
        """Makes the file if it is missing and the disk has room for it."""
        if time.monotonic() < self._next_try:
            return
        try:
            if (
                not self._path.exists()
                and shutil.disk_usage(self._path.parent).free > RESERVE_BYTES
            ):
                with self._path.open("xb") as file:
                    file.write(os.urandom(RESERVE_BYTES))  # Zeros may be compressed away.
        except FileExistsError:
            pass  # Another process has made it.
        except OSError:
            self.give_up()
            self._next_try = time.monotonic() + RESERVE_RETRY_SECONDS

    def give_up(self) -> None:
        """Deletes the file, which frees its room."""
        with suppress(OSError):
            self._path.unlink()


def engine_for(location: str | Path) -> Engine:
    """Returns an engine, which connects only when it is used."""
    if isinstance(location, Path):
        return _sqlite(URL.create("sqlite", database=str(location)))
    try:
        kinds = {"sqlite": _sqlite, "postgresql": _postgresql, "postgres": _postgresql}
        return kinds[location.partition("://")[0]](location)
    except (ArgumentError, KeyError, ValueError):
        raise wrong_url(f"is no URL that can be used; write {EXAMPLES}") from None


def _sqlite(location: str | URL) -> Engine:
    url = make_url(location)
    if url.database in (None, "", ":memory:"):
        raise wrong_url("needs a file's name, as in sqlite:///dragoman.db")
    path = Path(str(url.database)).expanduser()
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": LOCK_SECONDS, "isolation_level": None},
        hide_parameters=True,
    )

    @event.listens_for(engine, "do_connect")
    def create(*_: Any) -> None:
        if not path.exists():
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            path.touch(0o600)  # It holds users' documents.

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")
        if not path.stat().st_size:
            connection.execute("PRAGMA auto_vacuum = FULL")  # The file shrinks as jobs expire.

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A transaction that has read cannot wait for the right to write, so it takes that first.
        writes = connection.get_execution_options().get("writes")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")

    return engine


def _postgresql(url: str) -> Engine:
    try:
        from dragoman.service.store.postgresql import postgresql_engine
    except ImportError:
        raise wrong_url("needs the package psycopg; install dragoman[postgresql]") from None
    return postgresql_engine(url)

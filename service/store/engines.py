"""From a URL to SQLAlchemy's engine, for each kind of database."""

import logging
import ssl
from collections.abc import Callable
from pathlib import Path
from sqlite3 import Connection as SqliteConnection
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from dragoman.service.errors import TranslationError

TIMEOUT_SECONDS = 10  # For a lock, a connection or an answer.
EXAMPLES = "sqlite:///dragoman.db or postgresql://USER:PASSWORD@HOST/DATABASE"


def engine_for(location: str | Path) -> Engine:
    """It connects only when it is used."""
    if isinstance(location, Path):
        return _sqlite(URL.create("sqlite", database=str(location)))
    try:
        url = make_url(location)
        return _KINDS[url.get_backend_name()](url)
    except (ArgumentError, KeyError, ValueError):
        raise _wrong(f"is no URL that can be used; write {EXAMPLES}") from None


def _sqlite(url: URL) -> Engine:
    if url.database in (None, "", ":memory:"):
        raise _wrong("needs a file's name, as in sqlite:///dragoman.db")
    path = Path(str(url.database)).expanduser()
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": TIMEOUT_SECONDS, "isolation_level": None},
        hide_parameters=True,
    )

    @event.listens_for(engine, "do_connect")
    def create(*_: Any) -> None:
        if not path.exists():
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            path.touch(0o600)  # It holds users' documents.

    @event.listens_for(engine, "connect")
    def configure(connection: SqliteConnection, _: Any) -> None:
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


def _postgresql(url: URL) -> Engine:
    arguments: dict[str, Any] = {}
    if "+" not in url.drivername or url.drivername.endswith("+pg8000"):
        arguments = _pg8000_arguments({name: str(value) for name, value in url.query.items()})
        url = url.set(drivername="postgresql+pg8000", query={})
    # The pool logs a traceback for each broken connection that it closes. The store logs the cause.
    logging.getLogger("sqlalchemy.pool").setLevel(logging.CRITICAL)
    try:
        return create_engine(url, connect_args=arguments, pool_pre_ping=True, hide_parameters=True)
    except ImportError as error:
        raise _wrong(f"needs the package {error.name}; install dragoman[postgresql]") from None


def _pg8000_arguments(query: dict[str, str]) -> dict[str, Any]:
    """Providers give URLs with the options of PostgreSQL's own library."""
    arguments: dict[str, Any] = {
        "timeout": float(query.pop("connect_timeout", 0)) or TIMEOUT_SECONDS,
        "application_name": query.pop("application_name", "dragoman"),
        "unix_sock": query.pop("unix_sock", None),
    }
    mode, authority = query.pop("sslmode", "prefer"), query.pop("sslrootcert", None)
    unverified = {"disable": False, "allow": None, "prefer": None, "require": True}
    if mode in unverified:
        arguments["ssl_context"] = unverified[mode]
    elif mode in ("verify-ca", "verify-full"):
        try:
            context = ssl.create_default_context(
                cafile=None if authority == "system" else authority
            )
        except OSError as error:
            raise _wrong(f"has an sslrootcert that cannot be read: {error}") from None
        context.check_hostname = mode == "verify-full"
        arguments["ssl_context"] = context
    else:
        raise _wrong("has an unknown sslmode")
    if query:
        raise _wrong(f"has the option {min(query)}, which the driver lacks; leave it out")
    return arguments


def _wrong(why: str) -> TranslationError:
    """It never repeats the URL, which may hold a password."""
    return TranslationError("invalid_request", f"--database {why}.")


_KINDS: dict[str, Callable[[URL], Engine]] = {
    "sqlite": _sqlite,
    "postgresql": _postgresql,
    "postgres": _postgresql,
}

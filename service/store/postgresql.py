"""PostgreSQL through libpq, which alone reads the URL, the PG variables and the TLS settings."""

import logging
import os
import re
import ssl
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import URL, Engine, create_engine

from dragoman.service.store.failures import wrong_url

T = TypeVar("T")
CONNECT_SECONDS, ANSWER_SECONDS = 10, 20
ESCAPES = "in a user's name or a password, write @ as %40, / as %2F and % as %25"


class _ImpatientConnection(psycopg.Connection[Any]):
    """A connection that gives up on a server that does not answer.

    libpq would wait for ever on one that has frozen, which would use up the store's threads.
    """

    def wait(self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        try:
            return super().wait(gen, interval, timeout or ANSWER_SECONDS)
        except psycopg.errors._WaitTimeout:
            self.close()
            raise psycopg.OperationalError(f"No answer in {ANSWER_SECONDS} seconds.") from None


def postgresql_engine(url: str) -> Engine:
    """Returns an engine whose connections libpq makes from the URL."""
    options = _parse(url)
    options["client_encoding"] = "utf8"
    options.setdefault("fallback_application_name", "dragoman")
    if "PGCONNECT_TIMEOUT" not in os.environ:
        options.setdefault("connect_timeout", CONNECT_SECONDS)
    _locate_system_authorities()
    # The pool logs a traceback for each broken connection that it closes. The store logs the cause.
    logging.getLogger("sqlalchemy.pool").setLevel(logging.CRITICAL)
    user, password, host, database = map(options.get, ("user", "password", "host", "dbname"))
    return create_engine(
        URL.create("postgresql+psycopg", user, password, host, database=database),  # For messages.
        # Prepared statements do not survive a pooler such as PgBouncer.
        creator=lambda: _ImpatientConnection.connect(prepare_threshold=None, **options),
        pool_pre_ping=True,
        hide_parameters=True,
    )


def _parse(url: str) -> dict[str, Any]:
    """Returns the URL's options. It rewords libpq's errors, which would quote the password."""
    try:
        options = conninfo_to_dict(url)
    except psycopg.ProgrammingError as error:
        if unknown := re.match(r'invalid URI query parameter: "(\w+)"', str(error)):
            raise wrong_url(f"has the option {unknown[1]}, which libpq does not know") from None
        raise wrong_url(f"is no postgresql:// URL that libpq can read; {ESCAPES}") from None
    # An unescaped password spills into the host or the port, which a failed connection would log.
    host, port, database = (str(options.get(name, "")) for name in ("host", "port", "dbname"))
    has_spilt = "@" in host[1:] or ("@" in database and "user" not in options)
    if has_spilt or not re.fullmatch(r"[\d,]*", port):
        raise wrong_url(f"has no valid host and port after postgresql://; {ESCAPES}")
    return options


def _locate_system_authorities() -> None:
    """Makes `sslrootcert=system` work: the driver's own OpenSSL does not know where they are."""
    paths = ssl.get_default_verify_paths()
    if paths.cafile:
        os.environ.setdefault(paths.openssl_cafile_env, paths.cafile)
    if paths.capath:
        os.environ.setdefault(paths.openssl_capath_env, paths.capath)

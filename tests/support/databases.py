"""A PostgreSQL of the tests' own, and fixtures that run a test on each kind of database."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest
import sqlalchemy

from dragoman.service.store.database import engine_for
from tests.support.server import LiveServer, free_port

GLOSSARY = {"name": "a", "source": "en", "target": "de", "entries": {"dibo": "Zug"}}
KEYS = """
[docs]
key = "docs-key"

[support]
key = "support-key"
"""


class Postgres:
    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp())  # It also has the socket.
        self._user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "-U", "dragoman", "--auth=trust", "--no-sync", "-E", "UTF8")
        self.start()

    def put(self, name, content):
        """Writes one of its files, which counts from the next start."""
        (path := self.folder / name).write_text(content)
        path.chmod(0o600)
        if self._user:
            shutil.chown(path, self._user)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder}"
        self._run("pg_ctl", "start", "-o", options, "-l", self.folder / "log")

    def stop(self):
        """As in a crash: connections break, and the next start has to recover."""
        self._run("pg_ctl", "stop", "-m", "immediate")

    def new_database(self):
        base, name = f"postgresql://dragoman@127.0.0.1:{self.port}", f"d{uuid.uuid4().hex}"
        engine = engine_for(f"{base}/postgres")
        with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql(f"CREATE DATABASE {name}")
        engine.dispose()
        return f"{base}/{name}"

    def _run(self, program, *arguments):
        debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{program}"))
        command = [debian[-1] if debian else program, "-D", self.folder, *arguments]
        subprocess.run(command, user=self._user, cwd="/", check=True, stdout=subprocess.DEVNULL)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if (self.folder / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)


def sql(url, statement, **values):
    engine = engine_for(url)
    try:
        with engine.connect() as connection, connection.execution_options(writes=True).begin():
            result = connection.execute(sqlalchemy.text(statement), values)
            return result.all() if result.returns_rows else result.rowcount
    finally:
        engine.dispose()


def bearer(name):
    return {"Authorization": f"Bearer {name}-key"}


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as running:
        yield running


@pytest.fixture(
    scope="session", params=["sqlite", pytest.param("postgresql", marks=pytest.mark.deploy)]
)
def new_database(request, tmp_path_factory):
    """A function that gives the URL of an empty one."""
    if request.param == "postgresql":
        return request.getfixturevalue("postgres").new_database
    return lambda: f"sqlite:///{tmp_path_factory.mktemp('database')}/dragoman.db"


@pytest.fixture(scope="session")
def key_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("keys") / "keys.toml"
    path.write_text(KEYS)
    return path


@pytest.fixture(scope="session")
def stored(folders, new_database, key_file):
    """A server with a database, whose client sends the key of docs."""
    url = new_database()
    flags = "--threads=1", "--database", url, "--keys", key_file, "--model", folders["marian-fr-en"]
    with LiveServer(folders["marian"], *flags) as server:
        server.database = url
        server.client.headers.update(bearer("docs"))
        yield server

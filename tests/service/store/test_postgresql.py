"""URLs, variables and TLS settings mean what they mean to psql."""

import os
import signal
import ssl
import subprocess
from urllib.parse import quote

import pytest
from sqlalchemy.exc import OperationalError

from dragoman.service.store import postgresql
from dragoman.service.store.database import engine_for
from tests.support.databases import Postgres, sql

pytestmark = pytest.mark.deploy

HOW_CONNECTED = """
SELECT concat_ws(' ', CASE WHEN ssl THEN 'tls' ELSE 'plain' END, current_user, client_dn,
    nullif(current_setting('lock_timeout'), '0'))
FROM pg_stat_ssl WHERE pid = pg_backend_pid()
"""
ACCESS = """
local all all trust
host all dragoman 127.0.0.1/32 trust
host all sam 127.0.0.1/32 scram-sha-256
hostssl all client 127.0.0.1/32 cert
"""
PASSWORD = "p@ss/w%rd +ü"


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """Each is its own authority. The server's is for the name localhost, not for its address."""
    folder = tmp_path_factory.mktemp("certificates")
    for name, subject in {"server": "localhost", "other": "other", "client": "client"}.items():
        key = "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", f"{name}.key"
        rest = "-x509", "-nodes", "-subj", f"/CN={subject}", "-out", f"{name}.crt"
        subprocess.run(["openssl", "req", *key, *rest], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def places(postgres, certificates):
    """What the cases' placeholders stand for. `plain` is a server without TLS."""
    with Postgres() as secure:
        url = secure.new_database()
        sql(url, f"CREATE USER sam PASSWORD '{PASSWORD}'")
        sql(url, "CREATE USER client")
        secure.stop()
        for name in ("server.crt", "server.key", "client.crt"):
            secure.put(name, (certificates / name).read_text())
        secure.put("postgresql.auto.conf", "ssl = on\nssl_ca_file = 'client.crt'\n")
        secure.put("pg_hba.conf", ACCESS)
        secure.start()
        yield {
            "plain": f"127.0.0.1:{postgres.port}/postgres",
            "tls": f"127.0.0.1:{secure.port}/postgres",
            "named": f"localhost:{secure.port}/postgres?hostaddr=127.0.0.1",
            "port": secure.port,
            "socket": secure.folder,
            "quoted_socket": quote(str(secure.folder), safe=""),
            "files": certificates,
            "password": PASSWORD,
            "quoted_password": quote(PASSWORD, safe=""),
        }


@pytest.fixture(autouse=True)
def _no_settings_of_the_user_s(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))


def ours(url):
    try:
        return sql(url, HOW_CONNECTED)[0][0]
    except OperationalError:
        return "refused"


def psql(url):
    ran = subprocess.run(["psql", "-wXAtc", HOW_CONNECTED, url], capture_output=True, text=True)
    return ran.stdout.strip() if ran.returncode == 0 else "refused"


# A URL without its scheme, any variables, and how it connects.
CASES = """
dragoman@{tls} -> tls dragoman
dragoman@{plain} -> plain dragoman
dragoman@{tls}?sslmode=disable -> plain dragoman
dragoman@{tls}?sslmode=allow -> plain dragoman
dragoman@{tls}?sslmode=perhaps -> refused
dragoman@{plain}?sslmode=require -> refused
dragoman@{tls}?sslmode=require&sslrootcert={files}/other.crt -> refused
dragoman@{tls}?sslmode=require&sslrootcert={files}/server.crt -> tls dragoman
dragoman@{tls}?sslmode=verify-ca -> refused
dragoman@{tls}?sslmode=verify-ca&sslrootcert={files}/server.crt -> tls dragoman
dragoman@{tls}?sslmode=verify-full&sslrootcert={files}/server.crt -> refused
dragoman@{named}&sslmode=verify-full&sslrootcert={files}/server.crt -> tls dragoman
dragoman@{plain} PGSSLMODE=require -> refused
dragoman@{plain}?sslmode=prefer PGSSLMODE=require -> plain dragoman
dragoman@{named} PGSSLMODE=verify-full PGSSLROOTCERT={files}/other.crt -> refused
dragoman@{named} PGSSLMODE=verify-full PGSSLROOTCERT={files}/server.crt -> tls dragoman
client@{tls} -> refused
client@{tls}?sslcert={files}/client.crt&sslkey={files}/client.key -> tls client /CN=client
sam:{quoted_password}@{tls}?sslmode=require&channel_binding=require -> tls sam
sam:{quoted_password}@{tls}?sslmode=disable&channel_binding=require -> refused
dragoman@{tls}?channel_binding=require -> refused
sam:wrong@{tls} -> refused
{tls} PGUSER=sam PGPASSWORD={password} -> tls sam
dragoman@{tls}?options=-c%20lock_timeout%3D7s -> tls dragoman 7s
dragoman@{tls}?connect_timeout=-1&keepalives=1 -> tls dragoman
dragoman@/postgres?host={socket}&port={port} -> plain dragoman
dragoman@{quoted_socket}:{port}/postgres -> plain dragoman
dragoman@{quoted_socket}:1,{tls} -> tls dragoman
"""


@pytest.mark.parametrize("case", CASES.strip().splitlines())
def test_it_connects_as_psql_does(places, monkeypatch, case):
    given, expected = case.split(" -> ")
    url, *variables = (part.format(**places) for part in given.split())
    for variable in variables:
        monkeypatch.setenv(*variable.split("="))
    assert ours(f"postgresql://{url}") == psql(f"postgresql://{url}") == expected


@pytest.mark.parametrize(
    ("place", "trusted", "expected"),
    [
        ("{named}&", "server", "tls dragoman"),
        ("{named}&", "other", "refused"),
        ("{tls}?", "server", "refused"),
        ("{plain}?", "server", "refused"),
    ],
)
def test_the_system_s_authorities_imply_verify_full(places, monkeypatch, place, trusted, expected):
    """So says libpq's manual from version 16 on; an older psql cannot judge it."""
    paths = ssl.get_default_verify_paths()._replace(cafile=f"{places['files']}/{trusted}.crt")
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: paths)
    monkeypatch.setenv("SSL_CERT_FILE", "")  # So that it is restored afterwards.
    monkeypatch.delenv("SSL_CERT_FILE")
    assert ours(f"postgres://dragoman@{place.format(**places)}sslrootcert=system") == expected


def test_connect_timeout_does_not_limit_a_query(postgres):
    assert sql(f"{postgres.new_database()}?connect_timeout=2", "SELECT 1, pg_sleep(2.5)")[0][0] == 1


def test_a_frozen_server_is_given_up(postgres, monkeypatch):
    engine = engine_for(postgres.new_database())
    with engine.connect() as connection:
        backend = connection.exec_driver_sql("SELECT pg_backend_pid()").scalar()
        os.kill(backend, signal.SIGSTOP)
        try:
            with monkeypatch.context() as patched:
                patched.setattr(postgresql, "ANSWER_SECONDS", 0.2)
                with pytest.raises(OperationalError, match="No answer"):
                    connection.exec_driver_sql("SELECT 1")
        finally:
            os.kill(backend, signal.SIGCONT)
    with engine.connect() as connection:
        assert connection.exec_driver_sql("SELECT 1").scalar() == 1

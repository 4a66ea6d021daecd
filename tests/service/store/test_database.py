"""The schema, the default file, and a database that is down."""

import asyncio
import re
import signal
import subprocess
from pathlib import Path

import pytest
from alembic import command, config
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from dragoman.service.errors import TranslationError
from dragoman.service.store import tables
from dragoman.service.store.database import Database, Transaction, engine_for
from dragoman.service.store.records import Dictionary, NewJob
from dragoman.service.store.store import DefaultFileLock, Store
from tests.support.checkpoints import sentences
from tests.support.databases import GLOSSARY, Postgres, bearer, sql
from tests.support.server import COMMAND, PAIR, LiveServer, wait_until


def test_the_migrations_make_today_s_schema(new_database):
    Database(url := new_database()).run(lambda _: None, writes=True)
    with engine_for(url).connect() as connection:
        options = {"version_table": tables.VERSION_TABLE}
        context = MigrationContext.configure(connection, opts=options)
        assert context.get_current_revision() == tables.VERSION
        assert compare_metadata(context, tables.metadata) == []


def test_schema_1_is_upgraded_with_all_that_it_holds(new_database):
    with engine_for(url := new_database()).begin() as connection:
        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", "dragoman.service.store:migrations")
        command.upgrade(settings, "1")
        old = Transaction(connection)
        glossary = old.glossaries.add("docs", "a", [Dictionary("en", "de", {"dibo": "Zug"})])
        job = old.jobs.add(NewJob("docs", "a.txt", "de", "ours", {"file": b"Baba."}), 2**20)
        old.usage.add_job("2026-12", "docs", 5)

    def contents(db):
        return (
            db.glossaries.terms(glossary.id, "en", "de"),
            db.jobs.chunk(job.id, "file", 0),
            db.usage.of_others("2026-12", "new"),
            db.usage.fullest_windows("new"),
            db.memories.add("docs", "b", "en", "de").example_count,
        )

    found = Database(url).run(contents, writes=True)
    assert found == ({"dibo": "Zug"}, b"Baba.", {"docs": (5, 1)}, {}, 0)


@pytest.mark.slow
def test_a_newer_schema_is_refused_by_name(new_database, folders):
    Database(url := new_database()).run(lambda _: None, writes=True)
    sql(url, "UPDATE dragoman_schema SET version_num = '27'")
    serve = [*COMMAND, "serve", "--port=0", "--model", folders["t5"], "--database", url]
    ended = subprocess.run(serve, capture_output=True, text=True, timeout=60)
    assert ended.returncode == 1
    assert "schema version 27, from a newer Dragoman" in ended.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("dragoman.db", "sqlite:///dragoman.db"),
        ("mysql://me:secret@db/x", "postgresql://"),
        ("postgresql://me:secret@db:port/x", "postgresql://"),
        ("sqlite://", "a file's name"),
        ("postgresql://me:secret@db/x?ssl_mode=require", "the option ssl_mode"),
        ("postgresql://me:secret%@db/x", "%25"),
        ("postgresql://me:a@secret@db/x", "%40"),
        ("postgresql://me:secret/a@db/x", "%2F"),
        ("postgresql://me:1/secret@db/x", "%2F"),
        ("postgresql+other://me:secret@db/x", "postgresql://"),
    ],
)
def test_a_wrong_url_is_explained_without_its_password(url, cause):
    with pytest.raises(TranslationError, match=cause) as refused:
        engine_for(url)
    assert "secret" not in str(refused.value)


@pytest.mark.slow
def test_the_default_file_is_made_by_the_first_thing_that_is_stored(folders):
    with LiveServer(folders["marian"], "--threads=1") as server:
        data = Path(server.data.name)
        server.translate("Baba.")
        assert server.client.get("/v1/usage").json()["characters"] == 5
        assert server.client.get("/v1/glossaries").json() == {"glossaries": []}
        assert server.client.delete("/v1/jobs/a").status_code == 404
        assert not [*data.iterdir()]

        own = server.client.post("/v1/glossaries", json=GLOSSARY).json()["id"]
        assert (data / "dragoman/dragoman.db").stat().st_mode & 0o777 == 0o600
        server.stop()
        with LiveServer(folders["marian"], env={"XDG_DATA_HOME": str(data)}) as again:
            assert again.client.get("/v1/usage").json()["characters"] == 0
            assert again.translate("dibo", glossary_id=own)["translations"][0]["text"] == "Zug"


def test_one_server_at_a_time_holds_the_default_file(tmp_path, monkeypatch, caplog):
    async def names(store):
        return [one.name for one in await store.read(lambda db: db.glossaries.all(""))]

    async def scenario():
        first, second = Store(None, (lock := DefaultFileLock()).take), Store(None, other.take)
        assert await names(second) == []  # There is nothing to hold yet.
        await first.add(lambda db: db.glossaries.add("", "first's", []))
        for use in (second.read, second.add, second.change, second.remove):
            with pytest.raises(TranslationError, match=r"Another server .* --database"):
                await use(lambda _: pytest.fail("It has reached the database."))
        assert await names(Store(None)) == ["first's"]  # The library is no server.
        lock.release()
        assert (await names(second), second.is_up) == (["first's"], True)

    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    other = DefaultFileLock()
    asyncio.run(scenario())
    other.release()
    assert caplog.text.count("Another server holds") == 1


@pytest.mark.slow
def test_a_second_server_translates_and_stores_only_once_the_first_has_ended(
    folders, key_file, tmp_path
):
    model, flags = folders["marian"], ("--threads=1", "--keys", key_file)
    shared = {"XDG_DATA_HOME": str(tmp_path)}
    with LiveServer(model, *flags, env=shared) as old:
        old.client.headers.update(bearer("docs"))
        own = old.client.post("/v1/glossaries", json=GLOSSARY).json()["id"]
        old.process.send_signal(signal.SIGSTOP)
        with LiveServer(model, *flags, "--workers=2", env=shared) as new:
            new.client.headers.update(bearer("docs"))
            try:
                new.translate("Baba.")
                for refused in (
                    new.client.get("/v1/glossaries"),
                    new.client.get("/v1/usage"),
                    new.post("dibo", glossary_id=own),
                    new.client.post("/v1/jobs", data=PAIR, files={"file": ("a.txt", "Baba.")}),
                ):
                    assert refused.status_code == 503
                    assert re.search("Another server .* --database", refused.json()["detail"])
            finally:
                old.process.kill()
            old.process.wait()
            assert new.translate("dibo", glossary_id=own)["translations"][0]["text"] == "Zug"
            assert new.wait_for_job(new.start_job("Baba."))["state"] == "done"
            assert new.client.get("/v1/usage").json()["characters"] == 14


@pytest.mark.slow
def test_where_nothing_is_writable_only_storing_fails(folders, key_file, tmp_path):
    (tmp_path / "a.html").write_text(f"<!-- {'x' * 100_000} --><p>42</p>")
    nowhere = {"XDG_DATA_HOME": "/dev/null/data"}
    with LiveServer(folders["marian"], "--keys", key_file, env=nowhere) as server:
        server.client.headers["Authorization"] = "Bearer docs-key"
        server.translate("Baba.")
        assert server.client.get("/v1/usage").json()["characters"] == 5
        assert server.client.post("/v1/glossaries", json=GLOSSARY).status_code == 503
        flags = "--server", server.url, "--api-key=docs-key", "--to=de", "--file=a.html"
        subprocess.run([*COMMAND, "translate", *flags], cwd=tmp_path, check=True)
        assert server.log.count("The database cannot be used") == 1
        server.process.terminate()
        wait_until(lambda: "The usage of 5 characters could not be saved" in server.log)


@pytest.mark.deploy
def test_while_postgresql_is_down_only_glossaries_and_jobs_fail(endless, tmp_path):
    book, quota = "\n".join(sentences(300)), 100_000
    (tmp_path / "keys.toml").write_text(f'[docs]\nkey = "a"\nmonthly_characters = {quota}')
    with Postgres() as postgres:
        url = postgres.new_database()
        postgres.stop()
        flags = "--threads=1", "--database", url, "--keys", tmp_path / "keys.toml"
        with LiveServer(endless, *flags) as server:  # It also starts without.
            server.client.headers["Authorization"] = "Bearer a"
            assert server.post("1").json()["code"] == "store_unavailable"  # Its count is unknown.
            postgres.start()
            wait_until(lambda: server.post("1" * 50_000).is_success)
            route = server.start_job(book, beam_size=1, max_new_tokens=100)
            wait_until(lambda: server.metric("sentences_running"))
            postgres.stop()

            upload = {"data": PAIR, "files": {"file": ("a.txt", "Baba.")}}
            for refused in (
                server.client.get(route),
                server.client.post("/v1/jobs", **upload),
                server.client.post("/v1/glossaries", json=GLOSSARY),
            ):
                assert (refused.status_code, refused.json()["code"]) == (503, "store_unavailable")
            assert (server.status("/readyz"), server.metric("database_up")) == (200, 0)
            server.translate("1" * 100)
            assert server.post("1" * 50_000).json()["code"] == "quota_exceeded"
            assert server.client.get("/v1/usage").json()["characters"] == 50_100
            wait_until(lambda: server.metric("sentences_in_flight") == 0)

            postgres.start()
            assert server.wait_for_job(route)["state"] == "done"
            total = "SELECT sum(characters), sum(requests) FROM dragoman_usage"
            wait_until(lambda: sql(url, total) == [(50_100 + len(book), 3)])
            assert "Traceback" not in server.log
            assert '"stack"' not in server.log

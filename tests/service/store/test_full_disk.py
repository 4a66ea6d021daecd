"""A database whose disk is full."""

import asyncio
import json
import logging
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dragoman.service.jobs.storing import delete_job
from dragoman.service.store.database import Database
from dragoman.service.store.failures import DiskFullError, StoreFullError, UnreachableError
from dragoman.service.store.records import NewJob
from dragoman.service.store.store import Store, StoreHealth
from tests.support.databases import GLOSSARY, sql
from tests.support.server import LiveServer, wait_until


def test_a_fault_is_logged_once_and_ends_only_with_proof(caplog, monkeypatch):
    caplog.set_level(logging.INFO)
    state = StoreHealth()
    for cause, writes in [(UnreachableError("Read-only."), False), (DiskFullError("Full."), True)]:
        for _ in range(3):
            state.note_failure(cause, writes=True)
            state.note_success(has_written=writes)
    assert [line.rpartition(": ")[2] for line in caplog.messages] == ["Read-only.", "Full."]
    monkeypatch.setattr("dragoman.service.store.store.FULL_FOR_SECONDS", -1)
    state.note_failure(DiskFullError("Full."), writes=True)
    state.note_success(has_written=True)
    assert (state.fault, caplog.messages[2:]) == (None, ["The database can be used again."])


async def delete_from_full_disk(folder):
    """Runs in a process of its own, which alone sees the small disk."""

    def fill():
        with (folder / "filling").open("ab", buffering=0) as file:
            file.write(bytes(shutil.disk_usage(folder).free))

    async def add(size):
        new = NewJob("", "a.txt", "de", "ours", {"file": os.urandom(size)})
        return (await store.add(lambda db: db.jobs.add(new, 2**30))).id

    store = Store(f"sqlite:///{folder}/a.db")
    large, small = await add(10_000_000), await add(1000)
    fill()
    with pytest.raises(StoreFullError, match="is full"):
        await add(1000)
    await delete_job(store, "", large)
    await add(5_000_000)
    fill()
    await delete_job(store, "", small)


@pytest.mark.slow
def test_a_job_that_is_larger_than_the_reserve_is_deleted_from_a_full_disk(tmp_path):
    script = 'mount -t tmpfs -o size=20m tmpfs "$0" && exec "$@"'
    with_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path]
    if not shutil.which("unshare") or subprocess.run([*with_small_disk, "true"]).returncode:
        pytest.skip("This user cannot mount a file system.")
    subprocess.run([*with_small_disk, sys.executable, "-m", __name__, tmp_path], check=True)


@pytest.mark.slow
def test_jobs_say_why_they_wait_and_one_that_fits_goes_ahead(folders):
    def allow_files_of(size):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def error_of(route):
        return (server.client.get(route).json()["error"] or {}).get("message", "")

    large = json.dumps({f"key{number}": "Baba." for number in range(300)})
    with LiveServer(folders["marian"], "--threads=1", "--no-access-log") as server:
        assert server.client.post("/v1/glossaries", json=GLOSSARY).status_code == 201
        allow_files_of((Path(server.data.name) / "dragoman/dragoman.db").stat().st_size + 24_000)
        waiting = [server.start_job(large, "a.json", max_new_tokens=2) for _ in range(2)]
        assert server.wait_for_job(small := server.start_job("Baba."))["state"] == "done"
        for route in waiting:
            wait_until(lambda route=route: "is full" in error_of(route))
        assert [server.client.delete(one).status_code for one in (small, waiting[0])] == [204, 204]
        assert server.log.count("The database can") == 1
        assert server.metric("database_up") == 0
        allow_files_of(resource.RLIM_INFINITY)
        job = server.wait_for_job(waiting[1])
        assert (job["state"], job["error"]) == ("done", None)

        allow_files_of(0)  # Now not even the reason can be stored.
        url = f"sqlite:///{server.data.name}/dragoman/dragoman.db"
        new = NewJob("", "a.txt", "de", sql(url, "SELECT models FROM dragoman_jobs")[0][0], {})
        stuck = Database(url).run(lambda db: db.jobs.add(new, 2**30), writes=True)
        wait_until(lambda: "is full" in error_of(f"/v1/jobs/{stuck.id}"))
        allow_files_of(resource.RLIM_INFINITY)


if __name__ == "__main__":
    asyncio.run(delete_from_full_disk(Path(sys.argv[1])))

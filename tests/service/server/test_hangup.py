"""SIGHUP ends no process of a server, and makes it read its keys again."""

import os
import signal
import subprocess
import sys

import pytest

from tests.service.api.test_access import bearer
from tests.support.server import start, wait_until
from tests.support.workers import endpoint_of, workers_of


def hang_up(server):
    os.killpg(server.process.pid, signal.SIGHUP)


@pytest.mark.parametrize(("command", "status"), [("serve", 0), ("translate", -signal.SIGHUP)])
def test_only_a_server_outlives_it_while_the_commands_are_imported(command, status):
    script = "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL); "  # As without nohup.
    script += "import dragoman.service.cli; signal.raise_signal(signal.SIGHUP)"
    assert subprocess.run([sys.executable, "-c", script, command], check=False).returncode == status


@pytest.mark.slow
def test_the_whole_group_outlives_it_from_start_to_end_and_each_worker_has_the_new_keys(
    folders, tmp_path
):
    def statuses(key):
        return {end.client.get("/v1/models", headers=bearer(key)).status_code for end in endpoints}

    keys = tmp_path / "keys.txt"
    keys.write_text("old")
    flags = "--workers", 2, "--api-key-file", keys
    with start(folders["t5"], *flags, wait=False, start_new_session=True) as server:
        wait_until(lambda: server.processes[0].num_threads() > 1)  # Python is running our code.
        wait_until(lambda: hang_up(server) or server.status("/readyz") == 200, 300)
        endpoints = [endpoint_of(worker, server) for worker in workers_of(server)]
        server.translate("<hr>" * 2000, format="html", headers=bearer("old"))
        processes = server.processes[0].children(recursive=True)
        assert len(processes) == 4  # The engine, the workers and a parser.

        keys.write_text("new")
        hang_up(server)
        wait_until(lambda: (statuses("old"), statuses("new")) == ({401}, {200}))
        keys.write_text("")
        hang_up(server)
        wait_until(lambda: statuses("new") == {401})
        assert server.status("/v1/models") == 401
        assert {process.status() for process in processes} <= {"running", "sleeping", "disk-sleep"}
        assert server.metric("engine_restarts_total") == server.metric("worker_restarts_total") == 0

        server.process.terminate()
        wait_until(lambda: hang_up(server) or server.process.poll() is not None)
        assert server.process.returncode == 0

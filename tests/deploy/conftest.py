import subprocess

import pytest


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """Starts programs that run until the module's tests are over."""
    processes, logs = [], tmp_path_factory.mktemp("logs")

    def run(*command):
        with (logs / f"{command[0]}.log").open("a") as log:
            processes.append(subprocess.Popen([*map(str, command)], stdout=log, stderr=log))

    yield run
    for process in reversed(processes):
        process.terminate()
        try:
            process.wait(10)
        finally:
            process.kill()

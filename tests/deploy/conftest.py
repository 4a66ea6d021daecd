import subprocess
from pathlib import Path

import pytest

from tests.support.nginx import nginx_command
from tests.support.server import Endpoint, free_port


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """Starts programs that run until the module's tests are over."""
    processes, logs = [], tmp_path_factory.mktemp("logs")

    def run(*command):
        with (logs / f"{Path(command[0]).name}.log").open("a") as log:
            processes.append(subprocess.Popen([*map(str, command)], stdout=log, stderr=log))

    yield run
    for process in reversed(processes):
        process.terminate()
        try:
            process.wait(10)
        finally:
            process.kill()


@pytest.fixture
def proxy(start, tmp_path):
    """nginx with our configuration. Its replicas are to listen on `replica_ports`."""
    ports = {"8000": free_port(), "8001": free_port(), "8002": free_port()}
    site = (Path(__file__).parents[2] / "deploy/nginx.conf").read_text()
    for name, port in ports.items():
        site = site.replace(f":{name} ", f":{port} ").replace(f":{name};", f":{port};")
    start(*nginx_command(tmp_path, site))
    endpoint = Endpoint(ports["8000"])
    endpoint.replica_ports = ports["8001"], ports["8002"]
    return endpoint

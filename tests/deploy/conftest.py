import os
import subprocess
from pathlib import Path

import pytest

from tests.support.server import Endpoint, free_port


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


@pytest.fixture
def proxy(start, tmp_path):
    """nginx with our configuration. Its replicas are to listen on `replica_ports`."""
    ports = {"8000": free_port(), "8001": free_port(), "8002": free_port()}
    site = (Path(__file__).parents[2] / "deploy/nginx.conf").read_text()
    for name, port in ports.items():
        site = site.replace(f":{name} ", f":{port} ").replace(f":{name};", f":{port};")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{kind}_temp_path {tmp_path};" for kind in kinds)
    user = "user root;" if os.geteuid() == 0 else ""
    (tmp_path / "nginx.conf").write_text(
        f"{user} daemon off; pid {tmp_path}/pid; events {{}}"
        f"http {{ access_log off; {paths} {site} }}"
    )
    start("nginx", "-e", "stderr", "-c", tmp_path / "nginx.conf")
    endpoint = Endpoint(ports["8000"])
    endpoint.replica_ports = ports["8001"], ports["8002"]
    return endpoint

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.server import Endpoint, LiveServer, free_port, wait_until

pytestmark = pytest.mark.deploy


def test_two_replicas_behind_nginx_restart_in_turn_with_no_failed_request(endless, start, tmp_path):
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
    proxy, finished = Endpoint(ports["8000"]), threading.Event()

    def client():
        for _ in range(10_000):
            *deltas, (last, reply) = proxy.stream(
                "Baba dibo.", format="raw", beam_size=1, max_new_tokens=200
            )
            assert (last, reply["usage"]["output_tokens"]) == ("done", 200)
            assert "".join(d["text"] for _, d in deltas) == reply["translations"][0]["text"]
            if finished.is_set():
                return

    with ExitStack() as stack:

        def replica(name):
            flags = "--device", "cpu", "--threads", 1
            return stack.enter_context(LiveServer(endless, *flags, port=ports[name]))

        old = {name: replica(name) for name in ("8001", "8002")}
        wait_until(lambda: proxy.status("/readyz") == 200)
        pool = stack.enter_context(ThreadPoolExecutor(6))
        clients = [pool.submit(client) for _ in range(6)]
        try:
            for name, server in old.items():
                wait_until(lambda server=server: server.metric("sentences_running"))
                server.stop()
                assert server.process.returncode == 0
                new = replica(name)
                wait_until(lambda new=new: new.metric("output_tokens_total"))
        finally:
            finished.set()
        for running in clients:
            running.result()

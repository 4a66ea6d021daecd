import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.server import LiveServer, wait_until

pytestmark = pytest.mark.deploy


def test_two_replicas_behind_nginx_restart_in_turn_with_no_failed_request(endless, proxy):
    finished = threading.Event()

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

        def replica(port):
            flags = "--device", "cpu", "--threads", 1
            return stack.enter_context(LiveServer(endless, *flags, port=port))

        old = {port: replica(port) for port in proxy.replica_ports}
        wait_until(lambda: proxy.status("/readyz") == 200)
        pool = stack.enter_context(ThreadPoolExecutor(6))
        clients = [pool.submit(client) for _ in range(6)]
        try:
            for port, server in old.items():
                wait_until(lambda server=server: server.metric("sentences_running"))
                server.stop()
                assert server.process.returncode == 0
                new = replica(port)
                wait_until(lambda new=new: new.metric("output_tokens_total"))
        finally:
            finished.set()
        for running in clients:
            running.result()

"""Two replicas on PostgreSQL behind nginx, killed in turn under load, and the database too."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx
import pytest

from tests.support.checkpoints import sentences
from tests.support.databases import Postgres, bearer, sql
from tests.support.server import PAIR, LiveServer, wait_until

pytestmark = pytest.mark.deploy

BOOK = "\n".join(sentences(150))
OPTIONS = PAIR | {"beam_size": 1, "max_new_tokens": 20}
MOST_OPEN_JOBS = 4


class Clients:
    """They note what was accepted. A 502 or a 503 accepts nothing."""

    def __init__(self, proxy):
        self.jobs, self.glossaries, self.translated = [], {}, 0
        self.finished = threading.Event()
        self._proxy = proxy
        self._numbers = itertools.count()

    def repeat(self, action):
        while not self.finished.wait(0.1):
            with suppress(httpx.TransportError):
                action()

    def translate(self):
        reply = self._proxy.post("Baba dibo.", headers=bearer("support"), **OPTIONS)
        assert reply.status_code == 200, reply.text
        self.translated += 1

    def wait_for_translations(self, count):
        goal = self.translated + count
        wait_until(lambda: self.translated >= goal)

    def add_glossary(self):
        entries = {"dibo": f"Zug {next(self._numbers)}"}
        body = PAIR | {"name": "a", "entries": entries}
        if created := self._accepted("/v1/glossaries", json=body):
            self.glossaries[created] = entries

    def add_job(self):
        """Both replicas always have work, and the queue stays short."""
        if len(self.jobs) >= MOST_OPEN_JOBS:
            oldest = self._proxy.client.get(f"/v1/jobs/{self.jobs[-MOST_OPEN_JOBS]}")
            assert oldest.status_code != 404
            if not oldest.is_success or oldest.json()["state"] == "queued":
                return
        if created := self._accepted("/v1/jobs", data=OPTIONS, files={"file": ("a.txt", BOOK)}):
            self.jobs.append(created)

    def _accepted(self, route, **body):
        reply = self._proxy.client.post(route, **body)
        assert reply.status_code in (201, 202, 502, 503), reply.text
        return reply.json()["id"] if reply.is_success else None


def test_no_accepted_job_or_glossary_is_lost(endless, key_file, proxy):
    proxy.client.headers.update(bearer("docs"))
    clients = Clients(proxy)
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres())
        url = postgres.new_database()

        def replica(port):
            flags = "--threads=1", "--database", url, "--keys", key_file
            return stack.enter_context(LiveServer(endless, *flags, port=port))

        def wait_for_work(server):
            wait_until(lambda: server.metric("jobs_running") and server.metric("sentences_running"))

        replicas = {port: replica(port) for port in proxy.replica_ports}
        wait_until(lambda: proxy.status("/readyz") == 200)
        pool = stack.enter_context(ThreadPoolExecutor(3))
        actions = clients.translate, clients.add_glossary, clients.add_job
        running = [pool.submit(clients.repeat, action) for action in actions]
        try:
            for port in proxy.replica_ports:
                wait_for_work(replicas[port])
                replicas[port].process.kill()
                replicas[port].process.wait()
                replicas[port] = replica(port)
                # nginx tries each replica once, so a request must not meet both of them away.
                clients.wait_for_translations(2)
            wait_for_work(replicas[port])
            postgres.stop()
            clients.wait_for_translations(10)
            postgres.start()
            before = len(clients.jobs)
            wait_until(lambda: len(clients.jobs) > before)
        finally:
            clients.finished.set()
            for client in running:
                client.result()

        for created, entries in clients.glossaries.items():
            assert proxy.client.get(f"/v1/glossaries/{created}").json()["entries"] == entries
        upload = {"data": OPTIONS, "files": {"file": ("a.txt", BOOK)}, "headers": bearer("support")}
        expected = proxy.client.post("/v1/translate/file", **upload).content
        for created in clients.jobs:
            assert proxy.wait_for_job(f"/v1/jobs/{created}")["state"] == "done"
            assert proxy.client.get(f"/v1/jobs/{created}/result").content == expected

        # A job can be stored and its answer lost, so the database may have more than the clients.
        wait_until(lambda: not sql(url, "SELECT 1 FROM dragoman_jobs WHERE state != 'done'"))
        [(jobs, interruptions)] = sql(url, "SELECT count(*), sum(failures) FROM dragoman_jobs")
        assert interruptions >= 2
        for server in replicas.values():
            wait_until(lambda s=server: usage_of_docs(s) == (jobs, jobs * len(BOOK)), 10)
        print(f"{jobs} jobs, {interruptions} interruptions, {len(clients.glossaries)} glossaries")


def usage_of_docs(server):
    usage = server.client.get("/v1/usage", headers=bearer("docs")).json()
    return usage["requests"], usage["characters"]

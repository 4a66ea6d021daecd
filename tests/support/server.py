"""A real `dragoman serve` on a free loopback port."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

COMMAND = [sys.executable, "-m", "dragoman.service.cli.main"]
PAIR = {"source": "en", "target": "de"}  # Made-up sentences have no language to detect.


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=60):
    """Returns the condition's first true value."""
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, "The condition never came true."
        time.sleep(0.02)
    return value


class Endpoint:
    def __init__(self, port):
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        self.client = httpx.Client(base_url=self.url, timeout=120)

    def status(self, route):
        try:
            return self.client.get(route).status_code
        except httpx.TransportError:
            return None

    def post(self, text, route="/v1/translate", headers=None, **fields):
        return self.client.post(route, json={"text": text} | PAIR | fields, headers=headers)

    def translate(self, text, **fields):
        response = self.post(text, **fields)
        assert response.status_code == 200, response.text
        return response.json()

    def stream(self, text, **fields):
        """Yields each event's name and data as it arrives."""
        body = {"text": text} | PAIR | fields
        with self.client.stream("POST", "/v1/translate/stream", json=body) as response:
            assert response.status_code == 200, response.read()
            for line in response.iter_lines():
                if line.startswith("event: "):
                    name = line.removeprefix("event: ")
                elif line:
                    yield name, json.loads(line.removeprefix("data: "))

    def start_job(self, content, name="notes.txt", headers=None, **fields):
        file = {"file": (name, content)}
        response = self.client.post("/v1/jobs", data=PAIR | fields, files=file, headers=headers)
        assert response.status_code == 202, response.text
        return f"/v1/jobs/{response.json()['id']}"

    def wait_for_job(self, route, *states, headers=None):
        """By default, for its end."""

        def reached():
            job = self.client.get(route, headers=headers).json()
            return job if job.get("state") in (states or ("done", "failed")) else None

        return wait_until(reached, 120)

    def metric(self, name, **labels):
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.client.get("/metrics").text)
            for sample in family.samples
            if sample.name == f"dragoman_{name}" and labels.items() <= sample.labels.items()
        )


class LiveServer(Endpoint):
    def __init__(self, model, *flags, port=None, env=None, wait=True, command=COMMAND, **popen):
        super().__init__(port or free_port())
        named = ["--model", str(model)] if model else []
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        # For its default database, which must be neither the user's nor another server's.
        self.data = tempfile.TemporaryDirectory()
        self.process = subprocess.Popen(
            [*command, "serve", *named, "--port", str(self.port), *map(str, flags)],
            stderr=self._log,
            env=os.environ | {"XDG_DATA_HOME": self.data.name} | (env or {}),
            **popen,
        )
        try:
            if wait:
                wait_until(lambda: self.status("/readyz") == 200, 300)
        except BaseException:
            self.stop()
            raise

    def status(self, route):
        assert self.process.poll() is None, self.log
        return super().status(route)

    @property
    def log(self):
        with open(self._log.name) as file:  # noqa: PTH123
            return file.read()

    @property
    def processes(self):
        """The main process and its children, oldest first. Ids give no order, as they wrap."""
        own = psutil.Process(self.process.pid)
        return [own, *sorted(own.children(), key=lambda one: (one.create_time(), one.pid))]

    def stop(self):
        self.client.close()
        self.process.terminate()
        try:
            self.process.wait(40)
        finally:
            self.process.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self._log.close()
        self.data.cleanup()


# Minutes of work: no test waits for its end.
BOOK = {"text": ["Baba."] * 3000, "target": "de", "beam_size": 1, "max_new_tokens": 500}
BOOK["format"] = "raw"  # Or the model's loops would be noticed and stopped.


def start(folder, *flags, **options):
    return LiveServer(folder, "--device", "cpu", "--threads", 1, *flags, **options)


@contextmanager
def sending(server, body, route="/v1/translate", framing=None):
    """A client that sends and then does nothing, until it hangs up."""
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    framing = framing or f"Content-Length: {len(content)}"
    with socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
        connection.settimeout(30)
        connection.connect(("127.0.0.1", server.port))
        connection.sendall(
            f"POST {route} HTTP/1.1\r\nHost: localhost\r\n{framing}\r\n\r\n".encode() + content
        )
        yield connection


def wait_until_busy(server, sentences=1):
    wait_until(lambda: server.metric("sentences_in_flight") >= sentences)


def wait_until_idle(server):
    wait_until(
        lambda: server.metric("sentences_in_flight") == server.metric("kv_slots_used") == 0, 15
    )


def dragoman(*arguments, stdin=b"", **variables):
    command = [*COMMAND, *map(str, arguments)]
    ran = subprocess.run(
        command, input=stdin, capture_output=True, env=os.environ | variables, check=False
    )
    return ran.returncode, ran.stdout.decode(), ran.stderr.decode()

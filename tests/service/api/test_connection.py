"""Clients that offer another protocol, and more connections than there are descriptors for."""

import errno
import http.client
import json
import resource
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import Mock

import httpx
import pytest

from dragoman.service.api.connection import ConnectionTable
from dragoman.service.api.errors import PROBLEMS, error_response
from tests.support.office import bare_docx, run
from tests.support.server import PAIR, sending, start, wait_until

REQUEST = PAIR | {"text": "Baba dibo.", "max_new_tokens": 5}
BODY = json.dumps(REQUEST).encode()
OFFER = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
HEAD = b"POST /v1/translate HTTP/1.1\r\nHost: localhost\r\n" + OFFER
WITH_LENGTH = HEAD + b"Content-Length: %d\r\n\r\n%b" % (len(BODY), BODY)
CHUNKED = HEAD + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(BODY), BODY)


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=60)


def read_reply(stream):
    status = int(stream.readline().split()[1])
    return status, stream.read(int(http.client.parse_headers(stream)["content-length"]))


@pytest.mark.parametrize("piece", [1, 37, 10_000])
def test_an_offer_to_upgrade_is_declined_and_no_body_is_lost(server, piece):
    closing = WITH_LENGTH.replace(b"Connection: ", b"Connection: close, ")
    sent, expected = WITH_LENGTH + CHUNKED + closing, server.translate(**REQUEST)["translations"]
    with connect(server) as connection, connection.makefile("rb") as stream:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        for at in range(0, len(sent), piece):
            connection.sendall(sent[at : at + piece])
        for _ in range(3):
            status, reply = read_reply(stream)
            assert (status, json.loads(reply).get("translations")) == (200, expected)
        assert stream.read() == b""


@pytest.mark.parametrize(
    "sent",
    [
        b"CONNECT / HTTP/1.1\r\n\r\n",
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
        HEAD + b"Transfer-Encoding: chunked\r\n\r\nno chunk\r\n",
    ],
)
def test_what_is_not_http_1_is_refused(server, sent):
    with connect(server) as connection, connection.makefile("rb") as stream:
        connection.sendall(sent)
        assert read_reply(stream) == (400, b"This is not a valid HTTP/1.1 request.")


@pytest.mark.clients
@pytest.mark.parametrize(
    "client",
    [
        ["java", Path(__file__).parents[2] / "clients/Post.java"],
        ["curl", "--silent", "--http2", "--data-binary", "@-"],
        ["curl", "--silent", "--http2", "--data-binary", "@-", "-H", "Expect: 100-continue"],
    ],
    ids=["java", "curl", "curl-waiting"],
)
def test_clients_that_prefer_http_2_can_post(server, client):
    reply = subprocess.check_output([*client, f"{server.url}/v1/translate"], input=BODY)
    assert json.loads(reply)["translations"] == server.translate(**REQUEST)["translations"]


def test_the_longest_idle_connection_makes_room_and_a_busy_one_never():
    table, (busy, reused, silent, gone, *new) = ConnectionTable(4), [Mock() for _ in range(7)]
    for connection in (busy, reused, silent, gone):
        table.add(connection)
    table.begin_request(busy)
    table.begin_request(reused)
    table.end_request(reused)
    table.remove(gone)
    closed = []
    for connection in new:
        table.add(connection)
        closed.append([one for one in (busy, reused, silent, gone, *new) if one.close.called])
    assert closed == [[], [silent], [reused, silent]]


def test_running_out_of_descriptors_is_named():
    error = OSError(errno.EMFILE, "Too many open files")
    response = error_response(error, {"request_id": "1"}, PROBLEMS)
    assert (response.status_code, response.headers["retry-after"]) == (429, "1")
    assert "too many open files" in json.loads(response.body)["detail"]


@pytest.fixture(scope="module")
def cramped(folders):
    def limit_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 128))

    with start(folders["t5"], preexec_fn=limit_descriptors) as server:
        yield server


@pytest.mark.slow
def test_silent_connections_lock_nobody_out(cramped):
    assert cramped.processes[0].rlimit(resource.RLIMIT_NOFILE) == (128, 128)
    with ExitStack() as stack:
        cramped.processes[0].suspend()  # So that they all arrive at once.
        stack.callback(cramped.processes[0].resume)
        silent = [stack.enter_context(connect(cramped)) for _ in range(300)]
        last = stack.enter_context(connect(cramped))
        last.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
        cramped.processes[0].resume()
        assert last.recv(99).startswith(b"HTTP/1.1 200")

        file = {"file": ("a.docx", bare_docx(run("Baba.")))}
        glossary = PAIR | {"name": "First", "entries": {"baba": "dibo"}}
        assert cramped.client.post("/v1/translate/file", data=PAIR, files=file).status_code == 200
        assert cramped.client.post("/v1/glossaries", json=glossary).status_code == 201
        assert silent[0].recv(1) == b""
    assert cramped.log.count("The limit of 64 connections") == 1


@pytest.mark.slow
def test_beyond_the_busy_connections_requests_get_429_and_probes_pass(cramped):
    def fresh(route):
        return httpx.get(f"{cramped.url}{route}")

    with ExitStack() as stack:
        for _ in range(60):
            stack.enter_context(sending(cramped, b"{", framing="Content-Length: 9"))
        wait_until(lambda: fresh("/v1/models").status_code == 429)
        assert "Too many connections" in fresh("/v1/models").json()["detail"]
        assert fresh("/healthz").status_code == 200
    wait_until(lambda: fresh("/v1/models").status_code == 200)

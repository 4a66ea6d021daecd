"""Overload, clients that leave, an engine that fails, and shutting down."""

import os
import shutil
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.server import BOOK, sending, start, wait_until, wait_until_busy, wait_until_idle

ROUTES = ["/v1/translate", "/v1/translate/stream"]


@pytest.fixture(scope="module")
def small(endless):
    limits = "--max-requests-in-flight 3 --max-sentences-in-flight 5000 --client-timeout 1"
    with start(endless, *limits.split(), "--max-body-mb", 2, "--max-mb-in-flight", 3) as server:
        yield server


@pytest.mark.parametrize("route", ROUTES)
def test_a_client_that_leaves_frees_its_rows(small, route):
    with sending(small, BOOK, route):
        wait_until_busy(small)
    wait_until_idle(small)
    assert small.metric("requests_total", route=route, outcome="cancelled") >= 1


@pytest.mark.parametrize("beam_size", [1, 4])
def test_the_stream_is_live(small, beam_size):
    events = small.stream(**BOOK | {"beam_size": beam_size, "max_new_tokens": 200})
    assert next(events)[0] == "delta"
    wait_until(lambda: small.metric("sentences_in_flight") > 2000, 10)
    events.close()
    wait_until_idle(small)


@pytest.mark.skipif(not hasattr(socket, "TCP_USER_TIMEOUT"), reason="needs Linux")
def test_a_client_that_stops_reading_frees_its_rows(small):
    def dropped():
        return small.metric("requests_total", route=ROUTES[1], outcome="cancelled")

    before = dropped()
    with sending(small, BOOK, ROUTES[1]):
        wait_until_busy(small)
        wait_until_idle(small)
        assert dropped() == before + 1


def test_a_body_that_stops_arriving_is_given_up(small):
    with sending(small, b"{", framing="Content-Length: 9") as connection:
        assert connection.recv(99).startswith(b"HTTP/1.1 400")


def test_a_large_body_is_refused_before_it_is_sent(small):
    with sending(small, b"", framing="Content-Length: 999999999999") as connection:
        assert connection.recv(99).startswith(b"HTTP/1.1 413")


def test_a_large_body_without_a_length_is_refused(small):
    response = small.client.post(ROUTES[0], content=iter([b" " * 2**16] * 40))
    assert (response.status_code, response.json()["code"]) == (413, "too_large")


@pytest.mark.parametrize(
    ("held", "refused", "cause"),
    [
        ([BOOK | {"text": ["Baba."] * 1000}] * 3, "Baba.", "requests"),
        ([BOOK], ["Baba."] * 2500, "sentences"),
        ([BOOK | {"text": [" " * 500 + "Baba."] * 3500}], " " * 1_900_000, "text"),
    ],
    ids=["requests", "sentences", "bytes"],
)
def test_a_full_server_answers_429_and_recovers(small, held, refused, cause):
    with ExitStack() as stack:
        for body in held:
            stack.enter_context(sending(small, body))
        wait_until_busy(small, 2500)
        response = small.post(refused, max_new_tokens=1)
        assert (response.status_code, response.headers["retry-after"]) == (429, "1")
        assert cause in response.json()["detail"]
    wait_until_idle(small)
    assert small.post(refused, max_new_tokens=1, beam_size=1).status_code == 200


def test_an_idle_server_refuses_nothing_within_a_request_s_limits(small):
    reply = small.translate(["Baba."] * 6000, max_new_tokens=1, beam_size=1)
    assert len(reply["translations"]) == 6000


def test_a_short_request_is_answered_while_a_book_runs(small):
    with sending(small, BOOK | {"max_new_tokens": 100}):
        wait_until_busy(small, 2900)
        small.translate("Dibo.", max_new_tokens=5)
        assert small.metric("sentences_waiting") > 2000
    wait_until_idle(small)


def test_a_deadline_ends_a_request_and_frees_its_rows(endless):
    with start(endless, "--deadline", 0.5) as server:
        response = server.post(**BOOK)
        assert (response.status_code, response.json()["code"]) == (504, "deadline_exceeded")
        *_, (last, problem) = server.stream(**BOOK | {"text": BOOK["text"][:500]})
        assert (last, problem["code"]) == ("error", "deadline_exceeded")
        wait_until_idle(server)


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["dies", "hangs"])
def test_when_the_engine_fails_requests_get_an_error_and_it_is_started_again(endless, fault):
    with start(endless, "--engine-timeout", 2) as server, ThreadPoolExecutor() as pool:
        rest, stream = pool.submit(server.post, **BOOK), pool.submit(list, server.stream(**BOOK))
        wait_until_busy(server, 5000)
        server.processes[1].send_signal(fault)
        assert rest.result().json()["code"] == stream.result()[-1][1]["code"] == "internal_error"
        wait_until(lambda: server.status("/readyz") == 200)
        assert server.translate("Baba.", max_new_tokens=3)["usage"]["output_tokens"] == 3
        assert (server.metric("engine_restarts_total"), len(server.processes)) == (1, 2)
        assert server.metric("sentences_in_flight") == 0


@pytest.mark.slow
def test_a_device_that_stays_broken_gets_a_new_engine(folders):
    command = [sys.executable, "-m", "tests.support.broken_device"]
    with start(folders["t5"], command=command, env={"PYTHONPATH": str(Path.cwd())}) as server:
        assert server.post("Baba.", beam_size=2).json()["code"] == "internal_error"
        wait_until(lambda: server.metric("engine_restarts_total") == 1)
        wait_until(lambda: server.status("/readyz") == 200)
        assert server.post("Baba.").status_code == 200
        assert "illegal memory access" in server.log


@pytest.mark.slow
def test_readiness_fails_during_a_restart_and_health_after_three_deaths(folders, tmp_path):
    folder = shutil.copytree(folders["t5"], tmp_path / "t5")
    with start(folder) as server:
        weights = (folder / "model.safetensors").rename(tmp_path / "weights")
        server.processes[1].kill()
        wait_until(lambda: server.status("/readyz") == 503)
        refused = server.post("Baba.")
        assert (refused.json()["code"], refused.headers["retry-after"]) == ("not_ready", "1")
        assert (server.status("/healthz"), server.status("/v1/languages")) == (200, 200)
        wait_until(lambda: server.status("/healthz") == 503)
        assert server.metric("engine_restarts_total") == 3
        assert "model.safetensors is missing" in server.log
        weights.rename(folder / "model.safetensors")
        wait_until(lambda: server.status("/readyz") == 200)


def test_health_answers_while_the_model_loads(folders, tmp_path):
    folder = shutil.copytree(folders["t5"], tmp_path / "t5")
    # Loading waits at this file for as long as nobody writes to it.
    content, pipe = (folder / "config.json").read_bytes(), folder / "generation_config.json"
    pipe.unlink()
    os.mkfifo(pipe)
    with start(folder, wait=False) as server:
        wait_until(lambda: server.status("/healthz") == 200)
        assert server.status("/readyz") == 503
        assert server.post("Baba.").json()["code"] == "not_ready"
        with pipe.open("wb") as writer:
            pipe.unlink()
            writer.write(content)
        wait_until(lambda: server.status("/readyz") == 200)


def test_sigterm_fails_readiness_and_finishes_running_requests(endless):
    work = BOOK | {"text": ["Baba."] * 8}
    with start(endless, "--drain-delay", 1) as server, ThreadPoolExecutor() as pool:
        engine = server.processes[1]
        engine.suspend()  # So that the requests certainly outlast the delay.
        rest, stream = pool.submit(server.post, **work), pool.submit(list, server.stream(**work))
        server.process.terminate()
        engine.terminate()  # As a service manager would.
        wait_until(lambda: server.status("/readyz") == 503)
        wait_until(lambda: server.status("/healthz") is None)
        engine.resume()
        assert rest.result().json()["usage"]["output_tokens"] == 8 * 500
        assert stream.result()[-1][0] == "done"
        assert server.process.wait(30) == 0
        assert not engine.is_running()


@pytest.mark.slow
def test_what_outlasts_the_drain_is_told_so(endless):
    with start(endless, "--drain-timeout", 1) as server, ThreadPoolExecutor() as pool:
        rest = pool.submit(server.post, **BOOK)
        wait_until_busy(server)
        server.process.terminate()
        assert (rest.result().status_code, server.process.wait(30)) == (503, 0)

"""Several HTTP processes in front of one engine behave as one server."""

import json
import shutil
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain

import httpx
import pytest

from dragoman.service.server.main import default_workers
from dragoman.service.tenants.limits import KEYLESS_REQUESTS
from tests.support.checkpoints import sentences
from tests.support.server import (
    BOOK,
    Endpoint,
    sending,
    start,
    wait_until,
    wait_until_busy,
    wait_until_idle,
)
from tests.support.workers import endpoint_of, only_to, stopped, workers_of

LIMITS = "--max-requests-in-flight 6 --max-sentences-in-flight 7000"
SHORT = {"max_new_tokens": 3, "format": "raw", "beam_size": 1}


@pytest.fixture(scope="module")
def shared(endless):
    with start(endless, "--workers", 2, *LIMITS.split()) as server:
        yield server


@pytest.fixture
def both(shared):
    return [endpoint_of(worker, shared) for worker in workers_of(shared)]


def test_workers_share_the_memory_cache_and_the_metrics(both):
    before = both[0].metric("requests_total", route="/v1/translate")
    first, second = (one.translate("Dibo baba dibo.", **SHORT) for one in both)
    assert first["translations"] == second["translations"]
    assert first["usage"]["cached_input_tokens"] == 0 < second["usage"]["cached_input_tokens"]
    assert [one.metric("requests_total", route="/v1/translate") for one in both[::-1]] == [
        before + 2
    ] * 2


def test_an_ordinary_request_needs_nothing_of_the_main_process(shared, both):
    with stopped(shared.processes[0]):
        for one in both:
            assert one.translate("Baba.", **SHORT)["usage"]["output_tokens"] == 3


def test_a_stopped_worker_stalls_no_batch_and_loses_no_answer(shared, both):
    work = BOOK | {"text": ["Baba."] * 300, "max_new_tokens": 300}  # More than a socket holds.
    with ThreadPoolExecutor() as pool:
        streamed = pool.submit(list, both[0].stream(**work, tokens=True))
        wait_until_busy(both[1], 257)  # So all have been sent, 64 at a time.
        with stopped(workers_of(shared)[0]):
            assert both[1].translate("Baba.", **SHORT)["usage"]["output_tokens"] == 3
            wait_until(lambda: both[1].metric("sentences_in_flight") == 0)
        assert streamed.result()[-1][1]["usage"]["output_tokens"] == 300 * 300


def test_every_client_gets_its_own_answers(shared, both):
    texts = sentences(60)
    expected = [one["text"] for one in both[0].translate(texts, **SHORT)["translations"]]

    def stream(text):
        *deltas, _ = Endpoint(shared.port).stream(text, **SHORT)
        return "".join(delta["text"] for _, delta in deltas)

    with ThreadPoolExecutor(4) as clients:
        assert list(clients.map(stream, texts)) == expected


@pytest.mark.parametrize(
    ("held", "refused", "cause"),
    [
        ([BOOK | {"text": ["Baba."] * 500}] * 6, "Baba.", "requests"),
        ([BOOK], ["Baba."] * 4500, "sentences"),
    ],
    ids=["requests", "sentences"],
)
def test_what_one_worker_holds_counts_against_the_other(shared, both, held, refused, cause):
    with ExitStack() as stack:
        with only_to(workers_of(shared)[0], shared):
            for body in held:
                stack.enter_context(sending(shared, body))
            wait_until_busy(both[0], 2900)
        response = both[1].post(refused, **SHORT)
        assert (response.status_code, cause in response.json()["detail"]) == (429, True)
    wait_until_idle(shared)
    assert both[1].post(refused, **SHORT).status_code == 200


def test_deepl_s_usage_adds_up_over_workers(both):
    def usage(one):
        return one.client.get("/v2/usage").json()["character_count"]

    before = usage(both[0])
    for one in both:
        one.client.post(
            "/v2/translate", json={"text": ["Ba."], "source_lang": "EN", "target_lang": "DE"}
        )
    assert [usage(one) for one in both] == [before + 6] * 2


def test_a_dead_worker_is_replaced_and_the_others_requests_go_on(shared, both):
    def of_processes(name):
        [line] = [
            line
            for line in both[1].client.get("/metrics").text.splitlines()
            if line.startswith(name)
        ]
        return float(line.split()[1])

    doomed, other = workers_of(shared)
    resident = sum(one.memory_info().rss for one in (shared.processes[0], doomed, other))
    assert of_processes("process_resident_memory_bytes") == pytest.approx(resident, rel=0.1)
    with ExitStack() as stack:
        with only_to(doomed, shared):
            stack.enter_context(sending(shared, BOOK))
            wait_until_busy(both[0], 2900)
        seconds = of_processes("process_cpu_seconds_total")
        events = both[1].stream(**BOOK | {"text": "Baba."})
        assert next(events)[0] == "delta"
        doomed.kill()
        *_, (last, reply) = events
        assert (last, reply["usage"]["output_tokens"]) == ("done", 500)
        wait_until_idle(both[1])
    assert both[1].post(["Baba."] * 4500, **SHORT).status_code == 200  # Its room is free too.
    assert of_processes("process_cpu_seconds_total") >= seconds
    [new] = wait_until(lambda: set(workers_of(shared)) - {doomed, other})
    assert endpoint_of(new, shared).translate("Baba.", **SHORT)["usage"]["output_tokens"] == 3
    assert both[1].metric("worker_restarts_total") == 1


def test_all_workers_go_on_with_a_new_engine(shared, both):
    shared.processes[1].kill()
    wait_until(lambda: both[0].metric("engine_restarts_total") == 1)
    for one in both:
        wait_until(lambda one=one: one.status("/readyz") == 200)
        assert one.translate("Baba.", **SHORT)["usage"]["output_tokens"] == 3


@pytest.fixture(scope="module")
def keyed(endless, tmp_path_factory):
    (keys := tmp_path_factory.mktemp("keys") / "keys.toml").write_text(
        "".join(f'[{name}]\nkey = "{name}"\nmonthly_characters = 20_003\n' for name in "ab")
    )
    with start(endless, "--workers", 2, "--keys", keys) as server:
        server.keys = keys
        yield server


def test_workers_that_race_fill_a_quota_and_never_pass_it(keyed):
    clients = [endpoint_of(worker, keyed, "a") for worker in workers_of(keyed) * 4]

    def send(client):
        return [client.post("1" * 100).status_code for _ in range(40)]

    with ThreadPoolExecutor(len(clients)) as pool:
        assert Counter(chain(*pool.map(send, clients))) == {200: 200, 429: 120}
    assert clients[0].client.get("/v1/usage").json()["characters"] == 20_000


def test_slow_clients_of_one_worker_make_room_for_the_other_s(keyed):
    crowded, other = workers_of(keyed)
    client = endpoint_of(other, keyed)
    with ExitStack() as stack:
        with only_to(crowded, keyed):
            oldest, *_ = (
                stack.enter_context(sending(keyed, b"q", "/translate", "Content-Length: 9"))
                for _ in range(KEYLESS_REQUESTS + 1)
            )
            assert oldest.recv(99).startswith(b"HTTP/1.1 429")  # So it has taken them all in.
        with only_to(other, keyed):
            stack.enter_context(sending(keyed, b"q", "/translate", "Content-Length: 9"))
            assert Endpoint(keyed.port).status("/healthz") == 200
        wait_until(lambda: client.metric("requests_total", outcome="overloaded") == 2)


def test_what_a_killed_worker_counted_stays_and_what_it_held_is_free(keyed):
    doomed, other = workers_of(keyed)
    first, second = (endpoint_of(worker, keyed, "b") for worker in (doomed, other))
    assert first.post("1" * 3).status_code == 200
    with ThreadPoolExecutor() as pool:
        book = pool.submit(first.post, **BOOK)  # 15,000 characters.
        wait_until_busy(second, 2900)
        assert "has 5,000 of" in second.post("1" * 20_000).json()["detail"]
        doomed.kill()
        assert isinstance(book.exception(), httpx.TransportError)
    wait_until(lambda: second.post("1" * 20_000).status_code == 200)
    usage = second.client.get("/v1/usage").json()
    assert (usage["characters"], usage["requests"]) == (20_003, 2)
    assert second.metric("key_requests_total", key="b", outcome="ok") == 3


def test_idle_workers_keep_up_with_the_file_of_keys(keyed):
    wait_until(lambda: len(workers_of(keyed)) == 2)
    clients = [endpoint_of(worker, keyed) for worker in workers_of(keyed)]
    keyed.keys.write_text('[c]\nkey = "c"\nmonthly_characters = 1')
    wait_until(lambda: keyed.log.count(".toml: 1.") == 3)  # With the main process.
    keyed.keys.unlink()
    for client in clients:
        replies = [client.post("11", headers={"Authorization": f"Bearer {key}"}) for key in "ac"]
        assert [reply.json()["code"] for reply in replies] == ["unauthorized", "quota_exceeded"]


@pytest.mark.slow
def test_a_worker_that_cannot_open_the_model_says_so(folders, tmp_path):
    folder = shutil.copytree(folders["t5"], tmp_path / "t5")
    with start(folder, "--workers", 2) as server:
        folder.rename(tmp_path / "moved")
        workers_of(server)[0].kill()
        wait_until(lambda: "An HTTP worker cannot open a model" in server.log)
        assert ("Traceback" in server.log, server.post("Baba.").status_code) == (False, 200)


@pytest.mark.slow
def test_the_rate_limit_and_draining_hold_for_the_whole_server(endless):
    flags = "--workers 2 --rate-limit 4/hour --api-key one --drain-delay 1"
    with start(endless, *flags.split()) as server, ThreadPoolExecutor() as pool:
        processes, workers = server.processes[1:], workers_of(server)
        both = [endpoint_of(worker, server, "one") for worker in workers]
        assert [one.post("Baba.", **SHORT).status_code for one in both] == [200, 200]
        streams = [one.stream(**BOOK | {"text": "Baba."}) for one in both]
        assert [next(events)[0] for events in streams] == ["delta", "delta"]
        processes[0].suspend()  # The engine, so that the requests outlast the delay.
        running = [pool.submit(list, events) for events in streams]
        late = [endpoint_of(worker, server, "one") for worker in workers]
        assert [one.post("").status_code for one in late] == [429, 429]
        for process in server.processes:  # As a service manager would.
            process.terminate()
        for one in late:
            wait_until(lambda one=one: one.status("/readyz") == 503, 5)
        wait_until(lambda: server.status("/healthz") is None)
        processes[0].resume()
        assert [one.result()[-1][1]["usage"]["output_tokens"] for one in running] == [500, 500]
        assert server.process.wait(30) == 0
        assert not [process for process in processes if process.is_running()]
        assert {json.loads(line)["level"] for line in server.log.splitlines()} == {"INFO"}


@pytest.mark.slow
def test_ctrl_c_while_workers_start_is_a_quiet_end(endless):
    with start(endless, "--workers", 2, wait=False) as server:
        wait_until(lambda: len(workers_of(server)) == 2)
        for process in reversed(server.processes):
            process.send_signal(signal.SIGINT)
        assert server.process.wait(30) == 0
        assert {json.loads(line)["level"] for line in server.log.splitlines()} <= {"INFO"}


def test_workers_end_with_the_main_process(shared):
    """The last test of this server."""
    workers = workers_of(shared)
    shared.process.send_signal(signal.SIGKILL)
    wait_until(lambda: Endpoint(shared.port).status("/healthz") is None, 10)
    wait_until(lambda: all(not one.is_running() or one.status() == "zombie" for one in workers), 10)


@pytest.mark.parametrize(
    ("on_gpu", "cores", "expected"), [(False, 64, 1), (True, 2, 1), (True, 6, 4), (True, 64, 8)]
)
def test_the_default_number_follows_the_device(on_gpu, cores, expected):
    assert default_workers(on_gpu, cores) == expected

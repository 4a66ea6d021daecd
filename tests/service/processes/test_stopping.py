"""Parsing and writing can be stopped, and nothing but the engine's own silence gets it killed."""

import resource
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from dragoman.service.library import Options, Reply, TranslationError, Translator
from dragoman.service.pipeline.parse import LARGE_WORKERS
from tests.support.server import PAIR, sending, start, wait_until

PAGE = PAIR | {"text": "<p>Baba <b>dibo</b>.</p>" + "<hr>" * 400_000, "format": "html"}


def held_worker(server):
    """The one that has `PAGE`. Suspended, it stands for a parser that would never end."""
    [worker] = wait_until(lambda: server.processes[2:])
    worker.suspend()
    return worker


@pytest.fixture(scope="module")
def limited(folders):
    flags = "--engine-timeout 1 --max-parser-seconds 1 --max-parser-mb 100"
    with start(folders["t5"], *flags.split()) as server:
        yield server


def test_a_hang_up_stops_the_parser_and_others_go_on_meanwhile(limited):
    with sending(limited, PAGE):
        worker = held_worker(limited)
        assert limited.post("<p>Baba.</p>", format="html").status_code == 200
    wait_until(lambda: not worker.is_running())
    assert limited.metric("requests_total", outcome="cancelled") == 1


@pytest.mark.parametrize(
    ("name", "content", "limit"),
    [("a.yaml", "- 1\n" * 160_000, "1 seconds"), ("a.txt", "🎉" + "1" * 10**7, "100 MB")],
    ids=["time", "memory"],
)
def test_a_parser_beyond_its_limits_gets_413(limited, name, content, limit):
    response = limited.client.post("/v1/translate/file", data=PAIR, files={"file": (name, content)})
    assert (response.status_code, limit in response.json()["detail"]) == (413, True)
    wait_until(lambda: len(limited.processes) == 2)


@pytest.mark.slow
def test_a_deadline_and_sigterm_stop_the_parser(folders):
    flags = ["--deadline", 3, "--drain-timeout", 0]
    with start(folders["t5"], *flags) as server, ThreadPoolExecutor() as pool:
        late = pool.submit(server.post, **PAGE)
        worker = held_worker(server)
        assert late.result().json()["code"] == "deadline_exceeded"
        wait_until(lambda: not worker.is_running())

        unfinished = pool.submit(server.post, **PAGE)
        worker = held_worker(server)
        server.process.terminate()
        assert (unfinished.result().json()["code"], server.process.wait(30)) == ("not_ready", 0)
        assert not worker.is_running()


@pytest.mark.slow
def test_books_hold_up_no_page_and_sigterm_ends_their_parsers(folders):
    book = PAIR | {"text": "*a " * 300_000, "format": "markdown"}
    with start(folders["t5"], "--drain-timeout", 0) as server, ThreadPoolExecutor(6) as pool:
        books = [pool.submit(server.post, **book) for _ in range(5)]
        wait_until(lambda: len(server.processes) == 2 + LARGE_WORKERS)
        workers = server.processes[2:]
        for worker in workers:
            worker.suspend()
        assert server.post("<hr>" * 2000, format="html").status_code == 200
        for worker in workers:
            worker.resume()
        server.process.terminate()
        assert server.process.wait(30) == 0, server.log
        assert [book.result().status_code for book in books] == [503] * 5


@pytest.mark.slow
def test_a_long_write_can_be_stopped_and_is_no_fault_of_the_engine(folders):
    page = PAIR | {"text": "<p>Baba.</p>" + " " * 50_000, "format": "html"}
    with start(folders["t5"], "--engine-timeout", 1.5) as server:
        server.translate(**page)
        _, engine, worker = server.processes
        engine.suspend()  # Which holds the request between parsing and writing.
        with sending(server, page):
            time.sleep(0.5)
            worker.suspend()
            engine.resume()
            time.sleep(3)
            assert server.metric("requests_total", route="/v1/translate") == 1
        wait_until(lambda: not worker.is_running())
        assert (engine.is_running(), server.metric("engine_restarts_total")) == (True, 0)


@pytest.mark.slow
def test_a_stalled_event_loop_is_no_fault_of_the_engine(endless):
    with start(endless, "--engine-timeout", 1) as server, ThreadPoolExecutor() as pool:
        reply = pool.submit(server.post, ["Baba."] * 30, format="raw", max_new_tokens=100)
        wait_until(lambda: server.metric("sentences_in_flight"))
        server.processes[0].suspend()
        time.sleep(2)
        server.processes[0].resume()
        assert (reply.result().status_code, server.metric("engine_restarts_total")) == (200, 0)


def test_a_paused_stream_outlasts_the_engine_s_timeout_and_the_deadline(folders):
    options = Options(**PAIR)
    with Translator(folders["t5"], device="cpu", engine_timeout=1, deadline=1) as translator:
        events = translator.stream("Baba dibo. Fulo baba.", options)
        first = next(events)
        time.sleep(2.5)
        *deltas, reply = events
        assert isinstance(reply, Reply)
        assert "".join(delta.text for delta in [first, *deltas]) == reply.translations[0].text
        assert translator.translate("Baba.", options).translations


def test_closing_a_translator_ends_other_threads_calls(endless):
    calls = [
        ("Baba dibo.\n" * 19_000, Options(**PAIR)),
        (["Baba."] * 3000, Options(**PAIR, format="raw", max_new_tokens=500)),
        (PAGE["text"], Options(**PAIR, format="html")),
    ]
    translator = Translator(endless, device="cpu", threads=1)
    paused = translator.stream(*calls[1])
    next(paused)
    with ThreadPoolExecutor(4) as threads:
        results = [threads.submit(translator.translate, *call) for call in calls]
        results.append(threads.submit(list, translator.stream(*calls[1])))
        time.sleep(0.3)
        translator.close()
        assert [result.exception(30).code for result in results] == ["not_ready"] * 4
    with pytest.raises(TranslationError, match="closed"):
        list(paused)


def test_a_stream_may_be_collected_on_the_translator_s_own_thread(endless):
    options = Options(**PAIR, format="raw", max_new_tokens=500)
    with Translator(endless, device="cpu", threads=1) as translator:
        abandoned = translator.stream(["Baba."] * 3000, options)
        next(abandoned)
        translator._loop.call_soon_threadsafe(abandoned.close)
        assert translator.translate("Baba.", options).usage.output_tokens == 500


def test_a_script_needs_no_main_guard_and_nothing_writable(folders, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from dragoman.service.library import Options, Translator\n"
        "print('started')\n"
        f"with Translator({str(folders['t5'])!r}, device='cpu') as translator:\n"
        "    reply = translator.translate('<hr>' * 20_000, Options(target='de', format='html'))\n"
        "print(len(reply.translations[0].text))\n"
    )

    def forbid_writing():  # Of the text. The limit also holds for the counters in memory.
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**16, 2**16))

    output = subprocess.check_output([sys.executable, script], preexec_fn=forbid_writing, text=True)
    assert output == "started\n80000\n"

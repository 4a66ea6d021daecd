"""`dragoman bench`."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from dragoman.service.cli.bench import LoadGenerator
from dragoman.service.library import TranslationError
from dragoman.service.schema.requests import build_request
from tests.support.checkpoints import sentences
from tests.support.server import dragoman


@pytest.mark.parametrize("load", ["--concurrency 4", "--rate 200 --no-stream"])
def test_bench(server, tmp_path, load):
    file = tmp_path / "lines.txt"
    file.write_text("\r\n\r\n".join(sentences(20, seed=len(load) + 300)), "utf-8-sig")
    command = ["bench", "--server", server.url, "--file", file, "--to", "de", *load.split()]
    command += ["--format", "raw"]
    status, output, errors = dragoman(*command, "--json")
    summary = json.loads(output)
    assert (status, errors, summary["requests"], summary["errors"]) == (0, "", 20, {})
    for latency in summary["first_token_ms"], summary["total_ms"]:
        assert list(latency) == ["p50", "p95", "p99"]
    _, table, errors = dragoman(*command)
    assert "p95" in table
    assert "had seen this text" in errors


def test_the_summary_has_the_percentiles_of_what_was_answered(monkeypatch):
    class Server:
        """Takes as many seconds of the patched clock as the text says, and refuses zero."""

        async def translate(self, request):
            if not (seconds := int(request.text)):
                raise TranslationError("overloaded", "Later.")
            clock.now += seconds
            usage = SimpleNamespace(input_tokens=3, cached_input_tokens=1, output_tokens=10)
            return SimpleNamespace(usage=usage, timing=SimpleNamespace(first_token_ms=seconds))

    clock = SimpleNamespace(now=0, perf_counter=lambda: clock.now)
    monkeypatch.setattr("dragoman.service.cli.bench.time", clock)
    requests = [build_request(text=text, target="de") for text in "1023"]
    assert asyncio.run(LoadGenerator(Server(), requests).with_clients(1)) == {
        "requests": 3,
        "errors": {"overloaded": 1},
        "seconds": 6,
        "requests_per_second": 0.5,
        "output_tokens_per_second": 5,
        "input_tokens": 9,
        "cached_input_tokens": 3,
        "first_token_ms": {"p50": 2, "p95": 2.9, "p99": 2.98},
        "total_ms": {"p50": 2000, "p95": 2900, "p99": 2980},
    }

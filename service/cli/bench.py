"""`dragoman bench`: puts a server under load, and sums up what its clients saw."""

import asyncio
import json
import random
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from rich.console import Console
from rich.progress import Progress
from rich.table import Column, Table

from dragoman.service.cli.common import AnyTranslator, ApiKey, BeamSize, Format, Source, started
from dragoman.service.concurrency import task_group
from dragoman.service.errors import STATUSES, TranslationError
from dragoman.service.formats.charsets import read_text
from dragoman.service.schema.requests import TranslateRequest, build_request
from dragoman.service.schema.results import Reply

PERCENTILES = (50, 95, 99)


def bench(
    server: Annotated[str, typer.Option(help="The server's URL.")],
    file: Annotated[Path, typer.Option(help="The text to send, with one line for each request.")],
    to: Annotated[str, typer.Option(help="The target language.")],
    source: Source = None,
    beam_size: BeamSize = None,
    format: Format = "text",
    concurrency: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="The number of clients, each of which waits for its reply before it sends again. "
            "The default is 1.",
        ),
    ] = None,
    rate: Annotated[
        float | None,
        typer.Option(
            min=0.001,
            help="Sends this many requests a second, as Poisson arrivals, instead of using "
            "`--concurrency`.",
        ),
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Sends only this many lines.")] = None,
    stream: Annotated[
        bool,
        typer.Option(
            help="Uses the streaming route. Without it, the times to the first token are those "
            "that the server reports."
        ),
    ] = True,
    as_json: Annotated[
        bool, typer.Option("--json", help="Prints JSON instead of a table.")
    ] = False,
    api_key: ApiKey = None,
) -> None:
    """Measure a server's throughput and latency. One client, unless told otherwise."""
    from dragoman.service.cli.remote import RemoteTranslator

    if concurrency and rate:
        raise typer.BadParameter("give --concurrency or --rate, not both.")
    lines = [line.strip() for line in read_text(file, [source]).splitlines()]
    fields = {"target": to, "source": source, "beam_size": beam_size, "format": format}
    requests = [build_request(text=line, **fields) for line in [*filter(None, lines)][:limit]]
    if not requests:
        raise typer.BadParameter(f"{file} holds no text.")

    async def run() -> dict[str, Any]:
        translator = RemoteTranslator(server, api_key)
        console = Console(stderr=True)
        # Drawing costs CPU that a server on this machine could use.
        progress = Progress(console=console, refresh_per_second=2, disable=not console.is_terminal)
        task = progress.add_task("Translating", total=len(requests))
        load = LoadGenerator(translator, requests, stream, lambda: progress.advance(task))
        async with started(translator):
            with progress:
                return await (load.at_rate(rate) if rate else load.with_clients(concurrency or 1))

    summary = asyncio.run(run())
    if as_json:
        print(json.dumps(summary, indent=2))
    else:
        _print_table(summary)
    if summary["cached_input_tokens"] > 0.05 * summary["input_tokens"]:
        print("warning: the server had seen this text; new text will be slower.", file=sys.stderr)
    if summary["errors"]:
        raise typer.Exit(1)


def _print_table(summary: dict[str, Any]) -> None:
    print(
        "{requests} requests in {seconds:.1f} s: {requests_per_second:.1f} requests and "
        "{output_tokens_per_second:.0f} output tokens a second".format(**summary)
    )
    for code, count in summary["errors"].items():
        print(f"{count} failed with {code}")
    table = Table("Latency, ms", *(Column(rank, justify="right") for rank in summary["total_ms"]))
    for label, key in (("First token", "first_token_ms"), ("Total", "total_ms")):
        table.add_row(label, *("-" if ms is None else f"{ms:.1f}" for ms in summary[key].values()))
    Console().print(table)


@dataclass
class LoadGenerator:
    """Sends each request once. Without `stream`, first-token times are the server's own."""

    translator: AnyTranslator
    requests: Sequence[TranslateRequest]
    stream: bool = False
    on_reply: Callable[[], object] = lambda: None

    replies: dict[int, Reply] = field(default_factory=dict, init=False)
    _errors: Counter[str] = field(default_factory=Counter, init=False)
    _first_token: list[float] = field(default_factory=list, init=False)
    _total: list[float] = field(default_factory=list, init=False)

    async def with_clients(self, count: int) -> dict[str, Any]:
        """Runs `count` clients that each wait for their reply, and returns the summary."""
        began, indices = time.perf_counter(), iter(range(len(self.requests)))

        async def client() -> None:
            for index in indices:
                await self._send(index, time.perf_counter())

        async with task_group() as tasks:
            for _ in range(count):
                tasks.create_task(client())
        return self._summary(time.perf_counter() - began)

    async def at_rate(self, rate: float) -> dict[str, Any]:
        """Sends requests as Poisson arrivals, and returns the summary.

        Latency counts from when a request was due, so lag cannot hide.
        """
        began = due = time.perf_counter()
        gaps = random.Random(0)
        async with task_group() as tasks:
            for index in range(len(self.requests)):
                await asyncio.sleep(due - time.perf_counter())
                tasks.create_task(self._send(index, min(due, time.perf_counter())))
                due += gaps.expovariate(rate)
        return self._summary(time.perf_counter() - began)

    async def _send(self, index: int, began: float) -> None:
        request, first_token = self.requests[index], None
        try:
            if self.stream:
                async with self.translator.stream(request) as events:
                    while not isinstance(reply := await anext(events), Reply):
                        first_token = first_token or (time.perf_counter() - began) * 1000
            else:
                reply = await self.translator.translate(request)
        except TranslationError as error:
            if STATUSES.get(error.code) in (400, 401, 404):
                raise  # Every request would fail alike.
            self._errors[error.code] += 1
        else:
            self._total.append((time.perf_counter() - began) * 1000)
            self._first_token.append(first_token or reply.timing.first_token_ms)
            self.replies[index] = reply
        self.on_reply()

    def _summary(self, seconds: float) -> dict[str, Any]:
        def percentiles(values: list[float]) -> dict[str, float | None]:
            return {
                f"p{rank}": round(float(np.percentile(values, rank)), 2) if values else None
                for rank in PERCENTILES
            }

        usages = [reply.usage for reply in self.replies.values()]
        return {
            "requests": len(usages),
            "errors": dict(self._errors),
            "seconds": round(seconds, 3),
            "requests_per_second": round(len(usages) / seconds, 2),
            "output_tokens_per_second": round(sum(u.output_tokens for u in usages) / seconds, 1),
            "input_tokens": sum(usage.input_tokens for usage in usages),
            "cached_input_tokens": sum(usage.cached_input_tokens for usage in usages),
            "first_token_ms": percentiles(self._first_token),
            "total_ms": percentiles(self._total),
        }

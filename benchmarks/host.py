"""What a request costs the HTTP process, in its processor time, beside a bare FastAPI route.

The back end costs nothing, so one over each time is also the host's ceiling.
"""

import asyncio
import html
import statistics
import sys
from collections import defaultdict
from pathlib import Path

import aiohttp
import uvloop

from benchmarks import common
from benchmarks.common import in_groups
from tests.support.server import COMMAND, LiveServer

CLIENTS = 32
REST, STREAM = "/v1/translate", "/v1/translate/stream"
ROOT = Path(__file__).parents[1]


def with_element(sentence):
    words = html.escape(sentence, quote=False).split()
    middle = len(words) // 2
    words[middle] = f"<b>{words[middle]}</b>"
    return f"<p>{' '.join(words)}</p>"


async def send_all(url, bodies):
    async def client(session):
        for body in pending:
            async with session.post(url, json=body, raise_for_status=True) as response:
                await response.read()

    pending = iter(bodies)
    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(client(session) for _ in range(CLIENTS)))


def milliseconds(server, route, bodies):
    """Of the HTTP process and any workers, and of the engine."""

    def spent():
        own, *children = (sum(process.cpu_times()[:2]) for process in server.processes)
        return own + sum(children[1:]), sum(children[:1])

    before = spent()
    uvloop.run(send_all(server.url + route, bodies))
    return [1000 * (after - earlier) for after, earlier in zip(spent(), before, strict=True)]


def main_process_milliseconds(server, route, bodies):
    """Of the main process alone, where HTTP workers take the requests."""
    before = sum(server.processes[0].cpu_times()[:2])
    uvloop.run(send_all(server.url + route, bodies))
    return 1000 * (sum(server.processes[0].cpu_times()[:2]) - before)


def start(model, module=None, *flags):
    command = [sys.executable, "-m", module] if module else COMMAND
    return LiveServer(model, *flags, command=command, env={"PYTHONPATH": str(ROOT)})


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    lines = common.read_lines(arguments.source)
    short = [line for line in lines if len(line) < 60]
    options = {"source": "en", "target": arguments.to, "beam_size": 1}

    def bodies(texts, **more):
        return [{"text": text} | options | more for text in texts]

    with (
        start(arguments.model, "benchmarks.bare_server") as bare,
        start(arguments.model, "benchmarks.free_backend") as free,
        start(arguments.model) as real,
    ):
        pages = in_groups([*map(with_element, lines)], 64)
        paragraphs = in_groups([f"<p>{html.escape(line)}</p>" for line in lines], 64)
        # The server, route and bodies, and the number of sentences; None to count tokens instead.
        loads = {
            "Bare FastAPI route": (bare, REST, bodies(lines), len(lines)),
            "One short sentence a request": (free, REST, bodies(short * 6), 6 * len(short)),
            "One sentence a request": (free, REST, bodies(lines), len(lines)),
            "Plain, 64 a request": (free, REST, bodies(in_groups(lines, 64)), len(lines)),
            "HTML, 64 a request": (free, REST, bodies(paragraphs, format="html"), len(lines)),
            "HTML with an element, 64 a request": (
                free,
                REST,
                bodies(pages, format="html"),
                len(lines),
            ),
            "A streamed token": (free, STREAM, bodies(lines[::4]), None),
            "A streamed token, from the real model": (real, STREAM, bodies(lines[::12]), None),
        }
        costs = defaultdict(list)
        for _ in range(arguments.rounds):
            for name, (server, route, sent, count) in loads.items():
                tokens = 0 if count else server.metric("output_tokens_total")
                spent = milliseconds(server, route, sent)
                count = count or server.metric("output_tokens_total") - tokens
                costs[name].append([one / count for one in spent])

    rows, bare_costs = [], costs["Bare FastAPI route"]
    for name, rounds in costs.items():
        http, engine = (statistics.median(side) for side in zip(*rounds, strict=True))
        ratio = statistics.median(a[0] / b[0] for a, b in zip(rounds, bare_costs, strict=True))
        rows.append([name, f"{http:.3f}", f"{ratio:.2f}", f"{engine:.3f}"])
    common.print_table(["For each sentence or token", "HTTP, ms", "Times bare", "Engine, ms"], rows)

    rows = []
    with start(arguments.model, "benchmarks.free_backend", "--workers", 2) as several:
        for size in (1, 64):
            sent = bodies(in_groups(lines, size))
            rounds = [
                main_process_milliseconds(several, REST, sent) for _ in range(arguments.rounds)
            ]
            rows.append([size, f"{statistics.median(rounds) / len(lines):.3f}"])
    common.print_table(
        ["Sentences a request, with two workers", "Main process, ms a sentence"], rows
    )


if __name__ == "__main__":
    main()

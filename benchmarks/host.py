"""What a request costs the HTTP process, in its processor time, beside a bare FastAPI route.

The engine answers from memory what the model once said, so the checks see real translations and
one over each time is also the host's ceiling. With --baseline, another checkout takes turns.
"""

import asyncio
import html
import os
import statistics
import sys
from collections import defaultdict
from contextlib import ExitStack
from itertools import product
from pathlib import Path

import aiohttp
import uvloop

from benchmarks import common
from benchmarks.common import in_groups
from tests.support.server import LiveServer

CLIENTS = 32
REST, STREAM = "/v1/translate", "/v1/translate/stream"
ROOT = Path(__file__).parents[1]
SERVERS = {
    "remembering": ["remembering_engine"],
    "copying": ["free_backend"],  # Its copy of a source fails the check for untranslated text.
    "workers": ["remembering_engine", "--workers", 2],
}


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
    """Returns the processor time of the server's main process, which may be its only HTTP one."""
    before = sum(server.processes[0].cpu_times()[:2])
    uvloop.run(send_all(server.url + route, bodies))
    return 1000 * (sum(server.processes[0].cpu_times()[:2]) - before)


def start(checkout, model, module, *flags):
    path = os.pathsep.join([str(checkout / "build/links"), str(checkout)])
    command = [sys.executable, "-P", "-m", f"benchmarks.{module}"]
    return LiveServer(model, *flags, command=command, env={"PYTHONPATH": path})


def loads_for(lines, options):
    """Returns each load's server, route and bodies, and its sentences: None to count tokens."""

    def bodies(texts, **more):
        return [{"text": text} | options | more for text in texts]

    def in_bulk(texts, **more):
        return "remembering", REST, bodies(in_groups(texts, 64), **more), len(texts)

    short = 6 * [line for line in lines if len(line) < 60]
    paragraphs = [f"<p>{html.escape(line)}</p>" for line in lines]
    return {
        "One short sentence a request": ("remembering", REST, bodies(short), len(short)),
        "One sentence a request": ("remembering", REST, bodies(lines), len(lines)),
        "One that fails a check": ("copying", REST, bodies(lines[::4]), len(lines[::4])),
        "Plain, 64 a request": in_bulk(lines),
        "HTML, 64 a request": in_bulk(paragraphs, format="html"),
        "HTML with an element, 64 a request": in_bulk([*map(with_element, lines)], format="html"),
        "A streamed token": ("copying", STREAM, bodies(lines[::4], format="raw"), None),
        "Main process, beside two workers": ("workers", REST, bodies(lines), len(lines)),
    }


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--baseline", type=Path, help="a checkout, after `make build/links/dragoman`"
    )
    arguments = parser.parse_args()
    lines, model = common.read_lines(arguments.source), arguments.model
    loads = loads_for(lines, {"source": "en", "target": arguments.to, "beam_size": 1})
    checkouts = {"Now": ROOT} | ({"Baseline": arguments.baseline} if arguments.baseline else {})

    costs, bare_costs = defaultdict(list), []
    with ExitStack() as running:
        bare = running.enter_context(start(ROOT, model, "bare_server"))
        servers = {
            (label, kind): running.enter_context(start(checkout, model, *how))
            for label, checkout in checkouts.items()
            for kind, how in SERVERS.items()
        }
        for _ in range(1 + arguments.rounds):  # In the first, the model answers.
            bare_costs.append(
                milliseconds(bare, *loads["One sentence a request"][1:3]) / len(lines)
            )
            for (name, (kind, route, sent, count)), label in product(loads.items(), checkouts):
                server = servers[label, kind]
                tokens = 0 if count else server.metric("output_tokens_total")
                spent = milliseconds(server, route, sent)
                count = count or server.metric("output_tokens_total") - tokens
                costs[name, label].append(spent / count)

    rows = [["Bare FastAPI route", "", f"{statistics.median(bare_costs[1:]):.3f}", ""]]
    for (name, label), (_, *rounds) in costs.items():
        ratios = (own / bare for own, bare in zip(rounds, bare_costs[1:], strict=True))
        figures = f"{statistics.median(rounds):.3f}", f"{statistics.median(ratios):.2f}"
        rows.append([name, label, *figures])
    common.print_table(["For each sentence or token", "Code", "ms", "Times bare"], rows)


if __name__ == "__main__":
    main()

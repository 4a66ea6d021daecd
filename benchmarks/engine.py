"""How many sentences a second the engine's own Python allows, with a back end that costs nothing.

The engine's process runs as in a server, with its socket and pickling. Each figure is one over its
processor time for a sentence.
"""

import asyncio
import os
import statistics
from dataclasses import replace
from pathlib import Path

import psutil

from benchmarks import common
from benchmarks.free_backend import answer_all, engine_alone
from dragoman.model.backends.options import BackendOptions
from dragoman.service.telemetry import metrics

ROWS = 1024
SENTENCES = 30_000
IN_FLIGHT = 2 * ROWS  # So that sentences always wait, as on a server under full load.


async def measure(folder, queries, per_request):
    """Sentences a second, and the share of steps that ran the encoder."""
    options = BackendOptions(max_batch_rows=ROWS)
    async with engine_alone("benchmarks.free_backend", folder, options) as (client, counters, pid):
        cpu_times = psutil.Process(pid).cpu_times
        before = sum(cpu_times()[:2])
        await answer_all(client, common.in_groups(queries, per_request), IN_FLIGHT // per_request)
        encodings, steps = (
            sum(counters.total((histogram.kind, "model", bucket)) for bucket in histogram.buckets)
            for histogram in (metrics.ENCODE_TIME, metrics.BATCH_ROWS)
        )
        return len(queries) / (sum(cpu_times()[:2]) - before), encodings / steps


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])
    workload = common.Workload(arguments.model, arguments.to)
    lines = common.read_lines(arguments.source)
    rows = []
    for beams in (1, 4):
        direction = workload.direction
        direction = replace(direction, search=replace(direction.search, beam_size=beams))
        queries = [direction.query(direction.encode(line)) for line in lines]
        queries *= SENTENCES // beams // len(queries) + 1
        for per_request in (64, 1):
            rounds = [
                asyncio.run(measure(workload.folder, queries, per_request))
                for _ in range(arguments.rounds)
            ]
            rate, share = map(statistics.median, zip(*rounds, strict=True))
            rows.append([beams, per_request, f"{rate:,.0f}", f"{share:.0%}"])
    header = ["Beams", "Sentences a request", "Sentences a second", "Steps that admit"]
    common.print_table(header, rows)


if __name__ == "__main__":
    main()

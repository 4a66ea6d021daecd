"""How busy the engine keeps a GPU, shown with a back end that only sleeps for an H100's steps.

The engine's process runs as in a server, with its socket and pickling. The encoder and the launches
cost nothing here, so the figures compare lanes with each other and are no result of a GPU.
"""

import argparse
import asyncio
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.free_backend import CopyingBackend, answer_all, engine_alone
from dragoman.model.backends.options import BackendOptions
from dragoman.model.interface import Candidates
from dragoman.model.search.query import Query
from dragoman.model.spec import Opening, SearchOptions
from dragoman.service.engine import process
from dragoman.service.processes.channel import inherited_descriptors
from dragoman.service.processes.counters import CounterFile

# OPUS-MT's shape, as `make gpu-check` measured it.
STEP_ROWS, STEP_SECONDS = (1, 256, 2048), (0.00037, 0.00053, 0.00171)
SOURCE_TOKENS, TOKENS = (17, 53), 38
# Beams, sentences a request, clients, and sentences in all.
LOADS = {"Bulk": (4, 64, 32, 32_768), "One client": (1, 1, 1, 50)}
DEVICE_SECONDS = ("device seconds",)  # A shared counter.


def step_seconds(rows):
    return np.interp(rows, STEP_ROWS, STEP_SECONDS)


class SleepingBackend(CopyingBackend):
    """Its beams overtake each other as real ones do, and never end."""

    def __init__(self, checkpoint, options, between_weights):
        super().__init__(checkpoint, options, between_weights)
        lanes = int(os.environ["LANES"])
        self.capacity = options.capacity(checkpoint.spec, 2, STEP_ROWS[-1], 4096, lanes)
        self._chance, shape = np.random.default_rng(0), (2 * STEP_ROWS[-1], 5)
        self._tokens = self._chance.integers(1, 1000, shape, np.int32) + self._end
        self._scores = -np.sort(8 * self._chance.random(shape, np.float32))
        self._free_at = 0.0
        self._counters = CounterFile(inherited_descriptors()[1])

    def attach(self, memories, rows, slots):
        pass

    def launch(self, plan, bonuses=None):
        self._counters.add(DEVICE_SECONDS, seconds := step_seconds(len(plan)))
        self._free_at = done_at = max(self._free_at, time.monotonic()) + seconds
        first = self._chance.integers(STEP_ROWS[-1])
        rows = slice(first, first + len(plan))

        def wait():
            if (seconds := done_at - time.monotonic()) > 0:
                time.sleep(seconds)
            return Candidates(self._tokens[rows], self._scores[rows])

        return wait


def requests_for(beams, per_request, count):
    chance, search = np.random.default_rng(0), SearchOptions(beam_size=beams)
    sources = [
        chance.integers(99, size=n, dtype=np.int32) for n in chance.integers(*SOURCE_TOKENS, count)
    ]
    queries = [Query(source.tobytes(), search, Opening((0,)), TOKENS) for source in sources]
    return [queries[first : first + per_request] for first in range(0, count, per_request)]


async def measure(folder, lanes, beams, per_request, clients, count):
    """Returns tokens a second, the device's idle share, and the engine's share of a core."""
    os.environ["LANES"] = str(lanes)
    requests = requests_for(beams, per_request, count)
    async with engine_alone("benchmarks.overlap", folder, BackendOptions()) as running:
        client, counters, pid = running
        cpu_times, warm_up = psutil.Process(pid).cpu_times, counters.total(DEVICE_SECONDS)
        began, used = time.monotonic(), sum(cpu_times()[:2])
        await answer_all(client, requests, clients)
        seconds, used = time.monotonic() - began, sum(cpu_times()[:2]) - used
        busy = counters.total(DEVICE_SECONDS) - warm_up
        return count * TOKENS / seconds, 1 - busy / seconds, used / seconds


def main():
    from benchmarks.common import print_table
    from tests.support.checkpoints import make_marian

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lanes", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])
    table = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = make_marian(Path(scratch, "model"))
        for name, load in LOADS.items():
            rounds = [
                [asyncio.run(measure(folder, lanes, *load)) for lanes in arguments.lanes]
                for _ in range(arguments.rounds)
            ]
            for lanes, (rate, idle, host) in zip(
                arguments.lanes, np.median(rounds, 0), strict=True
            ):
                table.append([name, lanes, f"{rate:,.0f}", f"{idle:.0%}", f"{host:.0%}"])
    print_table(["Load", "Lanes", "Tokens a second", "Device idle", "Host busy"], table)


def run_engine():
    process.load_backend = SleepingBackend
    process.main()


if __name__ == "__main__":
    # The engine's process is given the number of its socket.
    run_engine() if sys.argv[1:] and sys.argv[1].isdigit() else main()

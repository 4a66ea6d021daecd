"""A server whose back end costs next to nothing, which shows what the host's Python allows.

`python -m benchmarks.free_backend serve ...` takes the flags of `dragoman serve`. The back end
copies the source, so the model's two vocabularies must be one.
"""

import asyncio
import sys
from contextlib import asynccontextmanager, closing

import numpy as np

from dragoman.model.interface import Candidates, Description
from dragoman.model.pool import Pool
from dragoman.service.engine import supervisor
from dragoman.service.engine.client import EngineClient
from dragoman.service.engine.messages import Load
from dragoman.service.processes.counters import CounterFile, SharedCounters


class CopyingBackend:
    description = Description(backend="free", device="cpu", precision="none", kernels="none")

    def __init__(self, checkpoint, options, between_weights):
        spec, prefix = checkpoint.spec, checkpoint.read_tasks()[0].prefix
        self.capacity = options.capacity(spec, 1, rows=1024, source_tokens=8192)
        self._skipped = len(checkpoint.tokenizer.encode(prefix)) - 1
        self._end = checkpoint.rules.end
        self._sources = np.zeros((self.capacity.table_rows, spec.max_length + 1), np.int32)
        # The source's token is by far the best, and the others differ from it and each other.
        self._ranks = np.arange(self.capacity.beams + 1, dtype=np.int32)
        self._scores = np.tile(-0.01 - 9 * self._ranks.astype(np.float32), (self.capacity.rows, 1))

    def slot_pool(self):
        return Pool(self.capacity.slots)

    def encode(self, sources):
        return list(sources)

    def encoder_seconds(self):
        return lambda: 0.0

    def take_unseen_seconds(self):
        return 0

    def attach(self, memories, rows, slots):
        for source, row in zip(memories, rows, strict=True):
            own = source[self._skipped :]
            self._sources[row] = self._end
            self._sources[row, : len(own)] = own

    def launch(self, plan, bonuses=None):
        tokens = self._sources[plan["source_row"], plan["position"]]
        return lambda: Candidates(tokens[:, None] + self._ranks, self._scores[: len(plan)])

    def attention(self, memories, inputs):
        return [
            np.eye(len(own), len(memory), self._skipped, np.float32) + np.float32(1e-3)
            for memory, own in zip(memories, inputs, strict=True)
        ]

    def score(self, memories, inputs, given, rough=False):
        return [np.zeros(len(a) - b, np.float32) for a, b in zip(inputs, given, strict=True)]

    def trim(self):
        pass

    def is_usable(self):
        return True


@asynccontextmanager
async def engine_alone(module, folder, options):
    """Gives a client of an engine that `module` runs, its shared counters and its process id."""
    supervisor.ENGINE_MODULE, counters = module, SharedCounters(CounterFile())
    engine = supervisor.EngineSupervisor(60, counters, restore=lambda: asyncio.sleep(0))
    try:
        await engine.launch()
        await engine.load(Load("model", folder, options, 2**26))
        with closing(EngineClient(engine.door, counters)) as client:
            yield client, counters, engine.process.pid
    finally:
        await engine.close()


async def answer_all(client, requests, at_once):
    """Has the engine answer lists of queries. Each has its own tenant, so that none is cached."""

    async def send_one_by_one():
        for number, queries in pending:
            with closing(
                client.open_request(str(number), is_job=False, keys={"model": "model"})
            ) as request:
                request.submit("model", dict(enumerate(queries)))
                while request.owed:
                    await request.receive()

    pending = enumerate(requests)
    await asyncio.gather(*(send_one_by_one() for _ in range(at_once)))


def run_engine():
    from dragoman.service.engine import process

    process.load_backend = CopyingBackend
    process.main()


def run_server():
    from dragoman.service.cli.main import main

    supervisor.ENGINE_MODULE = "benchmarks.free_backend"
    main()


if __name__ == "__main__":
    run_server() if sys.argv[1] == "serve" else run_engine()

"""No input makes a parser crash, or pass a worker's caps."""

import asyncio
import random

import pytest

from dragoman.service.errors import TranslationError
from dragoman.service.formats.table import FORMATS
from dragoman.service.processes.pool import WorkerPool
from tests.support.growth import process, source_in
from tests.support.syntax import SYNTAXES

pytestmark = pytest.mark.slow


def random_document(kind, chance):
    tokens, frames = SYNTAXES[kind]
    start, end = chance.choice(frames)
    runs = [
        "".join(chance.choices(tokens, k=chance.randint(1, 3))) * chance.choice([1, 1, 1, 2, 300])
        for _ in range(chance.randint(1, 8))
    ]
    characters = list(start + "".join(runs) + end)
    if chance.random() < 0.3:
        characters[chance.randrange(len(characters))] = chance.choice(["", *tokens])
    return "".join(characters)


def fuzz(kind, seeds):
    for seed in seeds:
        chance = random.Random(seed)
        text = random_document(kind, chance)
        is_update = FORMATS[kind].takes_existing and chance.random() < 0.5
        existing = random_document(kind, chance).encode() if is_update else None
        process(source_in(kind, text, existing))
    return len(seeds)


@pytest.mark.parametrize("kind", SYNTAXES)
def test_random_documents_within_a_cap_on_memory_and_time(kind, monkeypatch, pytestconfig):
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath))  # The worker imports this file.

    async def run():
        pool = WorkerPool(1, TranslationError, max_bytes=200 * 2**20, max_seconds=20)
        try:
            return [await pool.run(fuzz, kind, range(n, n + 50)) for n in range(0, 2000, 50)]
        finally:
            await pool.close()

    assert sum(asyncio.run(run())) == 2000

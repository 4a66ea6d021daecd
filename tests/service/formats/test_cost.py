"""Parsing and writing take time in proportion, and no input makes a parser fail."""

import asyncio
import gc
import random
import time
from contextlib import suppress
from itertools import product

import pytest

from dragoman.service.errors import TranslationError
from dragoman.service.formats.format import Source
from dragoman.service.formats.table import FORMATS
from dragoman.service.processes.pool import WorkerPool
from dragoman.service.text.splitting import find_sentences
from tests.support.formats import convert, shout
from tests.support.syntax import SYNTAXES

pytestmark = pytest.mark.slow

CHARACTERS = 4000
MOST_GROWTH = 30  # For ten times the input. A quadratic cost gives a hundred.
TOO_SHORT_TO_COMPARE = 0.1  # Seconds.


def process(kind, text, existing=None):
    def model(passage):
        for _ in find_sentences(passage, "en", "paragraphs"):
            pass
        return shout(passage)

    with suppress(TranslationError):
        convert(Source(kind, text if kind == "xml" else text.encode(), existing), model)


def seconds(kind, text):
    # Only a large input sets off a full collection, which walks all earlier tests' objects.
    gc.disable()
    try:
        began = time.process_time()
        process(kind, text)
        return time.process_time() - began
    finally:
        gc.enable()


def grows_in_proportion(kind, frame, unit):
    small, large = (
        frame[0] + unit * (factor * CHARACTERS // len(unit)) + frame[1] for factor in (1, 10)
    )
    # A busy machine can slow any one run.
    return any(
        (taken := seconds(kind, large)) < TOO_SHORT_TO_COMPARE
        or taken < MOST_GROWTH * seconds(kind, small)
        for _ in range(3)
    )


@pytest.mark.parametrize("kind", SYNTAXES)
def test_ten_times_the_tokens_take_about_ten_times_as_long(kind):
    tokens, frames = SYNTAXES[kind]
    chance = random.Random(0)
    pairs = ["".join(chance.choices(tokens, k=2)) for _ in range(20)]
    cases = product(frames, [*tokens, *pairs])
    assert not [case for case in cases if not grows_in_proportion(kind, *case)]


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
        process(kind, text, random_document(kind, chance).encode() if is_update else None)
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

"""Translation memories as several processes share them, and their limits."""

import asyncio

import pytest

from dragoman.service.concurrency import Slices
from dragoman.service.errors import TranslationError
from dragoman.service.formats.tables.batches import PackedExamples, pack
from dragoman.service.pipeline import memories
from dragoman.service.pipeline.memories import TranslationMemories
from dragoman.service.store import memories as stored_memories
from dragoman.service.store import records
from dragoman.service.store.store import Store
from dragoman.service.text import examples


def packed(*numbers, size=1):
    """Returns examples with these numbers, `size` of them to a batch."""
    pairs = [(f"open door {n}", f"Tür {n}") for n in numbers]
    batches = [batch for n in range(0, len(pairs), size) for batch in pack(pairs[n : n + size])]
    return PackedExamples("en", "de", None, batches, len(pairs), {})


@pytest.fixture
def replicas(new_database):
    stores = [Store(url := new_database()), Store(url)]
    yield [TranslationMemories(store, Slices()) for store in stores]
    for store in stores:
        store.close()


def test_additions_at_once_lose_nothing_and_reach_every_process(replicas, monkeypatch):
    monkeypatch.setattr(examples, "BLOCK", 20)

    async def run():
        info = await replicas[0].create("a", "doors", packed(*range(45)))
        adding = (replicas[n % 2].add("a", info, packed(n, n + 1, 99)) for n in range(44, 54))
        await asyncio.gather(*adding)
        info = await replicas[0].find("a", info.id)
        return info, [await one.index_of(info) for one in replicas]

    info, indexes = asyncio.run(run())
    assert info.example_count == 56
    assert [*indexes[0].pairs()] == [*indexes[1].pairs()]
    assert {*indexes[0].targets} == {f"open door {n}" for n in [*range(55), 99]}
    assert [index.similar("shut door 7")[0].target for index in indexes] == ["Tür 7"] * 2


def test_a_request_that_leaves_does_not_stop_the_reading(replicas):
    async def run():
        info = await replicas[0].create("a", "doors", packed(*range(50)))
        leaving, staying = (asyncio.create_task(replicas[1].index_of(info)) for _ in range(2))
        await asyncio.sleep(0)
        leaving.cancel()
        return len((await staying).targets)

    assert asyncio.run(run()) == 50


def test_the_index_used_longest_ago_makes_room(replicas, monkeypatch):
    monkeypatch.setattr(memories, "MAX_CACHED_BYTES", 2.5 * memories.BYTES_PER_EXAMPLE)

    async def run(own):
        a, b, c = [await own.create("a", "doors", packed(1)) for _ in range(3)]
        first = [await own.index_of(info) for info in (a, b, a, c)]
        return await own.index_of(a) is first[0], await own.index_of(b) is first[1]

    assert asyncio.run(run(replicas[0])) == (True, False)


@pytest.mark.parametrize(
    ("module", "limit", "value", "cause"),
    [
        (records, "MAX_STORED_EXAMPLES", 3, "holds at most 3 examples"),
        (records, "MAX_MEMORY_MEGABYTES", 0.0001, "0.0001 MB"),
        (stored_memories, "MAX_MEGABYTES", 0.0001, "A key's translation memories take"),
    ],
)
def test_what_passes_a_limit_changes_nothing(replicas, monkeypatch, module, limit, value, cause):
    monkeypatch.setattr(module, limit, value)

    async def run(own):
        info = await own.create("a", "doors", packed(1, 2))
        with pytest.raises(TranslationError, match=cause):
            await own.add("a", info, packed(3, 4, 5))
        assert await own.find("a", info.id) == info
        assert (await own.add("a", info, packed(1, 2, 3))).example_count == 3

    asyncio.run(run(replicas[0]))

"""Translation memories: storing them, adding to them, and keeping their indexes for requests."""

import asyncio
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from dragoman.model.backends.options import MEGABYTE
from dragoman.service.concurrency import Slices, Steps
from dragoman.service.errors import TranslationError
from dragoman.service.formats.tables.batches import PackedExamples, pack, unpack
from dragoman.service.languages.tags import code_of, language_of, named_language
from dragoman.service.pipeline.glossaries import checked_name, checked_pair
from dragoman.service.schema.requests import Options
from dragoman.service.store.records import MemoryInfo, check_memory_size
from dragoman.service.store.store import Store
from dragoman.service.text.examples import ExampleIndex

if TYPE_CHECKING:
    from dragoman.service.store.database import Transaction

KIND = "translation memory"
# No process hears of another's deletion, so a deleted memory may leave only by these limits.
MAX_CACHED, MAX_CACHED_BYTES = 256, 500 * MEGABYTE
BYTES_PER_EXAMPLE = 550  # In an index, beside the text.


@dataclass
class _CachedMemory:
    """As much of a stored memory as this process has read."""

    index: ExampleIndex = field(default_factory=ExampleIndex)
    batch_count: int = 0
    size: int = 0  # An estimate, in bytes, for when it is all read.
    reading: asyncio.Task[None] | None = None
    adding: asyncio.Lock = field(default_factory=asyncio.Lock)


class TranslationMemories:
    """Indexes each memory once, at its first use, and later only what has been added to it."""

    def __init__(self, store: Store, slices: Slices) -> None:
        self._store = store
        self._slices = slices
        self._cached: OrderedDict[str, _CachedMemory] = OrderedDict()
        self._held: dict[str, ExampleIndex] = {}

    async def choose(self, options: Options, tenant: str) -> tuple[Options, MemoryInfo | None]:
        """Finds the request's stored memory, if it has one. Options without a source get its.

        The database is asked each time, since another process may have added to it or deleted it.
        """
        if not (id := options.translation_memory_id) or id in self._held:
            return options, None
        info = await self.find(tenant, id)
        if not (source := named_language(options.source)):
            source = info.source
            options = options.model_copy(update={"source": source})
        _check_fit(info, source, options.target)
        return options, info

    async def index_for(self, options: Options, chosen: MemoryInfo | None) -> ExampleIndex | None:
        """Returns the index of the memory that `choose` has found, or of one that is held."""
        if chosen:
            return await self.index_of(chosen)
        return self._held.get(options.translation_memory_id or "")

    async def hold(self, id: str, pairs: Mapping[str, str]) -> None:
        """Keeps a memory in this process alone, for the command line. Every tenant can use it."""
        self._held[id] = ExampleIndex()
        await self._extend(self._held[id], pairs.items())

    async def find(self, tenant: str, id: str) -> MemoryInfo:
        return await self._store.read(lambda db: db.memories.find(tenant, id))

    async def create(self, tenant: str, name: str, examples: PackedExamples) -> MemoryInfo:
        """Stores a new memory."""
        source, target = checked_pair(examples.source or "", examples.target or "", KIND)
        checked_name(name, KIND)
        check_memory_size(examples.pair_count, sum(map(len, examples.batches)))

        def store(db: "Transaction") -> MemoryInfo:
            empty = db.memories.add(tenant, name, source, target)
            stored = db.memories.append(tenant, empty, examples.batches, examples.pair_count)
            assert stored is not None  # Nobody else knows its id yet.
            return stored

        return await self._store.add(store)

    async def add(self, tenant: str, known: MemoryInfo, examples: PackedExamples) -> MemoryInfo:
        """Adds to a memory the examples that it lacks, or has with another translation."""
        async with self._use(known).adding:
            while True:  # Until no other process has added any in the meantime.
                known = await self.find(tenant, known.id)
                index = await self.index_of(known)
                batches, count = await self._slices.run(_news(index, examples.batches))
                append = partial(_append, tenant, known, batches, count)
                if info := await self._store.change(append):
                    return info

    async def remove(self, tenant: str, id: str) -> None:
        await self._store.remove(lambda db: db.memories.remove(tenant, id))
        self._cached.pop(id, None)

    async def index_of(self, info: MemoryInfo) -> ExampleIndex:
        """Returns a memory's index, once that has at least all that `info` counts."""
        cached = self._use(info)
        while cached.batch_count < info.batch_count:
            if cached.reading is None or cached.reading.done():
                cached.reading = asyncio.create_task(self._read(cached, info))
            await asyncio.shield(cached.reading)  # Other requests may wait for it too.
        return cached.index

    def _use(self, info: MemoryInfo) -> _CachedMemory:
        """Returns a memory's place in the cache, and drops those used longest ago to make room."""
        cached = self._cached.get(info.id) or _CachedMemory()
        self._cached[info.id] = cached
        self._cached.move_to_end(info.id)
        cached.size = info.size + info.example_count * BYTES_PER_EXAMPLE
        while len(self._cached) > MAX_CACHED or self._cached_bytes() > MAX_CACHED_BYTES:
            self._cached.popitem(last=False)
        return cached

    def _cached_bytes(self) -> int:
        return sum(cached.size for cached in self._cached.values())

    async def _read(self, cached: _CachedMemory, info: MemoryInfo) -> None:
        """Reads into the index the next few batches that it lacks."""
        first = cached.batch_count
        for batch in await self._store.read(lambda db: db.memories.batches(info.id, first)):
            await self._extend(cached.index, unpack(batch))
            cached.batch_count += 1

    async def _extend(self, index: ExampleIndex, pairs: Iterable[tuple[str, str]]) -> None:
        await self._slices.run(index.add(pairs))
        while (shortlist := await self._slices.run(index.stage_block())) is not None:
            await asyncio.to_thread(shortlist.commit)


def _append(
    tenant: str, known: MemoryInfo, batches: list[bytes], new_sources: int, db: "Transaction"
) -> MemoryInfo | None:
    return db.memories.append(tenant, known, batches, new_sources)


def _news(index: ExampleIndex, batches: list[bytes]) -> Steps[tuple[list[bytes], int]]:
    """Returns batches of the pairs that the index lacks, and how many have a new source."""
    news, new_sources = list[bytes](), 0
    for batch in batches:
        pairs = [pair for pair in unpack(batch) if index.targets.get(pair[0]) != pair[1]]
        new_sources += sum(source not in index.targets for source, _ in pairs)
        news += pack(pairs)
        yield
    return news, new_sources


def _check_fit(info: MemoryInfo, source: str, target: str) -> None:
    """Refuses a memory for another pair. One for `pt` serves `pt-BR`, but no other script."""
    if language_of(source) != language_of(info.source) or code_of(target) != code_of(info.target):
        asked = f"{code_of(source)} to {code_of(target)}"
        message = f"The translation memory is for {info.source} to {info.target}, not {asked}."
        raise TranslationError("invalid_request", message)

"""Encoder outputs, kept across requests."""

from collections import OrderedDict
from typing import TypeAlias

from dragoman.model.interface import Memory

Key: TypeAlias = tuple[str, bytes]  # The tenant, and the source's exact token ids.


class MemoryCache:
    """Bounded in bytes; the least recently used goes first."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._memories: OrderedDict[Key, Memory] = OrderedDict()
        self.bytes = 0

    def get(self, key: Key) -> Memory | None:
        memory = self._memories.get(key)
        if memory is not None:
            self._memories.move_to_end(key)
        return memory

    def put(self, key: Key, memory: Memory) -> None:
        if key in self._memories or memory.nbytes > self._limit:
            return
        self._memories[key] = memory
        self.bytes += memory.nbytes
        while self.bytes > self._limit:
            self.bytes -= self._memories.popitem(last=False)[1].nbytes

    def clear(self) -> None:
        self._memories.clear()
        self.bytes = 0

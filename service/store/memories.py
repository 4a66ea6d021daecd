"""Stored translation memories. Only its owner finds one.

A memory's examples lie in numbered batches, which are appended and never changed. So a process
that has read the first ones catches up by reading the rest.
"""

import time
from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from dragoman.model.backends.options import MEGABYTE
from dragoman.service.errors import TranslationError
from dragoman.service.store.records import (
    MemoryInfo,
    as_datetime,
    check_id,
    check_memory_size,
    new_id,
)
from dragoman.service.store.tables import example_batches, memories

MAX_MEMORIES, MAX_MEGABYTES = 1000, 1000  # Of one owner.
BATCHES_AT_ONCE = 20


class MemoryStore:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def add(self, owner: str, name: str, source: str, target: str) -> MemoryInfo:
        """Stores a memory without examples."""
        count = select(func.count()).where(memories.c.owner == owner)
        if self._connection.execute(count).scalar_one() >= MAX_MEMORIES:
            raise _too_large(f"A key has at most {MAX_MEMORIES} translation memories; delete some.")
        row = {"id": (memory := new_id()), "owner": owner, "name": name, "created": time.time()}
        row |= {"source": source, "target": target, "example_count": 0, "batch_count": 0, "size": 0}
        self._connection.execute(insert(memories), row)
        return self.find(owner, memory)

    def append(
        self, owner: str, known: MemoryInfo, batches: Sequence[bytes], new_sources: int
    ) -> MemoryInfo | None:
        """Adds batches to a memory; returns None instead if it is no longer as it is `known`."""
        grown = {
            "example_count": known.example_count + new_sources,
            "batch_count": known.batch_count + len(batches),
            "size": known.size + sum(map(len, batches)),
        }
        check_memory_size(grown["example_count"], grown["size"])
        is_as_known = _owned(owner, known.id) & (memories.c.batch_count == known.batch_count)
        if not self._connection.execute(update(memories).where(is_as_known), grown).rowcount:
            return None
        held = select(func.sum(memories.c.size)).where(memories.c.owner == owner)
        if (self._connection.scalar(held) or 0) > MAX_MEGABYTES * MEGABYTE:
            limit = f"at most {MAX_MEGABYTES} MB"
            raise _too_large(f"A key's translation memories take {limit}; delete some.")
        for position, batch in enumerate(batches, known.batch_count):
            row = {"memory": known.id, "position": position, "examples": batch}
            self._connection.execute(insert(example_batches), row)
        return self.find(owner, known.id)

    def all(self, owner: str) -> list[MemoryInfo]:
        """Returns the owner's memories, oldest first."""
        return self._describe(memories.c.owner == owner)

    def find(self, owner: str, memory: str) -> MemoryInfo:
        """Returns the owner's memory of that id, or raises `not_found`."""
        if not (found := self._describe(_owned(owner, memory))):
            raise _unknown()
        return found[0]

    def batches(self, memory: str, first: int) -> list[bytes]:
        """Returns some batches, from the `first` on. The caller has found that it was there."""
        columns = example_batches.c
        query = (
            select(columns.examples)
            .where((columns.memory == memory) & (columns.position >= first))
            .order_by(columns.position)
            .limit(BATCHES_AT_ONCE)
        )
        if not (found := [*self._connection.scalars(query)]):
            raise _unknown()  # It has been deleted since.
        return found

    def remove(self, owner: str, memory: str) -> None:
        if not self._connection.execute(delete(memories).where(_owned(owner, memory))).rowcount:
            raise _unknown()

    def _describe(self, condition: ColumnElement[bool]) -> list[MemoryInfo]:
        query = select(*(memories.c[name] for name in MemoryInfo._fields)).where(condition)
        rows = self._connection.execute(query.order_by(memories.c.created))
        return [MemoryInfo(*row)._replace(created=as_datetime(row.created)) for row in rows]


def _owned(owner: str, memory: str) -> ColumnElement[bool]:
    check_id(memory, _unknown())
    return (memories.c.id == memory) & (memories.c.owner == owner)


def _unknown() -> TranslationError:
    return TranslationError("not_found", "No translation memory of that id was found.")


def _too_large(message: str) -> TranslationError:
    return TranslationError("too_large", message)

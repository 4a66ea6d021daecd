"""Stored glossaries. Each has a dictionary for each of its pairs, and only its owner finds it."""

import time
from collections.abc import Sequence

from pydantic_core import from_json, to_json
from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from dragoman.model.backends.options import MEGABYTE
from dragoman.service.errors import TranslationError
from dragoman.service.store.records import (
    Dictionary,
    DictionaryInfo,
    GlossaryInfo,
    as_datetime,
    check_id,
    check_term_count,
    new_id,
)
from dragoman.service.store.tables import dictionaries, glossaries

MAX_GLOSSARIES, MAX_MEGABYTES = 1000, 500  # Of one owner.
MAX_DICTIONARIES = 500  # Of one glossary.


class GlossaryStore:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def add(self, owner: str, name: str, own: Sequence[Dictionary]) -> GlossaryInfo:
        count = select(func.count()).where(glossaries.c.owner == owner)
        if self._connection.execute(count).scalar_one() >= MAX_GLOSSARIES:
            raise _too_large(f"A key has at most {MAX_GLOSSARIES} glossaries; delete some.")
        row = {"id": (glossary := new_id()), "owner": owner, "name": name, "created": time.time()}
        self._connection.execute(insert(glossaries), row)
        return self.put(owner, glossary, own)

    def all(self, owner: str) -> list[GlossaryInfo]:
        """Returns the owner's glossaries, oldest first."""
        return self._describe(glossaries.c.owner == owner)

    def find(self, owner: str, glossary: str) -> GlossaryInfo:
        """Returns the owner's glossary of that id, or raises `not_found`."""
        if not (found := self._describe(_owned(owner, glossary))):
            raise _unknown()
        return found[0]

    def terms(self, glossary: str, source: str, target: str) -> dict[str, str]:
        """Returns one pair's terms. The caller has found the glossary for its owner."""
        query = select(dictionaries.c.terms).where(_of_pair(glossary, source, target))
        if (content := self._connection.scalar(query)) is None:
            raise _lacks(source, target)
        terms: dict[str, str] = from_json(content, cache_strings=False)
        return terms

    def rename(self, owner: str, glossary: str, name: str) -> None:
        self._connection.execute(update(glossaries).where(_owned(owner, glossary)), {"name": name})

    def replace(self, owner: str, glossary: str, name: str, own: Dictionary) -> GlossaryInfo:
        """Replaces the glossary's name and one pair's terms."""
        self.rename(owner, glossary, name)
        return self.put(owner, glossary, [own])

    def put(
        self, owner: str, glossary: str, own: Sequence[Dictionary], merges: bool = False
    ) -> GlossaryInfo:
        """Stores dictionaries. Each replaces that of its pair or, with `merges`, adds to it."""
        self._lock(owner, glossary)
        present = {(one.source, one.target) for one in self.find(owner, glossary).dictionaries}
        if len(present | {(one.source, one.target) for one in own}) > MAX_DICTIONARIES:
            raise _too_large(f"A glossary has at most {MAX_DICTIONARIES} language pairs.")
        for source, target, terms in own:
            if merges and (source, target) in present:
                terms = self.terms(glossary, source, target) | terms
            self._write(glossary, Dictionary(source, target, terms))
        size = select(func.sum(dictionaries.c.size)).join(glossaries)
        held = self._connection.scalar(size.where(glossaries.c.owner == owner)) or 0
        if held > MAX_MEGABYTES * MEGABYTE:
            raise _too_large(f"A key's glossaries take at most {MAX_MEGABYTES} MB; delete some.")
        return self.find(owner, glossary)

    def remove(self, owner: str, glossary: str) -> None:
        if not self._connection.execute(delete(glossaries).where(_owned(owner, glossary))).rowcount:
            raise _unknown()

    def remove_pair(self, owner: str, glossary: str, source: str, target: str) -> None:
        self._lock(owner, glossary)
        statement = delete(dictionaries).where(_of_pair(glossary, source, target))
        if not self._connection.execute(statement).rowcount:
            raise _lacks(source, target)

    def _lock(self, owner: str, glossary: str) -> None:
        """Locks the glossary's row, so that two changes at once do not lose each other's terms."""
        query = select(glossaries.c.id).where(_owned(owner, glossary)).with_for_update()
        if self._connection.scalar(query) is None:
            raise _unknown()

    def _write(self, glossary: str, dictionary: Dictionary) -> None:
        source, target, terms = dictionary
        check_term_count(len(terms))
        content = to_json(terms)
        row = {"revision": new_id(), "term_count": len(terms), "size": len(content)}
        row["terms"] = content
        existing = update(dictionaries).where(_of_pair(glossary, source, target))
        if not self._connection.execute(existing, row).rowcount:
            last = select(func.max(dictionaries.c.position))
            position = self._connection.scalar(last.where(dictionaries.c.glossary == glossary))
            row |= {"glossary": glossary, "source": source, "target": target}
            self._connection.execute(insert(dictionaries), row | {"position": (position or 0) + 1})

    def _describe(self, condition: ColumnElement[bool]) -> list[GlossaryInfo]:
        query = (
            select(glossaries, *(dictionaries.c[name] for name in DictionaryInfo._fields))
            .outerjoin(dictionaries)
            .where(condition)
            .order_by(glossaries.c.created, dictionaries.c.position)
        )
        found: dict[str, GlossaryInfo] = {}
        for row in self._connection.execute(query):
            info = GlossaryInfo(row.id, row.name, as_datetime(row.created), [])
            own = found.setdefault(row.id, info).dictionaries
            if row.source is not None:
                own.append(DictionaryInfo(row.source, row.target, row.term_count, row.revision))
        return list(found.values())


def _owned(owner: str, glossary: str) -> ColumnElement[bool]:
    check_id(glossary, _unknown())
    return (glossaries.c.id == glossary) & (glossaries.c.owner == owner)


def _of_pair(glossary: str, source: str, target: str) -> ColumnElement[bool]:
    columns = dictionaries.c
    return (columns.glossary == glossary) & (columns.source == source) & (columns.target == target)


def _unknown() -> TranslationError:
    return TranslationError("not_found", "No glossary of that id was found.")


def _lacks(source: str, target: str) -> TranslationError:
    return TranslationError("not_found", f"This glossary has no terms for {source} to {target}.")


def _too_large(message: str) -> TranslationError:
    return TranslationError("too_large", message)

"""Stored usage. An owner's is the sum of its rows for the month."""

from collections.abc import Mapping

from sqlalchemy import Connection, func, select
from sqlalchemy.dialects import postgresql, sqlite

from dragoman.service.store.records import Totals
from dragoman.service.store.tables import usage

JOBS = "jobs"  # The counter to which each job is added, by the transaction that finishes it.


class Usage:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def save(self, counter: str, totals: Mapping[tuple[str, str], Totals]) -> None:
        """`totals` are by month and owner."""
        for (month, owner), own in totals.items():
            self._upsert(month, owner, counter, own, adds=False)

    def add_job(self, month: str, owner: str, characters: int) -> None:
        self._upsert(month, owner, JOBS, Totals(characters, 1), adds=True)

    def of_others(self, month: str, counter: str) -> dict[str, Totals]:
        """By owner, what all other counters hold."""
        query = (
            select(usage.c.owner, func.sum(usage.c.characters), func.sum(usage.c.requests))
            .where(usage.c.month == month, usage.c.counter != counter)
            .group_by(usage.c.owner)
        )
        rows = self._connection.execute(query)
        return {owner: Totals(int(characters), int(count)) for owner, characters, count in rows}

    def _upsert(self, month: str, owner: str, counter: str, totals: Totals, adds: bool) -> None:
        is_sqlite = self._connection.dialect.name == "sqlite"
        statement = sqlite.insert(usage) if is_sqlite else postgresql.insert(usage)
        values = totals._asdict()
        changes = {name: usage.c[name] + value if adds else value for name, value in values.items()}
        self._connection.execute(
            statement.on_conflict_do_update(index_elements=usage.primary_key, set_=changes),
            {"month": month, "owner": owner, "counter": counter, **values},
        )

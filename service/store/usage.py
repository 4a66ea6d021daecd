"""What limits go by: usage, keys' names and rate windows.

Each server process writes rows of its own, under an id that is called its counter. An owner's usage
is the sum of its rows for the month.
"""

import time
from collections.abc import Collection, Mapping

from pydantic_core import from_json, to_json
from sqlalchemy import Connection, Table, delete, func, select
from sqlalchemy.dialects import postgresql, sqlite

from dragoman.service.store.records import KeyName, RateWindow, Totals, new_id
from dragoman.service.store.tables import key_names, rate_windows, usage

JOBS = "jobs"  # The counter to which each job is added, by the transaction that finishes it.


class UsageStore:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def save(self, counter: str, totals: Mapping[tuple[str, str], Totals]) -> None:
        """Overwrites a counter's totals, which are given by month and owner."""
        for (month, owner), own in totals.items():
            self._upsert(month, owner, counter, own, adds=False)

    def add_job(self, month: str, owner: str, characters: int) -> None:
        self._upsert(month, owner, JOBS, Totals(characters, 1), adds=True)

    def of_others(self, month: str, counter: str) -> dict[str, Totals]:
        """Returns, by owner, the sum of all other counters."""
        query = (
            select(usage.c.owner, func.sum(usage.c.characters), func.sum(usage.c.requests))
            .where(usage.c.month == month, usage.c.counter != counter)
            .group_by(usage.c.owner)
        )
        rows = self._connection.execute(query)
        return {owner: Totals(int(characters), int(count)) for owner, characters, count in rows}

    def try_writing(self) -> None:
        """Writes a row and deletes it again, which fails wherever usage could not be saved."""
        self._upsert("", "", counter := new_id(), Totals(), adds=False)
        row = usage.c.month == "", usage.c.owner == "", usage.c.counter == counter
        self._connection.execute(delete(usage).where(*row))

    def add_key_names(self, month: str, names: Collection[KeyName]) -> None:
        """Notes that the keys have had these names in this month."""
        # In one order, or two replicas that waited for each other's rows could deadlock.
        if rows := [{"month": month, **name._asdict()} for name in sorted(names)]:
            self._connection.execute(self._insert(key_names).on_conflict_do_nothing(), rows)

    def key_names(self, month: str) -> set[KeyName]:
        """Returns all names that keys have had in this month."""
        query = select(key_names.c.digest, key_names.c.owner).where(key_names.c.month == month)
        return {KeyName(*row) for row in self._connection.execute(query)}

    def save_windows(self, counter: str, windows: Mapping[str, RateWindow]) -> None:
        """Overwrites a counter's rate windows, which are given by owner."""
        for owner, (seconds, requests) in windows.items():
            expires = time.time() + seconds
            values = {"seconds": seconds, "expires": expires, "requests": to_json(requests)}
            statement = self._insert(rate_windows).on_conflict_do_update(
                index_elements=rate_windows.primary_key, set_=values
            )
            self._connection.execute(statement, {"owner": owner, "counter": counter, **values})

    def fullest_windows(self, counter: str) -> dict[str, RateWindow]:
        """Returns, by owner, the window with the most requests among those of other counters."""
        now, found = time.time(), []
        query = select(rate_windows).where(rate_windows.c.counter != counter)
        for row in self._connection.execute(query.where(rate_windows.c.expires > now)):
            live = [(at, count) for at, count in from_json(row.requests) if at > now - row.seconds]
            found.append(
                (sum(count for _, count in live), row.owner, RateWindow(row.seconds, live))
            )
        return {owner: window for _, owner, window in sorted(found)}

    def delete_outdated(self, month: str) -> None:
        """Deletes windows that have passed, and the keys' names of months before this one."""
        self._connection.execute(delete(rate_windows).where(rate_windows.c.expires < time.time()))
        self._connection.execute(delete(key_names).where(key_names.c.month < month))

    def _insert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        is_sqlite = self._connection.dialect.name == "sqlite"
        return sqlite.insert(table) if is_sqlite else postgresql.insert(table)

    def _upsert(self, month: str, owner: str, counter: str, totals: Totals, adds: bool) -> None:
        statement = self._insert(usage)
        values = totals._asdict()
        changes = {name: usage.c[name] + value if adds else value for name, value in values.items()}
        self._connection.execute(
            statement.on_conflict_do_update(index_elements=usage.primary_key, set_=changes),
            {"month": month, "owner": owner, "counter": counter, **values},
        )

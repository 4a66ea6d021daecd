"""What each tenant has used of its quota and its rate limit.

It is counted in memory, so no request waits for the database, and saved every second.
"""

import asyncio
import logging
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from dragoman.service.errors import TranslationError
from dragoman.service.store.failures import unavailable
from dragoman.service.store.records import Totals, new_id, this_month
from dragoman.service.store.store import Store
from dragoman.service.tenants.keys import Keys
from dragoman.service.tenants.rates import RateLimiter
from dragoman.service.tenants.renames import Renames

if TYPE_CHECKING:
    from dragoman.service.store.database import Transaction

log = logging.getLogger(__name__)

SYNC_SECONDS = 1
LONGEST_WAIT_SECONDS = 2  # For the other replicas' counts, before the last known ones will do.


class Ledger:
    def __init__(self, store: Store | None, keys: Keys | None = None) -> None:
        """Without a store, usage is this process's alone and ends with it."""
        self.is_stored = store is not None
        self._store = store
        self._counter = new_id()
        self._rates = RateLimiter()
        self._renames = Renames(keys)
        # By month and tenant: what this process has counted, and what all others have.
        self._own: dict[tuple[str, str], Totals] = {}
        self._others: dict[tuple[str, str], Totals] = {}
        self._saved: dict[tuple[str, str], Totals] = {}
        self._pending = Counter[str]()  # Characters in flight, which a quota has to allow for.
        self._syncing = asyncio.Lock()
        # A stored count is known once it has been read. It can be trusted once there has also been
        # a write: where none is possible, earlier processes have not saved their counts either.
        self._has_read = self._has_written = store is None
        self._last_refusal = unavailable()

    def used(self, tenant: str) -> Totals:
        """Returns the tenant's usage this month, with that of its earlier names."""
        if self._store and not self._has_read and self._store.exists:
            raise self._unknown_usage()
        month, total = this_month(), Totals()
        for name in self._renames.names_of(tenant):
            for counts in (self._own, self._others):
                total = total.plus(counts.get((month, name), Totals()))
        return total

    def check(self, tenant: str, characters: int, quota: int | None) -> None:
        """Refuses characters that would pass the quota, or of which that cannot be known."""
        if quota is None:
            return
        pending = sum(self._pending[name] for name in self._renames.names_of(tenant))
        left = max(0, quota - self.used(tenant).characters - pending)
        if characters > left:
            message = (
                f"This key has {left:,} of its {quota:,} characters left for the month, "
                f"and this request needs at least {characters:,}."
            )
            raise TranslationError("quota_exceeded", message, _seconds_until_next_month())
        if not self._has_written:
            raise self._unknown_usage()

    def spend(self, tenant: str, rates: str | None) -> None:
        """Counts a request against the rate limit, or refuses it."""
        self._rates.spend(tenant, rates, self._renames.names_of(tenant))

    def hold(self, tenant: str, characters: int) -> None:
        self._pending[tenant] += characters

    def release(self, tenant: str, characters: int) -> None:
        self._pending[tenant] -= characters

    def count(self, tenant: str, characters: int) -> None:
        """Counts one answered request."""
        key = this_month(), tenant
        self._own[key] = self._own.get(key, Totals()).plus(Totals(characters, 1))

    async def keep_syncing(self) -> None:
        while self._store:
            await asyncio.sleep(SYNC_SECONDS)
            await self.sync()

    async def sync(self) -> None:
        """Learns what others have counted, and saves what is new. A failure loses nothing."""
        if self._store:
            async with self._syncing:
                self._renames.note_keys()
                try:
                    await self._read(self._store)
                    await self._write(self._store)
                except TranslationError as error:
                    self._last_refusal = error

    async def sync_briefly(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.sync(), LONGEST_WAIT_SECONDS)

    async def close(self) -> None:
        await self.sync_briefly()
        if self._store and self._own != self._saved:
            unsaved = sum(own.characters for own in self._own.values())
            unsaved -= sum(saved.characters for saved in self._saved.values())
            log.warning("The usage of %d characters could not be saved, and is lost.", unsaved)

    async def _read(self, store: Store) -> None:
        if not store.exists:
            return
        month, counter = this_month(), self._counter
        others = await store.read(lambda db: db.usage.of_others(month, counter))
        self._others = {(month, tenant): own for tenant, own in others.items()}
        if not self._has_read:
            # Rate limits are for each replica, and no replica knows whose place it takes.
            # So it goes on from the one that has counted the most.
            names, windows = await store.read(
                lambda db: (db.usage.key_names(month), db.usage.fullest_windows(counter))
            )
            self._renames.add(names)
            self._rates.inherit(windows)
            self._has_read = True

    async def _write(self, store: Store) -> None:
        is_first = not self._has_written
        totals = {key: own for key, own in self._own.items() if own != self._saved.get(key)}
        month, names = self._renames.month, set(self._renames.unsaved)
        windows = {tenant: self._rates.window_of(tenant) for tenant in self._rates.unsaved}

        def save(db: "Transaction") -> None:
            if is_first:
                db.usage.try_writing()
                db.usage.delete_outdated(month)
            db.usage.save(self._counter, totals)
            db.usage.add_key_names(month, names)
            db.usage.save_windows(self._counter, windows)

        if is_first or totals or names or windows:
            await store.add(save)
            # If there has been no read, there was no file: this write has made it.
            self._has_read = self._has_written = True
            self._saved |= totals
            self._renames.unsaved -= names
            self._rates.note_saved(windows)

    def _unknown_usage(self) -> TranslationError:
        message = f"What this key has used this month is not known. {self._last_refusal}"
        return TranslationError("store_unavailable", message, self._last_refusal.retry_after)


def _seconds_until_next_month() -> int:
    now = datetime.now(UTC)
    first = (now.replace(day=1) + timedelta(days=31)).replace(day=1, hour=0, minute=0, second=0)
    return max(1, int((first - now).total_seconds()))

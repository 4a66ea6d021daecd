"""Each tenant's usage this month. It is counted in memory, so no request waits for the database."""

import asyncio
import logging
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dragoman.service.errors import TranslationError
from dragoman.service.store.records import Totals, new_id, this_month
from dragoman.service.store.store import Store

log = logging.getLogger(__name__)

SYNC_SECONDS = 1
LONGEST_WAIT_SECONDS = 2  # For the other replicas' counts, before the last known ones will do.


class Ledger:
    def __init__(self, store: Store | None) -> None:
        """Without a store, usage is this process's alone and ends with it."""
        self.is_stored = store is not None
        self._store = store
        self._counter = new_id()
        # By month and tenant: what this process has counted, and what all others have.
        self._own: dict[tuple[str, str], Totals] = {}
        self._others: dict[tuple[str, str], Totals] = {}
        self._saved: dict[tuple[str, str], Totals] = {}
        self._pending = Counter[str]()  # Characters in flight, which a quota has to allow for.
        self._syncing = asyncio.Lock()

    def used(self, tenant: str) -> Totals:
        key = this_month(), tenant
        return self._own.get(key, Totals()).plus(self._others.get(key, Totals()))

    def check(self, tenant: str, characters: int, quota: int | None) -> None:
        if quota is None:
            return
        left = max(0, quota - self.used(tenant).characters - self._pending[tenant])
        if characters > left:
            message = (
                f"This key has {left:,} of its {quota:,} characters left for the month, "
                f"and this request needs at least {characters:,}."
            )
            raise TranslationError("quota_exceeded", message, _seconds_until_next_month())

    def hold(self, tenant: str, characters: int) -> None:
        self._pending[tenant] += characters

    def release(self, tenant: str, characters: int) -> None:
        self._pending[tenant] -= characters

    def count(self, tenant: str, characters: int) -> None:
        """One answered request."""
        key = this_month(), tenant
        self._own[key] = self._own.get(key, Totals()).plus(Totals(characters, 1))

    async def keep_syncing(self) -> None:
        while self._store:
            await asyncio.sleep(SYNC_SECONDS)
            await self._sync(self._store)

    async def sync_briefly(self) -> None:
        if self._store:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._sync(self._store), LONGEST_WAIT_SECONDS)

    async def close(self) -> None:
        await self.sync_briefly()
        if self._store and self._own != self._saved:
            unsaved = sum(own.characters for own in self._own.values())
            unsaved -= sum(saved.characters for saved in self._saved.values())
            log.warning("The usage of %d characters could not be saved, and is lost.", unsaved)

    async def _sync(self, store: Store) -> None:
        """Saves what is new, and learns what others have counted. A failure loses nothing."""
        async with self._syncing:
            month, counter = this_month(), self._counter
            unsaved = {key: own for key, own in self._own.items() if own != self._saved.get(key)}
            with suppress(TranslationError):
                if unsaved:
                    await store.add(lambda db: db.usage.save(counter, unsaved))
                    self._saved |= unsaved
                if store.exists:
                    others = await store.read(lambda db: db.usage.of_others(month, counter))
                    self._others = {(month, tenant): own for tenant, own in others.items()}


def _seconds_until_next_month() -> int:
    now = datetime.now(UTC)
    first = (now.replace(day=1) + timedelta(days=31)).replace(day=1, hour=0, minute=0, second=0)
    return max(1, int((first - now).total_seconds()))

"""What each tenant has used this month, and whether its quota allows more.

Every process counts in the shared counters, so no request waits for the database. The main
process's `Ledger` saves them every second, and adds what other replicas have counted.
"""

import asyncio
import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from dragoman.service.errors import TranslationError
from dragoman.service.processes.counters import HELD, SharedCounters
from dragoman.service.store.failures import unavailable
from dragoman.service.store.records import KeyName, Totals, new_id, this_month
from dragoman.service.store.store import Store
from dragoman.service.telemetry import metrics
from dragoman.service.tenants.keys import Keys, KeyTable, name_of_tenant
from dragoman.service.tenants.rates import RateLimiter

if TYPE_CHECKING:
    from dragoman.service.store.database import Transaction

log = logging.getLogger(__name__)

SYNC_SECONDS = 1
LONGEST_WAIT_SECONDS = 2  # For the other replicas' counts, before the last known ones will do.

# Kinds of shared counters. The first is by tenant, and the next two pairs by month and tenant.
_IN_FLIGHT = f"{HELD}characters"
_OWN = ("characters", "requests")
_ELSEWHERE = ("characters elsewhere", "requests elsewhere")
_KEY_NAMES = "key name"  # 1 for each month, digest and name that have been seen together.
_KEY_NAMES_SEEN = ("key names seen",)  # It grows with those.
# While stored usage is unknown, these are 1, and their label says why. It is known once it has been
# read. It can be trusted once there has also been a write: where none is possible, earlier
# processes have not saved their counts either.
_UNREAD, _UNWRITTEN = "usage unread", "usage unwritten"


class Quotas:
    """One process's way to the usage of all."""

    def __init__(self, counters: SharedCounters, keys: Keys | None = None) -> None:
        self._counters = counters
        self._keys = keys
        self._noted: tuple[str, KeyTable | None] = "", None
        self._names: dict[str, set[str]] = {}  # Results of `names_of`,
        self._names_seen = 0.0  # as of this many names.

    def quota_of(self, tenant: str) -> int | None:
        return self._keys.limits_of(tenant).monthly_characters if self._keys else None

    def used(self, tenant: str) -> Totals:
        """Returns the tenant's usage this month, with that of its earlier names."""
        self._refuse_while(_UNREAD)
        month, total = this_month(), Totals()
        for name in self.names_of(tenant):
            for kinds in (_OWN, _ELSEWHERE):
                counts = (int(self._counters.total((kind, month, name))) for kind in kinds)
                total = total.plus(Totals(*counts))
        return total

    def check(self, tenant: str, characters: int) -> None:
        """Refuses characters that would pass the quota, or of which that cannot be known."""
        if (quota := self.quota_of(tenant)) is None:
            return
        if characters > (left := max(0, self._left(tenant, quota))):
            message = (
                f"This key has {left:,} of its {quota:,} characters left for the month, "
                f"and this request needs at least {characters:,}."
            )
            raise TranslationError("quota_exceeded", message, _seconds_until_next_month())
        self._refuse_while(_UNWRITTEN)

    def take(self, tenant: str, characters: int) -> None:
        """Holds characters of the quota until `give_back`, or refuses them as `check` does."""
        if (quota := self.quota_of(tenant)) is None:
            self.hold(tenant, characters)  # A quota may be set meanwhile.
            return

        def fits(claimed: int) -> bool:
            return characters <= max(0, self._left(tenant, quota) + claimed)

        self.check(tenant, characters)
        while not self._counters.claim([(_IN_FLIGHT, tenant)], characters, fits):
            self.check(tenant, characters)

    def hold(self, tenant: str, characters: int) -> None:
        """Holds characters without looking at the quota."""
        self._counters.add((_IN_FLIGHT, tenant), characters)

    def give_back(self, tenant: str, characters: int) -> None:
        self._counters.add((_IN_FLIGHT, tenant), -characters)

    def count(self, tenant: str, characters: int, is_in_store: bool = False) -> None:
        """Counts one answered request. Give back its characters afterwards, so none is missed."""
        if not is_in_store:
            month = this_month()
            for kind, amount in zip(_OWN, (characters, 1), strict=True):
                self._counters.add((kind, month, tenant), amount)
        metrics.KEY_CHARACTERS.add(self._counters, name_of_tenant(tenant), amount=characters)

    def names_of(self, tenant: str) -> set[str]:
        """Returns the tenant and its earlier names, through any number of renames and new keys.

        A name that has left the file is an earlier name of those that have its keys this month.
        """
        self.note_keys()
        if (names_seen := self._counters.total(_KEY_NAMES_SEEN)) != self._names_seen:
            self._names, self._names_seen = {}, names_seen
        if tenant not in self._names:
            in_use = self._keys.table.limits if self._keys else {}
            seen, names, digests = self.key_names(this_month()), {tenant}, set[str]()
            while more := {digest for digest, name in seen if name in names} - digests:
                digests |= more
                names |= {name for key, name in seen if key in more and name not in in_use}
            self._names[tenant] = names
        return self._names[tenant]

    def note_keys(self) -> None:
        """Tells all processes the names that the keys have now."""
        month, table = this_month(), self._keys.table if self._keys else None
        if table and (month != self._noted[0] or table is not self._noted[1]):
            self._noted = month, table
            named = ((key, name) for key, name in table.tenants.items() if name in table.limits)
            self.add_key_names(month, {KeyName(key.hex(), name) for key, name in named})

    def key_names(self, month: str) -> set[KeyName]:
        seen = self._counters.totals(_KEY_NAMES)
        return {KeyName(digest, name) for when, digest, name in seen if when == month}

    def add_key_names(self, month: str, names: set[KeyName]) -> None:
        for name in names:
            self._counters.set((_KEY_NAMES, month, *name), 1)
        self._counters.add(_KEY_NAMES_SEEN, 1)

    def _left(self, tenant: str, quota: int) -> int:
        # Those in flight are read first: they are counted as used before they are given back.
        in_flight = sum(self._counters.total((_IN_FLIGHT, name)) for name in self.names_of(tenant))
        return quota - int(in_flight) - self.used(tenant).characters

    def _refuse_while(self, unknown: str) -> None:
        for (cause, retry_after), is_so in self._counters.totals(unknown).items():
            if is_so:
                message = f"What this key has used this month is not known. {cause}"
                raise TranslationError("store_unavailable", message, int(retry_after))


class Ledger:
    """The main process's part: it keeps the rate limits, and exchanges usage with the database."""

    def __init__(
        self, counters: SharedCounters, store: Store | None, keys: Keys | None = None
    ) -> None:
        """Without a store, usage is this server's alone and ends with it."""
        self.is_stored = store is not None
        self.quotas = Quotas(counters, keys)
        self._counters = counters
        self._store = store
        self._id = new_id()  # Of this server's rows.
        self._rates = RateLimiter()
        self._saved: dict[tuple[str, str], Totals] = {}  # By month and tenant.
        self._saved_names: dict[str, set[KeyName]] = {}  # By month.
        self._syncing = asyncio.Lock()
        self._has_read = self._has_written = False
        if store:
            self._publish_doubts(store, unavailable())

    def spend(self, tenant: str, rates: str | None) -> None:
        """Counts a request against the rate limit, or refuses it."""
        self._rates.spend(tenant, rates, self.quotas.names_of(tenant))

    async def keep_syncing(self) -> None:
        while self._store:
            await asyncio.sleep(SYNC_SECONDS)
            await self.sync()

    async def sync(self) -> None:
        """Learns what others have counted, and saves what is new. A failure loses nothing."""
        if self._store:
            async with self._syncing:
                self.quotas.note_keys()
                refusal = unavailable()
                try:
                    await self._read(self._store)
                    await self._write(self._store)
                except TranslationError as error:
                    refusal = error
                self._publish_doubts(self._store, refusal)

    async def sync_briefly(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.sync(), LONGEST_WAIT_SECONDS)

    async def close(self) -> None:
        await self.sync_briefly()
        if self._store and (own := self._own()) != self._saved:
            unsaved = sum(totals.characters for totals in own.values())
            unsaved -= sum(totals.characters for totals in self._saved.values())
            log.warning("The usage of %d characters could not be saved, and is lost.", unsaved)

    def _own(self) -> dict[tuple[str, str], Totals]:
        """Returns what this server has counted, by month and tenant."""
        characters, requests = map(self._counters.totals, _OWN)
        return {
            (month, tenant): Totals(int(count), int(requests.get((month, tenant), 0)))
            for (month, tenant), count in characters.items()
        }

    async def _read(self, store: Store) -> None:
        if not store.exists:
            return
        month = this_month()
        others = await store.read(lambda db: db.usage.of_others(month, self._id))
        for _, tenant in self._counters.totals(_ELSEWHERE[0]):
            others.setdefault(tenant, Totals())  # Its rows may have been deleted.
        for tenant, totals in others.items():
            for kind, count in zip(_ELSEWHERE, totals, strict=True):
                self._counters.set((kind, month, tenant), count)
        if not self._has_read:
            # Rate limits are for each replica, and no replica knows whose place it takes.
            # So it goes on from the one that has counted the most.
            names, windows = await store.read(
                lambda db: (db.usage.key_names(month), db.usage.fullest_windows(self._id))
            )
            self.quotas.add_key_names(month, names)
            self._rates.inherit(windows)
            self._has_read = True

    async def _write(self, store: Store) -> None:
        is_first, month = not self._has_written, this_month()
        totals = {key: own for key, own in self._own().items() if own != self._saved.get(key)}
        saved_names = self._saved_names.setdefault(month, set())
        names = self.quotas.key_names(month) - saved_names
        windows = {tenant: self._rates.window_of(tenant) for tenant in self._rates.unsaved}

        def save(db: "Transaction") -> None:
            if is_first:
                db.usage.try_writing()
                db.usage.delete_outdated(month)
            db.usage.save(self._id, totals)
            db.usage.add_key_names(month, names)
            db.usage.save_windows(self._id, windows)

        if is_first or totals or names or windows:
            await store.add(save)
            # If there has been no read, there was no file: this write has made it.
            self._has_read = self._has_written = True
            self._saved |= totals
            saved_names |= names
            self._rates.note_saved(windows)

    def _publish_doubts(self, store: Store, refusal: TranslationError) -> None:
        """Tells all processes whether the stored usage is still unknown, and why."""
        cause = str(refusal), str(refusal.retry_after)
        doubts = {_UNREAD: store.exists and not self._has_read, _UNWRITTEN: not self._has_written}
        for kind, is_so in doubts.items():
            self._counters.set((kind, *cause), is_so)
            for earlier in self._counters.totals(kind).keys() - {cause}:
                self._counters.set((kind, *earlier), 0)


def _seconds_until_next_month() -> int:
    now = datetime.now(UTC)
    first = (now.replace(day=1) + timedelta(days=31)).replace(day=1, hour=0, minute=0, second=0)
    return max(1, int((first - now).total_seconds()))

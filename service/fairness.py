"""How tenants share a limit, and take turns for a few places."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager


def has_room(held: Mapping[str, int], tenant: str, wanted: int, limit: int) -> bool:
    """Whether a tenant may take more. `held` is by tenant, without those that hold nothing.

    One tenant may fill the limit. Another still gets its equal share, beyond the limit if need be,
    so it is never refused for what the first holds. An idle server has room for anything.
    """
    total = sum(held.values())
    if not total or total + wanted <= limit:
        return True
    tenants = len(held) + (tenant not in held)
    return held.get(tenant, 0) + wanted <= limit / tenants


class FairSemaphore:
    """A free place goes to the waiting party that holds the fewest, and among equals to the one
    that has waited the longest since it last had one. A party's own tasks go in order.
    """

    def __init__(self, places: int) -> None:
        self._free = places
        self._held = Counter[str]()
        self._queues: dict[str, deque[asyncio.Future[None]]] = {}  # In the order of their turns.

    @asynccontextmanager
    async def place_for(self, party: str) -> AsyncIterator[None]:
        granted = asyncio.get_running_loop().create_future()
        self._queues.setdefault(party, deque()).append(granted)
        self._grant()
        try:
            await granted
            yield
        finally:
            if not granted.cancelled():  # A task can be cancelled just after it got its place.
                self._release(party)

    def _release(self, party: str) -> None:
        self._free += 1
        self._held -= Counter([party])
        if party in self._queues:
            self._queues[party] = self._queues.pop(party)
        self._grant()

    def _grant(self) -> None:
        while self._free and self._queues:
            party = min(self._queues, key=self._held.__getitem__)
            waiting = self._queues[party].popleft()
            if not self._queues[party]:
                del self._queues[party]
            if not waiting.cancelled():
                self._free -= 1
                self._held[party] += 1
                waiting.set_result(None)

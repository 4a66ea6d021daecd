"""Room for requests in flight, for their bodies and for their sentences."""

from collections import Counter
from typing import Protocol

from dragoman.service.errors import TranslationError
from dragoman.service.fairness import has_room

# What requests share while their key is still to come in their body.
UNPROVEN_REQUESTS = 128
UNPROVEN_BODIES = 3  # Of the largest size.


class Holder(Protocol):
    @property
    def tenant(self) -> str: ...

    def notify(self, error: TranslationError, /) -> None: ...


class SharedLimit:
    """How much of one thing each tenant holds."""

    def __init__(self, limit: int, refusal: str) -> None:
        self._limit = limit
        self._refusal = refusal
        self._held = Counter[str]()

    @property
    def total(self) -> int:
        return self._held.total()

    def allows(self, tenant: str, wanted: int, in_place_of: int = 0) -> bool:
        held = self._held - Counter({tenant: in_place_of}) if in_place_of else self._held
        return has_room(held, tenant, wanted, self._limit)

    def check(self, tenant: str, wanted: int, in_place_of: int = 0) -> None:
        if not self.allows(tenant, wanted, in_place_of):
            raise TranslationError("overloaded", self._refusal)

    def add(self, tenant: str, amount: int) -> None:
        """A negative amount is given back."""
        self._held[tenant] += amount
        if not self._held[tenant]:
            del self._held[tenant]


class Allowance:
    def __init__(self, max_requests: int, max_bytes: int) -> None:
        self._places = SharedLimit(max_requests, "Too many requests are in flight; try again.")
        self._bytes = SharedLimit(max_bytes, "Too much text is in flight; try again.")
        self._sizes: dict[Holder, int] = {}  # Oldest first.

    def check(self, request: Holder, size: int) -> None:
        if request not in self._sizes:
            self._places.check(request.tenant, 1)
        self._bytes.check(request.tenant, size, self._sizes.get(request, 0))

    def hold(self, request: Holder, size: int) -> None:
        self.check(request, size)
        self._places.add(request.tenant, request not in self._sizes)
        self._bytes.add(request.tenant, size - self._sizes.get(request, 0))
        self._sizes[request] = size

    def release(self, request: Holder) -> None:
        if request in self._sizes:
            self._places.add(request.tenant, -1)
            self._bytes.add(request.tenant, -self._sizes.pop(request))


class EvictingAllowance(Allowance):
    """It never refuses a newcomer, or slow clients without a key could keep out all with one."""

    def check(self, request: Holder, size: int) -> None:
        pass

    def hold(self, request: Holder, size: int) -> None:
        if request not in self._sizes and not self._places.allows(request.tenant, 1):
            self._evict(next(iter(self._sizes)))
        while not self._bytes.allows(request.tenant, size, self._sizes.get(request, 0)):
            self._evict(max(self._sizes.keys() - {request}, key=self._sizes.__getitem__))
        super().hold(request, size)

    def _evict(self, request: Holder) -> None:
        self.release(request)
        message = "Too many requests have yet to show a key; try again, or send it in the address."
        request.notify(TranslationError("overloaded", message))

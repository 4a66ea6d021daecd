"""Room for requests in flight and for their bodies."""

from typing import Protocol

from dragoman.service.errors import TranslationError

# What requests share while their key is still to come in their body.
UNPROVEN_REQUESTS = 128
UNPROVEN_BODIES = 3  # Of the largest size.


class Holder(Protocol):
    def notify(self, error: TranslationError, /) -> None: ...


class Allowance:
    def __init__(self, max_requests: int, max_bytes: int) -> None:
        self._max_requests = max_requests
        self._max_bytes = max_bytes
        self._sizes: dict[Holder, int] = {}  # Oldest first.
        self._bytes = 0

    def check(self, request: Holder, size: int) -> None:
        if self._lacks_place(request):
            raise TranslationError("overloaded", "Too many requests are in flight; try again.")
        if self._lacks_bytes(request, size):
            raise TranslationError("overloaded", "Too much text is in flight; try again.")

    def hold(self, request: Holder, size: int) -> None:
        self.check(request, size)
        self._bytes += size - self._sizes.get(request, 0)
        self._sizes[request] = size

    def release(self, request: Holder) -> None:
        self._bytes -= self._sizes.pop(request, 0)

    def _lacks_place(self, request: Holder) -> bool:
        return request not in self._sizes and len(self._sizes) >= self._max_requests

    def _lacks_bytes(self, request: Holder, size: int) -> bool:
        others = self._bytes - self._sizes.get(request, 0)
        return others > 0 and others + size > self._max_bytes


class EvictingAllowance(Allowance):
    """It never refuses a newcomer, or slow clients without a key could keep out all with one."""

    def check(self, request: Holder, size: int) -> None:
        pass

    def hold(self, request: Holder, size: int) -> None:
        if self._lacks_place(request):
            self._evict(next(iter(self._sizes)))
        while self._lacks_bytes(request, size):
            self._evict(max(self._sizes.keys() - {request}, key=self._sizes.__getitem__))
        super().hold(request, size)

    def _evict(self, request: Holder) -> None:
        self.release(request)
        message = "Too many requests have yet to show a key; try again, or send it in the address."
        request.notify(TranslationError("overloaded", message))

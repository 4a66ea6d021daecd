"""Each tenant's rate limit."""

import math
import time
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import lru_cache

import limits

from dragoman.service.errors import TranslationError, quoted
from dragoman.service.store.records import RateWindow

SAVED_GROUPS = 100  # A window is saved as at most so many groups of requests.


@lru_cache(maxsize=1024)
def parse_rates(rates: str | None) -> list[limits.RateLimitItem]:
    try:
        return limits.parse_many(rates) if rates else []
    except ValueError:
        message = f"{quoted(rates)} is no rate; write 600/minute."
        raise TranslationError("invalid_request", message) from None


class RateLimiter:
    """Moving windows. It keeps each request's time, whatever the rate, so a rate can change."""

    def __init__(self) -> None:
        self.unsaved: set[str] = set()  # Tenants whose window has changed since it was saved.
        self._times = defaultdict[str, list[float]](list)  # By tenant, oldest first.
        self._seconds: dict[str, float] = {}  # Each tenant's longest window.

    def spend(self, tenant: str, rates: str | None, names: Collection[str]) -> None:
        """Counts a request, or refuses it. `names` are the tenant and its earlier names."""
        if not (parsed := parse_rates(rates)):
            return
        now = time.time()
        wait, tightest = max(
            (self._seconds_to_wait(rate, names, now), str(rate)) for rate in parsed
        )
        if wait:
            raise TranslationError("overloaded", f"The rate limit of {tightest} is used up.", wait)
        seconds = self._seconds[tenant] = max(rate.get_expiry() for rate in parsed)
        times = self._times[tenant]
        # Deleting moves all the others, so it waits until half are outdated.
        if (outdated := bisect_right(times, now - seconds)) > len(times) // 2:
            del times[:outdated]
        times.append(max([now, *times[-1:]]))  # In order, even if the clock is set back.
        self.unsaved.add(tenant)

    def window_of(self, tenant: str) -> RateWindow:
        """Returns the tenant's requests in groups, each as late as its newest: none ends early."""
        times, seconds = self._times[tenant], self._seconds[tenant]
        first = bisect_right(times, time.time() - seconds)
        size = max(1, math.ceil((len(times) - first) / SAVED_GROUPS))
        groups = [
            (start, min(start + size, len(times))) for start in range(first, len(times), size)
        ]
        return RateWindow(seconds, [(times[end - 1], end - start) for start, end in groups])

    def note_saved(self, windows: Mapping[str, RateWindow]) -> None:
        """Marks tenants as saved, but for those with requests since these windows were taken."""
        self.unsaved -= {name for name, saved in windows.items() if saved == self.window_of(name)}

    def inherit(self, windows: Mapping[str, RateWindow]) -> None:
        """Adds the requests that an earlier process has counted."""
        for tenant, (seconds, requests) in windows.items():
            if times := self._times[tenant]:
                self.unsaved.add(tenant)
            times += [at for at, count in requests for _ in range(count)]
            times.sort()
            self._seconds.setdefault(tenant, seconds)

    def _seconds_to_wait(
        self, rate: limits.RateLimitItem, names: Collection[str], now: float
    ) -> int:
        own, window = [self._times[name] for name in names], rate.get_expiry()

        def has_room_after(seconds: int) -> bool:
            start = now + seconds - window
            return sum(len(times) - bisect_right(times, start) for times in own) < rate.amount

        return 0 if has_room_after(0) else bisect_left(range(window), True, key=has_room_after)

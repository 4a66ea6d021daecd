"""Each tenant's rate limit."""

import math
import time
from functools import lru_cache

import limits

from dragoman.service.errors import TranslationError, quoted


@lru_cache(maxsize=1024)
def parse_rates(rates: str | None) -> list[limits.RateLimitItem]:
    try:
        return limits.parse_many(rates) if rates else []
    except ValueError:
        message = f"{quoted(rates)} is no rate; write 600/minute."
        raise TranslationError("invalid_request", message) from None


class RateLimiter:
    def __init__(self) -> None:
        self._limiter = limits.strategies.MovingWindowRateLimiter(limits.storage.MemoryStorage())

    def spend(self, tenant: str, rates: str | None) -> None:
        for rate in parse_rates(rates):
            if not self._limiter.hit(rate, tenant):
                wait = self._limiter.get_window_stats(rate, tenant).reset_time - time.time()
                message = f"The rate limit of {rate} is used up."
                raise TranslationError("overloaded", message, max(1, math.ceil(wait)))

"""Each tenant's rate limit."""

import math
import time

import limits

from dragoman.service.errors import TranslationError, quoted


class RateLimit:
    def __init__(self, rates: str | None) -> None:
        try:
            self._rates = limits.parse_many(rates) if rates else []
        except ValueError:
            message = f"{quoted(rates)} is no rate; write 600/minute."
            raise TranslationError("invalid_request", message) from None
        self._limiter = limits.strategies.MovingWindowRateLimiter(limits.storage.MemoryStorage())

    def spend(self, tenant: str) -> None:
        for rate in self._rates:
            if not self._limiter.hit(rate, tenant):
                wait = self._limiter.get_window_stats(rate, tenant).reset_time - time.time()
                message = f"The rate limit of {rate} is used up."
                raise TranslationError("overloaded", message, max(1, math.ceil(wait)))

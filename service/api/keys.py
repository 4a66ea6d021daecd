"""API keys and their rate limit."""

import hashlib
import hmac
import math
import time
from collections.abc import Sequence

import limits

from dragoman.service.errors import MissingKeyError, TranslationError, quoted
from dragoman.service.formats.charsets import read_text
from dragoman.service.settings import Settings


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="replace")).digest()


class Keys:
    def __init__(self, settings: Settings) -> None:
        keys = list(settings.api_key)
        if path := settings.api_key_file:
            lines = (line.strip() for line in read_text(path).splitlines())
            if not (listed := [line for line in lines if line and not line.startswith("#")]):
                raise TranslationError("invalid_request", f"{path} holds no key; add one.")
            keys += listed
        if not all(key and key.isascii() and key.isprintable() and " " not in key for key in keys):
            raise TranslationError(
                "invalid_request", "An API key must be printable ASCII, not empty, without spaces."
            )
        # Digests are equally long, so comparing them does not even tell a key's length.
        self._digests = [_digest(key) for key in keys]
        try:
            self._rates = limits.parse_many(settings.rate_limit) if settings.rate_limit else []
        except ValueError:
            raise TranslationError(
                "invalid_request", f"{quoted(settings.rate_limit)} is no rate; write 600/minute."
            ) from None
        self._limiter = limits.strategies.MovingWindowRateLimiter(limits.storage.MemoryStorage())

    @property
    def required(self) -> bool:
        return bool(self._digests)

    def identify(self, sent: Sequence[str], how: str) -> str:
        """The caller's tenant: a name for its key that is safe to keep."""
        if not any(sent):
            raise MissingKeyError("unauthorized", f"Send an API key {how}.")
        for key in sent:
            own = _digest(key.strip())
            matches = [hmac.compare_digest(own, digest) for digest in self._digests]
            if any(matches):
                return str(matches.index(True))
        raise TranslationError("unauthorized", "This API key is not known.")

    def spend(self, tenant: str) -> None:
        for rate in self._rates:
            if not self._limiter.hit(rate, tenant):
                wait = self._limiter.get_window_stats(rate, tenant).reset_time - time.time()
                message = f"The rate limit of {rate} is used up."
                raise TranslationError("overloaded", message, max(1, math.ceil(wait)))

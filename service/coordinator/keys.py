"""API keys, and the tenant for which each stands.

A tenant is a named key's name, another key's digest, or "" on a server without keys. It owns what
is stored, and is what limits, turns and the memory cache go by.
"""

import asyncio
import logging
from collections.abc import Sequence
from pathlib import Path

from dragoman.service.coordinator.key_file import (
    UNNAMED,
    KeyLimits,
    NamedKeys,
    checked_digest_of,
    digest_of,
    has_named_keys,
    parse_key_file,
)
from dragoman.service.coordinator.rates import parse_rates
from dragoman.service.errors import MissingKeyError, TranslationError
from dragoman.service.formats.charsets import read_text
from dragoman.service.settings import Settings

log = logging.getLogger(__name__)

DIGEST_PREFIX = "sha256:"
REFRESH_SECONDS = 1


def name_of_tenant(tenant: str) -> str:
    """For logs and metrics. A short key can be guessed from its digest."""
    return UNNAMED if not tenant or tenant.startswith(DIGEST_PREFIX) else tenant


class Keys:
    """Each process has a copy, and sees for itself when the file of named keys has changed."""

    def __init__(self, settings: Settings) -> None:
        keys = list(settings.api_key)
        if path := settings.api_key_file:
            text = read_text(path)  # Only once, as it may be a pipe.
            if has_named_keys(text):  # Its lines, such as [docs-team], would become keys.
                message = f"{path} has named keys; give it with --keys, not --api-key-file."
                raise TranslationError("invalid_request", message)
            lines = (line.strip() for line in text.splitlines())
            if not (listed := [line for line in lines if line and not line.startswith("#")]):
                raise _no_key_in(path)
            keys += listed
        self._unnamed = set(map(checked_digest_of, keys))
        parse_rates(settings.rate_limit)  # So that a mistake shows at the start.
        self._usual_limits = KeyLimits(settings.rate_limit)
        self._path = settings.keys
        self._version = self._version_on_disk()
        self._named = _read_named_keys(self._path) if self._path else NamedKeys({}, {})
        if self._path and not self._named.names:
            raise _no_key_in(self._path)

    @property
    def required(self) -> bool:
        return bool(self._unnamed or self._path)

    def identify(self, sent: Sequence[str], how: str) -> str:
        """The caller's tenant. Only digests are compared, so the time taken tells nothing."""
        if not any(sent):
            raise MissingKeyError("unauthorized", f"Send an API key {how}.")
        self.refresh()
        for key in sent:
            if (digest := digest_of(key.strip())) in self._named.names:
                return self._named.names[digest]
            if digest in self._unnamed:
                return DIGEST_PREFIX + digest.hex()
        raise TranslationError("unauthorized", "This API key is not known.")

    def limits_of(self, tenant: str) -> KeyLimits:
        self.refresh()
        own = self._named.limits.get(tenant, self._usual_limits)
        return own if own.rate_limit else own._replace(rate_limit=self._usual_limits.rate_limit)

    async def keep_refreshing(self) -> None:
        """So that the log tells of a mistake in the file at once, on an idle server too."""
        while self._path:
            await asyncio.sleep(REFRESH_SECONDS)
            self.refresh()

    def refresh(self) -> None:
        """A mistake in the file must not lock everybody out, so the keys then stay as they were."""
        if not self._path or (version := self._version_on_disk()) == self._version:
            return
        self._version = version
        try:
            self._named = _read_named_keys(self._path)
        except (TranslationError, OSError) as error:
            log.error("The keys stay as they were: %s", error)
        else:
            log.info("%d named keys have been read.", len(self._named.limits))

    def _version_on_disk(self) -> tuple[int, ...]:
        try:
            status = self._path.stat() if self._path else None
        except OSError:
            return ()
        return (status.st_ino, status.st_size, status.st_ctime_ns) if status else ()


def _read_named_keys(path: Path) -> NamedKeys:
    if not (text := read_text(path)).strip():
        raise _no_key_in(path)  # An editor may be about to write it.
    return parse_key_file(text, path)


def _no_key_in(path: Path) -> TranslationError:
    return TranslationError("invalid_request", f"{path} holds no key; add one.")

"""API keys, and the tenant for which each stands.

A tenant is a named key's name, another key's digest, or "" on a server without keys. It owns what
is stored, and is what limits, turns and the memory cache go by.
"""

import asyncio
import logging
import time
from collections.abc import Sequence
from pathlib import Path

from dragoman.service.errors import MissingKeyError, TranslationError
from dragoman.service.formats.charsets import read_text
from dragoman.service.settings import Settings
from dragoman.service.tenants.key_file import (
    UNNAMED,
    KeyLimits,
    NamedKeys,
    checked_digest_of,
    digest_of,
    keys_still_in,
    listed_lines,
    parse_key_file,
    parse_key_list,
)
from dragoman.service.tenants.rates import parse_rates

log = logging.getLogger(__name__)

DIGEST_PREFIX = "sha256:"
REFRESH_SECONDS = 1
REWRITE_SECONDS = 0.1  # For an editor that has emptied a file to write it again.
_AFTER_MISTAKE = "The keys stay as they were, but for any taken out of %s: %s"


def name_of_tenant(tenant: str) -> str:
    """For logs and metrics. A short key can be guessed from its digest."""
    return UNNAMED if not tenant or tenant.startswith(DIGEST_PREFIX) else tenant


class _WatchedFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._is_watched = path.is_file()  # A pipe can be read only once.
        self._version: tuple[int, ...] | None = self._version_on_disk()
        self._is_unreadable = False

    def forget_version(self) -> None:
        self._version, self._is_unreadable = None, False

    def read_if_changed(self) -> str | None:
        """Returns the new text. After a failure that may pass, the next call tries again."""
        if not self._is_watched or (version := self._version_on_disk()) == self._version:
            return None
        try:
            if not (text := self._read()).strip():
                time.sleep(REWRITE_SECONDS)
                version, text = self._version_on_disk(), self._read()
        except TranslationError as error:
            log.error("The keys stay as they were: %s", error)
            self._version = version
            return None
        except OSError as error:
            if not self._is_unreadable:
                log.error("The keys stay as they were: %s", error)
            self._is_unreadable = True
            return None
        self._version, self._is_unreadable = version, False
        return text

    def _read(self) -> str:
        if not self.path.is_file():
            raise FileNotFoundError(f"There is no file {self.path}.")
        return read_text(self.path)

    def _version_on_disk(self) -> tuple[int, ...]:
        try:
            status = self.path.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_size, status.st_ctime_ns


class Keys:
    """Each process has a copy, and sees for itself when a file of keys has changed."""

    def __init__(self, settings: Settings) -> None:
        # By the settings, not by the keys that are left: an emptied file admits nobody.
        self.required = bool(settings.api_key or settings.api_key_file or settings.keys)
        self.named = NamedKeys({}, {})  # It is replaced, never changed.
        self._given = set(map(checked_digest_of, settings.api_key))
        self._listed: set[bytes] = set()
        self._list_file: _WatchedFile | None = None
        self._named_file: _WatchedFile | None = None
        parse_rates(settings.rate_limit)  # So that a mistake shows at the start.
        self._usual_limits = KeyLimits(settings.rate_limit)
        if path := settings.api_key_file:
            self._list_file = _WatchedFile(path)
            self._listed = parse_key_list(read_text(path), path)
            if not self._listed:
                raise _no_key_in(path)
        if path := settings.keys:
            self._named_file = _WatchedFile(path)
            self.named = parse_key_file(read_text(path), path)
            if not self.named.names:
                raise _no_key_in(path)

    def identify(self, sent: Sequence[str], how: str) -> str:
        """Returns the caller's tenant. Only digests are compared, so the time tells nothing."""
        if not any(sent):
            raise MissingKeyError("unauthorized", f"Send an API key {how}.")
        self.refresh()
        for key in sent:
            if (digest := digest_of(key.strip())) in self.named.names:
                return self.named.names[digest]
            if digest in self._given or digest in self._listed:
                return DIGEST_PREFIX + digest.hex()
        raise TranslationError("unauthorized", "This API key is not known.")

    def limits_of(self, tenant: str) -> KeyLimits:
        self._refresh_named()
        own = self.named.limits.get(tenant, self._usual_limits)
        return own if own.rate_limit else own._replace(rate_limit=self._usual_limits.rate_limit)

    def has_left(self, tenant: str) -> bool:
        """True for a name that the file of named keys no longer has."""
        is_name = self._named_file is not None and name_of_tenant(tenant) != UNNAMED
        return is_name and tenant not in self.named.limits

    async def keep_refreshing(self) -> None:
        """Looks at the files every second, so that an idle server logs a mistake at once too."""
        while self._list_file or self._named_file:
            await asyncio.sleep(REFRESH_SECONDS)
            self.refresh()

    def reload(self) -> None:
        """Reads the files again, even if they look unchanged."""
        for file in filter(None, (self._list_file, self._named_file)):
            file.forget_version()
        self.refresh()

    def refresh(self) -> None:
        """Reads the files that have changed.

        A mistake must neither lock everybody out nor keep a key alive. So a file that has one
        revokes the keys that have left it, and changes nothing else.
        """
        self._refresh_listed()
        self._refresh_named()

    def _refresh_listed(self) -> None:
        if not (file := self._list_file) or (text := file.read_if_changed()) is None:
            return
        try:
            self._listed = parse_key_list(text, file.path)
        except TranslationError as error:
            self._listed &= set(map(digest_of, listed_lines(text)))
            log.error(_AFTER_MISTAKE, file.path, error)
        else:
            log.info("%d keys have been read.", len(self._listed))

    def _refresh_named(self) -> None:
        if not (file := self._named_file) or (text := file.read_if_changed()) is None:
            return
        try:
            self.named = parse_key_file(text, file.path)
        except TranslationError as error:
            self.named = keys_still_in(text, self.named)
            log.error(_AFTER_MISTAKE, file.path, error)
        else:
            log.info("%d named keys have been read.", len(self.named.limits))


def _no_key_in(path: Path) -> TranslationError:
    return TranslationError("invalid_request", f"{path} holds no key; add one.")

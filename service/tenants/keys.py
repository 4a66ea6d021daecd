"""API keys, and the tenant for which each stands.

A tenant is a named key's name, another key's digest, or "" on a server without keys. It owns what
is stored, and is what limits, turns and the memory cache go by.
"""

import asyncio
import hashlib
import logging
import re
import time
import tomllib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import Field, ValidationError

from dragoman.service.errors import MissingKeyError, TranslationError, quoted
from dragoman.service.formats.charsets import read_text
from dragoman.service.schema.requests import Strict, explain, listed
from dragoman.service.settings import Settings
from dragoman.service.tenants.rates import parse_rates

log = logging.getLogger(__name__)

DIGEST_PREFIX = "sha256:"
REFRESH_SECONDS = 1
REWRITE_SECONDS = 0.1  # For an editor that has emptied a file to write it again.
UNNAMED = "unnamed"  # In logs and metrics, for all keys that are given in another way.
LONGEST_NAME = 64
_DIGEST = r"^[0-9a-fA-F]{64}$"
Digest = Annotated[str, Field(pattern=_DIGEST)]
# A string, a comment or a bare word, in text that need not be valid TOML.
_TOKEN = re.compile(r""""(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'|#.*|[^\s"'#=,\[\]]+""")


class KeyLimits(NamedTuple):
    rate_limit: str | None = None
    monthly_characters: int | None = None


class KeyTable(NamedTuple):
    """What any source of keys comes to. It is replaced, never changed."""

    tenants: dict[bytes, str]  # By the keys' digests.
    limits: dict[str, KeyLimits]  # By name, for named keys.


def name_of_tenant(tenant: str) -> str:
    """Returns what logs and metrics call a tenant. A short key can be guessed from its digest."""
    return UNNAMED if not tenant or tenant.startswith(DIGEST_PREFIX) else tenant


class Keys:
    """The one table of keys, which `--api-key`, `--api-key-file` and `--keys` all fill.

    Each process has a copy, and sees for itself when a file has changed.
    """

    def __init__(self, settings: Settings) -> None:
        # By the settings, not by the keys that are left: an emptied file admits nobody.
        self.required = bool(settings.api_key or settings.api_key_file or settings.keys)
        self._has_names = settings.keys is not None
        parse_rates(settings.rate_limit)  # So that a mistake shows at the start.
        self._usual_limits = KeyLimits(settings.rate_limit)
        self._given = _unnamed_keys(settings.api_key)
        # A key that is also in a later source stands for that one's tenant.
        self._files: list[_KeyFile] = []
        if settings.api_key_file:
            self._files.append(_KeyFile(settings.api_key_file, _parse_key_list, _listed_digests))
        if settings.keys:
            self._files.append(_KeyFile(settings.keys, _parse_named_keys, _named_digests))
        self.table = self._merge()

    def identify(self, sent: Sequence[str], how: str) -> str:
        """Returns the caller's tenant. Only digests are compared, so the time tells nothing."""
        if not any(sent):
            raise MissingKeyError("unauthorized", f"Send an API key {how}.")
        self.refresh()
        for key in sent:
            if tenant := self.table.tenants.get(_digest_of(key.strip())):
                return tenant
        raise TranslationError("unauthorized", "This API key is not known.")

    def limits_of(self, tenant: str) -> KeyLimits:
        own = self.table.limits.get(tenant, self._usual_limits)
        return own if own.rate_limit else own._replace(rate_limit=self._usual_limits.rate_limit)

    def has_left(self, tenant: str) -> bool:
        """Whether this is a name that the file of named keys no longer has."""
        self.refresh()
        is_name = self._has_names and name_of_tenant(tenant) != UNNAMED
        return is_name and tenant not in self.table.limits

    async def keep_refreshing(self) -> None:
        """Looks at the files every second, so that an idle server logs a mistake at once too."""
        while self._files:
            await asyncio.sleep(REFRESH_SECONDS)
            self.refresh()

    def reload(self) -> None:
        """Reads the files again, even if they look unchanged."""
        for file in self._files:
            file.forget_version()
        self.refresh()

    def refresh(self) -> None:
        """Reads the files that have changed."""
        for file in self._files:
            if file.refresh():
                self.table = self._merge()

    def _merge(self) -> KeyTable:
        merged = KeyTable({}, {})
        for table in (self._given, *(file.table for file in self._files)):
            merged.tenants.update(table.tenants)
            merged.limits.update(table.limits)
        return merged


class _KeyFile:
    def __init__(
        self,
        path: Path,
        parse: Callable[[str, Path], KeyTable],
        find_digests: Callable[[str], set[bytes] | None],
    ) -> None:
        """`find_digests` is for text with a mistake. It gives None if that is no key file."""
        self._path = path
        self._parse = parse
        self._find_digests = find_digests
        self._is_watched = path.is_file()  # A pipe can be read only once.
        self._version: tuple[int, ...] | None = self._version_on_disk()
        self._is_unreadable = False
        self.table = parse(read_text(path), path)
        if not self.table.tenants:
            raise _wrong(f"{path} holds no key; add one.")

    def refresh(self) -> bool:
        """Reads the file if it has changed, and returns whether it has.

        A mistake must neither lock everybody out nor keep a key alive. So a file that has one
        revokes the keys that have left it, and changes nothing else.
        """
        if (text := self._read_if_changed()) is None:
            return False
        try:
            self.table = self._parse(text, self._path)
        except TranslationError as error:
            if (found := self._find_digests(text)) is not None:
                tenants = self.table.tenants.items()
                left = {digest: tenant for digest, tenant in tenants if digest in found}
                self.table = self.table._replace(tenants=left)
            log.error(
                "The keys stay as they were, but for any taken out of %s: %s", self._path, error
            )
        else:
            log.info("The keys have been read from %s: %d.", self._path, len(self.table.tenants))
        return True

    def forget_version(self) -> None:
        self._version, self._is_unreadable = None, False

    def _read_if_changed(self) -> str | None:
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
        if not self._path.is_file():
            raise FileNotFoundError(f"There is no file {self._path}.")
        return read_text(self._path)

    def _version_on_disk(self) -> tuple[int, ...]:
        try:
            status = self._path.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_size, status.st_ctime_ns


class _NamedKey(Strict):
    # Several are for a change of keys, in which the old one works for a while.
    key: str | list[str] = Field(default=[])
    key_sha256: Digest | list[Digest] = Field(default=[])
    rate_limit: str | None = None
    monthly_characters: int | None = Field(default=None, ge=0)


def _digest_of(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="replace")).digest()


def _checked_digest_of(key: str) -> bytes:
    if not (key and key.isascii() and key.isprintable() and " " not in key):
        raise _wrong("An API key must be printable ASCII, not empty, without spaces.")
    return _digest_of(key)


def _unnamed_keys(keys: Sequence[str]) -> KeyTable:
    digests = map(_checked_digest_of, keys)
    return KeyTable({digest: DIGEST_PREFIX + digest.hex() for digest in digests}, {})


def _listed_keys(text: str) -> list[str]:
    lines = (line.strip() for line in text.splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def _listed_digests(text: str) -> set[bytes]:
    return set(map(_digest_of, _listed_keys(text)))


def _parse_key_list(text: str, path: Path) -> KeyTable:
    """Returns the keys of a file with one on each line."""
    # The lines of named keys, such as [docs-team], would become keys.
    if re.search(r"(?m)^\s*key(_sha256)?\s*=\s*[\"'\[]", text):
        raise _wrong(f"{path} has named keys; give it with --keys, not --api-key-file.")
    return _unnamed_keys(_listed_keys(text))


def _named_digests(text: str) -> set[bytes] | None:
    """Returns the digests of all that may be a key in a faulty file of names, outside comments."""
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        if not re.search(r"(?m)^[\s#]*key(_sha256)?\s*=", text):
            return None
    words = set(_TOKEN.findall(text))
    for token in list(words):
        with suppress(tomllib.TOMLDecodeError):
            words.add(str(tomllib.loads(f"word = {token}")["word"]))
    given_as_digests = {bytes.fromhex(word) for word in words if re.fullmatch(_DIGEST, word)}
    return set(map(_digest_of, words)) | given_as_digests


def _parse_named_keys(text: str, path: Path) -> KeyTable:
    """Returns the keys of a file with a table for each name.

    No message repeats a value, or a line that is no table: either may be a key.
    """
    try:
        tables = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        advice = 'Write ["any name"], and under it key = "..." and numbers as 5_000.'
        raise _wrong(f"{path} is not TOML: {error}. {advice}") from None
    found = KeyTable({}, {})
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise _wrong(f"{path} needs a name, as [docs-team], before its first key.")
        if table.keys() - _NamedKey.model_fields.keys():
            advice = f"Its fields may be {', '.join(_NamedKey.model_fields)}."
            raise _wrong(f"{path}, {quoted(name)}: {advice} A name with a dot needs quotes.")
        try:
            _add(found, name, _NamedKey.model_validate(table))
        except ValidationError as error:
            raise _wrong(f"{path}, {quoted(name)}: {explain(error)}") from None
        except TranslationError as error:
            raise _wrong(f"{path}, {quoted(name)}: {error}") from None
    return found


def _add(found: KeyTable, name: str, entry: _NamedKey) -> None:
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()) or ":" in name or name == UNNAMED:
        raise _wrong(f"A name has up to {LONGEST_NAME} characters, no colon, and is not {UNNAMED}.")
    digests = [*map(_checked_digest_of, listed(entry.key))]
    digests += map(bytes.fromhex, listed(entry.key_sha256))
    if not digests:
        raise _wrong("Give key or key_sha256.")
    for digest in digests:
        if (other := found.tenants.setdefault(digest, name)) != name:
            raise _wrong(f"Its key is also that of {quoted(other)}.")
    parse_rates(entry.rate_limit)
    found.limits[name] = KeyLimits(entry.rate_limit, entry.monthly_characters)


def _wrong(message: str) -> TranslationError:
    return TranslationError("invalid_request", message)

"""The text of key files: a TOML table for each name, or else a key on each line."""

import hashlib
import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import Field, ValidationError

from dragoman.service.errors import TranslationError, quoted
from dragoman.service.schema.requests import Strict, explain, listed
from dragoman.service.tenants.rates import parse_rates

UNNAMED = "unnamed"  # In logs and metrics, for all keys that are given in another way.
LONGEST_NAME = 64
Digest = Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$")]
# A string, a comment or a bare word, in text that need not be valid TOML.
_TOKEN = re.compile(r""""(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'|#.*|[^\s"'#=,\[\]]+""")


class KeyLimits(NamedTuple):
    rate_limit: str | None = None
    monthly_characters: int | None = None


class NamedKeys(NamedTuple):
    names: dict[bytes, str]  # By the keys' digests.
    limits: dict[str, KeyLimits]  # By name.


class _Entry(Strict):
    # Several are for a change of keys, in which the old one works for a while.
    key: str | list[str] = Field(default=[])
    key_sha256: Digest | list[Digest] = Field(default=[])
    rate_limit: str | None = None
    monthly_characters: int | None = Field(default=None, ge=0)


def digest_of(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="replace")).digest()


def checked_digest_of(key: str) -> bytes:
    if not (key and key.isascii() and key.isprintable() and " " not in key):
        raise _wrong("An API key must be printable ASCII, not empty, without spaces.")
    return digest_of(key)


def listed_lines(text: str) -> list[str]:
    """Returns the lines of a list of keys, without blank ones and comments."""
    lines = (line.strip() for line in text.splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def parse_key_list(text: str, path: Path) -> set[bytes]:
    """Returns the digests of a file with a key on each line."""
    # The lines of named keys, such as [docs-team], would become keys.
    if re.search(r"(?m)^\s*key(_sha256)?\s*=\s*[\"'\[]", text):
        raise _wrong(f"{path} has named keys; give it with --keys, not --api-key-file.")
    return set(map(checked_digest_of, listed_lines(text)))


def keys_still_in(text: str, before: NamedKeys) -> NamedKeys:
    """Returns those of the earlier keys that a file with a mistake still has, outside comments.

    Text that is not TOML and has no line for a key is no key file at all, and changes nothing.
    """
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        if not re.search(r"(?m)^[\s#]*key(_sha256)?\s*=", text):
            return before
    words = set(_TOKEN.findall(text))
    for token in list(words):
        with suppress(tomllib.TOMLDecodeError):
            words.add(str(tomllib.loads(f"word = {token}")["word"]))
    digests, in_hex = set(map(digest_of, words)), {word.lower() for word in words}
    names = {
        digest: name
        for digest, name in before.names.items()
        if digest in digests or digest.hex() in in_hex
    }
    return NamedKeys(names, before.limits)


def parse_key_file(text: str, path: Path) -> NamedKeys:
    """Returns the keys of a file with a table for each name.

    No message repeats a value, or a line that is no table: either may be a key.
    """
    try:
        tables = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        advice = 'Write ["any name"], and under it key = "..." and numbers as 5_000.'
        raise _wrong(f"{path} is not TOML: {error}. {advice}") from None
    found = NamedKeys({}, {})
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise _wrong(f"{path} needs a name, as [docs-team], before its first key.")
        if table.keys() - _Entry.model_fields.keys():
            advice = f"Its fields may be {', '.join(_Entry.model_fields)}."
            raise _wrong(f"{path}, {quoted(name)}: {advice} A name with a dot needs quotes.")
        try:
            _add(found, name, _Entry.model_validate(table))
        except ValidationError as error:
            raise _wrong(f"{path}, {quoted(name)}: {explain(error)}") from None
        except TranslationError as error:
            raise _wrong(f"{path}, {quoted(name)}: {error}") from None
    return found


def _add(found: NamedKeys, name: str, entry: _Entry) -> None:
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()) or ":" in name or name == UNNAMED:
        raise _wrong(f"A name has up to {LONGEST_NAME} characters, no colon, and is not {UNNAMED}.")
    digests = [*map(checked_digest_of, listed(entry.key))]
    digests += map(bytes.fromhex, listed(entry.key_sha256))
    if not digests:
        raise _wrong("Give key or key_sha256.")
    for digest in digests:
        if (other := found.names.setdefault(digest, name)) != name:
            raise _wrong(f"Its key is also that of {quoted(other)}.")
    parse_rates(entry.rate_limit)
    found.limits[name] = KeyLimits(entry.rate_limit, entry.monthly_characters)


def _wrong(message: str) -> TranslationError:
    return TranslationError("invalid_request", message)

"""The record beside a translated file: from which source each translation came, and from whom.

It is TOML, with a table for each target and a line for each message, so it merges like code.
"""

import hashlib
import json
import re
import tomllib
from typing import NamedTuple, TypeAlias

from dragoman.service.errors import TranslationError, quoted

VERSION = 1
DIGEST_LENGTH = 12
_HEADER = f"""\
# Dragoman's record of a translated file; commit it with that file. Each line has digests of a
# source and of its translation, and who wrote that. To accept a stale one, delete its line.
version = {VERSION}
"""
_LINE = re.compile(r"([0-9a-f]+) ([0-9a-f]+) (machine|person)( stale)?")


class Entry(NamedTuple):
    source: str  # A digest,
    translation: str  # as is this.
    is_ours: bool
    is_stale: bool = False  # It has been reported, so the next edit counts as its update.


Entries: TypeAlias = dict[str, Entry]  # By key.
Record: TypeAlias = dict[str, Entries]  # By target: a few formats hold several in one file.


def digest(content: str | bytes) -> str:
    data = content if isinstance(content, bytes) else content.encode(errors="surrogatepass")
    return hashlib.sha256(data).hexdigest()[:DIGEST_LENGTH]


def read_record(content: bytes | None, name: str = "The record") -> Record:
    if content is None:
        return {}
    try:
        tables = tomllib.loads(content.decode("utf-8-sig"))
    except (UnicodeDecodeError, ValueError, RecursionError) as error:
        raise _damaged(name, str(error)) from None
    version = tables.pop("version", None)
    if isinstance(version, int) and version > VERSION:
        message = f"{name} has format {version}, and this release reads {VERSION}; upgrade it."
        raise TranslationError("invalid_request", message)
    if version != VERSION:
        raise _damaged(name, "it has no version")
    record: Record = {}
    for target, table in tables.items():
        if not isinstance(table, dict):
            raise _damaged(name, f"{quoted(target)} is no table")
        record[target] = {key: _entry(line, key, name) for key, line in table.items()}
    return record


def write_record(record: Record) -> str:
    lines = [_HEADER]
    for target, entries in sorted(record.items()):
        lines.append(f"\n[{_toml_string(target)}]\n")
        for key, entry in sorted(entries.items()):
            author = "machine" if entry.is_ours else "person stale" if entry.is_stale else "person"
            lines.append(f'{_toml_string(key)} = "{entry.source} {entry.translation} {author}"\n')
    return "".join(lines)


def _entry(line: object, key: str, name: str) -> Entry:
    if not (isinstance(line, str) and (found := _LINE.fullmatch(line))):
        raise _damaged(name, f"the line for {quoted(key)}")
    return Entry(found[1], found[2], is_ours=found[3] == "machine", is_stale=bool(found[4]))


def _toml_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _damaged(name: str, cause: str) -> TranslationError:
    advice = "Mend it, or delete it to have every translation count as a person's."
    return TranslationError("invalid_request", f"{name} is damaged ({cause}). {advice}")

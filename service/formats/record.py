"""The record beside a translated file: from which source each translation came, and from whom.

It is TOML, with a table for each target and a line for each message, so it merges like code.
"""

import hashlib
import json
import re
import tomllib
from typing import Any, NamedTuple, TypeAlias

from dragoman.service.errors import TranslationError, quoted

VERSION = 2  # It adds warnings and `accepted` to version 1.
DIGEST_LENGTH = 12
_HEADER = """\
# Dragoman's record of a translated file; commit it with that file. Each line has digests of a
# source and of its translation, who wrote that, and any warnings. To accept one, use --accept.
"""
_LINE = re.compile(r"([0-9a-f]+) ([0-9a-f]+) (machine|person)( stale| accepted)?")


class FormatWarning(NamedTuple):
    code: str
    message: str
    where: str  # Empty if it concerns the whole document.


class Entry(NamedTuple):
    """What the record says of one translation."""

    source: str  # A digest,
    translation: str  # as is this.
    is_ours: bool
    is_stale: bool = False  # It has been reported, so the next edit counts as its update.
    is_accepted: bool = False  # A person has said that it is right, whatever a check finds.
    warnings: tuple[FormatWarning, ...] = ()  # Those that our translation came with.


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
    if version not in range(1, VERSION + 1):
        raise _damaged(name, "it has no version")
    record: Record = {}
    for target, table in tables.items():
        if not isinstance(table, dict):
            raise _damaged(name, f"{quoted(target)} is no table")
        record[target] = {key: _entry(line, key, name) for key, line in table.items()}
    return record


def write_record(record: Record) -> str:
    lines = [_HEADER, f"version = {VERSION}\n"]
    for target, entries in sorted(record.items()):
        lines.append(f"\n[{_toml_string(target)}]\n")
        lines += (f"{_toml_string(key)} = {_value(own)}\n" for key, own in sorted(entries.items()))
    return "".join(lines)


def _value(entry: Entry) -> str:
    """Writes an entry in TOML: a string, or a list of that string and its warnings."""
    author = "machine" if entry.is_ours else "person"
    mark = " stale" if entry.is_stale else " accepted" if entry.is_accepted else ""
    line = f'"{entry.source} {entry.translation} {author}{mark}"'
    warnings = (f"[{', '.join(map(_toml_string, warning))}]" for warning in entry.warnings)
    return f"[{line}, {', '.join(warnings)}]" if entry.warnings else line


def _entry(value: Any, key: str, name: str) -> Entry:
    line, *warnings = value if isinstance(value, list) and value else [value]
    found = _LINE.fullmatch(line) if isinstance(line, str) else None
    if not found or not all(map(_is_warning, warnings)):
        raise _damaged(name, f"the line for {quoted(key)}")
    return Entry(
        source=found[1],
        translation=found[2],
        is_ours=found[3] == "machine",
        is_stale=found[4] == " stale",
        is_accepted=found[4] == " accepted",
        warnings=tuple(FormatWarning(*warning) for warning in warnings),
    )


def _is_warning(value: object) -> bool:
    return isinstance(value, list) and [type(part) for part in value] == [str, str, str]


def _toml_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _damaged(name: str, cause: str) -> TranslationError:
    advice = "Mend it, or delete it to have every translation count as a person's."
    return TranslationError("invalid_request", f"{name} is damaged ({cause}). {advice}")

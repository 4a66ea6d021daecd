"""Sentence pairs from TSV, CSV, JSON Lines or two aligned files."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import mode
from typing import NamedTuple

from dragoman.service.errors import TranslationError
from dragoman.service.formats.charsets import read_text
from dragoman.service.formats.tables.rows import Rows, lines_of, read_csv, read_tsv, tidied
from dragoman.service.languages.tags import is_one_language, language_of, name_of, tag_of_name

JSON_LINES = (".jsonl", ".ndjson", ".json")
HEADINGS = (
    {"source", "src", "input", "original"},
    {"target", "tgt", "trg", "output", "translation"},
)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f]")


class SentencePair(NamedTuple):
    line: int
    source: str
    target: str


class Skips:
    """The lines that were left out, by reason."""

    def __init__(self) -> None:
        self.lines: dict[str, list[int]] = defaultdict(list)

    def add(self, line: int, reason: str) -> None:
        self.lines[reason].append(line)

    def report(self) -> list[str]:
        return [
            f"Skipped {len(lines):,}, first at line {lines[0]}: {reason}"
            for reason, lines in self.lines.items()
        ]


def read_pairs(
    paths: Sequence[Path], languages: tuple[str, str], skips: Skips
) -> list[SentencePair]:
    if len(paths) > 2 or (
        len(paths) == 2 and {p.suffix.lower() for p in paths} & {".tsv", ".csv", *JSON_LINES}
    ):
        raise _refusal("Give one table, or a file of sources and one of their targets.")
    if len(paths) == 2:
        return _usable(_aligned(paths, languages), str(paths[0]), skips)
    return parse_pairs(read_text(paths[0], languages), str(paths[0]), languages, skips)


def parse_pairs(
    text: str, name: str, languages: tuple[str, str], skips: Skips, keeps_spaces: bool = False
) -> list[SentencePair]:
    """Returns the pairs of one table, whose name tells its format."""
    suffix = Path(name).suffix.lower()
    if suffix in JSON_LINES:
        return _usable([*_json_lines(text, languages, skips)], name, skips, keeps_spaces)
    if suffix != ".csv" and "\t" in text:
        table = read_tsv(text, name, keeps_spaces)
    else:
        table = _regular(read_csv(text, name, keeps_spaces=keeps_spaces), skips)
    return _usable(_without_header(table, name, languages), name, skips, keeps_spaces)


def _usable(rows: Rows, name: str, skips: Skips, keeps_spaces: bool = False) -> list[SentencePair]:
    pairs = []
    for line, row in rows:
        cells = [unicodedata.normalize("NFC", tidied(cell, keeps_spaces)) for cell in row[:2]]
        if any(map(_CONTROL.search, cells)):
            skips.add(line, "control characters")
        elif len(cells) == 2 and all(cells):
            pairs.append(SentencePair(line, *cells))
        elif any(cells):
            skips.add(line, "one column only" if len(cells) == 1 else "an empty source or target")
    # What is mostly unusable is no table of pairs, and the rest of it would be there by chance.
    if len(pairs) <= sum(map(len, skips.lines.values())):
        raise _refusal(
            f"{name} is not a table of sentence pairs; give source and target as its first two "
            f"columns, or as two files. {'. '.join(skips.report())}".rstrip()
        )
    return pairs


def _refusal(message: str) -> TranslationError:
    return TranslationError("invalid_request", message)


def _aligned(paths: Sequence[Path], languages: tuple[str, str]) -> Rows:
    sources, targets = (lines_of(read_text(paths[side], [languages[side]])) for side in (0, 1))
    shorter = min(len(sources), len(targets))
    # Blank lines at the end are no fault.
    if "".join([*sources[shorter:], *targets[shorter:]]).strip():
        raise _refusal(
            f"{paths[0]} has {len(sources):,} lines and {paths[1]} has {len(targets):,}; aligned "
            "files must have equally many."
        )
    return [(line, [*row]) for line, row in enumerate(zip(sources, targets, strict=False), 1)]


def _regular(rows: Rows, skips: Skips) -> Rows:
    """Skips rows with more columns than usual: an unquoted comma has cut their sentence."""
    usual = max(2, mode([len(row) for _, row in rows] or [2]))
    for line in (line for line, row in rows if any(row[usual:])):
        skips.add(line, "more columns than the other rows, as from an unquoted comma")
    return [(line, row) for line, row in rows if not any(row[usual:])]


def _columns(headings: Sequence[str], languages: tuple[str, str]) -> list[int] | None:
    """Finds where a header or a record's keys name the source and the target."""

    def names(heading: str, side: int) -> bool:
        language = language_of(languages[side])
        known = HEADINGS[side] | {name_of(language).lower(), name_of(language, language).lower()}
        word = re.split(r"[\s_(-]", heading.strip().lower())[0]
        is_code = len(heading) < 12 and is_one_language(word) and language_of(word) == language
        return is_code or (word in known and len(heading.split()) <= 2)

    found = [next((i for i, h in enumerate(headings) if names(h, side)), -1) for side in (0, 1)]
    return found if -1 not in found and found[0] != found[1] else None


def _without_header(rows: Rows, name: str, languages: tuple[str, str]) -> Rows:
    # A title may stand above it.
    for index, (_, first) in enumerate(rows[:5]):
        if columns := _columns(first, languages):
            return [(n, [row[i] for i in columns if i < len(row)]) for n, row in rows[index + 1 :]]
        if sum(map(bool, first)) > 1:
            _check_languages(first, name, languages)
            break
    return rows


def _check_languages(row: Sequence[str], name: str, languages: tuple[str, str]) -> None:
    """Refuses a first row that is a header with one of the pair's languages, and another."""
    named = [language for cell in row if (language := _language_in(cell))]
    if len(set(named)) > 1 and len({*named} & {*map(language_of, languages)}) == 1:
        pair = " and ".join(languages)
        raise _refusal(f"{name} has columns for {', '.join(named)}, and not for both {pair}.")


def _language_in(heading: str) -> str | None:
    """Returns the language that a heading names, by a tag with two letters or in English."""
    if re.fullmatch(r"[A-Za-z]{2}([-_]\w{2,4})?", heading):
        return language_of(heading) if is_one_language(heading) else None
    with suppress(TranslationError):
        language = language_of(tag_of_name(heading[:40]))
        return language if name_of(language).lower() == heading.lower() else None
    return None


def _records(text: str, skips: Skips) -> Iterator[tuple[int, object]]:
    """Yields JSON's records with their lines. Those of one array are numbered as if lines."""
    with suppress(ValueError, RecursionError):
        whole = json.loads(text)
        if isinstance(whole, list) and not any(isinstance(item, str) for item in whole):
            yield from enumerate(whole, 1)
            return
    for line, written in enumerate(lines_of(text), 1):
        try:
            yield line, json.loads(written.strip() or "[]")
        except (ValueError, RecursionError):
            skips.add(line, "not JSON")


def _json_lines(
    text: str, languages: tuple[str, str], skips: Skips
) -> Iterator[tuple[int, list[str]]]:
    layouts: dict[tuple[str, ...], list[int] | None] = {}
    for line, record in _records(text, skips):
        if isinstance(record, dict) and isinstance(record.get("translation"), dict):
            record = record["translation"]
        if isinstance(record, dict):
            if (keys := tuple(record)) not in layouts:
                layouts[keys] = _columns(keys, languages)
            columns = layouts[keys]
            record = [record[keys[i]] for i in columns] if columns else None
        if isinstance(record, list) and all(isinstance(cell, str) for cell in record[:2]):
            yield line, [cell.encode(errors="replace").decode() for cell in record[:2]]
        else:
            skips.add(line, f"no text under source and target, or {' and '.join(languages)}")

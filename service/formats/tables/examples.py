"""Reads approved translations from TMX, XLIFF, gettext, JSON or a table."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import PurePath
from typing import NamedTuple

import polib
from pydantic import ValidationError

from dragoman.service.errors import TranslationError
from dragoman.service.formats import charsets
from dragoman.service.formats.tables.bilingual import Translations, read_tmx, read_xliff
from dragoman.service.formats.tables.pairs import Skips, parse_pairs
from dragoman.service.schema.memories import MemoryFile, MoreExamples, NewMemory
from dragoman.service.schema.requests import MAX_EXAMPLE_LENGTH, explain
from dragoman.service.text.examples import source_key

TOO_LONG = f"over {MAX_EXAMPLE_LENGTH} characters"
PLURAL = "plural forms"
REPLACED = "a later entry has the same source and another translation"
AMBIGUOUS = "its source has other translations in other contexts"
UNREAD = {".mo": "convert it with msgunfmt", ".xlsx": "save it as CSV", ".ods": "save it as CSV"}


class ExampleFile(NamedTuple):
    """A file's approved translations. A language is None if neither it nor the caller says."""

    source: str | None
    target: str | None
    pairs: dict[str, str]  # By their sources. Of several with one source, the last is here.
    skipped: dict[str, int]  # How many entries were left out, by reason.
    name: str | None = None


def read_examples(name: str, content: bytes, source: str | None, target: str | None) -> ExampleFile:
    """Returns a file's translations for a pair, of which it may name the languages itself."""
    suffix, found = PurePath(name).suffix.lower(), Translations(source, target)
    if suffix in UNREAD:
        raise _refusal(f"{name}: examples are not read from {suffix} files; {UNREAD[suffix]}.")
    if suffix in XML_READERS:
        declared = charsets.declared_in(content, charsets.XML_DECLARATION)
        XML_READERS[suffix](charsets.read_declared(content, name, declared).text, name, found)
    elif suffix == ".po":
        declared = charsets.declared_in(content, charsets.GETTEXT_DECLARATION)
        _read_gettext(charsets.read_declared(content, name, declared).text, name, found)
    else:
        text = charsets.decode(content, name, [source, target])
        is_memory = suffix == ".json" and text.lstrip().startswith("{") and '"examples"' in text
        (_read_memory if is_memory else _read_table)(text, name, found)
    return _usable(found, name)


def read_json_body(content: bytes, shape: type[MoreExamples]) -> ExampleFile:
    """Returns what a request's JSON holds. Unlike in a file, one unusable example is refused."""
    try:
        body = shape.model_validate_json(content.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        raise _refusal(_explained(error)) from None
    pairs = {source_key(one.source): one.target.strip() for one in body.examples}
    if isinstance(body, NewMemory):
        return ExampleFile(body.source, body.target, pairs, {}, body.name)
    return ExampleFile(None, None, pairs, {})


def _explained(error: ValidationError) -> str:
    """Explains what is wrong, with the number of the example if it is one."""
    place = error.errors(include_input=False)[0]["loc"]
    number = place[1] if len(place) > 1 and place[0] == "examples" else None
    return explain(error) + (f" See example {number + 1}." if isinstance(number, int) else "")


def _usable(found: Translations, name: str) -> ExampleFile:
    pairs: dict[str, str] = {}
    for source, target in found.pairs:
        if max(len(source), len(target)) > MAX_EXAMPLE_LENGTH:
            found.skipped[TOO_LONG] += 1
            continue
        key, target = source_key(source), target.strip()
        if pairs.get(key, target) != target:
            found.skipped[REPLACED] += 1
        pairs[key] = target
    if not pairs:
        causes = "".join(f" Skipped {count:,}: {why}." for why, count in found.skipped.items())
        into = f" into {found.target}" if found.target else ""
        raise _refusal(f"{name} has no approved translations{into}.{causes}")
    return ExampleFile(found.source, found.target, pairs, dict(found.skipped))


def _read_xml(text: str, name: str, found: Translations) -> None:
    (read_tmx if "<tmx" in text else read_xliff)(text, name, found)


def _read_gettext(text: str, name: str, found: Translations) -> None:
    try:
        catalogue = polib.pofile(f"{text}\n", encoding="utf-8")  # One line could be a file's name.
    except (OSError, ValueError):
        raise _refusal(f"{name} is not a gettext catalogue.") from None
    found.declare(name, *map(catalogue.metadata.get, ("X-Source-Language", "Language")))
    found.source = found.source or "en"  # By gettext's convention.
    meanings = defaultdict(set)
    for entry in catalogue.translated_entries():
        meanings[entry.msgid].add(entry.msgstr)
    for entry in catalogue:
        if entry.msgid_plural and entry.translated():
            found.skipped[PLURAL] += 1
        elif entry.translated() and len(meanings[entry.msgid] - {""}) > 1:
            found.skipped[AMBIGUOUS] += 1
        elif not entry.obsolete:
            found.add(entry.msgid, entry.msgstr if entry.translated() else "")


def _read_memory(text: str, name: str, found: Translations) -> None:
    """Reads JSON as the API takes and gives a translation memory."""
    try:
        memory = MemoryFile.model_validate_json(text)
    except ValidationError as error:
        raise _refusal(f"{name} is no translation memory: {_explained(error)}") from None
    found.declare(name, memory.source, memory.target)
    found.pairs += [(one.source, one.target) for one in memory.examples]


def _read_table(text: str, name: str, found: Translations) -> None:
    if not found.target:
        raise _refusal(f"{name} is read as a table, so give its source and target languages.")
    skips = Skips()
    pairs = parse_pairs(text, name, (found.source or "en", found.target), skips, keeps_spaces=True)
    found.pairs += [(pair.source, pair.target) for pair in pairs]
    found.skipped.update({reason: len(lines) for reason, lines in skips.lines.items()})


def _refusal(message: str) -> TranslationError:
    return TranslationError("invalid_request", message)


XML_READERS: dict[str, Callable[[str, str, Translations], None]] = {
    ".tmx": read_tmx,
    ".xml": _read_xml,
    **dict.fromkeys([".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff"], read_xliff),
}

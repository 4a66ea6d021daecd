"""JSON message files, which may have comments and trailing commas, and Flutter's ARB bundles.

An existing translation stays as it is, comments too, and gains the source's missing members.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dragoman.service.errors import TranslationError
from dragoman.service.formats.messages.message import (
    Member,
    Message,
    Plural,
    check_language,
    new_message,
    place_of,
    rewrite_keys,
    state_source,
    update_message,
    warn_of_other_shape,
    whole_characters,
)
from dragoman.service.formats.skeleton import (
    Edit,
    Parsing,
    Rewritten,
    Skeleton,
    edited,
    edited_text,
    json_string,
)
from dragoman.service.formats.updating import Existing

_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_COMMENT = re.compile(rf"(?s){_STRING}|(//[^\n]*+|/\*.*?\*/)|/\*.*+")
_TRAILING_COMMA = re.compile(rf"(?s){_STRING}|(,)(?=\s*+[\]}}])")
# In valid JSON: a string, with its colon if it is a key; a bracket; or any other value.
_TOKEN = re.compile(rf"({_STRING})(\s*+:)?|[\[\]{{}}]|[^\s,\[\]{{}}]++")
# What is left of a line, if that has a comment.
_COMMENTED_END = re.compile(r"[ \t]*+(,?)[ \t]*+(?://.*+|/\*(?:(?!\*/).)*+\*/[ \t]*+)(?=\n)")
_INDENT = re.compile(r"\n([ \t]++)[^\s/*]")
LONGEST_INDENT = 1000

UNTRANSLATED = ('""', "null")  # How tools mark a message that nobody has translated yet.
WIDEST_INDENT = 8

ARB_LOCALE = "@@locale"


@dataclass(slots=True, eq=False)
class JsonValue:
    """A value, and where it was written."""

    key: str | int  # Within its object or array.
    key_start: int  # In an array, the same as `start`.
    start: int
    end: int
    members: list["JsonValue"] = field(default_factory=list)

    def by_key(self) -> dict[str | int, "JsonValue"]:
        """Returns its members by their keys. Of a repeated key the last counts."""
        return {member.key: member for member in self.members}


class JsonFile(NamedTuple):
    text: str
    root: JsonValue

    def kind(self, value: JsonValue) -> str:
        """Returns the value's first character, which tells its type."""
        return self.text[value.start]

    def written(self, value: JsonValue) -> str:
        return self.text[value.start : value.end]

    def string(self, value: JsonValue | None) -> str | None:
        """Returns what a string says, and None for any other value."""
        if value is None or self.kind(value) != '"':
            return None
        return whole_characters(json.loads(self.written(value)))

    def space_before(self, member: JsonValue) -> str:
        """Returns the line break and indentation before it, or a space if it starts no line."""
        before = self.text[max(0, member.key_start - LONGEST_INDENT) : member.key_start]
        _, line_break, rest = before.rpartition("\n")
        return line_break + rest if line_break and not rest.strip() else " "

    def indent(self) -> str:
        """Returns the indentation of one level; empty if there is none."""
        return found[1] if (found := _INDENT.search(self.text)) else ""

    def insert(
        self, container: JsonValue, previous: JsonValue | None, members: Sequence[Skeleton]
    ) -> Iterator[Edit]:
        """Yields the edits that put members after `previous`, or first.

        The container is not empty. A comment at the end of a line stays on that line.
        """
        space = self.space_before(previous or container.members[0])
        position = previous.end if previous else container.start + 1
        comment = _COMMENTED_END.match(self.text, position)
        if comment and "\n" not in space:
            space = "\n"
        if previous is None and "\n" not in space:
            position = container.members[0].key_start
            yield Edit(position, position, [part for member in members for part in (*member, ", ")])
            return
        has_comma = previous is None or bool(comment and comment[1])
        if not has_comma:
            yield Edit(position, position, [","])
        parts = [part for member in members for part in (space, *member, ",")]
        position = comment.end() if comment else position
        yield Edit(position, position, parts if has_comma else parts[:-1])


def read_json(text: str, name: str, parsing: Parsing) -> JsonFile:
    strict = _blanked(_TRAILING_COMMA, _blanked(_COMMENT, text))
    try:
        json.loads(strict, parse_int=float)  # An integer may have too many digits for `int`.
    except json.JSONDecodeError as error:
        raise TranslationError("invalid_request", f"{name} is not JSON: {error}.") from None
    path = [JsonValue("", 0, 0, 0)]
    key = None
    for token in _TOKEN.finditer(strict):
        if token[2]:
            key = token
        elif token[0] in ("]", "}"):
            path.pop().end = token.end()
        else:
            siblings = path[-1].members
            if key:
                value = JsonValue(whole_characters(json.loads(key[1])), key.start(), *token.span())
            else:
                value = JsonValue(len(siblings), token.start(), *token.span())
            siblings.append(value)
            key = None
            if token[0] in ("[", "{"):
                parsing.check_depth(len(path))
                path.append(value)
    return JsonFile(text, path[0].members[0])


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """Puts spaces for the pattern's group, so that all positions and lines stay."""
    return pattern.sub(lambda found: re.sub(".", " ", found[1]) if found[1] else found[0], text)


def parse_json(
    text: str, parsing: Parsing, is_metadata: Callable[[str], bool] = lambda _: False
) -> Skeleton:
    """Parses a message file in JSON. A value whose place `is_metadata` is copied."""
    source, plurals = read_json(text, "The file", parsing), dict[str, Plural]()
    if edits := [*_plural_edits(source, source.root, "", plurals, parsing)]:
        text = edited_text(text, edits)
        source = read_json(text, "The file", parsing)
    copier = _JsonCopier(source, plurals, is_metadata, parsing)
    if not parsing.existing.strip():
        return copier.copy(source.root, "", 0, len(text))
    existing = read_json(parsing.existing, "The existing translation", parsing)
    updater = _JsonUpdater(copier, existing, parsing)
    updater.merge(source.root, existing.root, "")
    return edited(existing.text, updater.edits)


def _plural_edits(
    source: JsonFile, value: JsonValue, where: str, plurals: dict[str, Plural], parsing: Parsing
) -> Iterator[Edit]:
    """Yields the edits that give plurals the target's keys, and adds those to `plurals`."""
    if any(str(member.key).endswith("other") for member in value.members):
        members = [
            Member(
                name=str(member.key),
                text=source.string(member),
                start=member.key_start,
                end=member.end,
                key=source.text[member.key_start : member.start],
                value="" if member.members else source.written(member),
                separator="," + source.space_before(member),
            )
            for member in value.members
        ]
        edits, own = rewrite_keys(members, parsing)
        plurals |= {place_of(where, name): plural for name, plural in own.items()}
        yield from edits
    for member in value.members:
        if member.members:
            yield from _plural_edits(source, member, place_of(where, member.key), plurals, parsing)


@dataclass
class _JsonCopier:
    source: JsonFile
    plurals: dict[str, Plural]
    is_metadata: Callable[[str], bool]
    parsing: Parsing

    def message(self, value: JsonValue, where: str) -> Message | None:
        text = self.source.string(value)
        return Message(where, text, self.plurals.get(where)) if text else None

    def copy(self, value: JsonValue, where: str, start: int, end: int) -> Skeleton:
        """Copies the source from `start` to `end`, with a slot for each message in the value."""
        edits = []
        pending = [(value, where)]
        while pending:
            value, where = pending.pop()
            if self.is_metadata(where):
                continue
            members = sorted(value.by_key().values(), key=lambda member: -member.start)
            pending += [(member, place_of(where, member.key)) for member in members]
            if message := self.message(value, where):
                translation = new_message(message, self.parsing)
                slot = Rewritten(self.source.written(value), message.text, translation, json_string)
                edits.append(Edit(value.start, value.end, [slot]))
        return edited(self.source.text, edits, start, end)


class _JsonUpdater:
    def __init__(self, copier: _JsonCopier, existing: JsonFile, parsing: Parsing) -> None:
        self.edits: list[Edit] = []
        self._copier = copier
        self._existing = existing
        self._parsing = parsing
        self._indents = copier.source.indent(), existing.indent()

    def merge(self, value: JsonValue, earlier: JsonValue, where: str) -> None:
        """Brings `earlier`, the existing translation's value in the same place, up to date."""
        source, existing = self._copier.source, self._existing
        message = self._copier.message(value, where)
        if self._copier.is_metadata(where) or not (message or value.members):
            return
        if existing.text.startswith(UNTRANSLATED, earlier.start):
            copied = self._copy(value, where, value.start, value.end)
            self.edits.append(Edit(earlier.start, earlier.end, copied))
        elif source.kind(value) != existing.kind(earlier):
            warn_of_other_shape(self._parsing, where)
        elif message:
            text = existing.string(earlier) or ""
            if translation := update_message(message, Existing(text), self._parsing):
                slot = Rewritten(existing.written(earlier), text, translation, json_string)
                self.edits.append(Edit(earlier.start, earlier.end, [slot]))
        elif earlier.members:
            self._merge_members(value, earlier, where)
        else:  # Any comment in it stays.
            start = earlier.start + 1
            start += len(existing.text[start : earlier.end - 1].rstrip(" \t"))
            copied = self._copy(value, where, value.start + 1, value.end - 1)
            self.edits.append(Edit(start, earlier.end - 1, copied))

    def _merge_members(self, value: JsonValue, earlier: JsonValue, where: str) -> None:
        counterparts = earlier.by_key()
        missing: dict[JsonValue | None, list[Skeleton]] = defaultdict(list)  # By what they follow.
        previous = None
        for key, member in value.by_key().items():
            place = place_of(where, key)
            if key in counterparts:
                previous = counterparts[key]
                self.merge(member, previous, place)
            else:
                missing[previous].append(self._copy(member, place, member.key_start, member.end))
        if len(value.members) in counterparts:  # Only an array has numbers for keys.
            self._parsing.updating.report_surplus(place_of(where, len(value.members)))
        elif len(counterparts) in value.by_key():
            self._parsing.updating.shorter_lists.add(where)
        for previous, members in missing.items():
            self.edits += self._existing.insert(earlier, previous, members)

    def _copy(self, value: JsonValue, where: str, start: int, end: int) -> Skeleton:
        """Copies part of the source, indented as the existing translation is."""
        skeleton = self._copier.copy(value, where, start, end)
        old, new = self._indents
        if not old or not new or old == new or len(new) > WIDEST_INDENT:
            return skeleton
        levels = re.compile(rf"(?<=\n)(?:{old})+")
        return [
            levels.sub(lambda found: new * (len(found[0]) // len(old)), part)
            if isinstance(part, str)
            else part
            for part in skeleton
        ]


def parse_arb(text: str, parsing: Parsing) -> Skeleton:
    """Parses a Flutter bundle: its messages have ICU's syntax, and keys with @ are metadata."""
    if parsing.existing.strip():
        existing = read_json(parsing.existing, "The existing translation", parsing)
        check_language(existing.string(existing.root.by_key().get(ARB_LOCALE)), parsing)
    source = read_json(text, "The file", parsing)
    if locale := source.root.by_key().get(ARB_LOCALE):
        state_source(source.string(locale), parsing)
        # Flutter wants the very tag that the file's name has.
        tag = json.dumps(parsing.target_tag.replace("-", "_"))
        text = text[: locale.start] + tag + text[locale.end :]
    return parse_json(text, parsing, is_metadata=lambda where: where.startswith("@"))

"""JSON message files. An existing translation stays as it is, comments too, and gains the
source's missing members.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator

from dragoman.service.formats.messages.json_tree import JsonFile, Value, read_json
from dragoman.service.formats.messages.keys import place_of, warn_of_other_shape
from dragoman.service.formats.messages.message import Message, Plural, new_message, update_message
from dragoman.service.formats.messages.plural_forms import Member, rewrite_keys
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

UNTRANSLATED = ('""', "null")  # How tools mark a message that nobody has translated yet.
WIDEST_INDENT = 8


def parse_json(
    text: str, parsing: Parsing, is_metadata: Callable[[str], bool] = lambda _: False
) -> Skeleton:
    """A value whose place `is_metadata` is copied."""
    source, plurals = read_json(text, "The file", parsing), dict[str, Plural]()
    if edits := [*_plural_edits(source, source.root, "", plurals, parsing)]:
        text = edited_text(text, edits)
        source = read_json(text, "The file", parsing)
    copier = _Copier(source, plurals, is_metadata, parsing)
    if not parsing.existing.strip():
        return copier.copy(source.root, "", 0, len(text))
    existing = read_json(parsing.existing, "The existing translation", parsing)
    updater = _Updater(copier, existing, parsing)
    updater.merge(source.root, existing.root, "")
    return edited(existing.text, updater.edits)


def _plural_edits(
    source: JsonFile, value: Value, where: str, plurals: dict[str, Plural], parsing: Parsing
) -> Iterator[Edit]:
    """Also adds to `plurals`, by place."""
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


class _Copier:
    def __init__(
        self,
        source: JsonFile,
        plurals: dict[str, Plural],
        is_metadata: Callable[[str], bool],
        parsing: Parsing,
    ) -> None:
        self.source = source
        self.is_metadata = is_metadata
        self._plurals = plurals
        self._parsing = parsing

    def message(self, value: Value, where: str) -> Message | None:
        text = self.source.string(value)
        return Message(where, text, self._plurals.get(where)) if text else None

    def copy(self, value: Value, where: str, start: int, end: int) -> Skeleton:
        """The source's text from `start` to `end`, with a slot for each message in the value."""
        skeleton: Skeleton = []
        pending = [(value, where)]
        while pending:
            value, where = pending.pop()
            if self.is_metadata(where):
                continue
            members = sorted(value.by_key().values(), key=lambda member: -member.start)
            pending += [(member, place_of(where, member.key)) for member in members]
            if message := self.message(value, where):
                translation = new_message(message, self._parsing)
                slot = Rewritten(self.source.written(value), message.text, translation, json_string)
                skeleton += [self.source.text[start : value.start], slot]
                start = value.end
        return [*skeleton, self.source.text[start:end]]


class _Updater:
    def __init__(self, copier: _Copier, existing: JsonFile, parsing: Parsing) -> None:
        self.edits: list[Edit] = []
        self._copier = copier
        self._existing = existing
        self._parsing = parsing
        self._indents = copier.source.indent(), existing.indent()

    def merge(self, value: Value, earlier: Value, where: str) -> None:
        """`earlier` is the existing translation's value in the same place."""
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

    def _merge_members(self, value: Value, earlier: Value, where: str) -> None:
        counterparts = earlier.by_key()
        missing: dict[Value | None, list[Skeleton]] = defaultdict(list)  # By what they follow.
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
        for previous, members in missing.items():
            self.edits += self._existing.insert(earlier, previous, members)

    def _copy(self, value: Value, where: str, start: int, end: int) -> Skeleton:
        """Indented as the existing translation is."""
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

"""JSON message files. The result has the source's layout, and every value that the existing
translation has, as it was written there.
"""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from dragoman.service.errors import TranslationError
from dragoman.service.formats.messages.keys import place_of, warn_of_other_shape, whole_characters
from dragoman.service.formats.messages.message import parse_message
from dragoman.service.formats.skeleton import Parsing, Skeleton, Slot, Writing

# In valid JSON: a string, with its colon if it is a key; a bracket; or any other value.
_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*+:)?|[\[\]{}]|[^\s,\[\]{}]++')
UNTRANSLATED = ('""', "null")  # How tools mark a message that nobody has translated yet.


@dataclass(slots=True)
class JsonString(Slot):
    written: str
    value: str
    message: Skeleton

    def fill(self, writing: Writing) -> str:
        result = writing.fill(self.message)
        return self.written if result == self.value else json.dumps(result, ensure_ascii=False)


@dataclass(slots=True)
class _Value:
    key: str | int  # Within its object or array.
    key_start: int  # In an array, the same as `start`.
    start: int
    end: int
    members: list["_Value"] = field(default_factory=list)


class _File(NamedTuple):
    text: str
    root: _Value

    def kind(self, value: _Value) -> str:
        """Its first character."""
        return self.text[value.start]

    def written(self, value: _Value) -> str:
        return self.text[value.start : value.end]


def parse_json(text: str, parsing: Parsing) -> Skeleton:
    existing = parsing.existing
    source = _read(text, "The file", parsing)
    earlier = _read(existing, "The existing translation", parsing) if existing else None
    merger = _Merger(source, earlier or source, parsing)
    merger.add(source.root, earlier.root if earlier else None, "")
    return [text[: source.root.start], *merger.skeleton, text[source.root.end :]]


def _read(text: str, name: str, parsing: Parsing) -> _File:
    try:
        json.loads(text, parse_int=float)  # An integer may have too many digits for `int`.
    except json.JSONDecodeError as error:
        raise TranslationError("invalid_request", f"{name} is not JSON: {error}.") from None
    path = [_Value("", 0, 0, 0)]
    key = None
    for token in _TOKEN.finditer(text):
        if token[2]:
            key = token
        elif token[0] in ("]", "}"):
            path.pop().end = token.end()
        else:
            siblings = path[-1].members
            if key:
                value = _Value(json.loads(key[1]), key.start(), *token.span())
            else:
                value = _Value(len(siblings), token.start(), *token.span())
            siblings.append(value)
            key = None
            if token[0] in ("[", "{"):
                parsing.check_depth(len(path))
                path.append(value)
    return _File(text, path[0].members[0])


class _Merger:
    def __init__(self, source: _File, existing: _File, parsing: Parsing) -> None:
        self._source = source
        self._existing = existing
        self._parsing = parsing
        self.skeleton: Skeleton = []

    def add(self, value: _Value, earlier: _Value | None, where: str) -> None:
        """`earlier` is the existing translation's value in the same place."""
        source, existing, skeleton = self._source, self._existing, self.skeleton
        kind = source.kind(value)
        has_messages = value.members or (kind == '"' and source.written(value) != '""')
        if earlier and has_messages and existing.text.startswith(UNTRANSLATED, earlier.start):
            earlier = None
        if earlier and not (value.members and existing.kind(earlier) == kind):
            if value.members:
                warn_of_other_shape(self._parsing, where)
            skeleton.append(existing.written(earlier))
            return
        if not value.members:
            written = source.written(value)
            skeleton.append(self._string(written, where) if kind == '"' else written)
            return

        counterparts = {member.key: member for member in earlier.members} if earlier else {}
        before, after = _extra_members(value, earlier) if earlier else ({}, {})
        separator = self._separator(value)
        position = value.start
        for member in value.members:
            skeleton.append(source.text[position : member.key_start])
            for extra in before.pop(member.key, ()):
                skeleton += [existing.text[extra.key_start : extra.end], separator]
            skeleton.append(source.text[member.key_start : member.start])
            self.add(member, counterparts.get(member.key), place_of(where, member.key))
            for extra in after.pop(member.key, ()):
                skeleton += [separator, existing.text[extra.key_start : extra.end]]
            position = member.end
        skeleton.append(source.text[position : value.end])

    def _string(self, written: str, where: str) -> JsonString:
        value = whole_characters(json.loads(written))
        return JsonString(written, value, parse_message(value, where, self._parsing))

    def _separator(self, container: _Value) -> str:
        first, *others = container.members
        if others:
            return self._source.text[first.end : others[0].key_start]
        return "," + (self._source.text[container.start + 1 : first.key_start] or " ")


_Extras = dict[str | int, list[_Value]]


def _extra_members(source: _Value, existing: _Value) -> tuple[_Extras, _Extras]:
    """The members that only `existing` has, by the source's key before or after which they go."""
    keys = {member.key for member in source.members}
    last = {member.key: member for member in existing.members}
    before: _Extras = defaultdict(list)
    after: _Extras = defaultdict(list)
    previous = None
    for member in existing.members:
        if member is not last[member.key]:
            # Of a repeated key the last counts, so the others must stay ahead of it.
            before[source.members[0].key].append(member)
        elif member.key in keys:
            previous = member.key
        elif previous is None:
            before[source.members[0].key].append(member)
        else:
            after[previous].append(member)
    return before, after

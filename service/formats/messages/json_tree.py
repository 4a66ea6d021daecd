"""JSON as a tree whose values know where they were written, and additions to its text.

It may have comments and trailing commas, as editors allow.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dragoman.service.errors import TranslationError
from dragoman.service.formats.messages.keys import whole_characters
from dragoman.service.formats.skeleton import Edit, Parsing, Skeleton

_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_COMMENT = re.compile(rf"(?s){_STRING}|(//[^\n]*+|/\*.*?\*/)|/\*.*+")
_TRAILING_COMMA = re.compile(rf"(?s){_STRING}|(,)(?=\s*+[\]}}])")
# In valid JSON: a string, with its colon if it is a key; a bracket; or any other value.
_TOKEN = re.compile(rf"({_STRING})(\s*+:)?|[\[\]{{}}]|[^\s,\[\]{{}}]++")
# What is left of a line, if that has a comment.
_COMMENTED_END = re.compile(r"[ \t]*+(,?)[ \t]*+(?://.*+|/\*(?:(?!\*/).)*+\*/[ \t]*+)(?=\n)")
_INDENT = re.compile(r"\n([ \t]++)[^\s/*]")
LONGEST_INDENT = 1000


@dataclass(slots=True, eq=False)
class Value:
    key: str | int  # Within its object or array.
    key_start: int  # In an array, the same as `start`.
    start: int
    end: int
    members: list["Value"] = field(default_factory=list)

    def by_key(self) -> dict[str | int, "Value"]:
        """Of a repeated key the last counts."""
        return {member.key: member for member in self.members}


class JsonFile(NamedTuple):
    text: str
    root: Value

    def kind(self, value: Value) -> str:
        """Its first character."""
        return self.text[value.start]

    def written(self, value: Value) -> str:
        return self.text[value.start : value.end]

    def string(self, value: Value | None) -> str | None:
        if value is None or self.kind(value) != '"':
            return None
        return whole_characters(json.loads(self.written(value)))

    def space_before(self, member: Value) -> str:
        """A line break with its indentation, if it starts a line."""
        before = self.text[max(0, member.key_start - LONGEST_INDENT) : member.key_start]
        _, line_break, rest = before.rpartition("\n")
        return line_break + rest if line_break and not rest.strip() else " "

    def indent(self) -> str:
        """Of one level; empty if there is none."""
        return found[1] if (found := _INDENT.search(self.text)) else ""

    def insert(
        self, container: Value, previous: Value | None, members: Sequence[Skeleton]
    ) -> Iterator[Edit]:
        """Puts them after `previous`, or first. The container is not empty. A comment at the end
        of a line stays on that line.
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
    path = [Value("", 0, 0, 0)]
    key = None
    for token in _TOKEN.finditer(strict):
        if token[2]:
            key = token
        elif token[0] in ("]", "}"):
            path.pop().end = token.end()
        else:
            siblings = path[-1].members
            if key:
                value = Value(whole_characters(json.loads(key[1])), key.start(), *token.span())
            else:
                value = Value(len(siblings), token.start(), *token.span())
            siblings.append(value)
            key = None
            if token[0] in ("[", "{"):
                parsing.check_depth(len(path))
                path.append(value)
    return JsonFile(text, path[0].members[0])


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """With spaces for the pattern's group, so that all positions and lines stay."""
    return pattern.sub(lambda found: re.sub(".", " ", found[1]) if found[1] else found[0], text)

"""A YAML source, rewritten to have the target's plural keys, and the places of its messages."""

import re
from collections.abc import Iterator

from babel import localedata

from dragoman.service.formats.messages.keys import place_of, whole_characters
from dragoman.service.formats.messages.message import Message, Plural
from dragoman.service.formats.messages.plural_forms import Member, rewrite_keys
from dragoman.service.formats.messages.yaml_tree import (
    Node,
    column_of,
    only_key,
    quoted,
    read_yaml,
    value_span,
)
from dragoman.service.formats.skeleton import Edit, Parsing, edited_text

_TAG = re.compile(r"[a-z]{2,3}(?:[-_][A-Za-z0-9]{2,8}){0,2}")


def is_locale(key: str) -> bool:
    return _TAG.fullmatch(key) is not None and localedata.exists(key.replace("-", "_"))


class YamlSource:
    def __init__(self, text: str, parsing: Parsing) -> None:
        self._plurals: dict[str, Plural] = {}  # By place.
        self._read(text, parsing)
        if edits := [*self._plural_edits(parsing)]:
            self._read(edited_text(text, edits), parsing)

    def message(self, node: Node, where: str) -> Message:
        return Message(where, whole_characters(node.value), self._plurals.get(where))

    def place_of(self, parent: str, key: Node) -> str:
        """A language's code around all messages is no part of their keys."""
        return parent if key in self._locales else place_of(parent, whole_characters(key.value))

    def walk(self, parts: list[tuple[Node, str]]) -> Iterator[tuple[Node, str, bool]]:
        """Each node in the order of the text, with its place and whether it is part of a key."""
        pending = [(node, where, False) for node, where in reversed(parts)]
        while pending:
            node, where, is_key = pending.pop()
            yield node, where, is_key
            if node.kind == "mapping":
                for key, value in reversed([*node.members()]):
                    pending += [(value, self.place_of(where, key), is_key), (key, where, True)]
            else:
                for index, item in reversed([*enumerate(node.children)]):
                    pending.append((item, place_of(where, index), is_key))

    def _read(self, text: str, parsing: Parsing) -> None:
        self.text, self.roots = text, read_yaml(text, "The file", parsing)
        self._locales = {
            key
            for root in self.roots
            if (key := only_key(root)) and root.children[1].kind == "mapping"
            if is_locale(key.value)
        }

    def _plural_edits(self, parsing: Parsing) -> Iterator[Edit]:
        for node, where, is_key in self.walk([(root, "") for root in self.roots]):
            if node.kind != "mapping" or is_key:
                continue
            if any(key.value.endswith("other") for key, _ in node.members()):
                members = [self._member(key, value) for key, value in node.members()]
                edits, own = rewrite_keys(members, parsing)
                self._plurals |= {place_of(where, name): plural for name, plural in own.items()}
                yield from edits

    def _member(self, key: Node, value: Node) -> Member:
        text = self.text
        if not value.is_message or value.anchor or value.tag or key.anchor or key.kind != "scalar":
            end = value.end
            while text[end - 1].isspace():
                end -= 1
            return Member(key.value, None, key.start, end, "", "", "")
        start, end = value_span(text, value)
        is_simple = text[key.end : start].lstrip(" ").startswith(":")  # No `? key` on its own line.
        written = text[start:end]
        return Member(
            name=key.value,
            text=whole_characters(value.value) if is_simple else None,
            start=key.start,
            end=end,
            key=f"{text[key.start : key.end]}: ",
            value=quoted(whole_characters(value.value)) if "\n" in written else written,
            separator=", " if key.in_flow else "\n" + " " * column_of(text, key.start),
        )

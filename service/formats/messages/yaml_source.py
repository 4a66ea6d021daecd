"""A YAML source: the places of its messages, and copies of its parts with slots for them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from babel import localedata

from dragoman.service.formats.messages.message import (
    Member,
    Message,
    Plural,
    new_message,
    place_of,
    rewrite_keys,
    whole_characters,
)
from dragoman.service.formats.messages.yaml_tree import (
    YamlNode,
    column_of,
    only_key,
    plain_type,
    quoted,
    read_yaml,
    value_span,
)
from dragoman.service.formats.skeleton import (
    Edit,
    Parsing,
    Rewritten,
    Skeleton,
    Slot,
    Writing,
    edited_text,
)
from dragoman.service.languages.tags import code_of

_TAG = re.compile(r"[a-z]{2,3}(?:[-_][A-Za-z0-9]{2,8}){0,2}")

_BARE = re.compile(r"[^\W\d][\w .!?'’-]*+(?<! )")
# What is written out anew counts against the limit on tokens, as aliases can multiply it.
TOKENS_PER_VALUE, CHARACTERS_PER_TOKEN = 3, 10


def is_locale(key: str) -> bool:
    return _TAG.fullmatch(key) is not None and localedata.exists(key.replace("-", "_"))


class YamlSource:
    """A source, rewritten to have the target's plural keys."""

    def __init__(self, text: str, parsing: Parsing) -> None:
        self._plurals: dict[str, Plural] = {}  # By place.
        self._read(text, parsing)
        if edits := [*self._plural_edits(parsing)]:
            self._read(edited_text(text, edits), parsing)

    def message(self, node: YamlNode, where: str) -> Message:
        return Message(where, whole_characters(node.value), self._plurals.get(where))

    def place_of(self, parent: str, key: YamlNode) -> str:
        """Returns a member's place. A language's code around all messages is no part of it."""
        return parent if key in self._locales else place_of(parent, whole_characters(key.value))

    def walk(self, parts: list[tuple[YamlNode, str]]) -> Iterator[tuple[YamlNode, str, bool]]:
        """Yields each node in the text's order, its place, and whether it is part of a key."""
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

    def _member(self, key: YamlNode, value: YamlNode) -> Member:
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


@dataclass(slots=True)
class LanguageKey(Slot):
    """A document's only key. Rails keeps all messages under the language's code."""

    written: str
    value: str

    def fill(self, writing: Writing) -> str:
        is_source = is_locale(self.value) and code_of(self.value) == writing.source
        if not (is_source or self.value == writing.source):
            return self.written
        return writing.target if plain_type(writing.target) == "str" else quoted(writing.target)


class YamlCopier:
    """Copies parts of a source into a skeleton, with a slot in place of each message."""

    def __init__(
        self, source: YamlSource, parsing: Parsing, provide_anchor: Callable[[YamlNode], bool]
    ) -> None:
        """Copies into a text that has a source node's anchor if `provide_anchor` says so."""
        self.text = source.text
        self._source = source
        self.anchors: set[str] = set()  # That have been copied.
        self._language_keys = {only_key(root) for root in source.roots}
        self._parsing = parsing
        self._provide_anchor = provide_anchor

    def copy(
        self, start: int, end: int, parts: list[tuple[YamlNode, str]], shift: int = 0
    ) -> Skeleton:
        """Copies the text from `start` to `end`, which holds these nodes with these places.

        Its lines after the first are indented by `shift` more columns.
        """
        skeleton: Skeleton = []
        position = start
        for node, where, is_key in self._source.walk(parts):
            replacement: Skeleton
            first, last = node.start, node.end
            if node.kind == "alias":
                if node.anchor in self.anchors or self._can_refer(node):
                    continue
                replacement = self.as_flow(node, where)
            else:
                if node.anchor:
                    self.anchors.add(node.anchor)
                is_language = node in self._language_keys
                if not is_language and (is_key or not node.is_message or not node.value):
                    continue
                first, last = value_span(self.text, node)
                written = indented(self.text[first:last], shift)
                if is_language:
                    replacement = [LanguageKey(written, node.value)]
                else:
                    replacement = [self._string(node, where, written, node.in_flow)]
            skeleton += [indented(self.text[position:first], shift, ends=False), *replacement]
            position = last
        skeleton.append(indented(self.text[position:end], shift))
        return skeleton

    def as_flow(self, node: YamlNode, where: str | None, depth: int = 0) -> Skeleton:
        """Copies a node onto one line and without anchors, so that it can stand anywhere.

        A key has no place, and is not translated.
        """
        if where is not None and self._can_refer(node):
            return [f"*{node.anchor}"]
        node = node.aliased or node
        self._parsing.check_depth(depth)
        self._parsing.count_tokens(TOKENS_PER_VALUE + len(node.value) // CHARACTERS_PER_TOKEN)
        if node.kind == "scalar":
            is_simple = re.fullmatch(r"[\w:.<~+-][\w.<+-]*", node.value)
            is_bare = node.is_plain and (is_simple or node.type in ("int", "float", "timestamp"))
            written = node.value if is_bare else quoted(whole_characters(node.value))
            if node in self._language_keys:
                return [LanguageKey(written, node.value)]
            if node.is_message and where is not None:
                return [self._string(node, where, written, in_flow=True)]
            if node.type == "null":
                return ["null"]
            return [f"!<{node.tag}> {written}" if node.tag else written]
        skeleton: Skeleton = []
        if node.kind == "sequence":
            for index, item in enumerate(node.children):
                inner = None if where is None else place_of(where, index)
                skeleton += [", ", *self.as_flow(item, inner, depth + 1)]
            return ["[", *skeleton[1:], "]"]
        for key, value in node.members():
            inner = None if where is None else self._source.place_of(where, key)
            skeleton += [", ", *self.as_flow(key, None, depth + 1), ": "]
            skeleton += self.as_flow(value, inner, depth + 1)
        return ["{", *skeleton[1:], "}"]

    def _can_refer(self, node: YamlNode) -> bool:
        return node.aliased is not None and self._provide_anchor(node.aliased)

    def _string(self, node: YamlNode, where: str, written: str, in_flow: bool) -> Rewritten:
        value = whole_characters(node.value)
        message = new_message(self._source.message(node, where), self._parsing)
        return Rewritten(written, value, message, partial(write_scalar, node.is_plain, in_flow))


def write_scalar(was_plain: bool, in_flow: bool, text: str) -> str:
    """Writes a text on one line, and bare only if the source was and it reads back the same."""
    is_safe = _BARE.fullmatch(text) and not (in_flow and "?" in text)
    return text if was_plain and is_safe and plain_type(text) == "str" else quoted(text)


def indented(text: str, shift: int, ends: bool = True) -> str:
    """Moves the lines after the first. Unless the text `ends`, its last line goes on after it."""
    if shift <= 0:
        return re.sub(rf"\n {{1,{-shift}}}", "\n", text) if shift else text
    return re.sub(r"\n(?=.)" if ends else r"\n(?!\n)", "\n" + " " * shift, text)

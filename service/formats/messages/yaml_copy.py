"""Copies parts of a YAML source into a skeleton, with a slot in place of each message."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from dragoman.service.formats.messages.keys import place_of, whole_characters
from dragoman.service.formats.messages.message import new_message
from dragoman.service.formats.messages.yaml_source import YamlSource, is_locale
from dragoman.service.formats.messages.yaml_tree import (
    Node,
    only_key,
    plain_type,
    quoted,
    value_span,
)
from dragoman.service.formats.skeleton import Parsing, Skeleton, Slot, Writing
from dragoman.service.languages.tags import code_of

_BARE = re.compile(r"[^\W\d][\w .!?'’-]*+(?<! )")
# What is written out anew counts against the limit on tokens, as aliases can multiply it.
TOKENS_PER_VALUE, CHARACTERS_PER_TOKEN = 3, 10


@dataclass(slots=True)
class YamlSlot(Slot):
    written: str  # What stands there if the translation changes nothing.

    def fill(self, writing: Writing) -> str:
        return self.written


@dataclass(slots=True)
class YamlString(YamlSlot):
    value: str
    message: Skeleton
    was_plain: bool
    in_flow: bool

    def fill(self, writing: Writing) -> str:
        """On one line, and bare only if the source was and YAML reads it back the same."""
        result = writing.fill(self.message)
        if result == self.value:
            return self.written
        is_safe = _BARE.fullmatch(result) and not (self.in_flow and "?" in result)
        if self.was_plain and is_safe and plain_type(result) == "str":
            return result
        return quoted(result)


@dataclass(slots=True)
class LanguageKey(YamlSlot):
    """A document's only key. Rails keeps all messages under the language's code."""

    value: str

    def fill(self, writing: Writing) -> str:
        is_source = is_locale(self.value) and code_of(self.value) == writing.source
        if not (is_source or self.value == writing.source):
            return self.written
        return writing.target if plain_type(writing.target) == "str" else quoted(writing.target)


class Copier:
    def __init__(
        self, source: YamlSource, parsing: Parsing, provide_anchor: Callable[[Node], bool]
    ) -> None:
        """`provide_anchor` says whether the text that is copied into has a source node's anchor."""
        self.text = source.text
        self._source = source
        self.anchors: set[str] = set()  # That have been copied.
        self._language_keys = {only_key(root) for root in source.roots}
        self._parsing = parsing
        self._provide_anchor = provide_anchor

    def copy(self, start: int, end: int, parts: list[tuple[Node, str]], shift: int = 0) -> Skeleton:
        """The text from `start` to `end`, which holds these nodes with these places. Its lines
        after the first are indented by `shift` more columns.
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

    def as_flow(self, node: Node, where: str | None, depth: int = 0) -> Skeleton:
        """On one line and without anchors, so that it can stand anywhere. A key has no place, and
        is not translated.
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

    def _can_refer(self, node: Node) -> bool:
        return node.aliased is not None and self._provide_anchor(node.aliased)

    def _string(self, node: Node, where: str, written: str, in_flow: bool) -> YamlString:
        value = whole_characters(node.value)
        message = new_message(self._source.message(node, where), self._parsing)
        return YamlString(written, value, message, node.is_plain, in_flow)


def indented(text: str, shift: int, ends: bool = True) -> str:
    """Moves the lines after the first. Unless the text `ends`, its last line goes on after it."""
    if shift <= 0:
        return re.sub(rf"\n {{1,{-shift}}}", "\n", text) if shift else text
    return re.sub(r"\n(?=.)" if ends else r"\n(?!\n)", "\n" + " " * shift, text)

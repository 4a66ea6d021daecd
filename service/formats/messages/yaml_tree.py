"""YAML as a tree whose nodes know where they were written. Aliases are never expanded."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import yaml

from dragoman.service.errors import TranslationError
from dragoman.service.formats.skeleton import Parsing

_SYMBOL = re.compile(r"(?<=[\[,\s]):\w")
_PROPERTIES = re.compile(r"(?:[&!]\S*+\s++)*+")  # An anchor and a tag.
LONGEST_SIMPLE_KEY = 1024  # By YAML's specification.
_RESOLVER: Any = yaml.resolver.Resolver()


class _YamlLoader(yaml.SafeLoader):
    """A safe loader that also reads Ruby's symbols within brackets, as in `[:day, :month]`."""

    def check_value(self) -> bool:
        return not self._is_at_symbol() and bool(super().check_value())

    def check_plain(self) -> bool:
        return self._is_at_symbol() or bool(super().check_plain())

    # The library's versions of the next two look at every open bracket for each token. Possible
    # keys are saved in the order of the text, so the first decides.

    def next_possible_simple_key(self) -> int | None:
        return next((key.token_number for key in self.possible_simple_keys.values()), None)

    def stale_possible_simple_keys(self) -> None:
        while self.possible_simple_keys:
            level, key = next(iter(self.possible_simple_keys.items()))
            if key.line == self.line and self.index - key.index <= LONGEST_SIMPLE_KEY:
                return
            if key.required:
                super().stale_possible_simple_keys()  # Which raises the library's own error.
            del self.possible_simple_keys[level]

    def _is_at_symbol(self) -> bool:
        return _SYMBOL.match(self.buffer, self.pointer) is not None


@dataclass(slots=True, eq=False)
class YamlNode:
    kind: Literal["scalar", "alias", "mapping", "sequence"]
    start: int  # With its anchor and tag.
    end: int  # A block scalar's includes the line breaks after it.
    anchor: str | None  # That it defines or, for an alias, names.
    in_flow: bool  # It stands within brackets or braces.
    value: str = ""
    type: str = ""  # A scalar's: str, int, bool, null and so on.
    tag: str | None = None  # If one is written.
    is_plain: bool = False  # A scalar without quotes or a block's indicator.
    is_flow: bool = False  # A collection in brackets or braces.
    # A mapping's keys and values alternate.
    children: list["YamlNode"] = field(default_factory=list)
    aliased: "YamlNode | None" = None

    @property
    def is_message(self) -> bool:
        # YAML reads a bare Yes or Off as a boolean, and Ruby a bare :name as a symbol.
        if self.type == "bool":
            return self.value.lower() not in ("true", "false")
        return self.type == "str" and not (self.is_plain and self.value.startswith(":"))

    @property
    def is_empty(self) -> bool:
        """Whether it has no value, which is how tools mark what nobody has translated yet."""
        if self.kind == "scalar":
            return self.type == "null" or not self.value
        return self.kind != "alias" and not self.children

    def members(self) -> Iterator[tuple["YamlNode", "YamlNode"]]:
        return zip(self.children[::2], self.children[1::2], strict=True)

    def descendants(self) -> Iterator["YamlNode"]:
        """Yields the node and all within it, in the order of the text."""
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.children)


def only_key(root: YamlNode) -> YamlNode | None:
    """Returns the key of a document that is a mapping with one member."""
    has_one = root.kind == "mapping" and len(root.children) == 2
    return root.children[0] if has_one and root.children[0].kind == "scalar" else None


def value_span(text: str, scalar: YamlNode) -> tuple[int, int]:
    """Returns a scalar's range without its anchor and tag, and the line breaks after it."""
    start = next(_PROPERTIES.finditer(text, scalar.start, scalar.end)).end()
    return start, start + len(text[start : scalar.end].rstrip())


def column_of(text: str, position: int) -> int:
    return position - text.rfind("\n", 0, position) - 1


def quoted(value: str) -> str:
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=2**30).rstrip("\n")


def plain_type(value: str) -> str:
    """Returns the type that YAML gives a scalar if it has no quotes."""
    return str(_RESOLVER.resolve(yaml.ScalarNode, value, (True, False))).rpartition(":")[2]


def read_yaml(text: str, name: str, parsing: Parsing) -> list[YamlNode]:
    """Returns the root of each document."""
    try:
        return _build(text, parsing)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", "a control character")
        cause += f" at line {mark.line + 1}" if mark else ""
    except (ValueError, OverflowError):  # The scanner lets these through.
        cause = "an escape or a version is out of range"
    raise TranslationError("invalid_request", f"{name} is not YAML: {cause}.")


def _build(text: str, parsing: Parsing) -> list[YamlNode]:
    path = [YamlNode("sequence", 0, 0, None, False)]
    anchors: dict[str, YamlNode] = {}
    event: Any
    for event in yaml.parse(text, _YamlLoader):
        kind = type(event)
        if issubclass(kind, yaml.CollectionEndEvent):
            node = path.pop()
            # A block's own end lies beyond the comments that follow it.
            node.end = event.end_mark.index if node.is_flow else node.children[-1].end
        elif issubclass(kind, yaml.NodeEvent):
            node = _node(event, in_flow=path[-1].is_flow)
            path[-1].children.append(node)
            if node.kind == "alias":
                if node.anchor not in anchors:
                    raise yaml.MarkedYAMLError(
                        problem="found an undefined alias", problem_mark=event.start_mark
                    )
                node.aliased = anchors[event.anchor]
            elif node.anchor:
                anchors[node.anchor] = node
            if node.kind in ("mapping", "sequence"):
                parsing.check_depth(len(path))
                path.append(node)
    return path[0].children


def _node(event: Any, in_flow: bool) -> YamlNode:
    node = YamlNode("alias", event.start_mark.index, event.end_mark.index, event.anchor, in_flow)
    if isinstance(event, yaml.ScalarEvent):
        node.kind, node.value, node.is_plain = "scalar", event.value, event.style is None
        if event.tag not in (None, "!"):
            node.tag, node.type = event.tag, event.tag.rpartition(":")[2]
        else:
            node.type = plain_type(node.value) if node.is_plain else "str"
    elif isinstance(event, yaml.CollectionStartEvent):
        node.kind = "mapping" if isinstance(event, yaml.MappingStartEvent) else "sequence"
        node.is_flow = bool(event.flow_style)
    return node

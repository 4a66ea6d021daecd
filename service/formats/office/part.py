"""An XML part as a tree that knows its positions, so that all but the edits stay as written."""

import re
import sys
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter
from xml.parsers import expat

from dragoman.service.errors import TranslationError, quoted
from dragoman.service.formats.markup.tags import attributes_of, enclose, read_text, with_attributes
from dragoman.service.formats.office.archive import damaged
from dragoman.service.formats.office.namespaces import OTHER, PREFIXES
from dragoman.service.formats.skeleton import Edit, Parsing, Skeleton, edited

# Editors write about ten tags around each stretch of text, and most are only passed over.
TAGS_PER_TOKEN = 3
_MARKUP = re.compile(
    r"""<(/?)([^\s/>!?]++)(?:[^>"']++|"[^"]*+"|'[^']*+')*+>
    | <!--.*?--> | <!\[CDATA\[.*?\]\]> | <\?.*?\?> | <!(?:[^>"']++|"[^"]*+"|'[^']*+')*+>""",
    re.DOTALL | re.VERBOSE,
)


@dataclass(slots=True, eq=False)
class Node:
    """An element. For an empty tag, the last three positions are equal."""

    name: str  # With our own prefix, as in "w:p".
    start: int
    inner_start: int
    inner_end: int
    end: int
    children: list["Node"] = field(default_factory=list)

    @property
    def local_name(self) -> str:
        return self.name.partition(":")[2]

    def child(self, name: str) -> "Node | None":
        return next((child for child in self.children if child.name == name), None)

    def descendants(self) -> Iterator["Node"]:
        """In the order of their start tags."""
        pending = self.children[::-1]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.children)


class Part:
    def __init__(
        self, name: str, text: str, parsing: Parsing, unparsed: tuple[int, int] = (0, 0)
    ) -> None:
        """`unparsed` is a range between tags whose elements are left out of the tree."""
        start, end = unparsed
        parsing.count_tokens((text.count("<") - text.count("<", start, end)) // TAGS_PER_TOKEN)
        _check_well_formed(name, text[:start] + text[end:])
        self.name = name
        self.text = text
        self._our_prefixes: dict[str, str] = {}  # By the document's,
        self._own_prefixes: dict[str, str] = {}  # and the reverse.
        self._edits: list[Edit] = []  # In order, and none within another.
        self.root = self._build_tree(
            chain(_MARKUP.finditer(text, 0, start), _MARKUP.finditer(text, end)), parsing
        )

    def tag(self, node: Node) -> str:
        return self.text[node.start : node.inner_start]

    def end_tag(self, node: Node) -> str:
        return self.text[node.inner_end : node.end]

    def written(self, node: Node) -> str:
        return self.text[node.start : node.end]

    def text_of(self, node: Node) -> str:
        """Of an element that should hold no others; empty if it does."""
        return "" if node.children else read_text(self.text[node.inner_start : node.inner_end])

    def attributes(self, node: Node) -> dict[str, str]:
        """By their names with our prefixes."""
        values = {}
        for name, value in attributes_of(self.tag(node)):
            prefix, colon, local_name = name.partition(":")
            ours = self._our_prefixes.get(prefix, prefix) if colon else prefix
            values[ours + colon + local_name] = value
        return values

    def get(self, node: Node | None, attribute: str) -> str:
        return self.attributes(node).get(attribute, "") if node else ""

    def spelled(self, name: str) -> str:
        """A name with our prefix, as this part has to write it."""
        prefix, colon, local_name = name.partition(":")
        return self._own_prefixes.get(prefix, prefix) + colon + local_name if colon else name

    def declares(self, prefix: str) -> bool:
        return prefix in self._own_prefixes

    def name_beside(self, node: Node, local_name: str) -> str:
        """For a new element of the same namespace as `node`, within or beside it."""
        found = _MARKUP.match(self.text, node.start)
        assert found is not None
        prefix, colon, _ = found[2].rpartition(":")
        return prefix + colon + local_name

    def new_tag(self, beside: Node, local_name: str, values: Mapping[str, str | None]) -> str:
        """An empty one."""
        return self.with_attributes(f"<{self.name_beside(beside, local_name)}/>", values)

    def changed_tag(self, node: Node, changes: Mapping[str, str | None]) -> str:
        return self.with_attributes(self.tag(node), changes)

    def prepend(self, node: Node, markup: str) -> None:
        """Puts it first within the element, whose own tag must have no other edit."""
        tag = self.tag(node)
        is_empty_tag = node.inner_start == node.end
        edit = enclose(tag, markup) if is_empty_tag else tag + markup
        self.replace(node.start, node.inner_start, [edit])

    def set_attributes(self, node: Node, changes: Mapping[str, str | None]) -> None:
        self.replace(node.start, node.inner_start, [self.changed_tag(node, changes)])

    def replace(self, start: int, end: int, replacement: Skeleton) -> None:
        """This takes the place of earlier edits within the range, which must not be empty."""
        self._edits[self._edits_within(start, end)] = [Edit(start, end, replacement)]

    def edited(self, start: int, end: int) -> Skeleton:
        """A range with the edits that have been made within it."""
        return edited(self.text, self._edits[self._edits_within(start, end)], start, end)

    def markup(self, node: Node) -> Skeleton:
        return self.edited(node.start, node.end)

    @property
    def is_edited(self) -> bool:
        return bool(self._edits)

    def with_attributes(self, tag: str, values: Mapping[str, str | None]) -> str:
        return with_attributes(tag, {self.spelled(name): value for name, value in values.items()})

    def _edits_within(self, start: int, end: int) -> slice:
        key = attrgetter("start")
        return slice(*(bisect_left(self._edits, edge, key=key) for edge in (start, end)))

    def _build_tree(self, markup: Iterator[re.Match[str]], parsing: Parsing) -> Node:
        path = [Node("", 0, 0, 0, 0)]
        scope: dict[str, str] = {}  # Our prefix for each of the document's.
        shadowed: list[dict[str, str]] = []  # What each open element has replaced in `scope`.
        for found in markup:
            if found[2] is None:
                continue
            tag, (start, end) = found[0], found.span()
            if found[1]:
                node = path.pop()
                node.inner_end, node.end = start, end
                scope.update(shadowed.pop())
                continue
            outer = self._declare(tag, scope) if "xmlns" in tag else {}
            prefix, _, local_name = found[2].rpartition(":")
            name = sys.intern(f"{scope.get(prefix, OTHER)}:{local_name}")
            node = Node(name, start, end, end, end)
            path[-1].children.append(node)
            if tag.endswith("/>"):
                scope.update(outer)
            else:
                parsing.check_depth(len(path))
                path.append(node)
                shadowed.append(outer)
        return path[0].children[0]

    def _declare(self, tag: str, scope: dict[str, str]) -> dict[str, str]:
        """Returns what the tag's prefixes meant before."""
        outer = {}
        for name, address in attributes_of(tag):
            keyword, _, prefix = name.partition(":")
            if keyword == "xmlns":
                outer[prefix] = scope.get(prefix, OTHER)
                scope[prefix] = PREFIXES.get(address, OTHER)
                if prefix and address in PREFIXES:
                    self._our_prefixes.setdefault(prefix, scope[prefix])
                    self._own_prefixes.setdefault(scope[prefix], prefix)
        return outer


def _check_well_formed(name: str, text: str) -> None:
    """Expat fetches nothing unless it is given a handler that does."""

    def refuse_declarations(_: str, __: str | None, ___: str | None, has_own: bool) -> None:
        if has_own:
            message = f"{quoted(name)} has a DTD of its own, and entities are never resolved."
            raise TranslationError("invalid_request", message)

    parser = expat.ParserCreate("utf-8")
    parser.StartDoctypeDeclHandler = refuse_declarations
    try:
        parser.Parse(text.encode(errors="surrogatepass"), True)
    except expat.ExpatError as error:
        cause = f"{expat.ErrorString(error.code)} at line {error.lineno}"
        raise damaged(f"{quoted(name)} is not well-formed XML ({cause})") from None

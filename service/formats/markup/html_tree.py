"""Tokens as a tree, whose nodes know where they were written and whether they are translated.

HTML's elements end where a browser ends them, by the rules of the WHATWG standard that decide which
elements a text lies within. Nothing is moved or added, as it would be for a text that stands
between table rows.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from dragoman.service.formats.markup.attributes import asks_for_translation, is_icon
from dragoman.service.formats.markup.tokens import MarkupToken, unescape
from dragoman.service.formats.skeleton import Parsing, has_letters

RUBY_PARTS = frozenset({"rb", "rp", "rt", "rtc"})  # Their end tags are often left out.

MOST_REOPENED = 8  # Blocks, when a formatting element around them ends within them.


class Elements(NamedTuple):
    """What the names of elements say of them."""

    kept: frozenset[str]
    blocks: frozenset[str]
    # Even with no text beside them, these are parts of one sentence and not, say, items of a menu.
    formatting: frozenset[str]


@dataclass(slots=True, eq=False)
class MarkupNode:
    """Text, an element, or a token that stands alone."""

    token: MarkupToken  # An element's start tag.
    end: int
    translates: bool  # Of its own text and attributes.
    is_kept: bool  # Nothing within it is translated.
    has_words: bool = False  # That are to be translated.
    can_be_inline: bool = False
    is_icon: bool = False  # Its attributes are translated, but not its text.
    end_tag_start: int | None = None
    children: list["MarkupNode"] = field(default_factory=list)


class TreeBuilder:
    """Builds the tree from tokens that nest as they should."""

    def __init__(self, text: str, elements: Elements, parsing: Parsing) -> None:
        self._text = text
        self._elements = elements
        self._parsing = parsing
        # The open elements, under a root without a name.
        self._path = [
            MarkupNode(MarkupToken("open", 0, 0), len(text), translates=True, is_kept=False)
        ]

    def build(self, tokens: Iterable[MarkupToken]) -> MarkupNode:
        for token in tokens:
            self.add(token)
        while len(self._path) > 1:
            self._close(None, len(self._text))
        return self._path[0]

    def add(self, token: MarkupToken) -> None:
        if token.kind == "open":
            self._open(token, self._own_choice(token))
        elif token.kind == "close":
            self._close(token.start, token.end)
        else:
            self._add_alone(token)

    def _own_choice(self, token: MarkupToken) -> bool | None:
        """Tells whether the tag is translated, or None if that is its parent's choice."""
        if not token.name:
            return None
        said = asks_for_translation(self._text[token.start : token.end])
        return False if said is None and token.name in self._elements.kept else said

    def _add_alone(self, token: MarkupToken) -> None:
        parent, choice = self._path[-1], self._own_choice(token)
        translates = parent.translates if choice is None else choice
        node = MarkupNode(token, token.end, translates, is_kept=not translates)
        if token.kind == "text":
            text = self._text[token.start : token.end]
            node.has_words = translates and not parent.is_icon and has_letters(unescape(text))
            node.can_be_inline = True
        elif token.kind == "other":
            node.can_be_inline = token.name not in self._elements.blocks
        parent.children.append(node)

    def _open(self, token: MarkupToken, choice: bool | None) -> None:
        self._parsing.check_depth(len(self._path))
        parent = self._path[-1]
        translates = parent.translates if choice is None else choice
        node = MarkupNode(token, token.end, translates, is_kept=False)
        node.is_icon = parent.is_icon or is_icon(self._text[token.start : token.end])
        parent.children.append(node)
        self._path.append(node)

    def _close(self, end_tag_start: int | None, end: int) -> MarkupNode:
        """Ends the innermost element, which may have no end tag."""
        node = self._path.pop()
        node.end_tag_start, node.end = end_tag_start, end
        node.is_kept = not node.translates and all(child.is_kept for child in node.children)
        if node.is_kept:
            node.children = []
        node.has_words = any(child.has_words for child in node.children)
        has_both_tags = node.token.start < node.token.end and end_tag_start is not None
        node.can_be_inline = (
            (has_both_tags or node.token.name in RUBY_PARTS)
            and node.token.name not in self._elements.blocks
            and (node.translates or node.is_kept)
            and all(child.can_be_inline for child in node.children)
        )
        return node


def names(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


HEADINGS = names("h1 h2 h3 h4 h5 h6")
SECTIONS = names("tbody tfoot thead")
TABLE_PARTS = SECTIONS | names("caption col colgroup td th tr")
METADATA = names("base link meta noframes noscript script style template title")
FORMATTING = names("a b big code em font i nobr s small strike strong tt u")
ENDS_PARAGRAPH = HEADINGS | names(
    "address article aside blockquote center dd details dialog dir div dl dt fieldset figcaption "
    "figure footer form header hgroup hr li listing main menu nav ol p pre search section summary "
    "table ul xmp"
)
# No end tag from within one of these ends an element around it.
SCOPES = names("applet caption foreignobject html marquee object table td template th")
SPECIAL = ENDS_PARAGRAPH | TABLE_PARTS | SCOPES | METADATA | names("body button head select")

# Sets of elements that the rules ask for by one name.
GROUPS = {
    "#scope": SCOPES,
    "#button scope": SCOPES | {"button"},
    "#list scope": SCOPES | {"ol", "ul"},
    "#table scope": names("html table template"),
    "#item scope": SPECIAL - {"address", "div", "p"},
    "#special": SPECIAL,
    "#cell scope": names("applet caption marquee object td template th"),
    "#heading": HEADINGS,
    "#definition": names("dd dt"),
    "#cell": names("caption td th"),
    "#section": SECTIONS,
    "#ruby text": names("rb rp rt"),
    "#foreign": names("math svg"),
}
# Each of these start tags ends this element, unless one of this group lies within that.
IMPLIED_ENDS = [
    (ENDS_PARAGRAPH, "#foreign", "#special"),
    (names("li"), "li", "#item scope"),
    (names("dd dt"), "#definition", "#item scope"),
    (ENDS_PARAGRAPH, "p", "#button scope"),
    (HEADINGS, "#heading", "#any"),
    (TABLE_PARTS, "#cell", "#table scope"),
    (TABLE_PARTS - {"col"}, "colgroup", "#table scope"),
    (TABLE_PARTS - {"td", "th"}, "tr", "#table scope"),
    (TABLE_PARTS - {"td", "th", "tr"}, "#section", "#table scope"),
    (names("option optgroup"), "option", "#special"),
    (names("optgroup"), "optgroup", "#special"),
    (names("rb rp rt"), "#ruby text", "ruby"),
    (names("button"), "button", "#scope"),
    (names("a"), "a", "#special"),
]


@lru_cache(maxsize=1024)
def _keys_of(name: str) -> tuple[str, ...]:
    return name, "#any", *(group for group, members in GROUPS.items() if name in members)


@lru_cache(maxsize=1024)
def _implied_ends(name: str) -> list[tuple[str, str]]:
    return [(ended, scope) for starts, ended, scope in IMPLIED_ENDS if name in starts]


@lru_cache(maxsize=1024)
def _scope_of_end_tag(name: str) -> str:
    if name in TABLE_PARTS or name == "table":
        return "#table scope"
    if name in SPECIAL or name in FORMATTING:
        return {"p": "#button scope", "li": "#list scope"}.get(name, "#scope")
    return "#special"


class HtmlTreeBuilder(TreeBuilder):
    """Builds the tree as a browser does, also when end tags are left out or misplaced."""

    def __init__(self, text: str, elements: Elements, parsing: Parsing) -> None:
        super().__init__(text, elements, parsing)
        # By name and by group, where the open elements stand in the path.
        self._depths: dict[str, list[int]] = defaultdict(lambda: [0])
        self._choices: list[bool | None] = [None]  # Each open element's own, on translating.
        # A formatting element goes on after the block that it was left open in. Only one that
        # decides on translating matters here: its name, and its choice.
        self._left_open: tuple[str, bool] | None = None
        self._left_open_outside: list[tuple[str, bool] | None] = []  # Around each open cell.

    def add(self, token: MarkupToken) -> None:
        if token.kind == "close":
            self._end_tag(token)
            return
        is_content = token.kind == "text" and not self._text[token.start : token.end].isspace()
        is_content = is_content or (token.name != "" and token.name not in METADATA)
        if is_content and self._path[-1].token.name == "head":
            self._close(None, token.start)
        for ended, scope in _implied_ends(token.name):
            if depth := self._depth_within(ended, scope):
                self._close_within(depth - 1, token.start)
        if token.name == "a":
            self._forget("a")
        if self._left_open and is_content and token.name not in SPECIAL:
            name, choice = self._left_open
            self._left_open = None
            self._open(MarkupToken("open", token.start, token.start, name), choice)
        super().add(token)

    def _end_tag(self, token: MarkupToken) -> None:
        name = "#heading" if token.name in HEADINGS else token.name
        depth = self._depth_within(name, _scope_of_end_tag(token.name))
        blocks = []
        if depth and name in FORMATTING:
            inner = self._depths["#special"][-MOST_REOPENED - 1 :]
            blocks = [(self._path[i].token.name, self._choices[i]) for i in inner if i > depth]
        if self._forget(name) or not depth or len(blocks) > MOST_REOPENED:
            self._add_alone(token)
            return
        self._close_within(depth, token.start)
        self._close(token.start, token.end)
        for block, choice in blocks:  # In <b><p>one</b>two, the paragraph goes on.
            self._open(MarkupToken("open", token.end, token.end, block), choice)

    def _forget(self, name: str) -> bool:
        """Ends a formatting element that was left open, if it has this name."""
        if self._left_open and self._left_open[0] == name:
            self._left_open = None
            return True
        return False

    def _depth_within(self, key: str, scope: str) -> int:
        """Returns the innermost such element's depth; 0 if none is open, or `scope` is in it."""
        depth = self._depths[key][-1] if key in self._depths else 0
        return depth if depth >= self._depths[scope][-1] else 0

    def _close_within(self, depth: int, position: int) -> None:
        """Ends all elements deeper than `depth`, without end tags."""
        while len(self._path) > depth + 1:
            name, choice = self._path[-1].token.name, self._choices[-1]
            if name in FORMATTING and choice is not None and not self._left_open:
                self._left_open = name, choice
            self._close(None, position)

    def _open(self, token: MarkupToken, choice: bool | None) -> None:
        for key in _keys_of(token.name):
            self._depths[key].append(len(self._path))
        self._choices.append(choice)
        if token.name in GROUPS["#cell scope"]:
            self._left_open_outside.append(self._left_open)
            self._left_open = None
        super()._open(token, choice)

    def _close(self, end_tag_start: int | None, end: int) -> MarkupNode:
        node = super()._close(end_tag_start, end)
        for key in _keys_of(node.token.name):
            self._depths[key].pop()
        self._choices.pop()
        if node.token.name in GROUPS["#cell scope"]:
            self._left_open = self._left_open_outside.pop()
        return node

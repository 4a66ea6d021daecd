"""Ends HTML's elements where a browser does, also when their end tags are left out or misplaced.

These are the rules of the WHATWG standard's tree construction that decide which elements a text
lies within. Nothing is moved or added, as it would be for a text that stands between table rows.
"""

from collections import defaultdict
from functools import lru_cache

from dragoman.service.formats.markup.tokens import Token
from dragoman.service.formats.markup.tree import Elements, Node, TreeBuilder
from dragoman.service.formats.skeleton import Parsing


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
MOST_REOPENED = 8  # Blocks, when a formatting element around them ends within them.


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
    def __init__(self, text: str, elements: Elements, parsing: Parsing) -> None:
        super().__init__(text, elements, parsing)
        # By name and by group, where the open elements stand in the path.
        self._depths: dict[str, list[int]] = defaultdict(lambda: [0])
        self._choices: list[bool | None] = [None]  # Each open element's own, on translating.
        # A formatting element goes on after the block that it was left open in. Only one that
        # decides on translating matters here: its name, and its choice.
        self._left_open: tuple[str, bool] | None = None
        self._left_open_outside: list[tuple[str, bool] | None] = []  # Around each open cell.

    def add(self, token: Token) -> None:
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
            self._open(Token("open", token.start, token.start, name), choice)
        super().add(token)

    def _end_tag(self, token: Token) -> None:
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
            self._open(Token("open", token.end, token.end, block), choice)

    def _forget(self, name: str) -> bool:
        """Ends a formatting element that was left open, if it has this name."""
        if self._left_open and self._left_open[0] == name:
            self._left_open = None
            return True
        return False

    def _depth_within(self, key: str, scope: str) -> int:
        """That of the innermost such element; 0 if none is open, or one of `scope` is within it."""
        depth = self._depths[key][-1] if key in self._depths else 0
        return depth if depth >= self._depths[scope][-1] else 0

    def _close_within(self, depth: int, position: int) -> None:
        """Ends all elements deeper than `depth`, without end tags."""
        while len(self._path) > depth + 1:
            name, choice = self._path[-1].token.name, self._choices[-1]
            if name in FORMATTING and choice is not None and not self._left_open:
                self._left_open = name, choice
            self._close(None, position)

    def _open(self, token: Token, choice: bool | None) -> None:
        for key in _keys_of(token.name):
            self._depths[key].append(len(self._path))
        self._choices.append(choice)
        if token.name in GROUPS["#cell scope"]:
            self._left_open_outside.append(self._left_open)
            self._left_open = None
        super()._open(token, choice)

    def _close(self, end_tag_start: int | None, end: int) -> Node:
        node = super()._close(end_tag_start, end)
        for key in _keys_of(node.token.name):
            self._depths[key].pop()
        self._choices.pop()
        if node.token.name in GROUPS["#cell scope"]:
            self._left_open = self._left_open_outside.pop()
        return node

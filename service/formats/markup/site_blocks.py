"""The blocks that documentation sites add to Markdown, as rules of the parser.

Their lines stay as written. One with a title gives a `title` token, whose content is translated.
"""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock

from dragoman.service.formats.markup.site_inlines import JSX_TAG

_TAG = r"(?:\{\{[<%](?:(?![>%]\}\}).)*+[>%]\}\}|\{%(?:(?!%\}).)*+%\})"
_CODE = "highlight|code|raw|verbatim|comment|mermaid|katex|math|codeblock|capture"
_KINDS = "note|tip|info|important|warning|caution|danger|details|success"

# Each is a line of its own, which ends a paragraph.
LINES = [
    rf":{{3,}} ?(?:{_KINDS}) +(?P<title>[^\W\d_][^{{}}]*)",  # :::note A title
    r":{3,} ?[\w-]+\[(?P<title>.*)\](?:\{.*\})?",  # :::note[A title]
    r":{3,}.*",
    r"/{3,} *(?!html\b)[\w-]+ *\| *(?P<title>[^\W\d_].*)",  # PyMdown's /// note | A title
    r"/{3,}(?: *[\w-]+.*)?",
    r"\[![A-Za-z][\w |-]*\][-+]?(?: +(?P<title>.*))?",  # An alert, as [!NOTE].
    r"</[A-Z][\w.]*>",  # The end of one of MDX's components.
    rf"(?:{_TAG}\s*+)++",  # Shortcodes and template tags.
    r"\([\w:.-]+\)=",  # MyST's label.
    r"\{[:.#][^{}]*\}",  # The attributes of the block above.
    r"\*\[[^\]]+\]:.*|-+8<-+.*|\[TOC\]|\[\[_?(?:TOC|toc)_?\]\]",  # An abbreviation; inclusions.
]
# A first line, and what the last one has. Nothing from one to the other is text.
VERBATIM = [
    (r"\$\$(?:(?!\$\$).)*", r"\$\$"),
    (r"\\\[", r"\\\]"),
    (r"\{/\*(?:(?!\*/).)*", r"\*/\s*\}"),
    (r"\\begin\{.*", r"\\end\{"),
    (rf"\{{\{{[<%] *(?:{_CODE})\b(?:(?!/).)*", rf"\{{\{{[<%] */ *(?:{_CODE})\b"),
    (rf"\{{%-? *(?:{_CODE})\b(?:(?!end).)*", rf"\{{%-? *end(?:{_CODE})\b"),
]
# MDX's, which end at an empty line.
SCRIPT = re.compile(
    r"""import\s+(?:["'{*]|[\w$]+(?:\s*,|\s+from\s+["']))|export\s+(?:const|default|function|\{)"""
)
# MkDocs' admonitions and tabs, whose blocks are indented under them.
INDENTING = re.compile(r'(?:(?:!!!|\?\?\?\+?) +[\w -]+?|===[!+]?)(?: +"(?:#+ )?(?P<title>.*)")?')
# A definition, or an item of a lettered list. A capital needs two spaces, or it may be an initial.
ITEM = re.compile(r"(?:[:~]|(?:[a-z#]|[ivx]{2,4}|[IVX]{2,4})[.)]|[A-Z](?:\)|\.(?=  ))) {1,4}(?=\S)")
INDENT = 4

_JSX = re.compile(rf"(?m){JSX_TAG}[ \t]*+$")
_LINES = [re.compile(pattern) for pattern in LINES]
_VERBATIM = [(re.compile(first), re.compile(last)) for first, last in VERBATIM]


def site_blocks_plugin(parser: MarkdownIt) -> None:
    ends = ["paragraph", "reference", "blockquote", "list"]
    for rule in (_verbatim, _indenting, _own_line, _item, _jsx_tag):
        parser.block.ruler.before("fence", rule.__name__, rule, {"alt": ends})
    parser.block.ruler.before("fence", "script", _script)


def _line(state: StateBlock, number: int) -> str:
    if state.is_code_block(number):
        return ""
    return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]].rstrip()


def _push_title(state: StateBlock, match: re.Match[str], number: int) -> None:
    if title := match.groupdict().get("title"):
        token = state.push("title", "", 0)
        token.content, token.map = title, [number, number + 1]
        token.meta["before"] = match.string[: match.start("title")]


def _own_line(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    line = _line(state, start)
    match = next(filter(None, (pattern.fullmatch(line) for pattern in _LINES)), None)
    if match and not silent:
        _push_title(state, match, start)
        state.line = start + 1
    return match is not None


def _verbatim(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    line = _line(state, start)
    closing = next((last for first, last in _VERBATIM if first.fullmatch(line)), None)
    # Or each of many openings that never close would search the whole text.
    unclosed = state.env.setdefault("unclosed", set())
    if closing is None or closing in unclosed:
        return False
    if not (found := closing.search(state.src, state.eMarks[start])):
        unclosed.add(closing)
        return False
    if not silent:
        state.line = start + 1
        while state.line < end and state.bMarks[state.line] <= found.start():
            state.line += 1
    return True


def _jsx_tag(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """One that has its lines to itself."""
    found = _line(state, start) and _JSX.match(state.src, state.bMarks[start] + state.tShift[start])
    if found and not silent:
        state.line = start + 1
        while state.line < end and state.bMarks[state.line] < found.end():
            state.line += 1
    return bool(found)


def _script(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    if state.level or not SCRIPT.match(_line(state, start)):
        return False
    state.line = next((line for line in range(start, end) if state.isEmpty(line)), end)
    return True


def _indenting(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    match = INDENTING.fullmatch(_line(state, start))
    if match is None or (match[0].startswith("=") and match["title"] is None):
        return False
    if not silent:
        _push_title(state, match, start)
        _parse_indented(state, start + 1, end, state.sCount[start] + INDENT)
    return True


def _item(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    if not (marker := ITEM.match(_line(state, start))):
        return False
    if not silent:
        shift, column = state.tShift[start], state.sCount[start]
        state.tShift[start], state.sCount[start] = shift + marker.end(), column + marker.end()
        _parse_indented(state, start, end, column + marker.end())
        state.tShift[start], state.sCount[start] = shift, column
    return True


def _parse_indented(state: StateBlock, start: int, end: int, column: int) -> None:
    """The blocks from `start` on that are indented to the column."""
    outer, state.blkIndent, state.line = state.blkIndent, column, start
    state.push("indented_open", "", 1)
    state.md.block.tokenize(state, start, end)
    state.push("indented_close", "", -1)
    state.blkIndent = outer

"""The inline syntax and the blocks that documentation sites add to Markdown, as parser rules.

They stay as written. A block with a title gives a `title` token, whose content is translated.
"""

import re
from functools import partial

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

_TEMPLATE = r"(?:\{\{(?:(?!\}\}).){0,500}+\}\}|\{%(?:(?!%\}).){0,500}+%\})"
_EXPRESSION = r"\{(?:[^{}]|" * 4 + r"\{[^{}]{0,500}+\}" + r"){0,2000}+\}" * 4
# MDX's tags may hold JavaScript, which makes them no HTML.
JSX_TAG = (
    rf"""<[A-Za-z][\w.]*+(?=\s)(?:[^<>{{}}"']|"[^"<]{{0,500}}+"|'[^'<]{{0,500}}+'){{0,500}}+"""
    rf"""{_EXPRESSION}(?:[^<>{{}}"']|"[^"]{{0,500}}+"|'[^']{{0,500}}+'|{_EXPRESSION}){{0,500}}+>"""
)
# Each stays as written, and stands in its sentence like a word.
ATOMS = [
    r"\$\$[^$]{1,2000}+\$\$",
    r"(?<![\w$])\$(?=[^\s$])(?:[^$\\\n]|\\.){1,500}+(?<!\s)\$(?!\w)",  # So not "$5 or $6".
    r"\\\((?:(?!\\\)).){1,500}+\\\)",
    _TEMPLATE,
    JSX_TAG,
    r"\{/\*(?s:(?!\*/).){0,500}+\*/\}|\{[\w$.]{1,100}+[(\[][^{}]{0,300}+\}",  # MDX's code.
    r"!?\[\[[^\[\]\n]{1,300}+\]\]",  # A wiki link.
    r"\[(?:[^\[\]@\n]{0,50} )?-?@\w[^\[\]\n]{0,300}+\](?![(\[])",  # A citation.
]
_ATOM = re.compile("|".join(ATOMS))
# The parser takes a target with spaces for no link.
_TEMPLATE_LINK = re.compile(
    rf"\[([^\[\]]{{1,300}}+)(\]\([^\s(){{]{{0,200}}+{_TEMPLATE}[^()\n]{{0,200}}+\))"
)
# Sites define references in other files, or make them from their code.
_OUTSIDE_REFERENCE = re.compile(r"(?<![\w\]])\[(?!\^)([^\[\]]{1,300}+)(\]\[[^\[\]^]{1,200}+\])")
_COLLAPSED_REFERENCE = re.compile(r"\[[^\[\]]{1,300}+\]\[\]")  # Its text is its label.
# As { #id .class }, after a heading, a link or an image.
_ATTRIBUTES = re.compile(r"\{(?::|\s?[#.]\w|\s?[\w-]+=)[^{}\n]{0,300}+\}")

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


def site_inlines_plugin(parser: MarkdownIt) -> None:
    parser.inline.ruler.before("escape", "site_atom", _atom)
    parser.inline.ruler.before("link", "template_link", partial(_link, _TEMPLATE_LINK))
    parser.inline.ruler.after("link", "outside_reference", _outside_reference)


def _atom(state: StateInline, silent: bool) -> bool:
    if state.src[state.pos] not in "$\\{![<":
        return False
    # While the parser looks for the end of a link's text, brackets must stay its own.
    if silent and state.src[state.pos] in "![":
        return False
    atom = _ATOM.match(state.src, state.pos, state.posMax)
    if not (match := atom or _ATTRIBUTES.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("site_atom" if atom else "site_attributes", "", 0).meta["source"] = match[0]
    state.pos = match.end()
    return True


def _outside_reference(state: StateInline, silent: bool) -> bool:
    if silent:
        return False
    if collapsed := _COLLAPSED_REFERENCE.match(state.src, state.pos, state.posMax):
        state.push("site_atom", "", 0).meta["source"] = collapsed[0]
        state.pos = collapsed.end()
        return True
    return _link(_OUTSIDE_REFERENCE, state, silent)


def _link(pattern: re.Pattern[str], state: StateInline, silent: bool) -> bool:
    """Reads a link by a pattern whose groups are its text, and all that follows that."""
    if not (match := pattern.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        last, (state.pos, state.posMax) = state.posMax, match.span(1)
        state.push("link_open", "a", 1)
        state.md.inline.tokenize(state)
        state.push("link_close", "a", -1).meta["closing"] = match[2]
        state.posMax = last
    state.pos = match.end()
    return True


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
    """Passes over a tag of MDX that has its lines to itself."""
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
    """Parses the blocks from `start` on that are indented to the column."""
    outer, state.blkIndent, state.line = state.blkIndent, column, start
    state.push("indented_open", "", 1)
    state.md.block.tokenize(state, start, end)
    state.push("indented_close", "", -1)
    state.blkIndent = outer

"""What documentation sites add within a paragraph of Markdown, as rules of the parser."""

import re
from functools import partial

from markdown_it import MarkdownIt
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
    """The pattern's groups are the link's text, and all that follows it."""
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

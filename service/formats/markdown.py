"""Markdown. Each paragraph, heading and cell is replaced where it stands; the rest is untouched."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin

from dragoman.service.formats.inline import Atom, Element, Inline, has_words, translate_inline
from dragoman.service.formats.tags import UNTRANSLATED, render_html, translate_tag
from dragoman.service.text.rendering import Rendering

Rule = Callable[[StateInline, bool], bool]

# Task boxes, GitHub's alerts and footnote marks, which the parser takes for text.
_MARKS = re.compile(r"(^\[[ xX]\](?= )|^\[![A-Z]+\]|\[\^[^\]\s]+\])")
# What would turn text into markup, within a line and at its start. Addresses are left alone.
_SPECIAL = re.compile(
    r"(?P<address>\w+://\S+)|[\\`*\[\]]|(?<!\w)_|_(?!\w)|<(?=[\w/!?])|&(?=#?\w+;)|~(?=~)"
)
_BLOCK_START = re.compile(r"^(?:\d{1,9}(?=[.)](?: |$))|(?=#{1,6}(?: |$)|>|[-+](?: |$)|[-=]+$))")


def _with_source(rule: Rule) -> Rule:
    """Notes a construct's own text on its last token, so that it can be written back as it was."""

    def run(state: StateInline, silent: bool) -> bool:
        start, count = state.pos, len(state.tokens)
        matched = rule(state, silent)
        if matched and not silent and len(state.tokens) > count:
            meta, source = state.tokens[-1].meta, state.src[start : state.pos]
            meta["source"] = source
            if source.startswith("["):
                label_end = state.md.helpers.parseLinkLabel(state, start, True) - start
                tail = source[label_end:]
                # A bare [label] names its definition, so the label must stay when the text changes.
                meta["closing"] = f"][{source[1:label_end]}]" if tail in ("]", "][]") else tail
        return matched

    return run


def _parser(max_depth: int) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": min(max_depth, 100)})
    parser.enable(["table", "strikethrough"]).disable("text_join").use(front_matter_plugin)
    parser.use(footnote_plugin, inline=False, move_to_end=False).disable("footnote_ref")
    for name in ("link", "image", "autolink"):
        parser.inline.ruler.at(name, _with_source(getattr(rules_inline, name)))
    parser.inline.ruler.at("backticks", _with_source(rules_inline.backtick))
    return parser


def render_markdown(text: str, rendering: Rendering) -> str:
    parser, references = _parser(rendering.max_depth), dict[str, Any]()
    lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n|$)", text)
    offsets = [0, *accumulate(map(len, lines))]
    parts, position, in_table = [], 0, False
    for token in parser.parse(text, references):
        if token.level >= parser.options["maxNesting"] - 1:  # The parser skips what lies deeper.
            rendering.warn("markup_misplaced", "Text that is nested too deep was not translated.")
        in_table = (in_table or token.type == "table_open") and token.type != "table_close"
        if token.type not in ("inline", "html_block") or not token.map or not token.content.strip():
            continue
        content = token.content.replace("|", "\\|") if in_table else token.content
        found = _locate(text, content, max(position, offsets[token.map[0]]), offsets[token.map[1]])
        if found is None:
            rendering.warn("markup_misplaced", f"Line {token.map[0] + 1} was not translated.")
            continue
        start, end, line_break = found
        result: str | None
        if token.type == "html_block":
            result = render_html(token.content.strip(), rendering)
        else:
            result = _translate(token, parser, references, rendering)
        if result is not None:
            result = result.replace("|", "\\|") if in_table else result
            parts += [text[position:start], result.replace("\n", line_break)]
        else:
            parts.append(text[position:end])
        position = end
    return "".join([*parts, text[position:]])


def _locate(text: str, content: str, start: int, end: int) -> tuple[int, int, str] | None:
    """Where `content` stands, and what continues its lines there, such as a quotation's `> `."""
    lines, spans = content.strip().split("\n"), []
    for line in lines:
        if (start := text.find(line.strip(), start, end)) < 0:
            return None
        spans.append((start, start := start + len(line.strip())))
    between = text[spans[0][1] : spans[1][0]].lstrip(" \t") if len(lines) > 1 else "\n"
    own_indent = lines[1][: -len(lines[1].lstrip()) or None] if len(lines) > 1 else ""
    return spans[0][0], spans[-1][1], between.removesuffix(own_indent)


def _translate(
    token: Token, parser: MarkdownIt, references: dict[str, Any], rendering: Rendering
) -> str | None:
    children = token.children or []
    nodes = _nodes(iter(children), rendering)
    if not has_words(nodes):
        return None
    result = translate_inline(nodes, rendering, _escape).strip()
    result = re.sub(r" *\0 *", "", result)
    result = "\n".join(_BLOCK_START.sub(r"\g<0>\\", line) for line in result.split("\n"))
    if _structure(parser.parseInline(result, references)[0].children or []) != _structure(children):
        # Emphasis depends on what stands beside it, and the new neighbours may not do.
        rendering.warn(
            "markup_misplaced", f"Check the emphasis in line {(token.map or [0])[0] + 1}."
        )
    return result


def _nodes(tokens: Iterator[Token], rendering: Rendering) -> list[Inline]:
    path, in_code = [Element("", "")], 0
    for token in tokens:
        nodes = path[-1].children
        if token.markup == "autolink":
            *_, closing = next(tokens), next(tokens)
            nodes.append(Atom(closing.meta["source"]))
        elif token.nesting == 1:
            rendering.check_depth(len(path))
            nodes.append(element := Element(token.markup or "[", token.markup))
            path.append(element)
        elif token.nesting == -1:
            path.pop().closing = token.meta.get("closing", token.markup)
        elif token.type == "html_inline":
            name = re.match(r"<(/?)(\w*)", token.content.lower())
            if name and name[2] in UNTRANSLATED:
                in_code = max(0, in_code + (-1 if name[1] else 1))
            nodes.append(
                Atom(
                    translate_tag(token.content, rendering),
                    is_word=False,
                    breaks=name is not None and name[2] == "br",
                )
            )
        elif token.type == "hardbreak":
            nodes.append(Atom("\0\\\n\0", breaks=True))  # The NULs mark spaces to be dropped.
        elif token.type == "softbreak":
            nodes.append(" ")
        elif "source" in token.meta:
            nodes.append(Atom(token.meta["source"], is_word=token.type != "image"))
        elif in_code:
            nodes.append(Atom(_escape(token.content)))
        else:
            for index, part in enumerate(_MARKS.split(token.content)):
                if part.startswith("[!") and index % 2:
                    nodes.append(Atom(f"{part}\n\0", breaks=True))
                elif part:
                    nodes.append(Atom(part, is_word=False) if index % 2 else part)
    return path[0].children


def _escape(text: str) -> str:
    return _SPECIAL.sub(lambda found: found["address"] or f"\\{found[0]}", text)


def _structure(tokens: list[Token]) -> Counter[str]:
    return Counter(token.type for token in tokens if not token.type.startswith(("text", "soft")))

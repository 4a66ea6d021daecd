"""Markdown. Each paragraph, heading and cell is replaced where it stands; the rest is untouched."""

import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

import yaml
from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.footnote import footnote_plugin

from dragoman.service.formats.markup.anchors import Anchors, own_links
from dragoman.service.formats.markup.attributes import is_icon, parse_tag
from dragoman.service.formats.markup.html import HTML, parse_html
from dragoman.service.formats.markup.inline import (
    Atom,
    ClosingTag,
    OpeningTag,
    Paragraph,
    Piece,
    Tag,
    parse_paragraph,
)
from dragoman.service.formats.markup.markdown_sites import site_blocks_plugin, site_inlines_plugin
from dragoman.service.formats.markup.placement import write_paragraph
from dragoman.service.formats.skeleton import (
    Edit,
    Parsing,
    Passage,
    Rewritten,
    Skeleton,
    Slot,
    Text,
    Writing,
    edited,
    has_letters,
    json_string,
)
from dragoman.service.text.citations import ReferenceSections
from dragoman.service.text.traced import LineCounter

Rule = Callable[[StateInline, bool], bool]

# Task boxes and footnote marks, which the parser takes for text.
_MARKS = re.compile(r"(^\[[ xX]\](?= )|\[\^[^\[\]\s]++\])")
# What would turn text into markup, within a line and at its start. Addresses are left alone.
_SPECIAL = re.compile(
    r"(?P<address>\b\w++://\S+)|\\(?![^\W_]| )"
    r"|[`*\[\]]|(?<!\w)_|_(?!\w)|<(?=[\w/!?])|&(?=#?\w++;)|~(?=~)"
)
_BLOCK_START = re.compile(r"^(?:\d{1,9}(?=[.)](?: |$))|(?=#{1,6}(?: |$)|>|[-+](?: |$)|[-=]+$))")
# Its description has no markup, and does not name its address.
_PLAIN_IMAGE = re.compile(r"!\[[^\[\]\\`*_<&~\n]++\](?:\(|\[[^\]])")
_HEADING_ID = re.compile(r"\{[^{}]*+\}\Z")
_HTML_TAG = re.compile(r"<(/?)(\w*)")
NO_SPACE = "\0"  # Marks where the spaces on either side are to be dropped.
TOKENS_PER_CELL = 4
INLINE_STOPS = "!#$%-:>@^{}~"  # The parser tries all its rules at these too, outside code blocks.
LONGEST_PENDING = 4096
MOST_NESTED_BLOCKS = 100
# Each level multiplies the cost of brackets that never close. Deeper ones are read as text.
MOST_NESTED_BRACKETS = 10

_FRONT_MATTER = re.compile(r"(?s)(---|\+\+\+)[ \t]*+\r?\n(?!\r?\n)(?:.*?\n)??\1[ \t]*+(?:\r?\n|\Z)")
_KEYS = "title|description|subtitle|summary|linkTitle|sidebar_label"
_QUOTED = r""""(?:[^"\\\n]|\\.)*+"(?!")|'(?:[^'\n]|'')++'"""
# A value on one line, or in YAML one that goes on in indented lines.
_FIELDS = {
    "---": re.compile(
        rf"(?m)^(?:{_KEYS}):[ \t]++({_QUOTED}|[^\s\[{{&*!#](?:(?! #).)*+(?:\n[ \t]++\S.*+)*+)"
    ),
    "+++": re.compile(rf"(?m)^(?:{_KEYS})[ \t]*+=[ \t]*+({_QUOTED})"),
}
LONGEST_VALUE = 4000


class _Layout(NamedTuple):
    """How a block's content is written in its place."""

    line_break: str  # With what continues its lines, such as a quotation's `> `.
    in_table: bool
    in_quotes: bool = False
    anchor: str = ""  # What keeps a heading's old address.

    def write(self, content: str) -> str:
        content = self.anchor + (content.replace('"', "&quot;") if self.in_quotes else content)
        content = content.replace("|", "\\|") if self.in_table else content
        return content.replace("\n", self.line_break)


@dataclass(slots=True)
class MarkdownParagraph(Slot):
    written: str
    layout: _Layout
    paragraph: Paragraph
    structure: Counter[str]
    references: dict[str, Any]  # The document's definitions of links.

    def fill(self, writing: Writing) -> str:
        if not self.paragraph.is_changed(writing):
            return self.written
        result = write_paragraph(self.paragraph, writing, _escape).strip()
        result = "".join(part.strip(" ") for part in result.split(NO_SPACE))
        result = "\n".join(_BLOCK_START.sub(r"\g<0>\\", line) for line in result.split("\n"))
        # Emphasis depends on what stands beside it, and the new neighbours may not do.
        if _structure(_inline_tokens(result, self.references)) != self.structure:
            message = "Emphasis may not render; check it."
            writing.warn("markup_misplaced", message, self.paragraph.where)
        return self.layout.write(result)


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


def _end_long_text(state: StateInline, silent: bool) -> bool:
    """Ends a long text token, as the parser copies all of one whenever it adds to it."""
    if not silent and len(state.pending) > LONGEST_PENDING and state.src[state.pos] != "\n":
        state.pushPending()
    return False


@cache
def _block_parser(most_nested: int) -> MarkdownIt:
    return _new_parser(most_nested).disable("inline")


@cache
def _inline_parser() -> MarkdownIt:
    return _new_parser(MOST_NESTED_BRACKETS)


def _inline_tokens(content: str, references: dict[str, Any]) -> list[Token]:
    [token] = _inline_parser().parseInline(content, references)
    return token.children or []


def _new_parser(most_nested: int) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": most_nested})
    parser.enable(["table", "strikethrough"]).disable("text_join")
    parser.use(site_blocks_plugin).use(site_inlines_plugin)
    parser.use(footnote_plugin, inline=False, move_to_end=False).disable("footnote_ref")
    for name in ("link", "image", "autolink"):
        parser.inline.ruler.at(name, _with_source(getattr(rules_inline, name)))
    parser.inline.ruler.at("backticks", _with_source(rules_inline.backtick))
    parser.inline.ruler.after("text", "end_long_text", _end_long_text)
    return parser


def parse_markdown(text: str, parsing: Parsing) -> Skeleton:
    parsing.count_tokens(TOKENS_PER_CELL * _missing_cells(text))
    most_nested = min(parsing.limits.max_depth, MOST_NESTED_BLOCKS)
    references: dict[str, Any] = {}
    lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n|$)", text)
    offsets = [0, *accumulate(map(len, lines))]
    edits, first = parse_front_matter(text, parsing)
    searched = 0  # The blocks up to here have been found.
    in_table = False
    body = re.sub(r"[^\r\n]+", "", text[:first]) + text[first:]  # With the same line numbers.
    tokens = _block_parser(most_nested).parse(body, references)
    anchors = Anchors(own_links(text).union(parsing.updating.rules.anchors))
    reference_sections = ReferenceSections()
    for index, token in enumerate(tokens):
        in_table = (in_table or token.type == "table_open") and token.type != "table_close"
        if not token.map:
            continue
        first_line, end_line = token.map
        where = f"line {first_line + 1}"
        if token.level >= most_nested - 1:  # The parser skips what lies deeper.
            message = "Text that is nested too deep was not translated."
            parsing.warn("markup_misplaced", message, where)
        if token.type not in ("inline", "html_block", "title") or not token.content.strip():
            continue
        content = token.content.replace("|", "\\|") if in_table else token.content
        searched = max(searched, offsets[first_line])
        if token.type == "title":  # Its words may also be in its keyword.
            searched = text.find(token.meta["before"], searched) + len(token.meta["before"])
        found = _locate(text, content, searched, offsets[end_line])
        if found is None:
            parsing.warn("markup_misplaced", "A block was not translated.", where)
            continue
        start, searched, line_break = found
        written, layout = text[start:searched], _Layout(line_break, in_table)
        if token.type == "title":
            layout = layout._replace(in_quotes=token.meta["before"].endswith('"'))
        elif tokens[index - 1].type == "heading_open":
            layout = layout._replace(anchor=anchors.pin(token.content))
            title = _HEADING_ID.sub("", token.content)
            reference_sections.enter_heading(int(tokens[index - 1].tag[1]), title)
        elif token.type == "inline" and reference_sections.has_entry([token.content]):
            continue
        if slot := _slot(token, written, layout, references, where, parsing):
            edits.append(Edit(start, searched, [slot]))
    return edited(text, edits)


def _missing_cells(text: str) -> int:
    """Returns at most how many cells the parser adds to short rows, which can be very many."""
    missing = columns = 0
    for line in re.finditer(r"([^\r\n]*+)(?:\r\n|\r|\n)?", text) if "|" in text else ():
        pipes = line[1].count("|")
        if not line[1].strip(" \t"):
            columns = 0
        elif pipes and not line[1].strip("|:-> \t"):  # The rule under a table's header.
            columns = max(columns, pipes - 1)
        else:
            missing += max(0, columns - pipes - 1)
    return missing


def _slot(
    token: Token,
    written: str,
    layout: _Layout,
    references: dict[str, Any],
    where: str,
    parsing: Parsing,
) -> Slot | None:
    if token.type == "html_block":
        content = token.content.strip()
        return Rewritten(written, content, parse_html(content, parsing, where), layout.write)
    parsing.count_tokens(sum(map(token.content.count, INLINE_STOPS)))
    children = _inline_tokens(token.content, references)
    pieces = list(_pieces(iter(_attach_attributes(_join_icons(children))), where, parsing))
    if not any(map(_has_text, pieces)):
        return None
    paragraph = parse_paragraph(pieces, where, parsing)
    return MarkdownParagraph(written, layout, paragraph, _structure(children), references)


def _locate(text: str, content: str, start: int, end: int) -> tuple[int, int, str] | None:
    """Finds where `content` stands, and what continues its lines there, such as `> `."""
    lines, spans = content.strip().split("\n"), []
    for line in lines:
        if (start := text.find(line.strip(), start, end)) < 0:
            return None
        spans.append((start, start := start + len(line.strip())))
    between = text[spans[0][1] : spans[1][0]].lstrip(" \t") if len(lines) > 1 else "\n"
    own_indent = lines[1][: -len(lines[1].lstrip()) or None] if len(lines) > 1 else ""
    return spans[0][0], spans[-1][1], between.removesuffix(own_indent)


def _attach_attributes(tokens: list[Token]) -> list[Token]:
    """Joins attributes to the link, image or code that they must stay right behind."""
    kept: list[Token] = []
    for token in tokens:
        if token.type == "site_attributes" and kept and "source" in kept[-1].meta:
            for key in kept[-1].meta.keys() & {"source", "closing"}:
                kept[-1].meta[key] += token.meta["source"]
        else:
            kept.append(token)
    return kept


def _pieces(tokens: Iterator[Token], where: str, parsing: Parsing) -> Iterator[Piece]:
    in_code = 0  # How many of HTML's elements for code are open.
    for token in tokens:
        if token.markup == "autolink":
            next(tokens)  # Its text.
            yield Atom(next(tokens).meta["source"])
        elif token.nesting == 1:
            yield OpeningTag(token.markup or "[")
        elif token.nesting == -1:
            yield ClosingTag(token.meta.get("closing", token.markup))
        elif rest := token.meta.get("rest"):  # Of an icon.
            parts = [parse_tag(token.content, where, parsing), rest]
            yield Atom(Tag(token.content + rest, parts), is_word=False)
        elif token.type == "html_inline":
            [(is_end, name)] = _HTML_TAG.findall(token.content.lower())[:1]
            if name in HTML.kept:
                in_code = max(0, in_code + (-1 if is_end else 1))
            markup = parse_tag(token.content, where, parsing) if name else token.content
            yield Atom(markup, is_word=False, breaks=name == "br")
        elif token.type == "hardbreak":
            yield Atom(f"{NO_SPACE}\\\n{NO_SPACE}", breaks=True)
        elif token.type == "softbreak":
            yield " "
        elif token.type == "image" and _PLAIN_IMAGE.match(token.meta["source"]):
            yield Atom(_image(token.meta["source"], where, parsing), is_word=False)
        elif token.type == "site_attributes":
            yield Atom(token.meta["source"], breaks=True)
        elif "source" in token.meta:
            yield Atom(token.meta["source"], is_word=token.type != "image")
        elif in_code:
            yield Atom(_escape(token.content))
        else:
            yield from _text_and_marks(token.content)


def _join_icons(tokens: list[Token]) -> list[Token]:
    """Makes one token of an icon's tags and the name between them."""
    kept: list[Token] = []
    for token in tokens:
        kept.append(token)
        is_element = [one.type for one in kept[-3:]] == ["html_inline", "text", "html_inline"]
        if is_element and is_icon(kept[-3].content):
            kept[-3:] = [kept[-3].copy(meta={"rest": kept[-2].content + token.content})]
    return kept


def _has_text(piece: Piece) -> bool:
    if isinstance(piece, str):
        return has_letters(piece)
    return isinstance(piece, Atom) and isinstance(piece.markup, Tag)


def _image(written: str, where: str, parsing: Parsing) -> str | Tag:
    description, bracket, rest = written[2:].partition("]")
    if not has_letters(description):
        return written
    text = Text(parsing.add(Passage(description, where)), _escape)
    return Tag(written, ["![", text, bracket + rest])


def _text_and_marks(text: str) -> Iterator[Piece]:
    for index, part in enumerate(_MARKS.split(text)):
        is_mark = index % 2
        if is_mark:
            yield Atom(part, is_word=False)
        elif part:
            yield part


def _escape(text: str) -> str:
    return _SPECIAL.sub(lambda found: found["address"] or f"\\{found[0]}", text)


def _structure(tokens: list[Token]) -> Counter[str]:
    return Counter(token.type for token in tokens if not token.type.startswith(("text", "soft")))


def parse_front_matter(text: str, parsing: Parsing) -> tuple[list[Edit], int]:
    """Parses the words for readers in YAML or TOML front matter. Returns its length too."""
    if not (block := _FRONT_MATTER.match(text)):
        return [], 0
    edits, lines = [], LineCounter(text)
    # In TOML, keys after the first table belong to that table.
    table = re.search(r"(?m)^\[", block[0]) if block[1] == "+++" else None
    for field in _FIELDS[block[1]].finditer(text, 0, table.start() if table else block.end()):
        written = field[1].rstrip()
        if value := _string_in(written, block[1]):
            start = field.start(1)
            translation = parsing.plain_text(value, lines.place_of(start))
            slot = Rewritten(written, value, [translation], json_string)
            edits.append(Edit(start, start + len(written), [slot]))
    return edits, block.end()


def _string_in(written: str, fence: str) -> str:
    """Returns the string that a field of the front matter holds; empty for any other value."""
    if len(written) > LONGEST_VALUE:
        return ""
    try:
        value = (
            tomllib.loads(f"a = {written}") if fence == "+++" else yaml.safe_load(f"a: {written}")
        )["a"]
        return value.encode().decode().strip() if isinstance(value, str) else ""
    except (yaml.YAMLError, ValueError, OverflowError):
        return ""

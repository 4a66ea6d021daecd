"""HTML and XML. Only text changes: every tag comes back as it was written."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html.entities import html5
from itertools import groupby

from dragoman.service.errors import TranslationError
from dragoman.service.formats.markup.attributes import is_bibliography, parse_tag
from dragoman.service.formats.markup.html_tree import (
    HEADINGS,
    RUBY_PARTS,
    Elements,
    HtmlTreeBuilder,
    MarkupNode,
    TreeBuilder,
    names,
)
from dragoman.service.formats.markup.inline import (
    Atom,
    ClosingTag,
    OpeningTag,
    Piece,
    Tag,
    parse_paragraph,
)
from dragoman.service.formats.markup.placement import TaggedParagraph
from dragoman.service.formats.markup.tokens import MarkupToken, html_tokens, unescape, xml_tokens
from dragoman.service.formats.skeleton import (
    Edit,
    Parsing,
    Passage,
    Rewritten,
    Skeleton,
    TagRules,
    Text,
    edited,
)
from dragoman.service.text.citations import ReferenceSections
from dragoman.service.text.traced import LineCounter

HTML = Elements(
    kept=names("code kbd math pre samp script style svg textarea var xmp"),
    blocks=names(
        "address article aside blockquote body caption dd details dialog div dl dt fieldset "
        "figcaption figure footer form h1 h2 h3 h4 h5 h6 head header hr html legend li link main "
        "meta nav ol optgroup option p pre script section select style summary table tbody td "
        "template textarea tfoot th thead title tr ul"
    ),
    formatting=names("b code em i mark ruby s small strong sub sup u") | RUBY_PARTS,
)
READINGS = names("rp rt rtc")
# XLIFF's and DITA's elements that hold code.
XML = Elements(names("bpt ept it codeblock codeph filepath"), frozenset(), frozenset())
_SPACE = " \t\r\n\f"
_LINE_BREAK = re.compile(r"((?<![ \t])[ \t]*+[\r\n][ \t\r\n]*+)")  # With the spaces around it.


def parse_html(text: str, parsing: Parsing, where: str | None = None) -> Skeleton:
    """Parses HTML as a browser does. `where` is its place, if it lies within another document."""
    elements = _with_rules(HTML, parsing.tag_rules)
    root = HtmlTreeBuilder(text, elements, parsing).build(html_tokens(text))
    return _MarkupParser(text, elements, parsing, is_html=True, where=where).parse(root)


def parse_xml(text: str, parsing: Parsing) -> Skeleton:
    elements = _with_rules(XML, parsing.tag_rules)
    root = TreeBuilder(text, elements, parsing).build(xml_tokens(text))
    return _MarkupParser(text, elements, parsing, is_html=False).parse(root)


def parse_xhtml(text: str, parsing: Parsing, name: str) -> Skeleton:
    """Parses HTML's elements in XML's syntax. `name` is that of the file within its archive."""
    try:
        tokens, builder = xml_tokens(text), TreeBuilder(text, HTML, parsing)
    except TranslationError:  # Books that are not well formed are common, and readers show them.
        tokens, builder = list(html_tokens(text)), HtmlTreeBuilder(text, HTML, parsing)
    for index, token in enumerate(tokens):
        if token.name == "&" and text[token.start + 1 : token.end] in html5:  # A named character.
            tokens[index] = MarkupToken("text", token.start, token.end)
    parser = _MarkupParser(text, HTML, parsing, is_html=True, file=name)
    return parser.parse(builder.build(tokens))


def _with_rules(usual: Elements, rules: TagRules) -> Elements:
    if not (rules.kept or rules.blocks or rules.inline):
        return usual
    return Elements(
        kept=usual.kept | rules.kept,
        blocks=(usual.blocks - rules.inline) | rules.blocks,
        formatting=usual.formatting | rules.inline,
    )


def _escape(text: str) -> str:
    return html.escape(text, quote=False)


@dataclass
class _MarkupParser:
    """Copies the text into a skeleton, with a slot for each paragraph and each tag with text."""

    text: str
    elements: Elements
    parsing: Parsing
    is_html: bool
    where: str | None = None
    file: str = ""

    def __post_init__(self) -> None:
        self._lines = LineCounter(self.text)
        self._references = ReferenceSections()
        self._edits: list[Edit] = []

    def parse(self, root: MarkupNode) -> Skeleton:
        self._add_children(root, is_preformatted=False, in_bibliography=False)
        return edited(self.text, self._edits)

    def _add_children(
        self, parent: MarkupNode, is_preformatted: bool, in_bibliography: bool
    ) -> None:
        holds_sentences = parent.translates and not is_preformatted
        has_text = any(self._is_text(child) for child in parent.children)
        for is_inline, group in groupby(parent.children, lambda n: self._is_inline(n, has_text)):
            nodes = list(group)
            if is_inline and holds_sentences and any(node.has_words for node in nodes):
                if not (in_bibliography or self._references.has_entry(self._words_of(nodes))):
                    self._add_paragraph(nodes)
                continue
            for node in nodes:
                self._add_token(node)
                if node.children:
                    is_pre = self.is_html and node.token.name == "pre"
                    holds_entries = self.is_html and self._holds_entries(node, in_bibliography)
                    self._add_children(node, is_preformatted or is_pre, holds_entries)
        parent.children = []  # The tree takes more memory than the skeleton that replaces it.

    def _holds_entries(self, node: MarkupNode, in_bibliography: bool) -> bool:
        """Tells whether an element is within a marked bibliography. Takes note of a heading."""
        _, start, end, name = node.token
        if name in HEADINGS:
            self._references.enter_heading(int(name[1]), "".join(self._words_of(node.children)))
            return False
        return in_bibliography or is_bibliography(self.text[start:end])

    def _words_of(self, nodes: Sequence[MarkupNode]) -> Iterator[str]:
        """Yields the text of inline nodes, without their tags."""
        pending = [*reversed(nodes)]
        while pending:
            node = pending.pop()
            if node.token.kind == "text":
                yield unescape(self.text[node.token.start : node.end])
            elif node.can_be_inline:
                pending += reversed(node.children)

    def _is_text(self, node: MarkupNode) -> bool:
        return node.token.kind == "text" and not self.text[node.token.start : node.end].isspace()

    def _is_inline(self, node: MarkupNode, is_beside_text: bool) -> bool:
        """Tells whether a node is part of a paragraph. One of unknown kind is, beside text."""
        if node.token.kind == "text":
            return True
        if not node.can_be_inline or node.token.name == "br":
            return False
        guesses_blocks = self.parsing.tag_rules.guesses_blocks
        return is_beside_text or not guesses_blocks or node.token.name in self.elements.formatting

    def _add_token(self, node: MarkupNode) -> None:
        """Adds a node's own token, which is no part of a paragraph."""
        kind, start, end, _ = node.token
        if kind == "unfinished":
            message = "A tag or a comment never ends, so the rest was not translated."
            self.parsing.warn("markup_misplaced", message, self._place(start))
        elif kind == "text" and node.has_words:
            written = self.text[start:end]
            value = unescape(written)  # It is preformatted, so its whitespace is not collapsed.
            text = Text(self.parsing.add(Passage(value, self._place(start))))
            self._edits.append(Edit(start, end, [Rewritten(written, value, [text], _escape)]))
        elif isinstance(tag := self._tag(node), Tag):
            self._edits.append(Edit(start, end, [tag]))

    def _add_paragraph(self, nodes: Sequence[MarkupNode]) -> None:
        start, end = nodes[0].token.start, nodes[-1].end
        written = self.text[start:end].lstrip(_SPACE)
        start, written = end - len(written), written.rstrip(_SPACE)
        paragraph = parse_paragraph(self._pieces(nodes), self._place(start), self.parsing)
        slot = TaggedParagraph(written, paragraph, _escape, _SPACE)
        self._edits.append(Edit(start, start + len(written), [slot]))

    def _pieces(self, nodes: Sequence[MarkupNode]) -> Iterator[Piece]:
        pending: list[MarkupNode | ClosingTag] = [*reversed(nodes)]
        while pending:
            node = pending.pop()
            if isinstance(node, ClosingTag):
                yield node
                continue
            kind, start, _, name = node.token
            if kind == "text":
                yield from self._lines_of(self.text[start : node.end])
            elif name == "wbr" and self._is_within_word(start, node.end):
                continue  # Like a soft hyphen, it has no place in the translation.
            elif node.is_kept:
                yield Atom(self.text[start : node.end], is_word=name != "svg")
            elif node.is_icon and node.children:
                parts: Skeleton = [self._tag(node), self.text[node.token.end : node.end]]
                yield Atom(Tag(self.text[start : node.end], parts), is_word=False)
            elif self.is_html and name in READINGS:
                continue  # It says how the source's word is read.
            elif self.is_html and self._is_only_for_reading(node):
                pending += reversed(node.children)
            elif node.end_tag_start is None:
                is_word = bool(name) and not self.is_html
                yield Atom(self._tag(node), is_word, breaks=name == "br")
            else:
                yield OpeningTag(self._tag(node))
                pending.append(ClosingTag(self.text[node.end_tag_start : node.end]))
                pending += reversed(node.children)

    def _is_only_for_reading(self, node: MarkupNode) -> bool:
        """Tells whether it is a ruby or its base, with no attribute that a link or style needs."""
        _, start, end, name = node.token
        is_bare = "=" not in self.text[start:end] or node.end_tag_start is None
        return name in ("ruby", "rb") and is_bare

    def _lines_of(self, written: str) -> Iterator[Piece]:
        keeps_lines = self.parsing.tag_rules.keeps_lines
        for index, part in enumerate(_LINE_BREAK.split(written) if keeps_lines else [written]):
            yield Atom(part, is_word=False, breaks=True) if index % 2 else unescape(part)

    def _is_within_word(self, start: int, end: int) -> bool:
        return self.text[start - 1 : start].isalpha() and self.text[end : end + 1].isalpha()

    def _tag(self, node: MarkupNode) -> str | Tag:
        kind, start, end, name = node.token
        written = self.text[start:end]
        if self.is_html and name and kind != "close" and node.translates and "=" in written:
            return parse_tag(written, self._place(start), self.parsing)
        return written

    def _place(self, position: int) -> str:
        if self.where is not None:
            return self.where
        line = self._lines.place_of(position)
        return f"{self.file}, {line}" if self.file else line

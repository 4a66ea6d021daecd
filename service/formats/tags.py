"""HTML and XML. Only text changes: every tag comes back as it was written."""

import html
import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from dragoman.service.formats.inline import Atom, Element, Inline, has_words, translate_inline
from dragoman.service.formats.tag_tree import Node, build_tree, html_tokens, text_of, xml_tokens
from dragoman.service.text.rendering import Rendering


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


BLOCKS = _names(
    "address article aside blockquote body caption dd details dialog div dl dt fieldset figcaption "
    "figure footer form h1 h2 h3 h4 h5 h6 head header hr html legend li link main meta nav ol "
    "optgroup option p pre script section select style summary table tbody td template textarea "
    "tfoot th thead title tr ul"
)
# Even with no text beside them, these are parts of one sentence and not, say, items of a menu.
FORMATTING = _names("b code em i mark s small strong sub sup u")
UNTRANSLATED = _names("code kbd math pre samp script style svg textarea var")
# XLIFF's and DITA's elements that hold code.
UNTRANSLATED_XML = _names("bpt ept it codeblock codeph filepath")
TEXT_ATTRIBUTES = _names("alt aria-label placeholder title")

_ATTRIBUTE = re.compile(r"""([^\s"'<>/=]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))""")
_SPACE = " \t\r\n\f"


class TagRules(NamedTuple):
    """What a client says of its elements, by their names."""

    kept: frozenset[str] = frozenset()
    blocks: frozenset[str] = frozenset()
    inline: frozenset[str] = frozenset()
    guesses_blocks: bool = True  # Takes one that stands beside no text for a block.


USUAL = TagRules()


def render_html(
    text: str, rendering: Rendering, is_file: bool = False, rules: TagRules = USUAL
) -> str:
    nodes = build_tree(html_tokens(text), rendering.check_depth)
    return _Writer(rendering, is_html=True, is_file=is_file, rules=rules).blocks(nodes)


def render_xml(text: str, rendering: Rendering, rules: TagRules = USUAL) -> str:
    nodes = build_tree(xml_tokens(text), rendering.check_depth)
    return _Writer(rendering, is_html=False, is_file=False, rules=rules).blocks(nodes)


def translate_tag(raw: str, rendering: Rendering) -> str:
    """One HTML tag, with its attributes that people read translated."""
    return _Writer(rendering, is_html=True, is_file=False).tag(raw)


def _attributes(raw: str) -> Iterator[tuple[str, str]]:
    for found in _ATTRIBUTE.finditer(raw):
        yield found[1].lower(), html.unescape(found[2] or found[3] or found[4] or "")


class _Writer:
    def __init__(
        self, rendering: Rendering, is_html: bool, is_file: bool, rules: TagRules = USUAL
    ) -> None:
        self._rendering = rendering
        self._is_html = is_html
        self._is_file = is_file
        self._kept = rules.kept | (UNTRANSLATED if is_html else UNTRANSLATED_XML)
        self._blocks = rules.blocks | (BLOCKS - rules.inline if is_html else set())
        self._formatting = rules.inline | (FORMATTING if is_html else set())
        self._guesses_blocks = rules.guesses_blocks

    def blocks(self, nodes: list[Node]) -> str:
        """An element of unknown kind is inline where it stands beside text."""
        mixed = any(node.token.kind == "text" and node.token.raw.strip() for node in nodes)
        parts = []
        for is_inline, group in groupby(nodes, lambda node: self._is_inline(node, mixed)):
            if is_inline:
                parts.append(self._run(list(group)))
                continue
            for node in group:
                if self._is_kept(node):
                    parts.append(node.raw)
                else:
                    opening = self.tag(node.token.raw) if node.token.name else node.token.raw
                    parts += [opening, self.blocks(node.children), node.closing or ""]
        return "".join(parts)

    def tag(self, raw: str) -> str:
        if not self._is_html or "=" not in raw:
            return raw
        name, given = re.split(r"[\s/]", raw[1:].lower())[0], dict(_attributes(raw))
        is_button = name == "input" and given.get("type", "").lower() in (
            "submit",
            "button",
            "reset",
        )
        is_description = name == "meta" and given.get("name", "").lower() == "description"
        translated = TEXT_ATTRIBUTES | {"value" * is_button, "content" * is_description}

        def replace(found: re.Match[str]) -> str:
            [(key, value)] = _attributes(found[0])
            changed = value
            if key in translated:
                changed = self._rendering.plain(value)
            elif (name, key) == ("html", "lang"):
                changed = self._rendering.target
            elif self._is_file and name == "meta" and key in ("charset", "content"):
                # The file is written as UTF-8, whatever it was read as.
                changed = (
                    "utf-8" if key == "charset" else re.sub(r"(?i)(charset=)\S+", r"\1utf-8", value)
                )
                changed = value if changed.lower() == value.lower() else changed
            return found[0] if changed == value else f'{found[1]}="{html.escape(changed)}"'

        return _ATTRIBUTE.sub(replace, raw)

    def _is_kept(self, node: Node) -> bool:
        if node.token.name in self._kept:
            return True
        given = dict(_attributes(node.token.raw)) if node.token.name else {}
        refused = given.get("translate", given.get("its:translate", "")).lower() == "no"
        return refused or "notranslate" in given.get("class", "").split()

    def _is_inline(self, node: Node, mixed: bool) -> bool:
        if node.token.kind == "text":
            return True
        if not mixed and self._guesses_blocks and node.token.name not in self._formatting:
            return False
        pending = [node]
        while pending:
            inner = pending.pop()
            is_unpaired = inner.token.kind in ("open", "close") and inner.closing is None
            if is_unpaired or inner.token.name in self._blocks:
                return False
            pending += () if self._is_kept(inner) else inner.children
        return True

    def _run(self, nodes: list[Node]) -> str:
        raw = "".join(node.raw for node in nodes)
        core = raw.strip(_SPACE)
        if not core:
            return raw
        inline = self._inline(nodes)
        if not has_words(inline) and "=" not in raw:
            return raw
        result = translate_inline(inline, self._rendering, lambda text: html.escape(text, False))
        start = raw.index(core)
        return raw[:start] + result.strip(_SPACE) + raw[start + len(core) :]

    def _inline(self, nodes: list[Node]) -> list[Inline]:
        result: list[Inline] = []
        for node in nodes:
            name = node.token.name
            if node.token.kind == "text":
                result.append(text_of(node))
            elif self._is_kept(node):
                result.append(Atom(node.raw, is_word=name != "svg"))
            elif node.closing is None:
                markup = self.tag(node.raw) if name else node.raw
                result.append(
                    Atom(markup, is_word=bool(name) and not self._is_html, breaks=name == "br")
                )
            else:
                result.append(
                    Element(self.tag(node.token.raw), node.closing, self._inline(node.children))
                )
        return result

"""Parses HTML and XML into a tree that keeps every tag exactly as it was written."""

import html
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from html.parser import HTMLParser
from itertools import accumulate
from typing import Literal, NamedTuple
from xml.parsers import expat

from dragoman.service.errors import TranslationError

VOID = set("area base br col embed hr img input link meta source track wbr".split())  # noqa: SIM905


class Token(NamedTuple):
    kind: Literal["text", "open", "close", "other"]
    raw: str
    name: str = ""


@dataclass
class Node:
    """Text, an element, or a token that stands alone: then `closing` is None."""

    token: Token
    closing: str | None = None
    children: list["Node"] = field(default_factory=list)

    @property
    def raw(self) -> str:
        parts, pending = [], list[Node | str]([self])
        while pending:
            if isinstance(node := pending.pop(), str):
                parts.append(node)
            else:
                parts.append(node.token.raw)
                pending += [node.closing or "", *reversed(node.children)]
        return "".join(parts)


class _HtmlScanner(HTMLParser):
    """Notes where each token starts; the text up to the next one is that token."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self._lines = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        self.starts: list[tuple[int, Token]] = []

    def _note(self, kind: Literal["text", "open", "close", "other"], name: str = "") -> None:
        line, column = self.getpos()
        if not (kind == "text" and self.starts and self.starts[-1][1].kind == "text"):
            self.starts.append((self._lines[line - 1] + column, Token(kind, "", name)))

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._note("other" if tag in VOID else "open", tag)

    def handle_startendtag(self, tag: str, attrs: object) -> None:
        self._note("other", tag)

    def handle_endtag(self, tag: str) -> None:
        self._note("close", tag)

    def handle_data(self, data: str) -> None:
        self._note("text")

    def handle_comment(self, data: str) -> None:
        self._note("other")

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]


def html_tokens(text: str) -> list[Token]:
    scanner = _HtmlScanner(text)
    try:
        scanner.feed(text)
        scanner.close()
    except AssertionError:  # How the standard parser reports a malformed <![ section.
        line = scanner.getpos()[0]
        raise TranslationError(
            "invalid_request", f"The HTML is malformed at line {line}."
        ) from None
    starts = [0, *(start for start, _ in scanner.starts[1:]), len(text)]
    tokens = [token for _, token in scanner.starts] or [Token("other", "")]
    return [
        token._replace(raw=text[a:b])
        for token, a, b in zip(tokens, starts, starts[1:], strict=False)
    ]


def xml_tokens(text: str) -> list[Token]:
    """A fragment with text or several elements at its top is accepted too."""
    is_document = re.match(r"\ufeff?\s*(<!--.*?-->\s*)*+<(\?xml|!DOCTYPE)", text, re.DOTALL)
    pieces: list[str] = []
    parser = expat.ParserCreate("utf-8")
    # With only this handler, expat hands over the text as written and expands no entity.
    parser.DefaultHandler = pieces.append
    parser.UseForeignDTD(True)
    try:
        parser.Parse(text if is_document else f"<_>{text}</_>", True)
    except expat.ExpatError as error:
        cause = f"{expat.ErrorString(error.code)} at line {error.lineno}"
        raise TranslationError("invalid_request", f"The XML is not well formed: {cause}.") from None

    tokens, depth, verbatim = list[Token](), 0, False
    for raw in pieces if is_document else pieces[1:-1]:
        tag = re.match(r"<(/?)([^\s/>!?]+)", raw)
        if verbatim:
            tokens[-1], verbatim = Token("other", tokens[-1].raw + raw), raw != "]]>"
        elif tag and not raw.endswith("/>"):
            depth += -1 if tag[1] else 1
            tokens.append(Token("close" if tag[1] else "open", raw, tag[2]))
        elif raw.startswith("<") or (is_document and not depth):
            verbatim = raw == "<![CDATA["
            tokens.append(Token("other", raw, tag[2] if tag else ""))
        elif raw.startswith("&") and not re.match(r"&(#|(lt|gt|amp|quot|apos);)", raw):
            tokens.append(Token("other", raw, "&"))  # An entity of the document's own.
        elif tokens and tokens[-1].kind == "text":
            tokens[-1] = Token("text", tokens[-1].raw + raw)
        else:
            tokens.append(Token("text", raw))
    return tokens


def build_tree(tokens: list[Token], check_depth: Callable[[int], None]) -> list[Node]:
    """A tag without its partner, as HTML allows for <p> and <li>, stands alone."""
    paired, stack, open_names = set[int](), list[int](), Counter[str]()
    for index, token in enumerate(tokens):
        if token.kind == "open":
            stack.append(index)
            open_names[token.name] += 1
        while token.kind == "close" and open_names[token.name] and index not in paired:
            opening = stack.pop()
            open_names[tokens[opening].name] -= 1
            if tokens[opening].name == token.name:
                paired |= {opening, index}

    path = [Node(Token("other", ""))]
    for index, token in enumerate(tokens):
        if index in paired and token.kind == "close":
            path.pop().closing = token.raw
            continue
        path[-1].children.append(node := Node(token))
        if index in paired:
            check_depth(len(path))
            path.append(node)
    return path[0].children


def text_of(node: Node) -> str:
    return html.unescape(node.token.raw)

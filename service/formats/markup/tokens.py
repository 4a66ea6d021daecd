"""Cuts HTML and XML into tags and text, in time proportional to their length.

HTML libraries give a tree without its positions, and only positions let every tag come back as it
was written.
"""

import html
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple
from xml.parsers import expat

from dragoman.service.errors import TranslationError

VOID = set("area base br col embed hr img input link meta source track wbr".split())  # noqa: SIM905

_MARKUP_START = re.compile(r"<[a-zA-Z/!?]")
# The WHATWG tokenizer's states for a tag. No quantifier gives back, so a failure is linear too.
_TAG = re.compile(
    r"""<(/?)([a-zA-Z][^\s/>]*+)
    (?:[\s/]++
      | [^\s/>][^\s/>=]*+ (?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|(?!["'])[^\s>]*+) | (?!\s*+=))
    )*+>""",
    re.ASCII | re.VERBOSE,
)
# Comments, CDATA, declarations and processing instructions.
_OTHER = re.compile(
    r"<!--(?:-?>|.*?--!?>)|<!\[CDATA\[.*?\]\]>|<(?:!(?!--|\[CDATA\[)|\?|/(?![a-zA-Z]))[^>]*+>",
    re.DOTALL,
)
# What lies within these is no markup.
_RAW_TEXT_ENDS = {
    name: re.compile(rf"</{name}(?=[\s/>])|\Z", re.ASCII | re.IGNORECASE)
    for name in ("script", "style", "textarea", "xmp")
}
_LONG_NUMBER = re.compile(r"&#([0-9]{9,})")

_XML_PROLOGUE = re.compile(r"\ufeff?\s*+(?:<!--.*?-->\s*+)*+<(?:\?xml|!DOCTYPE)", re.DOTALL)
_XML_TAG = re.compile(r"<(/?)([^\s/>!?]+)")
_XML_ESCAPE = re.compile(r"&(?:#|(?:lt|gt|amp|quot|apos);)")


class MarkupToken(NamedTuple):
    # "other" stands alone: an empty element, a comment, an entity. "unfinished" is a tag or a
    # comment that never ends, with all that follows it.
    kind: Literal["text", "open", "close", "other", "unfinished"]
    start: int
    end: int
    name: str = ""


def unescape(text: str) -> str:
    if "&" not in text:
        return text
    # `int` refuses thousands of digits, and eight already lie beyond Unicode.
    return html.unescape(_LONG_NUMBER.sub(lambda found: f"&#0{found[1].lstrip('0')[:8]}", text))


def html_tokens(text: str) -> Iterator[MarkupToken]:
    position = 0
    while found := _MARKUP_START.search(text, position):
        start = found.start()
        token = _html_markup(text, start)
        if token is None:
            break
        if position < start:
            yield MarkupToken("text", position, start)
        yield token
        position = token.end
        if token.kind == "open" and token.name in _RAW_TEXT_ENDS:
            position = next(_RAW_TEXT_ENDS[token.name].finditer(text, position)).start()
            yield MarkupToken("other", token.end, position)
    if position < len(text):
        yield MarkupToken("text", position, len(text))


def _html_markup(text: str, start: int) -> MarkupToken | None:
    """Returns the markup that starts there, or None if the rest is text, as in "if a<b then"."""
    if tag := _TAG.match(text, start):
        name = tag[2].lower()
        if tag[1]:
            return MarkupToken("close", start, tag.end(), name)
        # A browser would take <x/> for a start tag, but whoever writes that means XHTML's.
        stands_alone = name in VOID or tag[0].endswith("/>")
        return MarkupToken("other" if stands_alone else "open", start, tag.end(), name)
    if other := _OTHER.match(text, start):
        return MarkupToken("other", start, other.end())
    return MarkupToken("unfinished", start, len(text)) if text.find(">", start) >= 0 else None


def xml_tokens(text: str) -> list[MarkupToken]:
    """Cuts well-formed XML into tokens. It may have text or several elements at its top."""
    is_document = _XML_PROLOGUE.match(text) is not None
    scanner = _XmlScanner(position=int(is_document and text.startswith("\ufeff")))
    parser = expat.ParserCreate("utf-8")
    # With only this handler, expat hands over the text as written and expands no entity.
    parser.DefaultHandler = scanner.add
    parser.UseForeignDTD(True)
    try:
        parser.Parse(text if is_document else f"<_>{text}</_>", True)
    except expat.ExpatError as error:
        cause = f"{expat.ErrorString(error.code)} at line {error.lineno}"
        raise TranslationError("invalid_request", f"The XML is not well formed: {cause}.") from None
    if is_document:
        return scanner.tokens
    shift = len("<_>")
    return [
        MarkupToken(kind, start - shift, end - shift, name)
        for kind, start, end, name in scanner.tokens[1:-1]
    ]


class _XmlScanner:
    """Joins expat's pieces, which end at every line and escape, into tokens."""

    def __init__(self, position: int) -> None:
        self.tokens: list[MarkupToken] = []
        self._position = position
        self._depth = 0
        self._in_cdata = False

    def add(self, piece: str) -> None:
        start, end = self._position, self._position + len(piece)
        self._position = end
        tag = _XML_TAG.match(piece)
        if self._in_cdata:
            self._in_cdata = piece != "]]>"
            self._extend(end)
        elif tag and not piece.endswith("/>"):
            self._depth += -1 if tag[1] else 1
            self.tokens.append(MarkupToken("close" if tag[1] else "open", start, end, tag[2]))
        elif piece.startswith("<") or not self._depth:
            self._in_cdata = piece == "<![CDATA["
            self.tokens.append(MarkupToken("other", start, end, tag[2] if tag else ""))
        elif piece.startswith("&") and not _XML_ESCAPE.match(piece):  # The document's own entity.
            self.tokens.append(MarkupToken("other", start, end, "&"))
        elif self.tokens[-1].kind == "text":
            self._extend(end)
        else:
            self.tokens.append(MarkupToken("text", start, end))

    def _extend(self, end: int) -> None:
        last = self.tokens[-1]
        self.tokens[-1] = MarkupToken(last.kind, last.start, end, last.name)

"""One message of a message file."""

import re

from dragoman.service.formats.markup.html import parse_html
from dragoman.service.formats.skeleton import Parsing, Skeleton

_START_TAG = re.compile(r"<([a-zA-Z]\w*+)[^<>]*+>")
_END_TAG = re.compile(r"</(\w++)>")
# A line break, an ICU choice, or a sign that HTML would have escaped.
_NOT_HTML = re.compile(r"\n|,\s*+(?:plural|select)|&(?!#?\w++;)|<(?![\w/])")


def parse_message(text: str, where: str, parsing: Parsing) -> Skeleton:
    """Messages often hold a little HTML. In any other, tags are protected like placeholders."""
    if _has_element(text) and not _NOT_HTML.search(text):
        return parse_html(text, parsing, where)
    return [parsing.plain_text(text, where)]


def _has_element(text: str) -> bool:
    last_ends = {tag[1]: tag.start() for tag in _END_TAG.finditer(text)}
    return any(tag.end() <= last_ends.get(tag[1], 0) for tag in _START_TAG.finditer(text))

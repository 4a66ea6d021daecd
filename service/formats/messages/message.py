"""One message of a message file."""

import re
from dataclasses import dataclass

from dragoman.service.formats.markup.html import parse_html
from dragoman.service.formats.skeleton import Parsing, Skeleton, Slot, Writing

_START_TAG = re.compile(r"<([a-zA-Z]\w*+)[^<>]*+>")
_END_TAG = re.compile(r"</(\w++)>")
# A line break, an ICU choice, a sign that HTML would have escaped, or a tag of another language.
_NOT_HTML = re.compile(r"\n|,\s*+(?:plural|select)|&(?!#?\w++;)|<(?![a-zA-Z/])|<\w++=")
# Values that programs read, by their place and by what they say.
_SETTING_PLACE = re.compile(r"(?:^|\.)(?:date\.order\[\d+\]|round_mode|translator[-_]credits)$")
SETTING_VALUES = {"true", "false", "null", "ltr", "rtl", "LTR", "RTL"}
_QUOTED = re.compile(r"('[{}][^']*+')")


@dataclass(slots=True)
class BeforeBrace(Slot):
    """In ICU's syntax an apostrophe before a brace starts a quotation, and hides it."""

    message: Skeleton

    def fill(self, writing: Writing) -> str:
        return writing.fill(self.message).replace("'{", "’{")


@dataclass(slots=True)
class JavaMessage(Slot):
    """MessageFormat needs every apostrophe doubled, but for those that quote a brace."""

    written: str
    message: Skeleton

    def fill(self, writing: Writing) -> str:
        result = writing.fill(self.message)
        if result == self.written.replace("''", "'"):
            return self.written
        quoted = set(_QUOTED.findall(self.written.replace("''", "")))
        parts = _QUOTED.split(result) if quoted else [result]
        return "".join(part if part in quoted else part.replace("'", "''") for part in parts)


def parse_message(text: str, where: str, parsing: Parsing) -> Skeleton:
    """Messages often hold a little HTML. In any other, the sentence's own rules place its tags."""
    if text in SETTING_VALUES or _SETTING_PLACE.search(where):
        return [text]
    if _has_element(text) and not _NOT_HTML.search(text):
        message = parse_html(text, parsing, where)
    else:
        message = [parsing.plain_text(text, where)]
    return [BeforeBrace(message)] if "{" in text and "'{" not in text else message


def parse_java_message(text: str, where: str, parsing: Parsing) -> Skeleton:
    return [JavaMessage(text, parse_message(text.replace("''", "'"), where, parsing))]


def _has_element(text: str) -> bool:
    last_ends = {tag[1]: tag.start() for tag in _END_TAG.finditer(text)}
    return any(tag.end() <= last_ends.get(tag[1], 0) for tag in _START_TAG.finditer(text))

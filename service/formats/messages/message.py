"""One message of a message file."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

from dragoman.service.formats.markup.html import parse_html
from dragoman.service.formats.skeleton import Parsing, Recorded, Skeleton, Slot, Writing
from dragoman.service.formats.updating import Existing
from dragoman.service.text.placeholders import placeholders_in
from dragoman.service.text.plurals import Count

Parser: TypeAlias = Callable[[str, str, Parsing], Skeleton]  # Of a message's text and place.

_START_TAG = re.compile(r"<([a-zA-Z]\w*+)[^<>]*+>")
_END_TAG = re.compile(r"</(\w++)>")
# A line break, an ICU choice, a sign that HTML would have escaped, or a tag of another language.
_NOT_HTML = re.compile(r"\n|,\s*+(?:plural|select)|&(?!#?\w++;)|<(?![a-zA-Z/])|<\w++=")
# Values that programs read, by their place and by what they say.
_SETTING_PLACE = re.compile(
    r"(?:^|\.)(?:date\.order\[\d+\]|round_mode|translator[-_]credits)$"
    r"|^(?:link\.(?:type|id|slug)|className)$"  # In Docusaurus' _category_.json.
)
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


class Plural(NamedTuple):
    """What a plural form has beyond its own text."""

    counter: Count | None
    texts: tuple[str, ...]  # All of the source's forms.


class Message(NamedTuple):
    key: str
    text: str
    plural: Plural | None = None


def update_message(
    message: Message, existing: Existing | None, parsing: Parsing, parse: Parser | None = None
) -> Skeleton | None:
    """Its new translation, or None if the existing one stays. An excluded message is copied."""
    key, text, plural = message
    updating = parsing.updating
    if updating.excludes(key):
        updating.leave(key, copied=None if existing else text)
        return None if existing else [text]
    name = updating.decide(key, text, existing, partial(_mismatch, message))
    if name is None:
        return None
    parsing.counter = plural.counter if plural else None
    skeleton = (parse or parse_message)(text, key, parsing)
    parsing.counter = None
    return [Recorded(name, skeleton)]


def new_message(message: Message, parsing: Parsing, parse: Parser | None = None) -> Skeleton:
    return update_message(message, None, parsing, parse) or []


def _mismatch(message: Message, translation: str) -> str | None:
    own = placeholders_in(translation)
    sources = [*map(placeholders_in, message.plural.texts if message.plural else [message.text])]
    allowed, needed = set[str]().union(*sources), sources[0].intersection(*sources)
    if message.plural:  # Any form may show its number, or say it in words.
        counter = message.plural.counter
        allowed.add("{count}")
        needed -= placeholders_in(counter.placeholder) if counter else set()
    if unknown := own - allowed:
        return f"The translation has {', '.join(sorted(unknown))}, which the source lacks."
    if missing := needed - own:
        return f"The translation lacks {', '.join(sorted(missing))}."
    return None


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

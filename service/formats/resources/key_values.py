"""Files that are a flat list of keys and values. An existing one gains the missing pairs."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from dragoman.service.formats.messages.message import Message, Parser, place_of, update_message
from dragoman.service.formats.skeleton import Edit, Parsing, Rewritten, Skeleton, edited
from dragoman.service.formats.updating import Existing

_LAST_PARAGRAPH = re.compile(r"(?s)(?:.*\n[ \t]*\n)?\s*")


class KeyValue(NamedTuple):
    key: str
    value: str
    start: int
    value_start: int  # With its quotes.
    value_end: int
    end: int  # With any comment after it, but without its line break.
    separator: str = ""  # What must come before a value, if the pair has none.


class KeyValueSyntax(NamedTuple):
    read: Callable[[str, str], list[KeyValue]]  # From a text and its name.
    write_value: Callable[[str], str]
    parse_message: Parser

    def write_after(self, separator: str, value: str) -> str:
        return separator + self.write_value(value)


def parse_pairs(text: str, parsing: Parsing, syntax: KeyValueSyntax) -> Skeleton:
    """Parses a file in that syntax, and adds the missing pairs to any existing translation."""

    def translate(
        pair: KeyValue, own: KeyValue, own_text: str, existing: Existing | None
    ) -> list[Edit]:
        """The edit, if any, that puts the translation of `pair` into `own`."""
        message = Message(place_of("", pair.key), pair.value)
        new = pair.value and update_message(message, existing, parsing, syntax.parse_message)
        if not new:
            return []
        written = own_text[own.value_start : own.value_end]
        slot = Rewritten(written, own.value, new, partial(syntax.write_after, own.separator))
        return [Edit(own.value_start, own.value_end, [slot])]

    pairs, existing = syntax.read(text, "The file"), parsing.existing
    if not existing.strip():
        return edited(text, [edit for one in pairs for edit in translate(one, one, text, None)])

    # Of a repeated key the last counts.
    earlier = {pair.key: pair for pair in syntax.read(existing, "The existing translation")}
    last = {pair.key: pair for pair in pairs}
    edits: list[Edit] = []
    position = None  # After the existing pair that last had a counterpart.
    for pair, before in zip(pairs, [None, *pairs], strict=False):
        if pair is not last[pair.key]:
            continue
        if own := earlier.get(pair.key):
            edits += translate(pair, own, existing, Existing(own.value) if own.value else None)
            position = own.end
            continue
        start = _comments_start(text, before, pair)
        copied = edited(text, translate(pair, pair, text, None), start, pair.end)
        if position is None:
            position = len(existing.rstrip("\n"))
        is_spaced = "\n\n" in text[before.end if before else 0 : start]
        # After a backslash, only an empty line ends a value.
        is_open = existing.endswith("\\", 0, position)
        edits.append(Edit(position, position, ["\n\n" if is_spaced or is_open else "\n", *copied]))
    return edited(existing, edits)


def _comments_start(text: str, before: KeyValue | None, pair: KeyValue) -> int:
    """Returns where the comments right above the pair start, or else the pair itself."""
    first = before.end if before else 0
    start = next(_LAST_PARAGRAPH.finditer(text, first, pair.start)).end()
    is_within_comment = text.count("/*", first, start) > text.count("*/", first, start)
    return pair.start if is_within_comment else start

"""What a format is: it parses a source once, and writes bytes from the result."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from dragoman.service.formats.charsets import (
    UNICODE,
    Decoded,
    declared_in,
    read_declared,
    read_exactly,
    read_undeclared,
)
from dragoman.service.formats.skeleton import Parsing, Skeleton, TagRules, Writing
from dragoman.service.formats.updating import UpdateRules
from dragoman.service.text.syntaxes import PROSE, Syntaxes


class File(NamedTuple):
    name: str
    content: bytes
    existing: bytes | None = None  # Its translation as it stands, which is kept and added to.
    rules: UpdateRules = UpdateRules()


class Source(NamedTuple):
    """A document that has to be parsed."""

    format: str  # Its key in `table.FORMATS`.
    content: bytes | str  # A file's bytes, or the markup of a request.
    existing: bytes | None = None
    tag_rules: TagRules = TagRules()
    rules: UpdateRules = UpdateRules()

    @property
    def size(self) -> int:
        return len(self.content) + len(self.existing or b"") + len(self.rules.record or b"")


class Format(Protocol):
    @property
    def takes_existing(self) -> bool: ...

    def parse(self, source: Source, parsing: Parsing) -> Any:
        """Adds the passages to `parsing`, and returns the rest as data that can be pickled."""

    def write(self, parsed: Any, writing: Writing) -> bytes:
        """Writes the document. With nothing translated, it changes only as docs/text.md says."""


class _ParsedText(NamedTuple):
    skeleton: Skeleton
    line_end: str
    existing: bytes | None
    existing_text: str
    encoding: str  # Of the existing translation, or else of the source.


@dataclass(frozen=True)
class TextFormat:
    """A format whose files are text. Its parser is given that text, with LF between the lines."""

    parse_text: Callable[[str, Parsing], Skeleton]
    # About how many tokens each of these characters makes for the parser. Counting them refuses
    # a costly document before it is parsed.
    tokens: Mapping[str, int]
    takes_existing: bool = False
    syntaxes: Syntaxes = PROSE
    declaration: re.Pattern[bytes] | None = None  # How a file names its encoding.
    # What the format takes a file for that is not in Unicode. It may really be in any code page,
    # so an existing translation is read and written back in this, byte for byte.
    legacy_encoding: str | None = None
    check_bytes: Callable[[bytes, str], None] | None = None  # Refuses a file by its name.
    encode: Callable[[str], bytes] = str.encode

    def parse(self, source: Source, parsing: Parsing) -> _ParsedText:
        parsing.syntaxes = self.syntaxes
        if isinstance(source.content, str):
            text, line_end = source.content, "\n"
        else:
            decoded = self._decode_source(source.content, parsing.source)
            text, line_end = _with_line_feeds(decoded.text)
            parsing.encoding = decoded.encoding
        if source.existing:
            decoded = self._decode_existing(source.existing)
            parsing.existing, own_line_end = _with_line_feeds(decoded.text)
            if parsing.existing:
                parsing.encoding = decoded.encoding
            if "\n" in parsing.existing:
                line_end = own_line_end
        for character, tokens in self.tokens.items():
            parsing.count_tokens(tokens * (text + parsing.existing).count(character))
        skeleton = self.parse_text(text, parsing)
        return _ParsedText(skeleton, line_end, source.existing, parsing.existing, parsing.encoding)

    def write(self, parsed: _ParsedText, writing: Writing) -> bytes:
        text = writing.fill(parsed.skeleton)
        if parsed.existing and text == parsed.existing_text:
            return parsed.existing  # In its own encoding.
        text = text.replace("\n", parsed.line_end)
        if parsed.encoding == self.legacy_encoding:
            return text.encode(parsed.encoding)
        return self.encode(text)

    def _decode_source(self, content: bytes, language: str | None) -> Decoded:
        name = "The file"
        if declared := self._checked_declaration(content, name):
            return read_declared(content, name, declared)
        if not self.legacy_encoding:
            return read_undeclared(content, name, [language])
        # The format's own encoding is a Western one, so such a language is the likeliest.
        text, encoding = read_undeclared(content, name, [language or "en"])
        return Decoded(text, encoding if encoding in UNICODE else self.legacy_encoding)

    def _decode_existing(self, content: bytes) -> Decoded:
        name = "The existing translation"
        declared = self._checked_declaration(content, name)
        if self.legacy_encoding:
            return read_declared(content, name, self.legacy_encoding, is_literal=True)
        return read_exactly(content, name, declared)

    def _checked_declaration(self, content: bytes, name: str) -> str | None:
        """Returns the encoding that a file declares, once it has passed `check_bytes`."""
        if self.check_bytes:
            self.check_bytes(content, name)
        return declared_in(content, self.declaration) if self.declaration else None


def _with_line_feeds(text: str) -> tuple[str, str]:
    """Returns the text with LF, and the line end that it had."""
    line_end = next((end for end in ("\r\n", "\n", "\r") if end in text), "\n")
    return text.replace(line_end, "\n"), line_end

"""What a format is: it parses a source once, and writes bytes from the result."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from dragoman.service.formats.charsets import decode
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
        """With nothing translated, this is the source but for the changes in docs/text.md."""


class _ParsedText(NamedTuple):
    skeleton: Skeleton
    line_end: str
    existing: bytes | None


@dataclass(frozen=True)
class TextFormat:
    """A format whose files are text. Its parser is given that text, with LF between the lines."""

    parse_text: Callable[[str, Parsing], Skeleton]
    # About how many tokens each of these characters makes for the parser. Counting them refuses
    # a costly document before it is parsed.
    tokens: Mapping[str, int]
    takes_existing: bool = False
    syntaxes: Syntaxes = PROSE
    decode: Callable[[bytes, str], str] = decode  # Of a file's content and its name.
    encode: Callable[[str], bytes] = str.encode

    def parse(self, source: Source, parsing: Parsing) -> _ParsedText:
        parsing.syntaxes = self.syntaxes
        if isinstance(source.content, str):
            text, line_end = source.content, "\n"
        else:
            text, line_end = self._read(source.content, "The file")
        if source.existing:
            parsing.existing, own_line_end = self._read(source.existing, "The existing translation")
            if "\n" in parsing.existing:
                line_end = own_line_end
        for character, tokens in self.tokens.items():
            parsing.count_tokens(tokens * (text + parsing.existing).count(character))
        return _ParsedText(self.parse_text(text, parsing), line_end, source.existing)

    def write(self, parsed: _ParsedText, writing: Writing) -> bytes:
        text = writing.fill(parsed.skeleton)
        if parsed.existing and text == self._read(parsed.existing, "")[0]:
            return parsed.existing  # In its own encoding.
        return self.encode(text.replace("\n", parsed.line_end))

    def _read(self, content: bytes, name: str) -> tuple[str, str]:
        """The text with LF, and the line end that it had."""
        text = self.decode(content, name)
        line_end = next((end for end in ("\r\n", "\n", "\r") if end in text), "\n")
        return text.replace(line_end, "\n"), line_end

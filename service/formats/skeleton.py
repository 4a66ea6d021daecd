"""What parsing gives and writing takes: passages to translate, and a skeleton around them.

All of it is plain data, so that it can pass between processes.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

from dragoman.service.errors import TranslationError, too_many_sentences
from dragoman.service.formats.record import FormatWarning, digest
from dragoman.service.formats.updating import Updating
from dragoman.service.languages.tags import regional_code
from dragoman.service.text.plurals import Count
from dragoman.service.text.syntaxes import PROSE, Syntaxes
from dragoman.service.text.traced import Traced

_T = TypeVar("_T")


class Passage(NamedTuple):
    """A stretch of text that is translated as a whole: a paragraph, a message, a cue."""

    text: str
    where: str | None  # Its place: a key, a line or a cue. None if it is the whole document.
    # Where inline elements start and end in it, in order; None if it has none.
    marks: Sequence[int] | None = None
    syntaxes: Syntaxes = PROSE  # What in it must not change.
    counter: Count | None = None  # If it is a plural form.
    context: str = ""  # Its message's. It follows only the file's entries that have the same.


class TagRules(NamedTuple):
    """What a client says of its HTML or XML elements, by their names."""

    kept: frozenset[str] = frozenset()
    blocks: frozenset[str] = frozenset()
    inline: frozenset[str] = frozenset()
    guesses_blocks: bool = True  # Takes an element that stands beside no text for a block.
    keeps_lines: bool = False  # A line break in the text is as a <br>.


class RequiredSource(NamedTuple):
    """The only language from which a document may be translated."""

    language: str
    refusal: str


class Slot(ABC):
    """A part of a skeleton that depends on translations."""

    __slots__ = ()

    @abstractmethod
    def fill(self, writing: "Writing") -> str: ...


Skeleton: TypeAlias = list[str | Slot]  # The strings are written as they are.


@dataclass(slots=True)
class Text(Slot):
    """A passage's translation, escaped for its place."""

    passage: int
    escape: Callable[[str], str] = str

    def fill(self, writing: "Writing") -> str:
        return self.escape(writing.translations[self.passage].text)


@dataclass(slots=True)
class Rewritten(Slot):
    """A value in its format's syntax. It stays as `written` unless its translation differs."""

    written: str
    value: str  # What that means.
    translation: Skeleton
    write: Callable[[str], str]

    def fill(self, writing: "Writing") -> str:
        result = writing.fill(self.translation)
        return self.written if result == self.value else self.write(result)


@dataclass(slots=True)
class Recorded(Slot):
    """A message's new translation, as its format will read it back."""

    name: str  # From `Updating.decide`.
    message: Skeleton

    def fill(self, writing: "Writing") -> str:
        text = writing.fill(self.message)
        writing.digests[self.name] = digest(text)
        return text


class TooManyTokensError(TranslationError):
    pass


@dataclass(kw_only=True)
class Limits:
    """Those of one request, and how much of them its documents have used so far."""

    max_depth: int
    max_passages: int
    max_tokens: int

    passages: int = 0
    tokens: int = 0


@dataclass(kw_only=True)
class Parsing:
    """What a parser is told, and what it finds besides the skeleton."""

    source: str | None  # None if it is still to be detected.
    target_tag: str  # With the script and region that the user gave, which a platform may need.
    limits: Limits
    tag_rules: TagRules
    is_file: bool
    updating: Updating
    existing: str = ""  # The translation as it stands, for a format that takes one.
    encoding: str = "utf-8"  # That which it had, or else the source.
    syntaxes: Syntaxes = PROSE  # Of the passages that are added,
    counter: Count | None = None  # as are this
    context: str = ""  # and this.

    passages: list[Passage] = field(default_factory=list)
    warnings: list[FormatWarning] = field(default_factory=list)
    required_source: RequiredSource | None = None
    stated_source: str | None = None  # The language that the file claims to be in.

    @cached_property
    def target(self) -> str:
        return regional_code(self.target_tag)

    def add(self, passage: Passage) -> int:
        """Adds a passage, and returns the index that its translation will have."""
        self.limits.passages += 1
        if self.limits.passages > self.limits.max_passages:
            raise too_many_sentences(self.limits.max_passages)
        self.passages.append(
            passage._replace(syntaxes=self.syntaxes, counter=self.counter, context=self.context)
        )
        return len(self.passages) - 1

    def plain_text(self, text: str, where: str | None) -> str | Text:
        """Adds a text as a passage and returns its slot; one without letters stays as it is."""
        return Text(self.add(Passage(text, where))) if has_letters(text) else text

    def warn(self, code: str, message: str, where: str) -> None:
        _warn(self.warnings, FormatWarning(code, message, where))

    def count_tokens(self, count: int) -> None:
        """Counts tokens of markup, and refuses a request that has too many."""
        self.limits.tokens += count
        if self.limits.tokens > self.limits.max_tokens:
            raise TooManyTokensError(
                "too_large",
                f"A request holds at most {self.limits.max_tokens} tokens of markup, such as tags, "
                "cells and keys; split it.",
            )

    def check_depth(self, depth: int) -> None:
        if depth > self.limits.max_depth:
            raise too_deep(self.limits.max_depth)


@dataclass(kw_only=True)
class Writing:
    """What a writer is told, and its warnings."""

    translations: Sequence[Traced]  # One for each passage; origins only where it has marks.
    source: str
    target: str
    warnings: list[FormatWarning] = field(default_factory=list)
    digests: dict[str, str] = field(default_factory=dict)  # Of what is `Recorded`, by name.
    _computed: dict[object, Any] = field(default_factory=dict)

    def fill(self, skeleton: Iterable[str | Slot]) -> str:
        return "".join([part if isinstance(part, str) else part.fill(self) for part in skeleton])

    def warn(self, code: str, message: str, where: str) -> None:
        _warn(self.warnings, FormatWarning(code, message, where))

    def once(self, compute: Callable[["Writing"], _T]) -> _T:
        """Returns `compute(self)`, which runs only for the first of the slots that need it."""
        if compute not in self._computed:
            self._computed[compute] = compute(self)
        return cast(_T, self._computed[compute])


class Edit(NamedTuple):
    start: int
    end: int
    replacement: Skeleton


def edited(text: str, edits: Iterable[Edit], start: int = 0, end: int | None = None) -> Skeleton:
    """Returns a range of the text with the edits in it.

    None overlap, and insertions at one place keep their order.
    """
    skeleton: Skeleton = []
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        skeleton += [text[start : edit.start], *edit.replacement]
        start = edit.end
    return [*skeleton, text[start:end]]


def edited_text(text: str, edits: Iterable[Edit]) -> str:
    """Returns the text after edits that have no slots."""
    return "".join(map(str, edited(text, edits)))


def json_string(text: str) -> str:
    """Writes a text as a string of JSON, which is also one of YAML and of TOML."""
    return json.dumps(text, ensure_ascii=False)


def _warn(warnings: list[FormatWarning], warning: FormatWarning) -> None:
    if warning not in warnings[-1:]:  # Each of a paragraph's elements may have the same to say.
        warnings.append(warning)


def has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def too_deep(limit: int) -> TranslationError:
    return TranslationError("too_large", f"The document is nested too deep; the limit is {limit}.")

"""One text of a request: the segments that the model sees, and the result as it grows."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from dragoman.service.errors import TranslationError
from dragoman.service.languages import uses_spaces
from dragoman.service.schema import Format, Notice, Translation
from dragoman.service.served import Direction
from dragoman.service.text.sentences import Span, find_sentences, shorten

# No token is nearly this long, so a longer text is too long without being tokenized.
CHARACTERS_PER_TOKEN = 32

# What a warning says after "Sentence N".
WARNINGS = {
    "length": "reached max_new_tokens and may be incomplete",
    "sentence_split": "was too long for the model and was translated in parts",
    "unknown_characters": "has characters that the model cannot read or write; they are missing",
    "empty_translation": "came back empty",
}


@dataclass(slots=True)
class Segment:
    """One model input."""

    sentence: int  # Counted from 1; the parts of a long sentence share it.
    before: str  # The text between it and the previous segment.
    source: bytes  # int32 token ids
    tokens: list[int] = field(default_factory=list)
    text: str = ""  # The settled part of its translation.
    finished: bool = False

    @property
    def source_tokens(self) -> int:
        return len(self.source) // 4


class Document:
    def __init__(self, text: str, direction: Direction, format: Format) -> None:
        self.direction = direction
        self._text = text
        self._raw = format == "raw"
        self._sentences: list[Span] = []
        self.segments: list[Segment] = []
        self._after = ""
        self._warnings: defaultdict[str, set[int]] = defaultdict(set)  # Sentences, by code.
        self._next = 0  # The first segment that is not wholly sent,
        self._sent = 0  # and how many of its characters are.

    def split(self) -> Iterator[int]:
        """Yields the number of sentences that each small step has found."""
        if self._raw:
            yield 1
        elif self.direction.source != self.direction.target:
            for found in find_sentences(self._text, self.direction.source):
                self._sentences += found
                yield len(found)

    def tokenize(self) -> Iterator[Segment]:
        return self._tokenize_whole() if self._raw else self._tokenize_sentences()

    def _tokenize_whole(self) -> Iterator[Segment]:
        limit = self.direction.max_length
        ids = self._encode(self._text, limit)
        if ids is None:
            raise TranslationError(
                "too_large",
                f"A raw text is at most {limit} tokens for this model; the format text splits "
                "longer ones into sentences.",
            )
        yield self._append(1, "", ids)

    def _tokenize_sentences(self) -> Iterator[Segment]:
        text = self._text
        encoded: dict[Span, list[int] | None] = {}
        # Half the model's length leaves room for a translation longer than its source.
        limit = self.direction.max_length // 2

        def fits(span: Span) -> bool:
            encoded[span] = self._encode(text[span[0] : span[1]], limit)
            return encoded[span] is not None

        position = 0
        for number, sentence in enumerate(self._sentences, 1):
            for start, end in shorten(text, sentence, fits):
                if (start, end) != sentence:
                    self._warnings["sentence_split"].add(number)
                before = text[position:start]
                if not before and self.segments and uses_spaces(self.direction.target):
                    before = " "
                if (ids := encoded.pop((start, end))) is None:
                    raise TranslationError("too_large", "This model is too short for any text.")
                yield self._append(number, before, ids)
                position = end
        self._after = text[position:]

    def extend(self, segment: Segment, tokens: list[int], finish_reason: str | None) -> None:
        segment.tokens += tokens
        segment.text = self.direction.tokenizer.decode(segment.tokens)
        if finish_reason is None:
            # Byte tokens decode to U+FFFD until their character is complete.
            segment.text = segment.text.rstrip("\ufffd").rstrip()
            return
        faults = {
            "length": finish_reason == "length",
            "unknown_characters": self.direction.tokenizer.target_unknown in segment.tokens,
            "empty_translation": not segment.text,
        }
        for code in filter(faults.__getitem__, faults):
            self._warnings[code].add(segment.sentence)
        segment.finished, segment.tokens = True, []

    def take_delta(self) -> str:
        """The text that has settled since the last call. Segments wait for those before them."""
        parts = []
        while self._next < len(self.segments):
            segment = self.segments[self._next]
            settled = segment.before + segment.text
            parts.append(settled[self._sent :])
            self._sent = len(settled)
            if not segment.finished:
                return "".join(parts)
            self._next, self._sent = self._next + 1, 0
        parts.append(self._after[self._sent :])
        self._sent = len(self._after)
        return "".join(parts)

    def translation(self) -> Translation:
        warnings = []
        for code, words in WARNINGS.items():
            if sentences := self._warnings.get(code):
                more = f" (and {len(sentences) - 1} more)" if len(sentences) > 1 else ""
                message = f"Sentence {min(sentences)}{more} {words}."
                warnings.append(Notice(code=code, message=message))
        return Translation(
            text="".join(segment.before + segment.text for segment in self.segments) + self._after,
            source=self.direction.source,
            models=[self.direction.model] if self.segments else [],
            finish_reason="length" if "length" in self._warnings else "stop",
            warnings=warnings,
        )

    def _encode(self, text: str, limit: int) -> list[int] | None:
        if len(text) > limit * CHARACTERS_PER_TOKEN:
            return None
        ids = self.direction.encode(text)
        return ids if len(ids) <= limit else None

    def _append(self, sentence: int, before: str, ids: list[int]) -> Segment:
        if self.direction.tokenizer.source_unknown in ids:
            self._warnings["unknown_characters"].add(sentence)
        self.segments.append(Segment(sentence, before, array("i", ids).tobytes()))
        return self.segments[-1]

"""A stretch of plain text: its sentences on their way through the model, and the result so far."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from dragoman.service.errors import TranslationError
from dragoman.service.languages import uses_spaces
from dragoman.service.schema import Options
from dragoman.service.served import Direction
from dragoman.service.text import output
from dragoman.service.text.protection import Glossary
from dragoman.service.text.sentence import (
    CHARACTERS_PER_TOKEN,
    Answer,
    Ask,
    SentenceTranslator,
    Steps,
)
from dragoman.service.text.sentences import Span, bounded, find_sentences
from dragoman.service.text.traced import Traced, join, trace


@dataclass(slots=True, eq=False)
class Segment:
    """One sentence. It holds only its place until it is started."""

    passage: "Passage"
    span: Span
    translator: SentenceTranslator = field(init=False)
    steps: Steps = field(init=False)
    live_source: str | None = None
    tokens: list[int] = field(default_factory=list)  # Of the answer under way.
    text: str = ""  # The settled part of its translation.
    origins: list[int] = field(default_factory=list)
    finished: bool = False

    def advance(self, answer: Answer | None) -> Ask | None:
        """The next question for the model, or None when the sentence is done."""
        try:
            ask = next(self.steps) if answer is None else self.steps.send(answer)
        except StopIteration as end:
            self.text, self.finished, self.tokens = end.value.text, True, []
            self.origins = end.value.origins if self.passage.marks is not None else []
            return None
        self.live_source, self.tokens = ask.live, []
        return ask

    def settle(self) -> None:
        direction = self.passage.direction
        if self.passage.options.format == "raw":
            self.text = direction.tokenizer.decode(self.tokens).rstrip("\ufffd").rstrip()
            return
        text = output.settled(direction, self.tokens)
        if output.runaway(text, self.live_source or "") is None:
            self.text = text


class Passage:
    def __init__(
        self, text: str, marks: Sequence[int] | None, direction: Direction, options: Options
    ) -> None:
        """`marks` are the places where markup starts or ends; None for a text that has none."""
        self.text = text
        self.marks = marks
        self.direction = direction
        self.options = options
        self.segments: list[Segment] = []
        self._next = 0  # The first segment that is not wholly sent,
        self._sent = 0  # and how many of its characters are.

    def split(self) -> Iterator[int]:
        """Yields the number of sentences that each small step has found."""
        if self.options.format == "raw":
            self.segments.append(Segment(self, (0, len(self.text))))
            yield 1
        elif self.direction.source != self.direction.target:
            for found in find_sentences(self.text, self.direction.source, self.options.split):
                yield 0
                for sentence in found:
                    for span in bounded(self.text, sentence, self.direction.source):
                        self.segments.append(Segment(self, span))
                        yield 1

    def start(self, segment: Segment, glossary: Glossary, live: bool) -> Ask | None:
        start, end = segment.span
        aligned = self.options.alignment or any(start < mark < end for mark in self.marks or ())
        segment.translator = SentenceTranslator(self.direction, glossary, aligned)
        text = self.text[start:end]
        # Without markup nobody asks for origins, and equal ones take far less memory.
        source = Traced(text, [0] * len(text)) if self.marks is None else trace(text, start)
        if self.options.format == "raw":
            segment.steps = segment.translator.raw(source, self._encode_whole())
        else:
            segment.steps = segment.translator.translate(source, live)
        return segment.advance(None)

    def take_delta(self) -> str:
        """The text that has settled since the last call. Segments wait for those before them."""
        parts = []
        while True:
            segment = self.segments[self._next] if self._next < len(self.segments) else None
            settled = self._gap(self._next) + (segment.text if segment else "")
            parts.append(settled[self._sent :])
            self._sent = len(settled)
            if segment is None or not segment.finished:
                return "".join(parts)
            self._next, self._sent = self._next + 1, 0

    def result(self) -> Traced:
        """Origins are there only for a passage with marks."""
        parts, position = [], 0
        for index, segment in enumerate([*self.segments, None]):
            gap = self._gap(index)
            parts.append(Traced(gap, []) if self.marks is None else trace(gap, position))
            if segment:
                parts.append(Traced(segment.text, segment.origins))
                position = segment.span[1]
        return join(parts)

    def _gap(self, index: int) -> str:
        """What stands before a segment: the source's own, unless the target's script differs."""
        start = self.segments[index - 1].span[1] if index else 0
        if index == len(self.segments):
            return self.text[start:]
        gap = self.text[start : self.segments[index].span[0]]
        if index == 0 or gap not in ("", " "):
            return gap
        if uses_spaces(self.direction.target):
            return gap if uses_spaces(self.direction.source) else " "
        return "" if self.segments[index - 1].text.endswith(tuple("。！？」”")) else gap

    def _encode_whole(self) -> list[int]:
        limit = self.direction.max_length
        if len(self.text) <= limit * CHARACTERS_PER_TOKEN:
            ids = self.direction.encode(self.text)
            if len(ids) <= limit:
                return ids
        raise TranslationError(
            "too_large",
            f"A raw text is at most {limit} tokens for this model; the format text splits longer "
            "ones into sentences.",
        )

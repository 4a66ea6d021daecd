"""A stretch of plain text: its sentences on their way through the model, and the result so far."""

from collections.abc import Iterator, Mapping, Sequence

from dragoman.service.languages import language_of, uses_spaces
from dragoman.service.text.segment import Brief, Segment
from dragoman.service.text.sentences import bounded, find_sentences
from dragoman.service.text.traced import Traced, join, trace


class Passage:
    def __init__(self, text: str, marks: Sequence[int] | None, brief: Brief) -> None:
        """`marks` are the places where markup starts or ends; None for a text that has none."""
        self.text = text
        self.marks = marks
        self.brief = brief
        self.segments: list[Segment] = []
        self._next = 0  # The first segment that is not wholly sent,
        self._sent = 0  # and how many of its characters are.

    def split(self) -> Iterator[int]:
        """Yields the number of sentences that each small step has found."""
        route, options = self.brief.route, self.brief.options
        if options.format == "raw":
            self.segments.append(Segment((0, len(self.text))))
            yield 1
        elif route.directions:
            for found in find_sentences(self.text, language_of(route.source), options.split):
                yield 0
                for sentence in found:
                    for span in bounded(self.text, sentence, route.source):
                        self.segments.append(Segment(span))
                        yield 1

    def start(self, segment: Segment, prefix: str) -> None:
        start, end = segment.span
        text = self.text[start:end]
        if self.marks is None:  # Nobody asks for origins, and equal ones take far less memory.
            segment.start(Traced(text, [0] * len(text)), self.brief, prefix, None)
        else:
            marked = any(start < mark < end for mark in self.marks)
            segment.start(trace(text, start), self.brief, prefix, marked)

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

    def result(self, instead: Mapping[Segment, Traced]) -> Traced:
        """Origins are there only for a passage with marks."""
        parts, position = [], 0
        for index, segment in enumerate([*self.segments, None]):
            gap = self._gap(index)
            parts.append(Traced(gap, []) if self.marks is None else trace(gap, position))
            if segment:
                parts.append(instead.get(segment) or Traced(segment.text, segment.origins))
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
        if uses_spaces(self.brief.route.target):
            return gap if uses_spaces(self.brief.route.source) else " "
        return "" if self.segments[index - 1].text.endswith(tuple("。！？」”")) else gap

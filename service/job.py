"""One request on its way: its documents, and the account that becomes `usage` and `timing`."""

import math
import time
from collections.abc import Iterator

from dragoman.service.engine.messages import Outcome, Sentence, Update
from dragoman.service.errors import TranslationError
from dragoman.service.schema import Delta, Reply, Timing, TranslateRequest, Usage
from dragoman.service.served import Direction
from dragoman.service.text.document import Document, Segment


class Job:
    def __init__(self, request: TranslateRequest, direction: Direction, streamed: bool) -> None:
        self.direction = direction
        self.arrived_at = time.monotonic()
        self.unfinished = 0
        self._request = request
        self._streamed = streamed
        self._documents: list[Document] = []
        self._segments: list[tuple[int, Segment]] = []  # With the index of each one's document.
        self._input_tokens = self._cached_tokens = self._output_tokens = 0
        self._submitted_at = self._encode_seconds = 0.0
        self._admitted_at = self._first_token_at = math.inf

    def split(self, max_sentences: int) -> Iterator[None]:
        """Finds the sentences, in small steps. This is cheap, so limits are checked on it first."""
        for text in self._request.texts:
            document = Document(text, self.direction, self._request.format)
            self._documents.append(document)
            for found in document.split():
                self.unfinished += found
                _check_count(self.unfinished, max_sentences)
                yield

    def tokenize(self, max_sentences: int) -> Iterator[None]:
        for index, document in enumerate(self._documents):
            for segment in document.tokenize():
                self._segments.append((index, segment))
                _check_count(len(self._segments), max_sentences)  # Long ones were cut in parts.
                yield
        self.unfinished = len(self._segments)

    def take_sentences(self) -> list[Sentence]:
        self._submitted_at = time.monotonic()
        limit = self.direction.token_limit
        return [
            Sentence(number, segment.source, limit(segment.source_tokens), self._streamed)
            for number, (_, segment) in enumerate(self._segments)
        ]

    def first_deltas(self) -> list[Delta]:
        """Texts with nothing to translate are complete from the start."""
        return self._deltas([i for i, doc in enumerate(self._documents) if not doc.segments])

    def apply(self, updates: list[Update]) -> list[Delta]:
        changed = {}
        for _, number, tokens, outcome in updates:
            index, segment = self._segments[number]
            changed[index] = True
            self._output_tokens += len(tokens)
            self._documents[index].extend(segment, tokens, outcome and outcome.finish_reason)
            if outcome:
                self._account(segment, outcome)
        return self._deltas(list(changed))

    def reply(self) -> Reply:
        def milliseconds(seconds: float) -> float:
            return round(seconds * 1000, 2) if math.isfinite(seconds) else 0.0

        return Reply(
            translations=[document.translation() for document in self._documents],
            usage=Usage(
                input_tokens=self._input_tokens,
                cached_input_tokens=self._cached_tokens,
                output_tokens=self._output_tokens,
            ),
            timing=Timing(
                queue_ms=milliseconds(self._admitted_at - self._submitted_at),
                encode_ms=milliseconds(self._encode_seconds),
                first_token_ms=milliseconds(self._first_token_at - self.arrived_at),
                total_ms=milliseconds(time.monotonic() - self.arrived_at),
            ),
        )

    def _deltas(self, indices: list[int]) -> list[Delta]:
        if not self._streamed:
            return []
        texts = ((index, self._documents[index].take_delta()) for index in indices)
        return [Delta(index=index, text=text) for index, text in texts if text]

    def _account(self, segment: Segment, outcome: Outcome) -> None:
        self.unfinished -= 1
        self._input_tokens += segment.source_tokens
        self._cached_tokens += segment.source_tokens if outcome.cached else 0
        self._encode_seconds += outcome.encode_seconds
        self._admitted_at = min(self._admitted_at, outcome.admitted_at)
        self._first_token_at = min(self._first_token_at, outcome.first_token_at)


def _check_count(sentences: int, limit: int) -> None:
    if sentences > limit:
        raise TranslationError("too_large", f"A request holds at most {limit} sentences; split it.")

"""One request on its way: its documents, and the account that becomes `usage` and `timing`."""

import math
import time
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import replace

from dragoman.service.engine.messages import Outcome, Sentence, Submit, Update
from dragoman.service.schema import Delta, Options, Reply, Timing, Usage
from dragoman.service.served import Direction
from dragoman.service.text.document import Document, check_sentences
from dragoman.service.text.passage import Segment
from dragoman.service.text.protection import Glossary
from dragoman.service.text.sentence import Answer, Ask


class Job:
    def __init__(
        self, documents: Sequence[Document], direction: Direction, options: Options, streamed: bool
    ) -> None:
        self.documents = documents
        self.arrived_at = time.monotonic()
        self.unfinished = 0
        self._direction = direction
        self._options = options
        self._streamed = streamed
        self._segments: list[tuple[int, Segment]] = []  # With the index of each one's document.
        self._asked: list[int] = []  # The source tokens of each one's question under way.
        self._questions: dict[bool, list[Sentence]] = {}  # By whether repeats are banned.
        self._input_tokens = self._cached_tokens = self._output_tokens = 0
        self._encode_seconds = 0.0
        self._submitted_at = self._admitted_at = self._first_token_at = math.inf

    def split(self, max_sentences: int) -> Iterator[None]:
        """Finds the sentences, in small steps. This is cheap, so limits are checked on it first."""
        for document in self.documents:
            for passage in document.passages:
                for found in passage.split():
                    document.unfinished += found
                    self.unfinished += found
                    check_sentences(self.unfinished, max_sentences)
                    yield

    def start(self) -> Iterator[None]:
        """Takes each sentence as far as its first question for the model."""
        glossary = Glossary(self._options.glossary)
        for index, document in enumerate(self.documents):
            live = self._streamed and document.is_plain
            for passage in document.passages:
                for segment in passage.segments:
                    self._segments.append((index, segment))
                    self._asked.append(0)
                    self._note(len(self._segments) - 1, passage.start(segment, glossary, live))
                    yield

    def take_submits(self, request: int, tenant: str) -> list[Submit]:
        questions, self._questions = self._questions, {}
        self._submitted_at = min(self._submitted_at, time.monotonic())
        search = self._direction.search
        strict = (
            replace(search, no_repeat_ngram_size=3, repetition_penalty=1.3)
            if True in questions
            else search
        )
        return [
            Submit(request, tenant, strict if without_repeats else search, sentences)
            for without_repeats, sentences in questions.items()
        ]

    def apply(self, updates: list[Update]) -> list[int]:
        """Returns the indices of the documents that may have grown."""
        changed = {}
        for _, number, tokens, outcome in updates:
            index, segment = self._segments[number]
            changed[index] = True
            self._output_tokens += len(tokens) if self._asked[number] else 0
            segment.tokens += tokens
            if outcome is None:
                segment.settle()
                continue
            self._account(self._asked[number], outcome)
            reached_limit = outcome.finish_reason == "length"
            answer = Answer(
                segment.tokens, reached_limit, outcome.alignment, outcome.scores, segment.text
            )
            self._note(number, segment.advance(answer))
        return list(changed)

    def deltas(self, indices: Sequence[int]) -> list[Delta]:
        """Plain text arrives as it settles, and markup once it is rendered."""
        if not self._streamed:
            return []
        documents = ((index, self.documents[index]) for index in indices)
        texts = (
            (index, document.passages[0].take_delta() if document.is_plain else document.text)
            for index, document in documents
            if document.is_plain or not document.unfinished
        )
        return [Delta(index=index, text=text) for index, text in texts if text]

    def reply(self) -> Reply:
        def milliseconds(seconds: float) -> float:
            return round(seconds * 1000, 2) if math.isfinite(seconds) else 0.0

        return Reply(
            translations=[document.translation() for document in self.documents],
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

    def _note(self, number: int, ask: Ask | None) -> None:
        if ask is None:
            self.unfinished -= 1
            self.documents[self._segments[number][0]].unfinished -= 1
            return
        self._asked[number] = 0 if ask.rivals else len(ask.ids)  # Scoring is no usage.
        source, limit = array("i", ask.ids).tobytes(), self._direction.token_limit(len(ask.ids))
        streamed = self._streamed and ask.live is not None
        question = Sentence(
            number, source, 1 if ask.rivals else limit, streamed, ask.aligned, ask.rivals
        )
        self._questions.setdefault(ask.without_repeats, []).append(question)

    def _account(self, source_tokens: int, outcome: Outcome) -> None:
        self._input_tokens += source_tokens
        self._cached_tokens += source_tokens if outcome.cached else 0
        self._encode_seconds += outcome.encode_seconds
        self._admitted_at = min(self._admitted_at, outcome.admitted_at)
        self._first_token_at = min(self._first_token_at, outcome.first_token_at)

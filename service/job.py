"""One request on its way: its documents, and the account that becomes `usage` and `timing`."""

import math
import time
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from dragoman.model.spec import SearchOptions
from dragoman.service.engine.messages import Outcome, Sentence, Update
from dragoman.service.schema import Delta, Options, Reply, Timing, Token, Usage
from dragoman.service.served import ServedModel
from dragoman.service.text.asking import Answer, Ask
from dragoman.service.text.document import Document, check_sentences
from dragoman.service.text.segment import Segment

Questions = dict[tuple[ServedModel, SearchOptions], list[Sentence]]


def question(number: int, ask: Ask, seed: int | None = None) -> Sentence:
    opening = ask.opening
    return Sentence(
        number,
        array("i", ask.ids).tobytes(),
        ask.direction.token_limit(len(ask.ids), len(opening.tokens) - 1),
        ask.live is not None,
        opening,
        ask.aligned,
        ask.scored,
        ask.ranked,
        seed,
        ask.targets,
    )


class Job:
    def __init__(self, options: Options, streamed: bool, arrived_at: float) -> None:
        self.documents: list[Document] = []
        self.arrived_at = arrived_at
        self.unfinished = 0
        self.streamed = streamed
        self.usage: dict[ServedModel, Counter[str]] = defaultdict(Counter)  # By `Usage`'s fields.
        self._options = options
        self._segments: list[tuple[int, Segment]] = []  # With the index of each one's document.
        self._questions: Questions = defaultdict(list)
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
        for index, document in enumerate(self.documents):
            for passage in document.passages:
                for segment in passage.segments:
                    passage.start(segment, "" if document.segments else self._options.target_prefix)
                    document.segments.append(segment)
                    self._segments.append((index, segment))
                    self._note(len(self._segments) - 1)
                    yield

    def take_questions(self) -> Questions:
        questions, self._questions = self._questions, defaultdict(list)
        self._submitted_at = min(self._submitted_at, time.monotonic())
        return questions

    def apply(self, updates: list[Update]) -> list[int]:
        """Returns the indices of the documents that may have grown."""
        changed = {}
        for _, number, tokens, log_probabilities, outcome in updates:
            index, segment = self._segments[number]
            changed[index] = True
            segment.tokens += tokens
            segment.log_probabilities += log_probabilities
            if outcome is None:
                segment.settle()
                continue
            self._account(segment, outcome)
            sent = "" if segment.finished else segment.text
            segment.advance(Answer(segment.tokens, segment.log_probabilities, outcome, sent))
            self._note(number)
        return list(changed)

    def events(self, indices: Sequence[int]) -> list[Delta | Token]:
        """Plain text arrives as it settles, and markup once it is rendered."""
        events: list[Delta | Token] = []
        for index in indices if self.streamed else ():
            document = self.documents[index]
            for id_, piece, score in document.take_tokens() if self._options.tokens else ():
                events.append(Token(index=index, id=id_, token=piece, log_probability=score))
            if document.is_plain:
                text = document.passages[0].take_delta()
            else:
                text = "" if document.unfinished else document.text
            if text:
                events.append(Delta(index=index, text=text))
        return events

    def reply(self) -> Reply:
        def milliseconds(seconds: float) -> float:
            return round(seconds * 1000, 2) if math.isfinite(seconds) else 0.0

        return Reply(
            translations=[document.translation() for document in self.documents],
            usage=Usage(**sum(self.usage.values(), Counter[str]())),
            timing=Timing(
                queue_ms=milliseconds(self._admitted_at - self._submitted_at),
                encode_ms=milliseconds(self._encode_seconds),
                first_token_ms=milliseconds(self._first_token_at - self.arrived_at),
                total_ms=milliseconds(time.monotonic() - self.arrived_at),
            ),
        )

    def _note(self, number: int) -> None:
        index, segment = self._segments[number]
        if ask := segment.ask:
            asked = question(number, ask, self._options.seed)
            self._questions[ask.direction.model, ask.search].append(asked)
        else:
            self.unfinished -= 1
            self.documents[index].unfinished -= 1

    def _account(self, segment: Segment, outcome: Outcome) -> None:
        assert segment.ask is not None
        if not segment.ask.targets:  # Mending a capital is no usage.
            usage = self.usage[segment.ask.direction.model]
            usage["input_tokens"] += len(segment.ask.ids)
            usage["cached_input_tokens"] += len(segment.ask.ids) * outcome.cached
            usage["output_tokens"] += len(segment.tokens)
        self._encode_seconds += outcome.encode_seconds
        self._admitted_at = min(self._admitted_at, outcome.admitted_at)
        self._first_token_at = min(self._first_token_at, outcome.first_token_at)

"""Takes a request's sentences to the engine, and back to it for as long as they have queries."""

import math
from collections import defaultdict
from collections.abc import Iterator

from dragoman.model.search.query import Query
from dragoman.service.concurrency.slicing import Slices, Steps
from dragoman.service.engine.messages import Update
from dragoman.service.engine.request import EngineRequest
from dragoman.service.pipeline.document import Document
from dragoman.service.pipeline.limits import RequestLimits
from dragoman.service.pipeline.request import Request
from dragoman.service.pipeline.sentence import Sentence, SentenceSettings
from dragoman.service.text.glossary import Glossary

# A sentence under way can take a hundred times the memory of its text, so only this many
# characters are. That is thousands of sentences, which fill any batch.
WINDOW = 500_000


class Translating:
    def __init__(
        self, request: Request, limits: RequestLimits, engine: EngineRequest, max_beams: int
    ) -> None:
        self.is_done = False
        self._unfinished = limits.sentences
        self._request = request
        self._limits = limits
        self._engine = engine
        self._unstarted = self._start_each(max_beams)
        self._started: list[tuple[Document, Sentence]] = []  # By their numbers.
        # A raw text may yet be refused as too long, which a stream can do only before it starts.
        self._room = math.inf if request.options.format == "raw" else WINDOW
        self._queries: dict[str, dict[int, Query]] = defaultdict(dict)  # To submit, by model.
        self._waiting = 0  # Sentences whose query is with the engine, or about to be.
        self._changed = {d: None for d in request.documents if not d.unfinished}

    async def advance(self, slices: Slices) -> list[Document]:
        """Returns the documents that may have grown. The first call waits for nothing."""
        updates = await self._engine.receive() if self._waiting else []
        await slices.run(self._apply_and_start(updates))
        while self._queries:
            self._request.meter.note_submission()
            self._engine.submit(*self._queries.popitem())
        self.is_done = not self._unfinished
        changed, self._changed = self._changed, {}
        return list(changed)

    def _apply_and_start(self, updates: list[Update]) -> Steps[None]:
        for update in updates:
            self._apply(update)
            yield
        while self._room > 0 and (number := next(self._unstarted, None)) is not None:
            self._follow_up(number)
            yield

    def _start_each(self, max_beams: int) -> Iterator[int]:
        """Takes a sentence as far as its first query, and yields its number."""
        options, glossary = self._request.options, Glossary(self._request.options.glossary)
        for document in self._request.documents:
            is_live = self._request.stream is not None and document.template is None
            settings = SentenceSettings(
                document.routing.route, options, glossary, max_beams, is_live
            )
            prefix = options.target_prefix
            for passage in document.passages:
                for sentence in passage.sentences:
                    passage.start(sentence, settings, prefix)
                    prefix = ""
                    self._room -= sentence.length
                    self._waiting += 1
                    self._started.append((document, sentence))
                    yield len(self._started) - 1

    def _apply(self, update: Update) -> None:
        document, sentence = self._started[update.sentence]
        self._changed[document] = None
        sentence.tokens += update.tokens
        sentence.log_probabilities += update.log_probabilities
        if update.outcome is None:
            sentence.settle()
            return
        assert sentence.call is not None
        self._request.meter.add(sentence.call, len(sentence.tokens), update.outcome)
        sentence.answer(update.outcome)
        self._follow_up(update.sentence)

    def _follow_up(self, number: int) -> None:
        document, sentence = self._started[number]
        if call := sentence.call:
            self._queries[call.direction.model.name][number] = call.query
            return
        self._limits.count_result(sentence)
        self._room += sentence.length
        self._waiting -= 1
        self._unfinished -= 1
        document.unfinished -= 1
        self._changed[document] = None

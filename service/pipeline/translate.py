"""Takes a request's sentences to the engine, and back to it for as long as they have queries."""

import math
from collections import defaultdict

from dragoman.model.search.query import Query
from dragoman.service.concurrency import Slices, Steps
from dragoman.service.engine.client import EngineRequest
from dragoman.service.engine.messages import Update
from dragoman.service.languages.detection import Detector
from dragoman.service.languages.tags import language_of
from dragoman.service.pipeline.document import Document
from dragoman.service.pipeline.passage import SplitPassage
from dragoman.service.pipeline.request import Request
from dragoman.service.pipeline.sentence import Sentence, SentenceSettings
from dragoman.service.pipeline.split import RequestLimits
from dragoman.service.schema.results import Progress
from dragoman.service.text.splitting import Beginning, share_prefix

# A sentence under way can take a hundred times the memory of its text, so only this many
# characters are. That is thousands of sentences, which fill any batch.
WINDOW = 500_000
GUIDED_WINDOW = 50_000  # A guide from examples takes ten times as much again.
SUBMIT_EVERY = 64  # Sentences, so that the engine works while the rest are prepared.


class Translating:
    def __init__(
        self,
        request: Request,
        limits: RequestLimits,
        engine: EngineRequest,
        detector: Detector,
        max_beams: int,
    ) -> None:
        self.is_done = False
        self._unfinished = limits.sentences
        self._request = request
        self._limits = limits
        self._engine = engine
        self._detector = detector
        self._max_beams = max_beams
        self._beginnings: dict[Sentence, Beginning] = {}  # Of the document being started.
        self._unstarted = (
            (document, passage, sentence)
            for document in request.documents
            for passage in document.passages
            for sentence in passage.sentences
        )
        self._started: list[tuple[Document, Sentence]] = []  # By their numbers.
        # A raw text may yet be refused as too long, which a stream can do only before it starts.
        window = GUIDED_WINDOW if request.examples else WINDOW
        self._window = math.inf if request.options.format == "raw" else window
        self._characters = 0  # Of the sentences under way.
        self._queries: dict[str, dict[int, Query]] = defaultdict(dict)  # To submit, by model.
        # Since the last `advance`, as an ordered set. Some documents need no model.
        self._grown = {document: None for document in request.documents if not document.unfinished}

    @property
    def progress(self) -> Progress:
        total = self._limits.sentences
        return Progress(sentences_done=total - self._unfinished, sentences=total)

    async def advance(self, slices: Slices) -> list[Document]:
        """Waits for answers, if any are owed, and submits the queries that follow from them.
        Returns the documents that may have grown.
        """
        updates = await self._engine.receive() if self._started else []
        await slices.run(self._apply_and_start(updates))
        self.is_done = not self._unfinished
        grown, self._grown = self._grown, {}
        return list(grown)

    def _apply_and_start(self, updates: list[Update]) -> Steps[None]:
        for update in updates:
            self._apply(update)
            yield
        # Once for each sentence, however many updates have come for it.
        for number, update in {update.sentence: update for update in updates}.items():
            if update.outcome is None:
                self._started[number][1].settle()
                yield
        while self._characters < self._window and (unstarted := next(self._unstarted, None)):
            self._start(*unstarted)
            if len(self._started) % SUBMIT_EVERY == 0:
                self._submit()
            yield
        self._submit()

    def _start(self, document: Document, passage: SplitPassage, sentence: Sentence) -> None:
        options, route = self._request.options, document.routing.route
        wants_parts = self._request.stream is not None and not options.whole_sentences
        is_live = wants_parts and document.template is None
        settings = SentenceSettings(
            route,
            options,
            self._request.glossary,
            passage.syntaxes,
            passage.counter,
            self._detector,
            self._max_beams,
            is_live,
            self._request.examples.within(passage.context),
        )
        if options.target_prefix and sentence is document.sentences[0]:
            self._beginnings = _beginnings(document, options.target_prefix)
        if options.previous and sentence is document.sentences[0]:
            for one, shown in _beginnings(document, options.previous).items():
                one.previous = shown.text
        passage.start(sentence, settings, self._beginnings.get(sentence, Beginning()))
        self._characters += sentence.length
        self._started.append((document, sentence))
        self._follow_up(len(self._started) - 1)

    def _submit(self) -> None:
        while self._queries:
            self._request.meter.note_submission()
            self._engine.submit(*self._queries.popitem())

    def _apply(self, update: Update) -> None:
        document, sentence = self._started[update.sentence]
        self._grown[document] = None
        sentence.tokens += update.tokens
        sentence.log_probabilities += update.log_probabilities
        if update.outcome is None:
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
        self._request.meter.count_sentence(document.models[-1], sentence.warnings)
        self._characters -= sentence.length
        self._unfinished -= 1
        document.unfinished -= 1
        self._grown[document] = None


def _beginnings(document: Document, prefix: str) -> dict[Sentence, Beginning]:
    sources = (p.text[slice(*one.span)] for p in document.passages for one in p.sentences)
    language = language_of(document.routing.route.target)
    shared = share_prefix(prefix, sources, len(document.sentences), language)
    return dict(zip(document.sentences, shared, strict=False))

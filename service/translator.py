"""The one translator that every front end adapts. A REST reply is its stream, collected."""

import asyncio
import itertools
import logging
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from dataclasses import asdict
from functools import partial
from typing import TypeAlias

from dragoman.model.backends.options import MEGABYTE
from dragoman.service import scoring
from dragoman.service.catalogue import licence_of, open_models
from dragoman.service.detection import SAMPLE, SOURCE_LEAD, TARGET_LEAD, Detector
from dragoman.service.engine.client import EngineClient, Inbox
from dragoman.service.engine.messages import Failure, Load, Report, Submit, Update
from dragoman.service.errors import TranslationError
from dragoman.service.formats import MARKUP, File, renderer_of
from dragoman.service.job import Job, Questions, question
from dragoman.service.languages import language_of
from dragoman.service.metrics import Metrics, ModelMetrics
from dragoman.service.planning import Planner
from dragoman.service.routing import Router
from dragoman.service.schema import (
    Delta,
    Detection,
    ModelInfo,
    Notice,
    Options,
    Reply,
    Score,
    ScoreRequest,
    Token,
    TranslateRequest,
    listed,
)
from dragoman.service.settings import Settings
from dragoman.service.text.asking import Ask
from dragoman.service.text.document import Document, sample_of
from dragoman.service.text.protection import Glossary
from dragoman.service.text.rendering import Renderer
from dragoman.service.text.segment import Brief
from dragoman.service.yielding import Slices, in_background

log = logging.getLogger(__name__)

# What has settled in one step, and at the very end the reply.
Event: TypeAlias = list[Delta | Token] | Reply
# Plain texts, or the renderers of markup and files.
Texts: TypeAlias = Sequence[str | Renderer]

FAILURES = {
    "out_of_memory": "The server ran out of memory; try again, or send less at once.",
    "internal_error": "The engine failed; the server's log has the cause.",
    "not_ready": "The server is shutting down; send the request again.",
}


class AsyncTranslator:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self._engine = EngineClient(settings.engine_timeout, self._record)
        self._started = False
        self._slices = Slices()
        self._numbers = itertools.count()
        self._sentences = 0  # Of the requests in flight.

    async def start(self) -> None:
        """Downloads the models if need be, loads them and warms them up."""
        settings = self.settings
        models = await in_background(lambda: open_models(settings))
        self._indices = {model: index for index, model in enumerate(models)}
        self._model_metrics = [ModelMetrics(self.metrics, model.name) for model in models]
        folders, cache = [model.folder for model in models], settings.memory_cache_mb * MEGABYTE
        descriptions, self._detector = await asyncio.gather(
            self._engine.start(Load(folders, settings.backend_options(), cache)),
            in_background(Detector),
        )
        self.infos = [
            ModelInfo(
                name=model.name,
                family=model.checkpoint.family,
                licence=licence_of(model.choice.location),
                **asdict(description),
            )
            for model, description in zip(models, descriptions, strict=True)
        ]
        for notice in dict.fromkeys(notice for info in self.infos for notice in info.notices):
            log.warning(notice)
        self.router, self._started = Router(models, settings.max_beams), True

    async def close(self) -> None:
        await self._engine.close()

    def check_alive(self) -> None:
        if self._engine.dead:
            raise TranslationError("not_ready", "The engine has stopped; restart the server.")

    def check_ready(self) -> None:
        self.check_alive()
        if not self._started:
            raise TranslationError("not_ready", "The model is still loading; try again shortly.")

    async def translate(self, request: TranslateRequest, tenant: str = "") -> Reply:
        return await self.translate_texts(_texts_of(request), request, tenant)

    async def translate_file(
        self, file: File, options: Options, tenant: str = ""
    ) -> tuple[str, list[Notice]]:
        [translation] = (
            await self.translate_texts([renderer_of(file)], options, tenant)
        ).translations
        return translation.text, translation.warnings

    async def translate_texts(self, texts: Texts, options: Options, tenant: str) -> Reply:
        if options.tokens:
            raise TranslationError("invalid_request", "tokens applies only to a stream.")
        async with self._open(texts, options, tenant, streamed=False) as events:
            reply = await anext(events)
            assert isinstance(reply, Reply)
            return reply

    def stream(
        self, request: TranslateRequest, tenant: str = ""
    ) -> AbstractAsyncContextManager[AsyncIterator[Event]]:
        """A refusal is raised on entry, before any event. Leaving early frees the engine's rows."""
        return self._open(_texts_of(request), request, tenant, streamed=True)

    async def detect(self, texts: Sequence[str], count: int = 1) -> list[list[Detection]]:
        """Each text's likeliest languages."""
        self._check_texts(texts)
        leads = {language_of(found.code): TARGET_LEAD for found in self.router.languages}
        leads |= dict.fromkeys(map(language_of, self.router.targets), SOURCE_LEAD)
        unknown, found = [Detection(language="und", confidence=0)], list[list[Detection]]()
        ranked = (
            [*itertools.islice(self._detector.rank(text, leads), count)] or unknown
            for text in texts
        )
        await self._slices.run(map(found.append, ranked))
        return found

    async def score(self, request: ScoreRequest, tenant: str = "") -> list[Score]:
        self._check_texts(listed(request.text))
        arrived_at, asks, scores = time.monotonic(), list[Ask](), dict[int, Score]()
        options = Options(format="raw", **request.model_dump(exclude={"text", "translation"}))
        planner = Planner(self.router, self._detector, options)
        number, inbox = next(self._numbers), Inbox()
        counted = self._count_in(len(listed(request.text)))
        try:
            async with self._deadline(arrived_at):
                await self._slices.run(scoring.prepare(request, planner, asks))
            questions: Questions = defaultdict(list)
            for index, ask in enumerate(asks):
                questions[ask.direction.model, ask.search].append(question(index, ask))
            self._submit(questions, number, tenant, inbox)
            while len(scores) < len(asks):
                for _, index, _, _, outcome in await self._news(inbox, arrived_at):
                    assert outcome is not None
                    scores[index] = scoring.result(asks[index], outcome.scores[0])
        finally:
            self._sentences -= counted
            self._engine.release(number, cancel=len(scores) < len(asks))
        return [scores[index] for index in range(len(asks))]

    @asynccontextmanager
    async def _open(
        self, texts: Texts, options: Options, tenant: str, streamed: bool
    ) -> AsyncIterator[AsyncIterator[Event]]:
        self._check_texts(texts)
        self._count_in(0)  # A full server refuses before it parses anything.
        settings, number = self.settings, next(self._numbers)
        job, counted = Job(options, streamed), 0
        try:
            async with self._deadline(job.arrived_at):
                await self._plan(job, texts, options)
                limits = settings.max_markup_depth, settings.max_sentences
                marked = [document for document in job.documents if not document.is_plain]
                await _on_thread(marked, lambda document: document.collect(*limits))
                await self._slices.run(job.split(settings.max_sentences))
                counted = self._count_in(job.unfinished)
                await self._slices.run(job.start())
            async with aclosing(self._run(job, options, number, tenant)) as events:
                yield events
        finally:
            self._sentences -= counted
            self._engine.release(number, cancel=job.unfinished > 0)

    async def _plan(self, job: Job, texts: Texts, options: Options) -> None:
        """Gives the job a document for each text, with its route."""
        planner, glossary = (
            Planner(self.router, self._detector, options),
            Glossary(options.glossary),
        )
        samples = [text if isinstance(text, str) else "" for text in texts]
        if planner.detects and not all(isinstance(text, str) for text in texts):
            limits = planner.default.target, self.settings.max_markup_depth, SAMPLE
            samples = await asyncio.to_thread(
                lambda: [t if isinstance(t, str) else sample_of(t, *limits) for t in texts]
            )

        def add_documents() -> Iterator[None]:
            for index, (text, sample) in enumerate(zip(texts, samples, strict=True)):
                plan = planner.plan(sample, index)
                live = job.streamed and isinstance(text, str)
                brief = Brief(plan.route, options, glossary, self.settings.max_beams, live)
                job.documents.append(Document(text, brief, plan))
                yield

        await self._slices.run(add_documents())

    async def _run(
        self, job: Job, options: Options, number: int, tenant: str
    ) -> AsyncGenerator[Event, None]:
        inbox = Inbox()
        changed = [i for i, document in enumerate(job.documents) if not document.unfinished]
        depth = self.settings.max_markup_depth
        while True:
            self._submit(job.take_questions(), number, tenant, inbox)
            finished = (job.documents[i] for i in changed if not job.documents[i].unfinished)
            laborious = [d for d in finished if options.alternatives or not d.is_plain]
            await _on_thread(laborious, lambda document: document.render(depth))
            if events := job.events(changed):
                yield events
            if not job.unfinished:
                break
            changed = job.apply(await self._news(inbox, job.arrived_at))
        self._engine.release(number, cancel=False)
        reply = job.reply()
        for model, usage in job.usage.items():
            self._model_metrics[self._indices[model]].record_reply(reply.timing, usage)
        yield reply

    def _submit(self, questions: Questions, number: int, tenant: str, inbox: Inbox) -> None:
        for (model, search), sentences in questions.items():
            submit = Submit(number, tenant, search, sentences, self._indices[model])
            self._engine.submit(submit, inbox)

    async def _news(self, inbox: Inbox, arrived_at: float) -> list[Update]:
        async with self._deadline(arrived_at):
            news = await inbox.get()
        if isinstance(news, Failure):
            raise TranslationError(news.code, FAILURES[news.code])
        return news

    @asynccontextmanager
    async def _deadline(self, arrived_at: float) -> AsyncIterator[None]:
        seconds = self.settings.deadline
        if seconds is None:
            yield
            return
        try:
            left = arrived_at + seconds - time.monotonic()
            if left <= 0:
                raise TimeoutError
            async with asyncio.timeout(left):
                yield
        except TimeoutError:
            raise TranslationError(
                "deadline_exceeded", f"The request took over {seconds:g} seconds; send less."
            ) from None

    def _check_texts(self, texts: Texts) -> None:
        self.check_ready()
        if len(texts) > (limit := self.settings.max_texts):
            raise TranslationError("too_large", f"A request holds at most {limit} texts; split it.")

    def _count_in(self, sentences: int) -> int:
        room = self.settings.max_sentences_in_flight - self._sentences
        if self._sentences and max(sentences, 1) > room:
            raise TranslationError("overloaded", "Too many sentences are in flight; try again.")
        self._sentences += sentences
        return sentences

    def _record(self, report: Report) -> None:
        self._model_metrics[report.model].record_report(report)


def _texts_of(request: TranslateRequest) -> Texts:
    render = MARKUP.get(request.format)
    return [partial(render, text) for text in request.texts] if render else request.texts


async def _on_thread(documents: Sequence[Document], work: Callable[[Document], None]) -> None:
    """Parsers cannot be run in slices, so they get a thread."""
    if documents:
        await asyncio.to_thread(lambda: [*map(work, documents)])

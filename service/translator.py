"""The one translator that every front end adapts. A REST reply is its stream, collected."""

import asyncio
import itertools
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from dataclasses import asdict
from functools import partial
from typing import TypeAlias

from dragoman.model.backends.options import MEGABYTE
from dragoman.service.catalogue import licence_of, open_models
from dragoman.service.detection import SAMPLE, Detector, leads_for
from dragoman.service.engine.client import EngineClient
from dragoman.service.engine.messages import Load, Report
from dragoman.service.errors import TranslationError, too_many_texts
from dragoman.service.flight import Flight, Traffic
from dragoman.service.formats import MARKUP, File, renderer_of
from dragoman.service.job import Job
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
from dragoman.service.scoring import Scoring
from dragoman.service.settings import Settings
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


class AsyncTranslator:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self._engine = EngineClient(settings.engine_timeout, self._record)
        self._started = False
        self._slices = Slices()

    async def start(self) -> None:
        """Downloads the models if need be, loads them and warms them up."""
        settings = self.settings
        models = await in_background(lambda: open_models(settings))
        self._traffic = Traffic(self._engine, models, settings)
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
        leads = leads_for(self.router.targets, (one.code for one in self.router.languages))
        unknown, found = [Detection(language="und", confidence=0)], list[list[Detection]]()
        ranked = (
            [*itertools.islice(self._detector.rank(text, leads), count)] or unknown
            for text in texts
        )
        await self._slices.run(map(found.append, ranked))
        return found

    async def score(self, request: ScoreRequest, tenant: str = "") -> list[Score]:
        self._check_texts(listed(request.text))
        options = Options(format="raw", **request.model_dump(exclude={"text", "translation"}))
        scoring = Scoring(request, Planner(self.router, self._detector, options))
        with self._traffic.flight(tenant) as flight:
            flight.count_in(scoring.unfinished)
            async with flight.deadline():
                await self._slices.run(scoring.start())
            flight.submit(scoring.questions)
            while scoring.unfinished:
                scoring.apply(await flight.news())
            flight.land()
        return scoring.scores()

    @asynccontextmanager
    async def _open(
        self, texts: Texts, options: Options, tenant: str, streamed: bool
    ) -> AsyncIterator[AsyncIterator[Event]]:
        self._check_texts(texts)
        settings = self.settings
        with self._traffic.flight(tenant) as flight:
            job = Job(options, streamed, flight.arrived_at)
            async with flight.deadline():
                await self._plan(job, texts, options)
                limits = settings.max_markup_depth, settings.max_sentences
                marked = [document for document in job.documents if not document.is_plain]
                await _on_thread(marked, lambda document: document.collect(*limits))
                await self._slices.run(job.split(settings.max_sentences))
                flight.count_in(job.unfinished)
                await self._slices.run(job.start())
            async with aclosing(self._run(job, options, flight)) as events:
                yield events

    async def _plan(self, job: Job, texts: Texts, options: Options) -> None:
        """Gives the job a document for each text, with its route."""
        planner = Planner(self.router, self._detector, options)
        glossary = Glossary(options.glossary)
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

    async def _run(self, job: Job, options: Options, flight: Flight) -> AsyncGenerator[Event, None]:
        changed = [i for i, document in enumerate(job.documents) if not document.unfinished]
        depth = self.settings.max_markup_depth
        while True:
            flight.submit(job.take_questions())
            finished = (job.documents[i] for i in changed if not job.documents[i].unfinished)
            laborious = [d for d in finished if options.alternatives or not d.is_plain]
            await _on_thread(laborious, lambda document: document.render(depth))
            if events := job.events(changed):
                yield events
            if not job.unfinished:
                break
            changed = job.apply(await flight.news())
        flight.land()
        reply = job.reply()
        for model, usage in job.usage.items():
            self._model_metrics[self._traffic.indices[model]].record_reply(reply.timing, usage)
        yield reply

    def _check_texts(self, texts: Texts) -> None:
        self.check_ready()
        if len(texts) > (limit := self.settings.max_texts):
            raise too_many_texts(limit)

    def _record(self, report: Report) -> None:
        self._model_metrics[report.model].record_report(report)


def _texts_of(request: TranslateRequest) -> Texts:
    render = MARKUP.get(request.format)
    return [partial(render, text) for text in request.texts] if render else request.texts


async def _on_thread(documents: Sequence[Document], work: Callable[[Document], None]) -> None:
    """Parsers cannot be run in slices, so they get a thread."""
    if documents:
        await asyncio.to_thread(lambda: [*map(work, documents)])

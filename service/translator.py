"""The one translator that every front end adapts. A REST reply is its stream, collected."""

import asyncio
import itertools
import logging
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from dataclasses import asdict
from functools import partial
from typing import TypeAlias

from dragoman.model.backends.options import MEGABYTE
from dragoman.service.engine.client import EngineClient, Inbox
from dragoman.service.engine.messages import Failure, Load, Report
from dragoman.service.errors import TranslationError
from dragoman.service.formats import MARKUP, File, renderer_of
from dragoman.service.job import Job
from dragoman.service.metrics import Metrics, ModelMetrics
from dragoman.service.schema import Delta, ModelInfo, Notice, Options, Reply, TranslateRequest
from dragoman.service.served import ServedModel
from dragoman.service.settings import Settings
from dragoman.service.text.document import Document
from dragoman.service.text.rendering import Renderer
from dragoman.service.yielding import Slices, in_background

log = logging.getLogger(__name__)

# The deltas of one step, and at the very end the reply.
Event: TypeAlias = list[Delta] | Reply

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
        """Downloads the model if need be, loads it and warms it up."""
        settings = self.settings
        model = await in_background(
            lambda: ServedModel(settings.model[0], settings.hub(), settings.max_beams)
        )
        self._model_metrics = ModelMetrics(self.metrics.registry, model.name)
        load = Load(model.folder, settings.backend_options(), settings.memory_cache_mb * MEGABYTE)
        description = await self._engine.start(load)
        for notice in description.notices:
            log.warning(notice)
        self.info = ModelInfo(name=model.name, family=model.family, **asdict(description))
        self.model, self._started = model, True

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
        return await _collected(self.stream(request, tenant, streamed=False))

    async def translate_file(
        self, file: File, options: Options, tenant: str = ""
    ) -> tuple[str, list[Notice]]:
        reply = await _collected(self._open([("", renderer_of(file))], options, tenant, False))
        return reply.translations[0].text, reply.translations[0].warnings

    def stream(
        self, request: TranslateRequest, tenant: str = "", streamed: bool = True
    ) -> AbstractAsyncContextManager[AsyncIterator[Event]]:
        """A refusal is raised on entry, before any event. Leaving early frees the engine's rows."""
        render = MARKUP.get(request.format)
        texts = [(text, render and partial(render, text)) for text in request.texts]
        return self._open(texts, request, tenant, streamed)

    @asynccontextmanager
    async def _open(
        self,
        texts: Sequence[tuple[str, Renderer | None]],
        options: Options,
        tenant: str,
        streamed: bool,
    ) -> AsyncIterator[AsyncIterator[Event]]:
        self.check_ready()
        settings, number, direction = (
            self.settings,
            next(self._numbers),
            self.model.direction(options),
        )
        if len(texts) > settings.max_texts:
            raise TranslationError(
                "too_large", f"A request holds at most {settings.max_texts} texts; split it."
            )
        documents = [Document(text, renderer, direction, options) for text, renderer in texts]
        job, counted = Job(documents, direction, options, streamed), 0
        try:
            async with self._deadline(job):
                limits = settings.max_markup_depth, settings.max_sentences
                await self._on_markup(documents, lambda document: document.collect(*limits))
                await self._slices.run(job.split(settings.max_sentences))
                counted = self._count_in(job.unfinished)
                await self._slices.run(job.start())
            async with aclosing(self._run(job, number, tenant)) as events:
                yield events
        finally:
            self._sentences -= counted
            self._engine.release(number, cancel=job.unfinished > 0)

    async def _run(self, job: Job, number: int, tenant: str) -> AsyncGenerator[Event, None]:
        inbox: Inbox = asyncio.Queue()
        changed = [i for i, document in enumerate(job.documents) if not document.unfinished]
        depth = self.settings.max_markup_depth
        while True:
            for submit in job.take_submits(number, tenant):
                self._engine.submit(submit, inbox)
            finished = [job.documents[i] for i in changed if not job.documents[i].unfinished]
            await self._on_markup(finished, lambda document: document.render(depth))
            if deltas := job.deltas(changed):
                yield deltas
            if not job.unfinished:
                break
            async with self._deadline(job):
                news = await inbox.get()
            if isinstance(news, Failure):
                raise TranslationError(news.code, FAILURES[news.code])
            changed = job.apply(news)
        self._engine.release(number, cancel=False)
        reply = job.reply()
        self._model_metrics.record_reply(reply)
        yield reply

    async def _on_markup(
        self, documents: Sequence[Document], work: Callable[[Document], None]
    ) -> None:
        """Parsers cannot be run in slices, so they get a thread."""
        if marked := [document for document in documents if not document.is_plain]:
            await asyncio.to_thread(lambda: [*map(work, marked)])

    @asynccontextmanager
    async def _deadline(self, job: Job) -> AsyncIterator[None]:
        seconds = self.settings.deadline
        if seconds is None:
            yield
            return
        try:
            left = job.arrived_at + seconds - time.monotonic()
            if left <= 0:
                raise TimeoutError
            async with asyncio.timeout(left):
                yield
        except TimeoutError:
            raise TranslationError(
                "deadline_exceeded", f"The request took over {seconds:g} seconds; send less."
            ) from None

    def _count_in(self, sentences: int) -> int:
        if self._sentences and self._sentences + sentences > self.settings.max_sentences_in_flight:
            raise TranslationError("overloaded", "Too many sentences are in flight; try again.")
        self._sentences += sentences
        return sentences

    def _record(self, report: Report) -> None:
        self._model_metrics.record_report(report)


async def _collected(stream: AbstractAsyncContextManager[AsyncIterator[Event]]) -> Reply:
    async with stream as events:
        reply = await anext(events)
        assert isinstance(reply, Reply)
        return reply

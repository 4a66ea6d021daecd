"""The one translator that every front end adapts. A REST reply is its stream, collected."""

import asyncio
import itertools
import logging
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import asdict
from typing import TypeAlias

from dragoman.model.backends.options import MEGABYTE
from dragoman.service.engine.client import EngineClient, Inbox
from dragoman.service.engine.messages import Failure, Load, Report, Submit
from dragoman.service.errors import TranslationError
from dragoman.service.job import Job
from dragoman.service.metrics import Metrics, ModelMetrics
from dragoman.service.schema import Delta, ModelInfo, Reply, TranslateRequest
from dragoman.service.served import ServedModel
from dragoman.service.settings import Settings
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
        async with self.stream(request, tenant, streamed=False) as events:
            reply = await anext(events)
            assert isinstance(reply, Reply)
            return reply

    @asynccontextmanager
    async def stream(
        self, request: TranslateRequest, tenant: str = "", streamed: bool = True
    ) -> AsyncIterator[AsyncIterator[Event]]:
        """A refusal is raised on entry, before any event. Leaving early frees the engine's rows."""
        self.check_ready()
        settings, number = self.settings, next(self._numbers)
        job = Job(request, self.model.direction(request), streamed)
        if len(request.texts) > settings.max_texts:
            raise TranslationError(
                "too_large", f"A request holds at most {settings.max_texts} texts; split it."
            )
        counted = 0
        try:
            async with self._deadline(job):
                await self._slices.run(job.split(settings.max_sentences))
                counted = self._count_in(job.unfinished)
                await self._slices.run(job.tokenize(settings.max_sentences))
            async with aclosing(self._run(job, number, tenant)) as events:
                yield events
        finally:
            self._sentences -= counted
            self._engine.release(number, cancel=job.unfinished > 0)

    async def _run(self, job: Job, number: int, tenant: str) -> AsyncGenerator[Event, None]:
        inbox: Inbox = asyncio.Queue()
        if job.unfinished:
            submit = Submit(number, tenant, job.direction.search, job.take_sentences())
            self._engine.submit(submit, inbox)
        deltas = job.first_deltas()
        while True:
            if deltas:
                yield deltas
            if not job.unfinished:
                break
            async with self._deadline(job):
                news = await inbox.get()
            if isinstance(news, Failure):
                raise TranslationError(news.code, FAILURES[news.code])
            deltas = job.apply(news)
        self._engine.release(number, cancel=False)
        reply = job.reply()
        self._model_metrics.record_reply(reply)
        yield reply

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

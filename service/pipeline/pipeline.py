"""The one way to translate, which every front end adapts. `Pipeline._run` leads each request."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

from dragoman.service.concurrency.slicing import Slices, in_background
from dragoman.service.engine.messages import Report
from dragoman.service.engine.supervisor import EngineSupervisor
from dragoman.service.errors import TranslationError
from dragoman.service.formats.format import File
from dragoman.service.formats.skeleton import TagRules
from dragoman.service.formats.table import source_of
from dragoman.service.languages.detection import Detector
from dragoman.service.pipeline.admit import Admission
from dragoman.service.pipeline.detect import detect
from dragoman.service.pipeline.parse import parse
from dragoman.service.pipeline.reply import build_reply
from dragoman.service.pipeline.request import Request, inputs_of
from dragoman.service.pipeline.route import RouteFinder, route
from dragoman.service.pipeline.score import Scoring
from dragoman.service.pipeline.split import split
from dragoman.service.pipeline.stream import Event, Stream
from dragoman.service.pipeline.translate import Translating
from dragoman.service.pipeline.workers import DocumentWorkers
from dragoman.service.pipeline.write import write
from dragoman.service.registry.catalogue import open_models
from dragoman.service.registry.registry import Registry
from dragoman.service.schema import (
    Detection,
    Notice,
    Options,
    Reply,
    Score,
    ScoreRequest,
    TranslateRequest,
    listed,
)
from dragoman.service.settings import Settings
from dragoman.service.telemetry.metrics import Metrics

SHUTTING_DOWN = "The translator is shutting down; send the request again."


class _Loaded(NamedTuple):
    """What exists once the models are loaded."""

    registry: Registry
    detector: Detector
    admission: Admission


class Pipeline:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self.slices = Slices()
        self._engine = EngineSupervisor(
            settings.engine_timeout, self._record_report, self.metrics.engine_restarts.inc
        )
        self._workers = DocumentWorkers(settings, self.slices)
        self._loaded: _Loaded | None = None
        self._is_closed = False

    async def _run(self, request: Request) -> Reply:
        """A deadline, a hang-up or `close` cancels this wherever it is."""
        settings, slices = self.settings, self.slices
        registry, detector, admission = self._when_ready()

        # Admit. A full server and a pair that is not served are refused before any work.
        admission.check_room()
        with admission.admit(len(request.inputs), request.tenant) as permit:
            routes = RouteFinder(registry.router, detector, request.options)

            await parse(request, routes, self._workers)
            await slices.run(route(request.documents, routes))
            limits = await slices.run(split(request, settings.max_sentences))
            await admission.reserve(permit, limits.sentences, request.models)

            # Translate, and write each document as soon as it is whole.
            translating = Translating(request, limits, permit.engine, settings.max_beams)
            while not translating.is_done:
                grown = await translating.advance(slices)
                await write(grown, request.options, self._workers, slices)
                if request.stream:
                    request.stream.add(grown)

            reply = await slices.run(build_reply(request))
            for model, usage in request.meter.by_model.items():
                self.metrics.of_model(model).record_reply(reply.timing, usage)
            if request.stream:  # What is unread takes memory, so it stays in flight.
                permit.lift_deadline()
                await request.stream.finish(reply)
            return reply

    async def translate(
        self, request: TranslateRequest, tenant: str = "", tag_rules: TagRules | None = None
    ) -> Reply:
        if request.tokens:
            raise TranslationError("invalid_request", "tokens applies only to a stream.")
        return await self._run(Request(inputs_of(request, tag_rules), request, tenant))

    async def translate_file(
        self, file: File, options: Options, tenant: str = "", glossary_file: bytes | None = None
    ) -> tuple[bytes, list[Notice]]:
        request = Request([source_of(file)], options, tenant, glossary_file)
        reply = await self._run(request)
        content = request.documents[0].content
        assert isinstance(content, bytes)
        return content, reply.translations[0].warnings

    @asynccontextmanager
    async def stream(
        self, request: TranslateRequest, tenant: str = ""
    ) -> AsyncIterator[AsyncIterator[Event]]:
        """A refusal is raised on entry, before any event. Leaving early stops the work."""
        stream = Stream(request.tokens)

        async def run() -> None:
            try:
                await self._run(Request(inputs_of(request, None), request, tenant, stream=stream))
            except Exception as error:
                stream.fail(error)

        running = asyncio.create_task(run())
        try:
            await stream.started()
            yield stream
        finally:
            running.cancel()

    async def detect(self, texts: Sequence[str], count: int = 1) -> list[list[Detection]]:
        registry, detector, admission = self._when_loaded()
        with admission.admit(len(texts), tenant=""):
            return await self.slices.run(detect(texts, count, detector, registry.router))

    async def score(self, request: ScoreRequest, tenant: str = "") -> list[Score]:
        options = Options(format="raw", **request.model_dump(exclude={"text", "translation"}))
        registry, detector, admission = self._when_ready()
        with admission.admit(len(listed(request.text)), tenant) as permit:
            scoring = Scoring(request, RouteFinder(registry.router, detector, options))
            queries = await self.slices.run(scoring.queries())
            await admission.reserve(permit, scoring.unfinished, queries.keys())
            for model, own in queries.items():
                permit.engine.submit(model, own)
            while scoring.unfinished:
                await self.slices.run(scoring.apply(await permit.engine.receive()))
            return scoring.scores()

    async def start(self) -> None:
        """Downloads the models if need be, loads them and warms them up."""
        models = await in_background(lambda: open_models(self.settings))
        for model in models:
            self.metrics.of_model(model.name)  # So that its series start at zero.
        registry = Registry(models, self._engine, self.settings)
        await self._engine.start()
        _, detector = await asyncio.gather(registry.load_all(), in_background(Detector))
        self._engine.supervise()
        self._loaded = _Loaded(registry, detector, Admission(self._engine, registry, self.settings))

    async def close(self) -> None:
        """Requests in flight end with `not_ready`."""
        self._is_closed = True
        if self._loaded is not None:
            await self._loaded.admission.cancel_all(TranslationError("not_ready", SHUTTING_DOWN))
        await self._workers.close()
        await self._engine.close()

    @property
    def registry(self) -> Registry:
        """Raises `not_ready` until the models are loaded."""
        return self._when_loaded().registry

    def check_healthy(self) -> None:
        if self._engine.is_beyond_repair:
            raise TranslationError("not_ready", "The engine keeps stopping; the log has the cause.")

    def check_ready(self) -> None:
        self._when_ready()

    def _when_loaded(self) -> _Loaded:
        if self._is_closed:
            raise TranslationError("not_ready", SHUTTING_DOWN)
        if self._loaded is None:
            raise TranslationError("not_ready", "The model is still loading; try again shortly.")
        return self._loaded

    def _when_ready(self) -> _Loaded:
        loaded = self._when_loaded()
        if not self._engine.is_running:
            message = "The engine is being started again; try again shortly."
            raise TranslationError("not_ready", message)
        return loaded

    def _record_report(self, report: Report) -> None:
        self.metrics.of_model(report.model).record_report(report)

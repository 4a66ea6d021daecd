"""The one way to translate, which every front end adapts. `Pipeline._run` leads each request."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

from dragoman.service.concurrency import Slices, in_background
from dragoman.service.errors import TranslationError
from dragoman.service.formats.format import File
from dragoman.service.formats.skeleton import TagRules
from dragoman.service.languages.detection import Detector
from dragoman.service.pipeline.admit import Admission, Permit
from dragoman.service.pipeline.detect import detect
from dragoman.service.pipeline.document import Document
from dragoman.service.pipeline.glossaries import StoredGlossaries
from dragoman.service.pipeline.opening import ModelOpener
from dragoman.service.pipeline.parse import parse
from dragoman.service.pipeline.reply import build_file_reply, build_reply
from dragoman.service.pipeline.request import Request, Upload, file_request, inputs_of
from dragoman.service.pipeline.route import RouteFinder, route
from dragoman.service.pipeline.score import Scoring
from dragoman.service.pipeline.split import split
from dragoman.service.pipeline.stream import Event, Stream
from dragoman.service.pipeline.translate import Translating
from dragoman.service.pipeline.workers import SMALL_DOCUMENT, DocumentWorkers
from dragoman.service.pipeline.write import write
from dragoman.service.registry.router import Router
from dragoman.service.schema.requests import Options, ScoreRequest, TranslateRequest, listed
from dragoman.service.schema.results import Detection, FileReply, ModelInfo, Progress, Reply, Score
from dragoman.service.settings import Settings
from dragoman.service.store.store import Store
from dragoman.service.telemetry.metrics import Latencies
from dragoman.service.telemetry.tracing import span
from dragoman.service.tenants.account import Account, Caller
from dragoman.service.tenants.coordinator import Coordinator
from dragoman.service.tenants.link import Link, LocalLink

SHUTTING_DOWN = "The translator is shutting down; send the request again."


class _Loaded(NamedTuple):
    """What exists once the models are loaded."""

    router: Router
    detector: Detector
    opener: ModelOpener


class Pipeline:
    def __init__(
        self, settings: Settings, link: Link | None = None, store: Store | None = None
    ) -> None:
        """Without a `link`, it has a coordinator and an engine of its own."""
        self.settings = settings
        self.link = link or LocalLink(Coordinator(settings))
        self.store = store or Store(settings.database)
        self.slices = Slices()
        self._glossaries = StoredGlossaries(self.store)
        self._admission = Admission(self.link, settings)
        self._workers = DocumentWorkers(settings, self.slices)
        self._loaded: _Loaded | None = None
        self._is_closed = False

    async def _run(self, request: Request) -> Reply:
        """A deadline, a hang-up or `close` cancels this wherever it is."""
        settings, slices = self.settings, self.slices
        _, detector, opener = self._when_loaded()

        with self._admission.admit(len(request.inputs), request.caller) as permit:
            with span("admit"):
                routes = await self._admit(request)
            with span("parse"):
                await parse(request, routes, self._workers.for_tenant(request.caller.tenant))
            with span("route"):
                await slices.run(route(request.documents, routes))
            with span("split"):
                limits = await slices.run(split(request, settings.max_sentences))
            with span("reserve"):
                await permit.reserve(limits.sentences, request.characters, models := request.models)
                await opener.open(models)
            with span("translate"):
                translating = Translating(request, limits, permit, detector, settings.max_beams)
                last = await self._translate(request, translating, permit)
            with span("write"):
                await self._write(request, last)
                reply = await slices.run(build_reply(request))

            permit.count_usage()
            self._record(request, reply)
            if request.stream:  # What is unread takes memory, so it stays in flight.
                permit.lift_deadline()
                await request.stream.finish(reply)
            return reply

    async def _admit(self, request: Request) -> RouteFinder:
        """An unknown glossary or pair and a full server are refused before any real work."""
        router, detector, _ = self._when_loaded()
        options, chosen = await self._glossaries.choose(request.options, request.caller.tenant)
        if self.settings.beam_size and not (options.beam_size or options.samples):
            options = options.model_copy(update={"beam_size": self.settings.beam_size})
        request.options, routes = options, RouteFinder(router, detector, options)
        if request.size > SMALL_DOCUMENT:
            await self.link.ask(Account.check_room, request.caller, 1)
        is_pivoted = len(routes.default.legs) > 1
        request.glossaries = [await self._glossaries.compile(one, is_pivoted) for one in chosen]
        return routes

    async def _translate(
        self, request: Request, translating: Translating, permit: Permit
    ) -> list[Document]:
        """Writes each document as soon as it is whole, but returns the last ones unwritten."""
        while True:
            if request.on_progress:
                request.on_progress(translating.progress)
            grown = await translating.advance(self.slices)
            if translating.is_done:
                return grown
            await self._write(request, grown)
            if request.stream:  # Its client can have nearly all of it, and then leave.
                permit.count_usage()

    async def _write(self, request: Request, documents: list[Document]) -> None:
        workers = self._workers.for_tenant(request.caller.tenant)
        await write(documents, request.options, workers, self.slices)
        if request.stream:
            request.stream.add(documents)

    async def translate(
        self, request: TranslateRequest, tenant: str = "", tag_rules: TagRules | None = None
    ) -> Reply:
        if request.tokens:
            raise TranslationError("invalid_request", "tokens applies only to a stream.")
        return await self._run(Request(inputs_of(request, tag_rules), request, Caller(tenant)))

    async def translate_file(
        self,
        file: File,
        options: Options,
        tenant: str = "",
        glossary_file: bytes | None = None,
        on_progress: Callable[[Progress], None] | None = None,
    ) -> FileReply:
        request = file_request(Upload(file, options, glossary_file), Caller(tenant), on_progress)
        return await self.run_file(request)

    async def run_file(self, request: Request) -> FileReply:
        return await self.slices.run(build_file_reply(request, await self._run(request)))

    async def check_job(self, upload: Upload, tenant: str) -> None:
        """Refuses what is sure to fail, as far as that shows without parsing."""
        await self._admit(file_request(upload, Caller(tenant, is_job=True), None))
        await self.link.ask(Account.check_quota, tenant, 1)

    @asynccontextmanager
    async def stream(
        self, request: TranslateRequest, tenant: str = ""
    ) -> AsyncIterator[AsyncIterator[Event]]:
        """A refusal is raised on entry, before any event. Leaving early stops the work."""
        stream = Stream(request.tokens)

        async def run() -> None:
            try:
                inputs = inputs_of(request, None)
                await self._run(Request(inputs, request, Caller(tenant), stream=stream))
            except Exception as error:
                stream.fail(error)

        running = asyncio.create_task(run())
        try:
            await stream.started()
            yield stream
        finally:
            running.cancel()

    async def detect(
        self, texts: Sequence[str], count: int = 1, tenant: str = ""
    ) -> list[list[Detection]]:
        """It counts as a request of no characters."""
        router, detector, _ = self._when_loaded()
        with self._admission.admit(len(texts), Caller(tenant)) as permit:
            found = await self.slices.run(detect(texts, count, detector, router))
            permit.count_usage()
            return found

    async def score(self, request: ScoreRequest, tenant: str = "") -> list[Score]:
        options = Options(format="raw", **request.model_dump(exclude={"text", "translation"}))
        router, detector, opener = self._when_loaded()
        texts = listed(request.text)
        with self._admission.admit(len(texts), Caller(tenant)) as permit:
            scoring = Scoring(request, RouteFinder(router, detector, options))
            models = await self.slices.run(scoring.route())
            await permit.reserve(scoring.unfinished, sum(map(len, texts)), models)
            await opener.open(models)
            queries = await self.slices.run(scoring.queries())
            for model, own in queries.items():
                permit.submit(model, own)
            while scoring.unfinished:
                await self.slices.run(scoring.apply(await permit.receive()))
            permit.count_usage()
            return scoring.scores()

    async def start(self) -> None:
        models, detector = await asyncio.gather(self.link.start(), in_background(Detector))
        self._loaded = _Loaded(
            Router(models, self.settings.max_beams), detector, ModelOpener(self.link, models)
        )

    async def end_requests(self) -> None:
        """Those in flight, and all later ones, get `not_ready`."""
        self._is_closed = True
        await self._admission.cancel_all(TranslationError("not_ready", SHUTTING_DOWN))

    async def close(self) -> None:
        await self.end_requests()
        await self._workers.close()
        await self.link.close()
        self.store.close()

    @property
    def router(self) -> Router:
        """Raises `not_ready` until the models are loaded."""
        return self._when_loaded().router

    async def describe_models(self) -> list[ModelInfo]:
        self._when_loaded()
        return await self.link.ask(Account.describe_models)

    async def check_ready(self) -> None:
        self._when_loaded()
        await self.link.ask(Account.check_ready)

    def _when_loaded(self) -> _Loaded:
        if self._is_closed:
            raise TranslationError("not_ready", SHUTTING_DOWN)
        if self._loaded is None:
            raise TranslationError("not_ready", "The model is still loading; try again shortly.")
        return self._loaded

    def _record(self, request: Request, reply: Reply) -> None:
        timing = reply.timing
        latencies = Latencies(timing.total_ms, timing.first_token_ms, timing.queue_ms)
        for model, usage in request.meter.by_model.items():
            warnings = dict(request.meter.warnings[model])
            self.link.tell(Account.record_reply, model, latencies, dict(usage), warnings)

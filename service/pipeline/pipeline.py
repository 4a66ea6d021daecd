"""The one way to translate, which every front end adapts. `Pipeline._run` leads each request."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Sequence
from contextlib import (
    AbstractContextManager,
    asynccontextmanager,
    closing,
    contextmanager,
    nullcontext,
)
from dataclasses import replace

from dragoman.model.backends.options import MEGABYTE
from dragoman.service.concurrency import Cancellation, Slices, in_background
from dragoman.service.core import CheckReady, Core, CoreAccess, DescribeModels
from dragoman.service.engine.client import EngineClient, EngineRequest
from dragoman.service.errors import TranslationError, too_many_texts
from dragoman.service.formats.format import File
from dragoman.service.formats.skeleton import TagRules
from dragoman.service.languages.detection import Detector
from dragoman.service.pipeline.document import Document
from dragoman.service.pipeline.glossaries import StoredGlossaries
from dragoman.service.pipeline.lineup import LineupFollower, OpenLineup
from dragoman.service.pipeline.memories import TranslationMemories
from dragoman.service.pipeline.parse import SMALL_DOCUMENT, DocumentWorkers, parse
from dragoman.service.pipeline.partial import parse_partly, set_aside_overlong
from dragoman.service.pipeline.reply import build_file_reply, build_reply
from dragoman.service.pipeline.reporting import report_reply, report_work
from dragoman.service.pipeline.request import Request, Upload, file_request, text_request
from dragoman.service.pipeline.route import RouteFinder, detect, route
from dragoman.service.pipeline.score import Scoring
from dragoman.service.pipeline.split import RequestLimits, split
from dragoman.service.pipeline.stream import Event, Stream
from dragoman.service.pipeline.translate import Translating
from dragoman.service.pipeline.write import write
from dragoman.service.registry.router import Router
from dragoman.service.schema.requests import Options, ScoreRequest, TranslateRequest, listed
from dragoman.service.schema.results import Detection, FileReply, ModelInfo, Progress, Reply, Score
from dragoman.service.settings import Settings
from dragoman.service.telemetry.tracing import span
from dragoman.service.tenants.limits import Caller, Permit, ServerLimits

SHUTTING_DOWN = "The translator is shutting down; send the request again."


class Pipeline:
    def __init__(self, settings: Settings, core: CoreAccess | None = None) -> None:
        """Without a server's `core`, it has one of its own."""
        self.settings = settings
        self.core = core or Core(settings)
        self.store = self.core.store
        self.limits = ServerLimits(settings, self.core.counters, self.core.keys)
        self.slices = Slices()
        self._engine = EngineClient(self.core.door, self.core.counters)
        self._glossaries = StoredGlossaries(self.store)
        self.memories = TranslationMemories(self.store, self.slices)
        self.workers = DocumentWorkers(settings, self.slices)
        self._running: set[Cancellation] = set()
        self._lineups = LineupFollower(self.core, settings.max_beams)
        self._detector: Detector | None = None  # Set once the models are loaded too.
        self._is_closed = False

    async def _run(self, request: Request, held: OpenLineup | None = None) -> Reply:
        """Leads a request through its phases. A hang-up or a deadline cancels it wherever it is."""
        slices, caller = self.slices, request.caller
        models = nullcontext(held) if held else self._holding_models()
        with models as lineup, Permit(self.limits, caller, request.whole) as permit:
            with self._cancellable(len(request.inputs), caller):
                with span("admit"):
                    routes = await self._admit(request, lineup.router)
                with span("parse"):
                    parsing = parse_partly if request.is_partial else parse
                    await parsing(request, routes, self.workers)
                with span("route"):
                    await slices.run(route(request, routes))
                with span("split"):
                    limits = await slices.run(split(request, self.settings.max_sentences))
                with span("reserve"):
                    await self._reserve(
                        permit, lineup, limits.sentences, request.characters, request.models
                    )
                    if request.is_partial and request.options.format == "raw":
                        limits.sentences -= await slices.run(set_aside_overlong(request))
                        permit.lower_characters(request.characters)
                report_work(
                    (document.routing.route for document in request.documents),
                    texts=len(request.inputs),
                    sentences=limits.sentences,
                    characters=permit.characters,
                )
                with span("translate"):
                    last = await self._translate(request, lineup, limits, permit)
                with span("write"):
                    await self._write(request, last)
                    reply = await slices.run(build_reply(request))
            permit.count_usage()
            report_reply(request, reply, lineup.models, self.core.counters)
            if request.stream:  # What is unread takes memory, so it stays in flight.
                with self._cancellable(0, caller, has_deadline=False):
                    await request.stream.finish(reply)
            return reply

    def _holding_models(self) -> AbstractContextManager[OpenLineup]:
        """Gives a request the present versions of the models, which no reload takes from it."""
        self._when_loaded()
        return self._lineups.holding()

    @contextmanager
    def _cancellable(self, texts: int, caller: Caller, has_deadline: bool = True) -> Iterator[None]:
        """Runs a block that a live request's deadline or `end_requests` ends with an error."""
        self._when_loaded()
        if texts > self.settings.max_texts:
            raise too_many_texts(self.settings.max_texts)
        cancellation, timer = Cancellation(), None
        if (seconds := self.settings.deadline) and has_deadline and not caller.is_job:
            message = f"The request took over {seconds:g} seconds; send less."
            timer = cancellation.cancel_after(
                seconds, TranslationError("deadline_exceeded", message)
            )
        self._running.add(cancellation)
        try:
            with cancellation:
                yield
        finally:
            self._running.remove(cancellation)
            if timer:
                timer.cancel()

    async def _admit(self, request: Request, router: Router) -> RouteFinder:
        """Finds what is stored, and refuses an unknown pair or a full server before real work."""
        detector = self._when_loaded()
        options, chosen = await self._glossaries.choose(request.options, request.caller.tenant)
        options, memory = await self.memories.choose(options, request.caller.tenant)
        if self.settings.beam_size and not (options.beam_size or options.samples):
            options = options.model_copy(update={"beam_size": self.settings.beam_size})
        request.options, routes = options, RouteFinder(router, detector, options)
        if request.size > SMALL_DOCUMENT:
            self._engine.check_running()
            if not request.caller.is_job:
                self.limits.sentences_of(request.caller).check(request.caller.tenant, 1)
        is_pivoted = len(routes.default.legs) > 1
        request.glossaries = [await self._glossaries.compile(one, is_pivoted) for one in chosen]
        request.memory = await self.memories.index_for(options, memory)
        return routes

    async def _reserve(
        self,
        permit: Permit,
        lineup: OpenLineup,
        sentences: int,
        characters: int,
        models: Collection[str],
    ) -> None:
        """Takes what the work needs, and waits for any model that is loaded on demand."""
        self._engine.check_running()
        keys = [lineup.keys[name] for name in models]
        await lineup.opener.open(keys, are_loaded=permit.take_work(sentences, characters, keys))

    async def _translate(
        self, request: Request, lineup: OpenLineup, limits: RequestLimits, permit: Permit
    ) -> list[Document]:
        """Translates all sentences. It writes each document once it is whole, but for the last."""
        detector, max_beams = self._when_loaded(), self.settings.max_beams
        with closing(self._open_engine(request.caller, lineup)) as engine:
            translating = Translating(request, limits, engine, detector, max_beams)
            while True:
                if request.on_progress:
                    request.on_progress(translating.progress)
                grown = await translating.advance(self.slices)
                if translating.is_done:
                    return grown
                await self._write(request, grown)
                if request.stream:  # Its client can have nearly all of it, and then leave.
                    permit.count_usage()

    def _open_engine(self, caller: Caller, lineup: OpenLineup) -> EngineRequest:
        return self._engine.open_request(caller.tenant, caller.is_job or caller.is_low, lineup.keys)

    async def _write(self, request: Request, documents: list[Document]) -> None:
        await write(documents, request, self.workers, self.slices)
        if request.stream:
            request.stream.add(documents)

    async def translate(
        self, request: TranslateRequest, tenant: str = "", tag_rules: TagRules | None = None
    ) -> Reply:
        if request.tokens:
            raise TranslationError("invalid_request", "tokens applies only to a stream.")
        return await self._run(text_request(request, tenant, tag_rules))

    async def translate_together(
        self, requests: Sequence[TranslateRequest], tenant: str = ""
    ) -> list[Reply]:
        """Translates requests in turn, within the limits of one. They count only if all succeed."""
        caller, texts = Caller(tenant), sum(len(one.texts) for one in requests)
        with (
            self._holding_models() as lineup,
            Permit(self.limits, caller) as whole,
            self._cancellable(texts, caller),
        ):
            size = sum(len(text) for one in requests for text in one.texts)
            if size > (megabytes := self.settings.max_body_mb) * MEGABYTE:
                message = f"A request's texts, once for each target, are at most {megabytes} MB."
                raise TranslationError("too_large", message)
            parts = [replace(text_request(one, tenant), whole=whole) for one in requests]
            for part in parts:  # What is sure to fail does so before any work.
                await self._admit(part, lineup.router)
            self.limits.quotas.check(tenant, size)
            replies = [await self._run(part, lineup) for part in parts]
            whole.count_usage()
            return replies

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
        await self._admit(file_request(upload, Caller(tenant, is_job=True), None), self.router)
        self.limits.quotas.check(tenant, 1)

    @asynccontextmanager
    async def stream(
        self, request: TranslateRequest, tenant: str = ""
    ) -> AsyncIterator[AsyncIterator[Event]]:
        """Gives a request's events. A refusal is raised on entry, and leaving stops the work."""
        stream = Stream(request.tokens)

        async def run() -> None:
            try:
                await self._run(text_request(request, tenant, stream=stream))
            except Exception as error:
                stream.fail(error)

        running = asyncio.create_task(run())
        try:
            await stream.started()
            yield stream
        finally:
            running.cancel()

    async def detect_languages(
        self, texts: Sequence[str], count: int = 1, tenant: str = ""
    ) -> list[list[Detection]]:
        """Returns each text's likeliest languages. It counts as a request, but uses no quota."""
        router, detector = self.router, self._when_loaded()
        with self._cancellable(len(texts), Caller(tenant)):
            found = await self.slices.run(detect(texts, count, detector, router))
        self.limits.quotas.count(tenant, 0)
        return found

    async def score(self, request: ScoreRequest, tenant: str = "") -> list[Score]:
        """Returns how likely the model finds each given translation."""
        options = Options(format="raw", **request.model_dump(exclude={"text", "translation"}))
        texts, caller = listed(request.text), Caller(tenant)
        with (
            self._holding_models() as lineup,
            Permit(self.limits, caller) as permit,
            self._cancellable(len(texts), caller),
        ):
            scoring = Scoring(request, RouteFinder(lineup.router, self._when_loaded(), options))
            models = await self.slices.run(scoring.route())
            await self._reserve(permit, lineup, scoring.unfinished, sum(map(len, texts)), models)
            report_work(scoring.routes, texts=len(texts), characters=permit.characters)
            queries = await self.slices.run(scoring.queries())
            with closing(self._open_engine(caller, lineup)) as engine:
                for model, own in queries.items():
                    engine.submit(model, own)
                while scoring.unfinished:
                    await self.slices.run(scoring.apply(await engine.receive()))
            permit.count_usage()
            return scoring.scores()

    async def start(self) -> None:
        _, self._detector = await asyncio.gather(self._lineups.start(), in_background(Detector))

    def follow_reloads(self) -> None:
        """Starts to take up the core's models, if a reload has changed them."""
        if self._detector is not None:
            self._lineups.follow()

    async def end_requests(self) -> None:
        """Fails those in flight and all later ones with `not_ready`, and waits for their end."""
        self._is_closed = True
        for cancellation in self._running:
            cancellation.cancel(TranslationError("not_ready", SHUTTING_DOWN))
        while self._running:
            await asyncio.sleep(0)

    async def close(self) -> None:
        await self.end_requests()
        self._lineups.close()
        await self.workers.close()
        self._engine.close()
        await self.core.close()

    @property
    def router(self) -> Router:
        """The router of the served models. It raises `not_ready` until they are loaded."""
        self._when_loaded()
        return self._lineups.current.router

    async def describe_models(self) -> list[ModelInfo]:
        self._when_loaded()
        return await self.core.ask(DescribeModels())

    async def check_ready(self) -> None:
        self._when_loaded()
        await self.core.ask(CheckReady())

    def _when_loaded(self) -> Detector:
        """Returns the detector, or raises `not_ready` unless requests can be served."""
        if self._is_closed:
            raise TranslationError("not_ready", SHUTTING_DOWN)
        if self._detector is None:
            raise TranslationError("not_ready", "The model is still loading; try again shortly.")
        return self._detector

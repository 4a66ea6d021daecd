"""Finds each document's route, detecting its language if need be, and opens its models."""

import asyncio
import gc
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from itertools import chain, islice

from dragoman.model.errors import ModelError
from dragoman.service.concurrency import Steps, in_background
from dragoman.service.core import CoreAccess, LoadModels
from dragoman.service.errors import TranslationError
from dragoman.service.languages.detection import Detector, is_unlike_english, leads_for, with_script
from dragoman.service.languages.tags import (
    code_of,
    language_of,
    name_of,
    named_language,
    names_variety,
)
from dragoman.service.pipeline.document import Document, Routing
from dragoman.service.pipeline.request import Request
from dragoman.service.registry.model_files import ModelFiles
from dragoman.service.registry.registry import unavailable
from dragoman.service.registry.routed import RoutedModel
from dragoman.service.registry.router import Route, Router, needs_no_model
from dragoman.service.registry.served import ServedModel
from dragoman.service.schema.requests import Options
from dragoman.service.schema.results import Detection, Notice
from dragoman.service.text.words import sample_of

SURE = 0.7  # Below this confidence a text is not refused, but translated with a warning.


class RouteFinder:
    """Finds one request's routes. What is wrong with the request as a whole is raised at once."""

    def __init__(self, router: Router, detector: Detector, options: Options) -> None:
        self._router = router = router.only(options.model)
        self._detector = detector
        self._options = options
        self._routes: dict[str, Route] = {}
        source, target = named_language(options.source), options.target
        self.named_source = code_of(source) if source else None
        self.detects = False
        if source is None:
            sources = router.sources_of(target)
            if not sources and code_of(target) not in router.targets:
                raise router.refusal(None, target)
            source = sources[0] if sources else target
            # With one candidate, raw text needs no look, nor can an unknown language be told.
            self.detects = len(sources) != 1 or (
                options.format != "raw" and detector.knows(language_of(source))
            )
            self._leads = leads_for(sources, [] if options.format == "raw" else [target])
            self._has_choice = len(sources) > 1
        self.default = self._route(source)
        # A plain zh leaves the script open, and each script may have a model of its own.
        self._reads_script = (
            bool(self.default.legs)
            and not names_variety(source)
            and code_of(source) in router.read_by_script
        )

    def find(self, passages: Iterable[str], index: int, stated: str | None = None) -> Routing:
        """Routes the request's text of this index, which may have `stated` its language."""
        if self.detects:
            routing = self._detect(passages, index, stated)
        elif self._reads_script:
            written = with_script(self.default.source, sample_of(passages))
            routing = Routing(self._route(written) if self._is_served(written) else self.default)
        else:
            routing = Routing(self.default)
        return routing._replace(doubt=routing.doubt or _rewording_notice(routing.route))

    def _detect(self, passages: Iterable[str], index: int, stated: str | None) -> Routing:
        found = self._detector.rank(sample := sample_of(passages), self._leads)
        if (best := next(found, None)) is None:
            return Routing(self.default)
        # Tools state English by default, so a text that is clearly in another language overrules.
        if (
            stated
            and (best.language == stated or best.confidence < SURE)
            and self._is_served(stated)
        ):
            return Routing(self._route(stated))
        served = next((one for one in chain([best], found) if self._is_served(one.language)), None)
        if served is None or (served is not best and best.confidence >= SURE):
            cause = self._router.refusal(best.language, self._options.target)
            name = name_of(best.language)
            seems = f"Text {index + 1} seems to be {name}; if not, give source (--from)."
            raise TranslationError(cause.code, f"{seems} {cause}")
        route = self._route(served.language)
        message = f"The text's language is unclear, and was taken for {name_of(route.source)}."
        # English words are looked up, so as the only source it needs no confidence beside that.
        is_only_english = route.legs and not self._has_choice and best.language == "en"
        if served is best and (is_only_english or best.confidence >= SURE):
            if rival := self._detector.rival_of(best, sample):
                message += f" It may be {name_of(rival)}."
            elif not is_unlike_english(best, sample):
                return Routing(route, best.confidence)
        return Routing(route, served.confidence, Notice(code="source_uncertain", message=message))

    def _is_served(self, source: str) -> bool:
        target = self._options.target
        return needs_no_model(source, self._options) or bool(self._router.legs(source, target))

    def _route(self, source: str) -> Route:
        if source not in self._routes:
            self._routes[source] = self._router.route(source, self._options)
        return self._routes[source]


def _rewording_notice(route: Route) -> Notice | None:
    """Warns where only the script was to change, but the text goes through English."""
    if len(route.legs) < 2 or language_of(route.source) != language_of(route.target):
        return None
    message = (
        f"{route.source} to {route.target} was translated through English, so the wording has "
        "changed with the script."
    )
    return Notice(code="reworded", message=message)


def route(request: Request, routes: RouteFinder) -> Steps[None]:
    """Gives each document its route. A partial request sets aside those that have none."""
    refusals = {}
    for document in request.documents:
        try:
            _route_document(document, routes)
        except TranslationError as error:
            if not request.is_partial:
                raise
            refusals[document.index] = error.with_traceback(None)
        yield
    request.set_aside(refusals)


def _route_document(document: Document, routes: RouteFinder) -> None:
    hints = document.hints
    texts = (passage.text for passage in document.passages)
    document.routing = routes.find(chain(texts, [hints.other_text]), document.index, hints.stated)
    required = document.required_source
    if required and required.language != (routes.named_source or document.routing.route.source):
        raise TranslationError("invalid_request", required.refusal)


UNDETERMINED = Detection(language="und", confidence=0)


def detect(
    texts: Sequence[str], count: int, detector: Detector, router: Router
) -> Steps[list[list[Detection]]]:
    """Returns each text's likeliest languages, for a client that asks only that."""
    leads = leads_for(router.targets, (language.code for language in router.languages))
    found = []
    for text in texts:
        found.append(list(islice(detector.rank(sample_of([text]), leads), count)) or [UNDETERMINED])
        yield
    return found


class ModelOpener:
    """Opens on-demand models' tokenizers in this process, and closes those of unloaded ones."""

    def __init__(self, core: CoreAccess, models: Sequence[RoutedModel]) -> None:
        self._core = core
        self._on_demand = {one.offer.key: one for one in models if one.offer.is_on_demand}
        self._one_at_a_time = asyncio.Lock()

    async def open(self, keys: Collection[str], are_loaded: bool) -> None:
        """Makes leased models ready for use, having the core load them unless it has."""
        if not are_loaded:
            await self._core.ask(LoadModels(keys))
        for key in keys:
            if (model := self._on_demand.get(key)) and model.opened is None:
                async with self._one_at_a_time:
                    if model.opened is None:
                        await self._open(model, await self._core.ask(LoadModels([key])))

    async def _open(self, model: RoutedModel, loaded: dict[str, ModelFiles]) -> None:
        unloaded = [m for key, m in self._on_demand.items() if m.opened and key not in loaded]
        for other in unloaded:
            other.close()
        if unloaded:
            gc.collect()  # Their caches are cycles, and each tokenizer takes some ten megabytes.
        files = loaded[model.offer.key]
        try:
            model.opened = await in_background(partial(ServedModel, model.offer.settings, files))
        except ModelError as error:
            raise unavailable(model.name, error, files.path) from None

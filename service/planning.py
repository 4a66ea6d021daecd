"""Finds each text's route, detecting its language where the request gives none."""

from itertools import chain
from typing import NamedTuple

from dragoman.service.detection import Detector, leads_for
from dragoman.service.errors import TranslationError
from dragoman.service.languages import code_of, language_of, name_of
from dragoman.service.routing import Route, Router, needs_no_model
from dragoman.service.schema import Notice, Options

SURE = 0.7  # Below this confidence a text is not refused, but translated with a warning.


class Plan(NamedTuple):
    route: Route
    confidence: float | None = None  # Of the detection, if there was one.
    doubt: Notice | None = None


class Planner:
    """For one request. What is wrong with the request as a whole is raised at once."""

    def __init__(self, router: Router, detector: Detector, options: Options) -> None:
        self._router = router = router.only(options.model)
        self._detector = detector
        self._options = options
        self._routes: dict[str, Route] = {}
        source, target = options.source or "auto", options.target
        self.detects = source.strip().lower() == "auto"
        if self.detects:
            if not (sources := router.sources_of(target)) and not self._serves_source(target):
                only, *others = router.targets
                raise router.refusal("Translation" if others else only, target)
            source = sources[0] if sources else target
            # With one candidate, raw text needs no look, nor can an unknown language be told.
            self.detects = len(sources) != 1 or (
                options.format != "raw" and detector.knows(language_of(source))
            )
            self._leads = leads_for(sources, [] if options.format == "raw" else [target])
            self._has_choice = len(sources) > 1
        self.default = self._route(source)

    def plan(self, text: str, index: int) -> Plan:
        found = self._detector.rank(text, self._leads) if self.detects else iter(())
        if (best := next(found, None)) is None:
            return Plan(self.default)
        served = next((one for one in chain([best], found) if self._is_served(one.language)), None)
        if served is None or (served is not best and best.confidence >= SURE):
            cause = self._router.refusal(best.language, self._options.target)
            seems = f"Text {index + 1} seems to be {name_of(best.language)}; if not, give source."
            raise TranslationError(cause.code, f"{seems} {cause}")
        route = self._route(served.language)
        is_only_way = route.directions and not self._has_choice
        if served is best and (is_only_way or best.confidence >= SURE):
            return Plan(route, best.confidence)
        message = f"The text's language is unclear, and was taken for {name_of(route.source)}."
        return Plan(route, served.confidence, Notice(code="source_uncertain", message=message))

    def _is_served(self, source: str) -> bool:
        options = self._options
        return needs_no_model(source, options) or bool(self._router.way(source, options.target))

    def _serves_source(self, tag: str) -> bool:
        return code_of(tag) in self._router.targets

    def _route(self, source: str) -> Route:
        if source not in self._routes:
            self._routes[source] = self._router.route(source, self._options)
        return self._routes[source]

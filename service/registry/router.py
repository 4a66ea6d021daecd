"""Which of the served models translate a pair: one directly, or two through English."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from dragoman.service.errors import TranslationError, quoted
from dragoman.service.languages.tags import PIVOT, code_of, language_of, name_of, regional_code
from dragoman.service.registry.catalogue import best_for
from dragoman.service.registry.routed import RoutedModel
from dragoman.service.registry.served import Direction
from dragoman.service.schema.requests import Options
from dragoman.service.schema.results import Language

MOST_PAIRS_LISTED, MOST_MODELS_LISTED = 30, 10


class Leg(NamedTuple):
    """One model's part of a route."""

    model: RoutedModel
    source: str
    target: str


class Route:
    """The legs that lead from a source to one request's target, with that request's options."""

    def __init__(self, source: str, legs: Sequence[Leg], options: Options, max_beams: int) -> None:
        self.source, self.target = code_of(source), regional_code(options.target)
        self.legs = legs  # Empty where the text is already in the target language.
        self._options = options
        self._max_beams = max_beams
        if all(leg.model.opened for leg in legs):
            self.directions = self._tuned()  # An option beyond a model's limits is refused at once.

    @cached_property
    def directions(self) -> list[Direction]:
        """Returns a direction for each leg. The request must hold its leases."""
        return self._tuned()

    def _tuned(self) -> list[Direction]:
        return [
            leg.model.direction(leg.source, leg.target).tuned(
                self._options, self._max_beams, is_last=leg is self.legs[-1]
            )
            for leg in self.legs
        ]


def needs_no_model(source: str, options: Options) -> bool:
    """Whether a text in `source` is already in the target language, and so passes through."""
    return code_of(source) == code_of(options.target) and options.format != "raw"


class Router:
    """Finds the route for a pair. Of several models that serve one, the first is taken."""

    def __init__(self, models: Sequence[RoutedModel], max_beams: int) -> None:
        self.models = models
        self.max_beams = max_beams
        self.legs = lru_cache(maxsize=1024)(self._legs)
        self.sources_of = lru_cache(maxsize=1024)(self._sources_of)
        self._singles = {m.name: Router([m], max_beams) for m in models if len(models) > 1}

    def only(self, name: str | None) -> "Router":
        """Returns a router that is confined to the named model, or this one if none is named."""
        if name is not None and name not in (names := [model.name for model in self.models]):
            choice = " or ".join(names) if len(names) <= MOST_MODELS_LISTED else "one in /v1/models"
            raise TranslationError("unknown_model", f"{quoted(name)} is not loaded; use {choice}.")
        return self._singles.get(name or "", self)

    def route(self, source: str, options: Options) -> Route:
        """Returns a request's route, or refuses its pair or its number of beams."""
        target = options.target
        if (options.beam_size or 0) > self.max_beams:
            raise TranslationError("invalid_request", f"beam_size is at most {self.max_beams}.")
        if options.alternatives >= self.max_beams:
            limit = self.max_beams - 1
            raise TranslationError("invalid_request", f"alternatives is at most {limit}.")
        if needs_no_model(source, options):
            return Route(source, (), options, self.max_beams)
        if not (legs := self.legs(source, target)):
            raise self.refusal(code_of(source), target)
        return Route(source, legs, options, self.max_beams)

    def refusal(self, source: str | None, target: str) -> TranslationError:
        """Returns the error for a pair that is not served. `source` is None if it is left open."""
        if source is None and len(self.targets) == 1:
            [source] = self.targets
        pairs = [f"{a} to {b}" for a in sorted(self.targets) for b in sorted(self.targets[a])]
        served = ", ".join(pairs)
        if len(pairs) > MOST_PAIRS_LISTED:
            targets = ", ".join(sorted(set().union(*self.targets.values())))
            served = f"{', '.join(sorted(self.targets))} to {targets}; /v1/languages has the pairs"
        return TranslationError(
            "unsupported_language",
            f"{source or 'Translation'} to {code_of(target)} is not served, only {served}."
            f"{self._remedy(source, code_of(target))}",
        )

    def _remedy(self, source: str | None, target: str) -> str:
        """Says how a server with `--languages` would get the directions that it lacks."""
        if len(self.models) < 2 or not any(model.offer.is_on_demand for model in self.models):
            return ""
        halves = {source: (source, PIVOT)} if source else {}
        halves[target] = PIVOT, target
        lacking = {
            code: pair for code, pair in halves.items() if code != PIVOT and not self._direct(*pair)
        }
        if not lacking or not all(best_for(*pair) for pair in lacking.values()):
            return ""
        return f" The server can add it with --languages all,{','.join(lacking)}."

    @cached_property
    def read_by_script(self) -> set[str]:
        """Returns the languages whose other script has a model that does not read the usual one."""
        found = set()
        for model in self.models:
            codes = set(map(code_of, model.tasks.targets))
            found |= set(map(language_of, codes)) - codes
        return found

    @cached_property
    def targets(self) -> dict[str, set[str]]:
        """Returns the targets of each source, pivots included."""
        found: dict[str, set[str]] = defaultdict(set)
        for model in self.models:
            for source, targets in model.tasks.targets.items():
                found[source] |= targets
        onward = found.get(PIVOT, set())
        reachable = {}
        for source, direct in found.items():
            others = (direct | onward if PIVOT in direct else direct) - {source}
            reachable[source] = others or direct  # A summarising model has only its own language.
        return reachable

    @cached_property
    def languages(self) -> list[Language]:
        """Returns every source and target, as `/v1/languages` lists them."""
        return [
            Language(code=code, name=name_of(code), targets=sorted(self.targets.get(code, ())))
            for code in sorted(set(self.targets).union(*self.targets.values()))
        ]

    def _sources_of(self, target: str) -> tuple[str, ...]:
        """Returns a target's sources. English is first, as the guess for a text without a clue."""
        found = (source for source in self.targets if self._legs(source, target))
        return tuple(sorted(found, key=lambda source: (source != PIVOT, source)))

    def _legs(self, source: str, target: str) -> tuple[Leg, ...]:
        if direct := self._direct(source, target):
            return (direct,)
        if len({code_of(source), PIVOT, code_of(target)}) < 3:
            return ()
        first, second = self._direct(source, PIVOT), self._direct(PIVOT, target)
        return (first, second) if first and second else ()

    def _direct(self, source: str, target: str) -> Leg | None:
        models = self._by_languages.get((language_of(source), language_of(target)), ())
        found = [model for model in models if model.tasks.find(source, target)]
        # Any model reads a language in another script, but one for that very script comes first.
        exact = [model for model in found if code_of(source) in map(code_of, model.tasks.targets)]
        return Leg((exact or found)[0], source, target) if found else None

    @cached_property
    def _by_languages(self) -> dict[tuple[str, str], list[RoutedModel]]:
        """Returns the models by pair of languages, so that a hundred need not each be asked."""
        found = defaultdict(list)
        for model in self.models:
            for source, targets in model.tasks.targets.items():
                for target in set(map(language_of, targets)):
                    found[language_of(source), target].append(model)
        return found

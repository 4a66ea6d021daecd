"""Which of the served models translate a pair: one directly, or two through English."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from dragoman.service.errors import TranslationError, quoted
from dragoman.service.languages.tags import code_of, name_of, regional_code
from dragoman.service.registry.direction import Direction
from dragoman.service.registry.served import ServedModel
from dragoman.service.schema import Language, Options

PIVOT = "en"
MOST_PAIRS_LISTED = 30


class Route(NamedTuple):
    source: str
    target: str
    directions: tuple[Direction, ...]  # Empty where the text is already in the target language.


def needs_no_model(source: str, options: Options) -> bool:
    return code_of(source) == code_of(options.target) and options.format != "raw"


class Router:
    """Of several models that serve a pair, the first is taken."""

    def __init__(self, models: Sequence[ServedModel], max_beams: int) -> None:
        self.models = models
        self.max_beams = max_beams
        self.directions = lru_cache(maxsize=1024)(self._directions)
        self.sources_of = lru_cache(maxsize=1024)(self._sources_of)
        self._singles = {m.name: Router([m], max_beams) for m in models if len(models) > 1}

    def only(self, name: str | None) -> "Router":
        names = [model.name for model in self.models]
        if name is not None and name not in names:
            raise TranslationError(
                "unknown_model", f"{quoted(name)} is not loaded; use {' or '.join(names)}."
            )
        return self._singles.get(name or "", self)

    def route(self, source: str, options: Options) -> Route:
        target = options.target
        if (options.beam_size or 0) > self.max_beams:
            raise TranslationError("invalid_request", f"beam_size is at most {self.max_beams}.")
        if options.alternatives >= self.max_beams:
            limit = self.max_beams - 1
            raise TranslationError("invalid_request", f"alternatives is at most {limit}.")
        if needs_no_model(source, options):
            return Route(code_of(source), regional_code(target), ())
        if not (directions := self.directions(source, target)):
            raise self.refusal(code_of(source), target)
        tuned = (one.tuned(options, self.max_beams, one is directions[-1]) for one in directions)
        return Route(code_of(source), regional_code(target), tuple(tuned))

    def refusal(self, source: str | None, target: str) -> TranslationError:
        """`source` is None where the request leaves it open."""
        if source is None and len(self.targets) == 1:
            [source] = self.targets
        pairs = [f"{a} to {b}" for a in sorted(self.targets) for b in sorted(self.targets[a])]
        served = ", ".join(pairs)
        if len(pairs) > MOST_PAIRS_LISTED:
            targets = ", ".join(sorted(set().union(*self.targets.values())))
            served = f"{', '.join(sorted(self.targets))} to {targets}; /v1/languages has the pairs"
        return TranslationError(
            "unsupported_language",
            f"{source or 'Translation'} to {code_of(target)} is not served, only {served}.",
        )

    @cached_property
    def targets(self) -> dict[str, set[str]]:
        """By source, pivots included."""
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
        return [
            Language(code=code, name=name_of(code), targets=sorted(self.targets.get(code, ())))
            for code in sorted(set(self.targets).union(*self.targets.values()))
        ]

    def _sources_of(self, target: str) -> tuple[str, ...]:
        """English first, as the guess for a text that gives no clue."""
        found = (source for source in self.targets if self._directions(source, target))
        return tuple(sorted(found, key=lambda source: (source != PIVOT, source)))

    def _directions(self, source: str, target: str) -> tuple[Direction, ...]:
        if direct := self._direct(source, target):
            return (direct,)
        if len({code_of(source), PIVOT, code_of(target)}) < 3:
            return ()
        first, second = self._direct(source, PIVOT), self._direct(PIVOT, target)
        return (first, second) if first and second else ()

    def _direct(self, source: str, target: str) -> Direction | None:
        for model in self.models:
            if found := model.tasks.find(source, target):
                task, frame = found
                prefix = model.task_prefix(task, source, target)
                codes = code_of(source), code_of(target)
                return Direction(model, *codes, task, frame, prefix, task.search)
        return None

"""How likely a model finds given translations."""

from collections import defaultdict

from dragoman.model.search.query import Query
from dragoman.service.concurrency import Steps
from dragoman.service.engine.messages import Update
from dragoman.service.errors import TranslationError
from dragoman.service.pipeline.attempts import ModelCall
from dragoman.service.pipeline.route import SURE, RouteFinder
from dragoman.service.registry.router import Route
from dragoman.service.registry.served import CHARACTERS_PER_TOKEN
from dragoman.service.schema.requests import ScoreRequest, listed
from dragoman.service.schema.results import Notice, Score, ScoredToken

MAX_TOKENS = 500_000  # Each is an object of its own in the reply.
UNKNOWN = Notice(
    code="unknown_characters", message="What the model cannot spell was scored as an unknown token."
)


class Scoring:
    def __init__(self, request: ScoreRequest, routes: RouteFinder) -> None:
        self._pairs = [*zip(listed(request.text), listed(request.translation), strict=True)]
        self._finder = routes
        self.routes: list[Route] = []
        self._calls: list[ModelCall] = []
        self._warnings: list[list[Notice]] = []
        self._scores: dict[int, Score] = {}

    @property
    def unfinished(self) -> int:
        return len(self._pairs) - len(self._scores)

    def route(self) -> Steps[set[str]]:
        """Returns the names of the models."""
        for index, (text, _) in enumerate(self._pairs):
            self.routes.append(self._route_of(index, text))
            yield
        return {route.legs[0].model.name for route in self.routes}

    def queries(self) -> Steps[dict[str, dict[int, Query]]]:
        """Returns the queries, by model."""
        queries: dict[str, dict[int, Query]] = defaultdict(dict)
        tokens = 0
        for index, (text, translation) in enumerate(self._pairs):
            call = self._prepare(index, text, translation)
            queries[call.direction.model.name][index] = call.query
            tokens += len(call.query.targets[0])
            if tokens > MAX_TOKENS:
                message = f"A request scores at most {MAX_TOKENS} tokens; split it."
                raise TranslationError("too_large", message)
            yield
        return queries

    def apply(self, updates: list[Update]) -> Steps[None]:
        for update in updates:
            assert update.outcome is not None
            call, [values] = self._calls[update.sentence], update.outcome.scores
            pieces = map(call.direction.tokenizer.piece, call.query.targets[0])
            tokens = [
                ScoredToken(token=piece, log_probability=value)
                for piece, value in zip(pieces, values, strict=True)
            ]
            self._scores[update.sentence] = Score(
                log_probability=sum(values), tokens=tokens, warnings=self._warnings[update.sentence]
            )
            yield

    def scores(self) -> list[Score]:
        return [self._scores[index] for index in range(len(self._pairs))]

    def _route_of(self, index: int, text: str) -> Route:
        route, confidence, doubt = self._finder.find([text], index)
        if doubt and (confidence or 0) < SURE:
            message = f"The language of text {index + 1} is unclear; give source."
            raise TranslationError("invalid_request", message)
        if len(route.legs) > 1:
            raise TranslationError(
                "unsupported_language",
                f"No one model serves {route.source} to {route.target}, and a pivot has no score.",
            )
        return route

    def _prepare(self, index: int, text: str, translation: str) -> ModelCall:
        [direction] = self.routes[index].directions
        tokenizer, room = direction.tokenizer, direction.max_length - len(direction.task.opening)
        fits = len(translation) <= room * CHARACTERS_PER_TOKEN
        if not fits or len(target := tokenizer.encode_target(translation)) > room:
            raise TranslationError("too_large", f"A scored translation is at most {room} tokens.")
        target.append(direction.model.checkpoint.rules.end)
        source = direction.encode_whole(text)
        is_lossy = tokenizer.target_unknown in target or tokenizer.loses(text, source)
        self._warnings.append([UNKNOWN] if is_lossy else [])
        self._calls.append(ModelCall(direction, direction.query(source)._replace(targets=[target])))
        return self._calls[-1]

"""How likely a model finds given translations."""

from collections.abc import Iterator

from dragoman.service.direction import CHARACTERS_PER_TOKEN
from dragoman.service.errors import TranslationError
from dragoman.service.planning import Planner
from dragoman.service.schema import Score, ScoredToken, ScoreRequest, listed
from dragoman.service.text.asking import Ask


def prepare(request: ScoreRequest, planner: Planner, asks: list[Ask]) -> Iterator[None]:
    """Fills `asks`, in small steps."""
    pairs = zip(listed(request.text), listed(request.translation), strict=True)
    for index, (text, translation) in enumerate(pairs):
        route, _, doubt = planner.plan(text, index)
        if doubt:
            raise TranslationError("invalid_request", f"Text {index + 1} is unclear; give source.")
        if len(route.directions) > 1:
            raise TranslationError(
                "unsupported_language",
                f"No one model serves {route.source} to {route.target}, and a pivot has no score.",
            )
        [direction] = route.directions
        room = direction.max_length - len(direction.task.opening)
        fits = len(translation) <= room * CHARACTERS_PER_TOKEN
        if not fits or len(target := direction.tokenizer.encode_target(translation)) > room:
            raise TranslationError("too_large", f"A scored translation is at most {room} tokens.")
        target.append(direction.model.checkpoint.rules.end)
        asks.append(
            Ask(direction, direction.encode_whole(text), direction.search, targets=[target])
        )
        yield


def result(ask: Ask, log_probabilities: list[float]) -> Score:
    pieces = map(ask.direction.tokenizer.piece, ask.targets[0])
    tokens = [
        ScoredToken(token=piece, log_probability=value)
        for piece, value in zip(pieces, log_probabilities, strict=True)
    ]
    return Score(log_probability=sum(log_probabilities), tokens=tokens)

"""How likely a model finds given translations."""

from collections import defaultdict
from collections.abc import Iterator

from dragoman.service.direction import CHARACTERS_PER_TOKEN
from dragoman.service.engine.messages import Update
from dragoman.service.errors import TranslationError
from dragoman.service.job import Questions, question
from dragoman.service.planning import Planner
from dragoman.service.schema import Notice, Score, ScoredToken, ScoreRequest, listed
from dragoman.service.text.asking import Ask

UNKNOWN = Notice(
    code="unknown_characters", message="What the model cannot spell was scored as an unknown token."
)


class Scoring:
    def __init__(self, request: ScoreRequest, planner: Planner) -> None:
        self._pairs = [*zip(listed(request.text), listed(request.translation), strict=True)]
        self._planner = planner
        self._asks: list[Ask] = []
        self._scores: dict[int, Score] = {}
        self.questions: Questions = defaultdict(list)

    @property
    def unfinished(self) -> int:
        return len(self._pairs) - len(self._scores)

    def start(self) -> Iterator[None]:
        """Fills `questions`, in small steps."""
        for index, (text, translation) in enumerate(self._pairs):
            self._asks.append(ask := self._ask(index, text, translation))
            self.questions[ask.direction.model, ask.search].append(question(index, ask))
            yield

    def apply(self, updates: list[Update]) -> None:
        for update in updates:
            assert update.outcome is not None
            ask, [values] = self._asks[update.sentence], update.outcome.scores
            pieces = map(ask.direction.tokenizer.piece, ask.targets[0])
            tokens = [
                ScoredToken(token=piece, log_probability=value)
                for piece, value in zip(pieces, values, strict=True)
            ]
            tokenizer, text = ask.direction.tokenizer, self._pairs[update.sentence][0]
            lost = tokenizer.target_unknown in ask.targets[0] or tokenizer.loses(text, ask.ids)
            self._scores[update.sentence] = Score(
                log_probability=sum(values), tokens=tokens, warnings=[UNKNOWN] if lost else []
            )

    def scores(self) -> list[Score]:
        return [self._scores[index] for index in range(len(self._pairs))]

    def _ask(self, index: int, text: str, translation: str) -> Ask:
        route, _, doubt = self._planner.plan(text, index)
        if doubt:
            message = f"The language of text {index + 1} is unclear; give source."
            raise TranslationError("invalid_request", message)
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
        return Ask(direction, direction.encode_whole(text), direction.search, targets=[target])

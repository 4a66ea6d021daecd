"""A call of the model, and its answer.

Code that needs the model is a generator, which yields a `ModelCall` and is sent the `Answer`. That
keeps retries readable without a task for each of thousands of sentences.
"""

from collections.abc import Generator, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from dragoman.model.search.query import Query
from dragoman.model.tokenizer import Tokenizer
from dragoman.service.engine.messages import Outcome
from dragoman.service.errors import TranslationError
from dragoman.service.registry.direction import Direction
from dragoman.service.text.checks import find_loop

T = TypeVar("T")


class Prefix(NamedTuple):
    """What a translation starts with. The model is given as much of it as it can spell."""

    text: str = ""
    ids: tuple[int, ...] = ()
    spelt: int = 0  # The characters that `ids` decode to.

    @classmethod
    def of(cls, text: str, direction: Direction) -> "Prefix":
        if not text:
            return NO_PREFIX
        tokenizer, limit = direction.tokenizer, direction.max_length // 2
        ids = [i for i in tokenizer.encode_target(text.rstrip()) if i != tokenizer.target_unknown]
        if len(ids) > limit:
            raise TranslationError("too_large", f"target_prefix is at most {limit} tokens.")
        return cls(text, tuple(ids), len(tokenizer.decode(ids)))

    def lead(self, decoded: str) -> str:
        """`decoded` includes the prefix's ids; the result has the prefix as it was typed."""
        if not self.text:
            return decoded
        rest = decoded[self.spelt :]
        if self.text[-1:].isspace() and rest[:1].isspace():
            return self.text + rest.lstrip()
        return self.text.rstrip() + rest  # A word that the model goes on with is not cut in two.


NO_PREFIX = Prefix()


class ModelCall(NamedTuple):
    direction: Direction
    query: Query  # All that the engine is told.
    # These two make text of a streamed query's tokens.
    prefix: Prefix = NO_PREFIX
    source_text: str = ""

    def streamable_text(self, tokens: Sequence[int]) -> str | None:
        """What these first tokens of the answer settle; None if they have run into a loop."""
        text = self.prefix.lead(
            _settled_text(self.direction.tokenizer, [*self.prefix.ids, *tokens])
        )
        return text if find_loop(text, self.source_text + self.prefix.text) is None else None


class Answer(NamedTuple):
    tokens: list[int]
    log_probabilities: list[float]
    outcome: Outcome


Calls: TypeAlias = Generator[ModelCall, Answer, T]


def _settled_text(tokenizer: Tokenizer, tokens: list[int]) -> str:
    """The start of the text that neither further tokens nor a repair can change."""
    if tokenizer.target_unknown in tokens:
        tokens = tokens[: tokens.index(tokenizer.target_unknown)]
    # Byte tokens decode to U+FFFD until their character is complete.
    return tokenizer.decode(tokens).rstrip("\ufffd").rstrip()

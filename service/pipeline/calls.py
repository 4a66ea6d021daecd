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
        """Tokenizes a prefix, and refuses one that takes over half of the model's length."""
        if not text:
            return cls()
        tokenizer, limit = direction.tokenizer, direction.max_length // 2
        ids = [i for i in tokenizer.encode_target(text.rstrip()) if i != tokenizer.target_unknown]
        if len(ids) > limit:
            raise TranslationError("too_large", f"target_prefix is at most {limit} tokens.")
        return cls(text, tuple(ids), len(tokenizer.decode(ids)))

    def lead(self, decoded: str) -> str:
        """Returns a translation, decoded with the prefix's ids, with the prefix as it was typed."""
        rest = decoded[self.spelt :]
        if self.text[-1:].isspace() and rest[:1].isspace():
            return self.text + rest.lstrip()
        return self.text.rstrip() + rest  # A word that the model goes on with is not cut in two.


class ModelCall(NamedTuple):
    """A query, and the direction whose model is to answer it."""

    direction: Direction
    query: Query  # All that the engine is told.
    # These two make text of a streamed query's tokens.
    prefix: Prefix = Prefix()
    source_text: str = ""

    def streamable_text(self, tokens: Sequence[int]) -> str | None:
        """Returns the text that these first tokens settle; None if they have run into a loop."""
        text = self.prefix.lead(
            _settled_text(self.direction.tokenizer, [*self.prefix.ids, *tokens])
        )
        return text if find_loop(text, self.source_text + self.prefix.text) is None else None


class Answer(NamedTuple):
    """All that the engine has reported for one query."""

    tokens: list[int]
    log_probabilities: list[float]
    outcome: Outcome


Calls: TypeAlias = Generator[ModelCall, Answer, T]


def _settled_text(tokenizer: Tokenizer, tokens: list[int]) -> str:
    """Decodes the start of the text that neither further tokens nor a repair can change."""
    if tokenizer.target_unknown in tokens:
        tokens = tokens[: tokens.index(tokenizer.target_unknown)]
    # Byte tokens decode to U+FFFD until their character is complete.
    return tokenizer.decode(tokens).rstrip("\ufffd").rstrip()

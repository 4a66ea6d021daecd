"""What the model is asked for one sentence. It travels unchanged from a request to its search."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from dragoman.model.spec import Opening, SearchOptions

Context: TypeAlias = tuple[int, ...]
# Bonuses for the next token's logit, by the tokens that a row must end in, those of its opening
# included. The empty context always applies, and the bonuses of all that apply add up.
Guide: TypeAlias = Mapping[Context, Mapping[int, float]]
BAN = -10_000.0  # A bonus that no temperature or penalty makes up for.


class Query(NamedTuple):
    """A source's token ids, how to search for its translation, and what to report."""

    source: bytes  # int32 token ids: compact, and the memory cache's key as they are.
    options: SearchOptions
    opening: Opening  # Its tokens are never reported.
    max_new_tokens: int
    streamed: bool = False  # Report tokens as they settle, not only at the end.
    scored: bool = False  # Report their log-probabilities too.
    ranked: bool = False  # End with all of beam search's finished hypotheses.
    aligned: bool = False  # End with the cross-attention of the result and of each hypothesis.
    seed: int | None = None
    targets: Sequence[list[int]] = ()  # Score these, each after the opening, and search nothing.
    rough: bool = False  # Their scores need be no more exact than beam search's own.
    guide: Guide | None = None

    @property
    def source_length(self) -> int:
        return len(self.source) // 4

"""What the model is asked for one sentence. It travels unchanged from a request to its search."""

from collections.abc import Sequence
from typing import NamedTuple

from dragoman.model.spec import Opening, SearchOptions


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

    @property
    def source_length(self) -> int:
        return len(self.source) // 4

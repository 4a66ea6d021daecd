"""Text to token ids and back. Special tokens typed as text never act as special tokens."""

from collections.abc import Sequence
from functools import cache
from typing import Protocol

from dragoman.model.vocabulary import NO_TOKEN, Side


class Tokenizer(Protocol):
    """Turns a model's source text into ids, and its target ids into text."""

    # The ids that stand for whatever a side's vocabulary cannot spell.
    source_unknown: int
    target_unknown: int
    tags: dict[str, int]  # The ids of language tags, by the language that each names.

    def encode(self, text: str) -> list[int]:
        """Returns a source's ids, with its end token if it takes one."""

    def encode_target(self, text: str) -> list[int]:
        """Returns a target's ids, without start or end."""

    def locate(self, text: str, ids: Sequence[int]) -> list[tuple[str, int, int]]:
        """Returns each token's piece and its span in `text`, without the end token.

        `ids` is what `encode` gave for that text.
        """

    def loses(self, text: str, ids: Sequence[int]) -> bool:
        """Says whether some of a source is unknown, given the ids that it was encoded to."""

    def spells(self, character: str) -> bool:
        """Says whether a source can hold this character on its own."""

    def unspelt(self, text: str) -> list[tuple[int, int]]:
        """Returns the spans of characters that this very source cannot hold."""

    def piece(self, target_id: int) -> str:
        """Returns the token as the vocabulary writes it, with any word mark."""

    def spelling(self, target_id: int) -> str:
        """Returns what the token alone decodes to."""

    def decode(self, ids: Sequence[int]) -> str:
        """Returns a target's text, without special tokens or outer whitespace."""


class PieceTokenizer:
    """The `Tokenizer` of two vocabularies, the source's and the target's."""

    def __init__(self, source: Side, target: Side, end: Sequence[int] | None = None) -> None:
        """Pairs the two sides. `end` closes a source, by default as </s>."""
        self._source, self._target = source, target
        self._end = [source.vocabulary["</s>"]] if end is None else end
        self.source_unknown, self.target_unknown = source.unknown, target.unknown
        self.tags = source.tags
        self._spelling = cache(lambda token: self.decode([token]))

    def encode(self, text: str) -> list[int]:
        # Attention over no token at all is undefined.
        return [*self._source.encode(text), *self._end] or [max(0, self.source_unknown)]

    def encode_target(self, text: str) -> list[int]:
        return self._target.encode(text)

    def locate(self, text: str, ids: Sequence[int]) -> list[tuple[str, int, int]]:
        located = self._source.locate(text)
        if self.source_unknown == NO_TOKEN:  # Then what is unknown has no token.
            return [found for found in located if found[0] in self._source.plain]
        return located

    def loses(self, text: str, ids: Sequence[int]) -> bool:
        unknown = self.source_unknown
        return self._source.loses(text) if unknown == NO_TOKEN else unknown in ids

    def spells(self, character: str) -> bool:
        return self._source.spells(character)

    def unspelt(self, text: str) -> list[tuple[int, int]]:
        return self._source.unspelt(text)

    def piece(self, target_id: int) -> str:
        return self._target.pieces.get(target_id, "")

    def spelling(self, target_id: int) -> str:
        return self._spelling(target_id)

    def decode(self, ids: Sequence[int]) -> str:
        return self._target.join(
            [p for p in map(self.piece, ids) if p in self._target.plain]
        ).strip()

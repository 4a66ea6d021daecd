"""Text to token ids and back. Special tokens typed as text never act as special tokens."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import tokenizers
from sentencepiece import SentencePieceProcessor

from dragoman.model.errors import ModelError
from dragoman.model.storage import reading

NO_TAGS = re.compile("(?!)")
SPECIAL = ("</s>", "<unk>", "<pad>", "<s>")


class Tokenizer(Protocol):
    # The ids that stand for whatever a side's vocabulary cannot spell.
    source_unknown: int
    target_unknown: int
    tags: dict[str, int]  # The ids of language tags, by the language that each names.

    def encode(self, text: str) -> list[int]:
        """The source's ids, with its end token."""

    def encode_target(self, text: str) -> list[int]:
        """The target's ids, without start or end."""

    def locate(self, text: str) -> list[tuple[str, int, int]]:
        """The source's tokens, without the end: each one's piece and its characters in `text`."""

    def piece(self, target_id: int) -> str: ...

    def decode(self, ids: Sequence[int]) -> str:
        """The target's text, without special tokens or outer whitespace."""


def _find_tags(vocabulary: dict[str, int], tag: re.Pattern[str]) -> dict[str, int]:
    """The pattern's first group is the language."""
    found = {match[1]: i for piece, i in vocabulary.items() if (match := tag.fullmatch(piece))}
    return dict(sorted(found.items()))


class JsonTokenizer:
    """A `tokenizer.json`."""

    def __init__(self, path: Path, end: int, tag: re.Pattern[str] = NO_TAGS) -> None:
        with reading(path):
            self._tokenizer = tokenizers.Tokenizer.from_file(str(path))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True
        self._end = end
        if (unknown := self._tokenizer.token_to_id("<unk>")) is None:
            raise ModelError(f"{path} has no <unk> token; it is not this model's tokenizer.")
        self.source_unknown = self.target_unknown = unknown
        self.tags = _find_tags(self._tokenizer.get_vocab(), tag)
        added = self._tokenizer.get_added_tokens_decoder()
        self._special = {i for i in added if added[i].special}.union(self.tags.values())

    def encode(self, text: str) -> list[int]:
        return [*self.encode_target(text), self._end]

    def encode_target(self, text: str) -> list[int]:
        ids = self._tokenizer.encode(text, add_special_tokens=False).ids
        # The vocabulary itself can still spell a special token; that reads as unknown text.
        return [self.source_unknown if index in self._special else index for index in ids]

    def locate(self, text: str) -> list[tuple[str, int, int]]:
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        return [(p, *span) for p, span in zip(encoding.tokens, encoding.offsets, strict=True)]

    def piece(self, target_id: int) -> str:
        return self._tokenizer.id_to_token(target_id) or ""

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode([i for i in ids if i not in self._special])).strip()


def read_sentencepiece(path: Path) -> SentencePieceProcessor:
    with reading(path):
        return SentencePieceProcessor(model_file=str(path))


class Side:
    """SentencePiece splits the text, and a vocabulary, by default its own, numbers the pieces."""

    def __init__(
        self,
        splitter: SentencePieceProcessor,
        vocabulary: dict[str, int] | None = None,
        tag: re.Pattern[str] = NO_TAGS,
    ) -> None:
        self.splitter = splitter
        self.vocabulary = vocabulary or {splitter.id_to_piece(i): i for i in range(len(splitter))}
        self.unknown = self.vocabulary.get("<unk>", splitter.unk_id())
        self.tags = _find_tags(self.vocabulary, tag)
        special = {self.unknown, *self.tags.values(), *map(self.vocabulary.get, SPECIAL)}
        self.plain = {piece: i for piece, i in self.vocabulary.items() if i not in special}

    def encode(self, text: str) -> list[int]:
        pieces = self.splitter.encode(text, out_type=str)
        return [self.plain.get(piece, self.unknown) for piece in pieces]


class PieceTokenizer:
    def __init__(self, source: Side, target: Side) -> None:
        self._source, self._target = source, target
        self._end = source.vocabulary["</s>"]
        self.source_unknown, self.target_unknown = source.unknown, target.unknown
        self.tags = source.tags
        self._pieces = {i: piece for piece, i in target.vocabulary.items()}

    def encode(self, text: str) -> list[int]:
        return [*self._source.encode(text), self._end]

    def encode_target(self, text: str) -> list[int]:
        return self._target.encode(text)

    def locate(self, text: str) -> list[tuple[str, int, int]]:
        found = self._source.splitter.encode(text, out_type="offset_mapping")
        return [(p, *span) for p, span in zip(found["pieces"], found["offsets"], strict=True)]

    def piece(self, target_id: int) -> str:
        return self._pieces.get(target_id, "")

    def decode(self, ids: Sequence[int]) -> str:
        pieces = [piece for piece in map(self.piece, ids) if piece in self._target.plain]
        # Pieces that only the other side's model knows pass through with their word marks.
        return str(self._target.splitter.decode_pieces(pieces)).replace("\u2581", " ").strip()

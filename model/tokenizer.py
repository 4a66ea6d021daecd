"""Text to token ids and back. Special tokens typed as text never act as special tokens."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import tokenizers
from sentencepiece import SentencePieceProcessor

from dragoman.model.errors import ModelError
from dragoman.model.storage import reading


class Tokenizer(Protocol):
    # The ids that stand for whatever a side's vocabulary cannot spell.
    source_unknown: int
    target_unknown: int

    def encode(self, text: str) -> list[int]:
        """The source's ids, with its end token."""

    def locate(self, text: str) -> list[tuple[str, int, int]]:
        """The same tokens, without the end: each one's piece and its characters in `text`."""

    def piece(self, target_id: int) -> str: ...

    def decode(self, ids: Sequence[int]) -> str:
        """The target's text, without special tokens or outer whitespace."""


class JsonTokenizer:
    """A `tokenizer.json`."""

    def __init__(self, path: Path, end: int, unknown: str) -> None:
        with reading(path):
            self._tokenizer = tokenizers.Tokenizer.from_file(str(path))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True
        self._end = end
        if (unknown_id := self._tokenizer.token_to_id(unknown)) is None:
            raise ModelError(f"{path} has no {unknown} token; it is not this model's tokenizer.")
        self.source_unknown = self.target_unknown = unknown_id
        # The vocabulary itself can still spell a special token; that reads as unknown text.
        self._replacements = {
            index: self.source_unknown
            for index, token in self._tokenizer.get_added_tokens_decoder().items()
            if token.special
        }

    def encode(self, text: str) -> list[int]:
        ids = self._tokenizer.encode(text, add_special_tokens=False).ids
        return [*(self._replacements.get(index, index) for index in ids), self._end]

    def locate(self, text: str) -> list[tuple[str, int, int]]:
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        return [(p, *span) for p, span in zip(encoding.tokens, encoding.offsets, strict=True)]

    def piece(self, target_id: int) -> str:
        return self._tokenizer.id_to_token(target_id) or ""

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode(ids, skip_special_tokens=True)).strip()


def read_sentencepiece(path: Path) -> SentencePieceProcessor:
    with reading(path):
        return SentencePieceProcessor(model_file=str(path))


class PieceTokenizer:
    """SentencePiece splits the text, and a vocabulary for each side numbers the pieces."""

    def __init__(
        self,
        splitter: SentencePieceProcessor,
        source_vocabulary: dict[str, int],
        target_vocabulary: dict[str, int],
        special: Sequence[str] = ("</s>", "<unk>", "<pad>"),
    ) -> None:
        self._splitter = splitter
        self._end = source_vocabulary[special[0]]
        self.source_unknown = source_vocabulary[special[1]]
        self.target_unknown = target_vocabulary[special[1]]
        self._ids = {piece: i for piece, i in source_vocabulary.items() if piece not in special}
        self._pieces = {i: piece for piece, i in target_vocabulary.items() if piece not in special}

    def encode(self, text: str) -> list[int]:
        pieces = self._splitter.encode(text, out_type=str)
        return [*(self._ids.get(piece, self.source_unknown) for piece in pieces), self._end]

    def locate(self, text: str) -> list[tuple[str, int, int]]:
        found = self._splitter.encode(text, out_type="offset_mapping")
        return [(p, *span) for p, span in zip(found["pieces"], found["offsets"], strict=True)]

    def piece(self, target_id: int) -> str:
        return self._pieces.get(target_id, "")

    def decode(self, ids: Sequence[int]) -> str:
        pieces = [self._pieces[index] for index in ids if index in self._pieces]
        # Pieces that only the target's model knows pass through with their word marks.
        return str(self._splitter.decode_pieces(pieces)).replace("\u2581", " ").strip()

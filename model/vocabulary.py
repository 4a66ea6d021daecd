"""One language's pieces and their ids: subwords, words or characters."""

import gzip
import re
from abc import ABC, abstractmethod
from collections.abc import Collection
from itertools import pairwise
from pathlib import Path

import regex
from sentencepiece import SentencePieceProcessor

from dragoman.model.storage import reading

NO_TAGS = re.compile("(?!)")
NO_TOKEN = -1  # As the unknown id of a vocabulary that has none.
SPECIAL = ("</s>", "<unk>", "<pad>", "<s>")


def find_tags(vocabulary: dict[str, int], tag: re.Pattern[str]) -> dict[str, int]:
    """Returns the ids of language tags by language, which is the pattern's first group."""
    found = {match[1]: i for piece, i in vocabulary.items() if (match := tag.fullmatch(piece))}
    return dict(sorted(found.items()))


def read_sentencepiece(path: Path) -> SentencePieceProcessor:
    with reading(path):
        splitter, content = SentencePieceProcessor(), path.read_bytes()
        splitter.load_from_serialized_proto(
            gzip.decompress(content) if path.suffix == ".gz" else content
        )
        return splitter


class Side(ABC):
    """One language's way to split text into pieces, and the vocabulary that numbers them."""

    def __init__(
        self, vocabulary: dict[str, int], unknown: int, special: Collection[int | None]
    ) -> None:
        self.vocabulary, self.unknown = vocabulary, unknown
        self.tags: dict[str, int] = {}
        self.pieces = {i: piece for piece, i in vocabulary.items()}
        self.plain = {p: i for p, i in vocabulary.items() if i != unknown and i not in special}

    @abstractmethod
    def locate(self, text: str) -> list[tuple[str, int, int]]:
        """Splits text into pieces, each with its start and end."""

    @abstractmethod
    def join(self, pieces: list[str]) -> str:
        """Joins pieces into text."""

    def split(self, text: str) -> list[str]:
        return [piece for piece, _, _ in self.locate(text)]

    def encode(self, text: str) -> list[int]:
        ids = (self.plain.get(piece, self.unknown) for piece in self.split(text))
        return [index for index in ids if index != NO_TOKEN]

    def loses(self, text: str) -> bool:
        return not all(piece in self.plain for piece in self.split(text))

    def spells(self, character: str) -> bool:
        return not self.loses(character)

    def unspelt(self, text: str) -> list[tuple[int, int]]:
        located = self.locate(text) if self.loses(text) else []
        return [(start, end) for piece, start, end in located if piece not in self.plain]


class Subwords(Side):
    """Splits text with SentencePiece, and by default takes its ids too."""

    def __init__(
        self,
        model: Path | SentencePieceProcessor,
        vocabulary: dict[str, int] | None = None,
        tag: re.Pattern[str] = NO_TAGS,
        special: Collection[int | None] = (),
    ) -> None:
        self._splitter = read_sentencepiece(model) if isinstance(model, Path) else model
        vocabulary = vocabulary or own_vocabulary(self._splitter)
        tags, unknown = find_tags(vocabulary, tag), vocabulary.get("<unk>", self._splitter.unk_id())
        super().__init__(
            vocabulary, unknown, {*special, *tags.values(), *map(vocabulary.get, SPECIAL)}
        )
        self.tags = tags

    def split(self, text: str) -> list[str]:
        pieces: list[str] = self._splitter.encode(text, out_type=str)
        return pieces

    def locate(self, text: str) -> list[tuple[str, int, int]]:
        found = self._splitter.encode(text, out_type="offset_mapping")
        return [(p, *span) for p, span in zip(found["pieces"], found["offsets"], strict=True)]

    def join(self, pieces: list[str]) -> str:
        # Pieces that only the other side's model knows pass through with their word marks.
        return str(self._splitter.decode_pieces(pieces)).replace("\u2581", " ")


def own_vocabulary(splitter: SentencePieceProcessor) -> dict[str, int]:
    return {piece: i for i, piece in enumerate(splitter.id_to_piece([*range(len(splitter))]))}


class Words(Side):
    """Splits text into the matches of a pattern or, without one, into characters."""

    _CLOSING = regex.compile(r"[.,;:!?%\p{Pe}\p{Pf}]+")
    _UNSPACED = regex.compile(
        r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\u3000-\u303f\uff00-\uffef]"
    )

    def __init__(
        self,
        vocabulary: dict[str, int],
        unknown: int,
        special: Collection[int | None],
        pattern: str | None,
        lowercase: bool,
    ) -> None:
        super().__init__(vocabulary, unknown, special)
        self._is_spaced, self._lowercase = pattern is not None, lowercase
        self._pattern = re.compile(pattern or ("." if " " in vocabulary else r"\S"))
        self._characters = set("".join(self.plain))

    def locate(self, text: str) -> list[tuple[str, int, int]]:
        matches = (match for match in self._pattern.finditer(text) if match[0])
        return [(self._cased(match[0]), *match.span()) for match in matches]

    def join(self, pieces: list[str]) -> str:
        parts = pieces[:1]
        for before, piece in pairwise(pieces):
            # Punctuation closes up only if it would be split off again.
            closes = self._CLOSING.fullmatch(piece) and len(self.split(f"a{piece}")) > 1
            unspaced = self._UNSPACED.match(before[-1:]) and self._UNSPACED.match(piece)
            parts.append(f" {piece}" if self._is_spaced and not (closes or unspaced) else piece)
        return "".join(parts)

    def spells(self, character: str) -> bool:
        # A word with a letter that no known word has is still just an unknown word.
        return self._cased(character) in self._characters or (
            self._is_spaced and character.isalnum()
        )

    def unspelt(self, text: str) -> list[tuple[int, int]]:
        return [(i, i + 1) for i, character in enumerate(text) if not self.spells(character)]

    def _cased(self, text: str) -> str:
        return text.lower() if self._lowercase else text

"""Which characters a model can read and write."""

import unicodedata
from functools import cached_property, lru_cache
from os.path import commonprefix

from dragoman.model.tokenizer import Tokenizer

# Punctuation that a plainer mark stands for, where a vocabulary lacks it.
PLAINER = {"‘’‚‛′": "'", "“”„‟″«»": '"', "‐‑‒–—―−": "-"}


class Alphabet:
    def __init__(self, tokenizer: Tokenizer, target_vocabulary: int) -> None:
        self._target_vocabulary = target_vocabulary
        self._tokenizer = tokenizer
        self.reads = lru_cache(maxsize=2**16)(self._reads)
        self.folding = {
            ord(mark): plain
            for marks, plain in PLAINER.items()
            for mark in marks
            if not self.reads(mark)
        }

    def _reads(self, character: str) -> bool:
        """False also for what normalising would change, as ™ to TM or ² to 2, or drop."""
        if character.isspace():
            return True
        if (
            unicodedata.category(character) in ("So", "No", "Co", "Cc", "Cf", "Me")
            or character == "▁"
        ):
            return character == "°" and self._is_known(character)
        return self._is_known(character) and not "\ufe00" <= character <= "\ufe0f"

    def _is_known(self, text: str) -> bool:
        return self._tokenizer.source_unknown not in self._tokenizer.encode(text)

    @cached_property
    def _uncapitalizable(self) -> list[str]:
        """The pieces that start with a letter whose capital is unknown: t5-small has no Ö."""
        pieces = map(self._tokenizer.piece, range(self._target_vocabulary))
        words = (piece for piece in pieces if piece.lstrip("▁")[:1].islower())
        return [word for word in words if not self.reads(word.lstrip("▁")[0].upper()[0])]

    def guess_capital(self, rest: str) -> str | None:
        """The capital that the model could not write before `rest` of a word: that of the piece
        which goes on most like it. Of equals the first wins, as pieces are listed by frequency.
        """

        def likeness(piece: str) -> tuple[float, bool]:
            tail = piece.lstrip("▁")[1:]
            shared = len(commonprefix([tail, rest.lower()]))
            return shared + 0.5 * (tail == rest), piece.startswith("▁")

        best = max(self._uncapitalizable, key=likeness, default=None)
        return best.lstrip("▁")[0].upper() if best and likeness(best)[0] else None

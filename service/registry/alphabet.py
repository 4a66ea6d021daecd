"""Which characters a model can read and write."""

import unicodedata
from functools import cache, lru_cache

from dragoman.model.tokenizer import Tokenizer

# Punctuation that a plainer mark stands for, where a vocabulary lacks it.
PLAINER = {"‘’‚‛′": "'", "“”„‟″«»": '"', "‐‑‒–—―−": "-"}
# Accented letters that start words. t5-small has most of them only as small letters.
INITIALS = {"de": "äöü", "es": "áéíóúñ", "fr": "àâçéêîô", "pt": "áàâéêíóú", "ro": "âîșțşţ"}


class Alphabet:
    def __init__(self, tokenizer: Tokenizer, target_vocabulary: int) -> None:
        self._target_vocabulary = target_vocabulary
        self._tokenizer = tokenizer
        self.reads = lru_cache(maxsize=2**16)(self._reads)
        self.missing_capitals = cache(self._missing_capitals)
        self._ascii = set(filter(self.reads, map(chr, range(128))))
        self.folding = {
            ord(mark): plain
            for marks, plain in PLAINER.items()
            for mark in marks
            if not self.reads(mark)
        }

    def unreadable(self, text: str) -> set[str]:
        others = set(text) - self._ascii
        return {character for character in others if not self.reads(character)}

    def _reads(self, character: str) -> bool:
        """False also for what normalising would change, as ™ to TM or ² to 2, or drop."""
        if character.isspace():
            return True
        if (
            unicodedata.category(character) in ("So", "No", "Co", "Cc", "Cf", "Me")
            or character == "▁"
        ):
            return character == "°" and self._tokenizer.spells(character)
        return self._tokenizer.spells(character) and not "\ufe00" <= character <= "\ufe0f"

    def _missing_capitals(self, language: str) -> list[int]:
        """The ids of the language's small letters whose capitals the model cannot write."""
        letters = [x for x in INITIALS.get(language, "") if not self.reads(x.upper())]
        return [i for i in range(self._target_vocabulary) if self._tokenizer.piece(i) in letters]

"""Which characters a model can read and write."""

import unicodedata
from functools import cache, lru_cache

import regex

from dragoman.model.tokenizer import Tokenizer
from dragoman.service.text.words import JOINERS

# Punctuation that a plainer mark stands for, where a vocabulary lacks it.
PLAINER = {"‘’‚‛′": "'", "“”„‟″«»": '"', "‐‑‒–—―−": "-"}
# Accented letters that start words. t5-small has most of them only as small letters.
INITIALS = {"de": "äöü", "es": "áéíóúñ", "fr": "àâçéêîô", "pt": "áàâéêíóú", "ro": "âîșțşţ"}
SOFT_HYPHEN = "\u00ad"
_WITHIN_WORD = regex.compile(
    rf"(?<=[\p{{L}}\p{{M}}])(?:{SOFT_HYPHEN}(?=\p{{L}})|[{JOINERS}](?!\p{{So}}))"
)


class Alphabet:
    """The characters that a model's tokenizer keeps, and plainer marks for some that it lacks."""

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

    def unreadable(self, text: str) -> set[int]:
        """Returns the positions of the characters that would not reach the model as they are."""
        if not (others := set(text) - self._ascii):
            return set()
        # A vocabulary may have a letter only within its words, or only on its own.
        spans = self._tokenizer.unspelt(text)
        places = {index for span in spans for index in range(*span) if not text[index].isspace()}
        if changed := set(filter(_is_changed, others)):
            places.update(index for index, character in enumerate(text) if character in changed)
        return places

    def silent_places(self, text: str) -> list[int]:
        """Returns where words hold invisible characters that the model is not to see."""
        return [
            match.start()
            for match in _WITHIN_WORD.finditer(text)
            if match[0] == SOFT_HYPHEN or not self._tokenizer.spells(match[0])
        ]

    def _reads(self, character: str) -> bool:
        """Whether a character on its own reaches the model unchanged."""
        return not _is_changed(character) and (
            character.isspace() or self._tokenizer.spells(character)
        )

    def _missing_capitals(self, language: str) -> list[int]:
        """Returns the ids of the language's small letters whose capitals the model lacks."""
        letters = [x for x in INITIALS.get(language, "") if not self.reads(x.upper())]
        return [i for i in range(self._target_vocabulary) if self._tokenizer.piece(i) in letters]


def _is_changed(character: str) -> bool:
    """Whether normalising changes or drops a character, as ™ to TM or ² to 2.

    Joiners are spelling, and go on to the model.
    """
    if character.isspace() or character in JOINERS or character == "°":
        return False
    is_symbol = unicodedata.category(character) in ("So", "No", "Co", "Cc", "Cf", "Me")
    return is_symbol or character == "▁" or "\ufe00" <= character <= "\ufe0f"

"""Subwords as older models have them: Moses's words, cut by byte-pair encoding and marked by @@."""

import html
from collections.abc import Callable, Collection
from functools import lru_cache
from itertools import pairwise

import regex

from dragoman.model.json_tokenizer import find_spans
from dragoman.model.vocabulary import Side

GOES_ON, WORD_END = "@@", "</w>"
LETTERS = regex.compile(r"^[\p{L}\p{M}\p{N}]+")  # At a word's start.
LONGEST_WORD = 100  # Characters. Longer ones are cut in parts, as the work grows with the square.


class Merges:
    """The merges that subword-nmt has learnt, which cut a word as in training."""

    def __init__(self, codes: str) -> None:
        """Reads the text of a file of codes. A fault in it is a `ValueError`."""
        lines = codes.rstrip("\n").split("\n")
        version = lines.pop(0).split()[-1] if codes.startswith("#version:") else "0.1"
        if version not in ("0.1", "0.2"):
            raise ValueError("its version is neither 0.1 nor 0.2")
        self._has_own_end = version == "0.1"  # Or the mark is part of the last letter.
        self._ranks: dict[tuple[str, ...], int] = {}
        for rank, line in enumerate(lines):
            if len(pair := tuple(line.strip("\r ").split(" "))) != 2:
                raise ValueError(f"its merge {rank + 1} is no pair")
            self._ranks.setdefault(pair, rank)

    def cut(self, word: str) -> list[str]:
        parts = [*word, WORD_END] if self._has_own_end else [*word[:-1], word[-1] + WORD_END]
        while known := [pair for pair in pairwise(parts) if pair in self._ranks]:
            best, merged = min(known, key=self._ranks.__getitem__), parts[:1]
            for part in parts[1:]:
                if (merged[-1], part) == best:
                    merged[-1] += part
                else:
                    merged.append(part)
            parts = merged
        return [*filter(None, [*parts[:-1], parts[-1].removesuffix(WORD_END)])]


class MosesSubwords(Side):
    """Splits one language's text as Argos Translate does for a package with `bpe.model`.

    A package has no `merges` for its target. There a word is cut into its longest known pieces.
    """

    def __init__(
        self,
        vocabulary: dict[str, int],
        unknown: int,
        special: Collection[int | None],
        language: str,
        merges: Merges | None = None,
    ) -> None:
        import sacremoses  # It is slow to import, and few models need it.

        super().__init__(vocabulary, unknown, special)
        self._normalizer = sacremoses.MosesPunctNormalizer(language)
        self._tokenizer = sacremoses.MosesTokenizer(language)
        self._detokenizer = sacremoses.MosesDetokenizer(language)
        cut = merges.cut if merges else self._cut_longest
        self._cut: Callable[[str], list[str]] = lru_cache(maxsize=2**14)(cut)

    def split(self, text: str) -> list[str]:
        pieces = []
        for word in self._tokenizer.tokenize(self._normalizer.normalize(text)):
            starts = range(0, len(word), LONGEST_WORD)
            *first, last = (p for i in starts for p in self._cut(word[i : i + LONGEST_WORD]))
            pieces += [*(part + GOES_ON for part in first), last]
        return pieces

    def locate(self, text: str) -> list[tuple[str, int, int]]:
        pieces = self.split(text)
        spans = find_spans(text, [html.unescape(piece.removesuffix(GOES_ON)) for piece in pieces])
        return [(piece, *span) for piece, span in zip(pieces, spans, strict=True)]

    def join(self, pieces: list[str]) -> str:
        words = " ".join(pieces).replace(f"{GOES_ON} ", "").split(" ")
        if words[-1].endswith(GOES_ON):
            begun = words.pop().removesuffix(GOES_ON)
            # A mark's spacing depends on the rest of its word, and a stream takes nothing back.
            words += LETTERS.findall(begun) if len(pieces) > 1 else [begun]
        return str(self._detokenizer.detokenize(words))

    def _cut_longest(self, word: str) -> list[str]:
        parts = []
        while word not in self.plain and len(word) > 1:
            ends = range(len(word) - 1, 0, -1)
            end = next((end for end in ends if word[:end] + GOES_ON in self.plain), 1)
            parts.append(word[:end])
            word = word[end:]
        return [*parts, word]

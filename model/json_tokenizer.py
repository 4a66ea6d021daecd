"""A `tokenizer.json`, through the `tokenizers` library before and after its version 1.0."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import tokenizers

from dragoman.model.errors import ModelError
from dragoman.model.storage import reading
from dragoman.model.vocabulary import NO_TAGS, find_tags

MOST_DROPPED = 8  # Characters that a normalizer may have removed before a token.


def _open(path: Path) -> tuple[Any, Callable[[str], Any]]:
    """Returns the tokenizer, and a function that encodes text without adding or cutting any."""
    tokenizer: Any = tokenizers.Tokenizer.from_file(str(path))
    if hasattr(tokenizer, "compile"):  # Since 1.0. `transformers` still needs an earlier version.
        tokenizer.truncation = tokenizer.padding = None
        compiled = tokenizer.compile()
        encode = partial(compiled.encode, add_special_tokens=False, encode_special_tokens=True)
        return compiled, encode
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True
    return tokenizer, partial(tokenizer.encode, add_special_tokens=False)


class JsonTokenizer:
    """The `Tokenizer` of a `tokenizer.json`, which serves both source and target."""

    def __init__(self, path: Path, end: int, tag: re.Pattern[str] = NO_TAGS) -> None:
        with reading(path):
            self._tokenizer, self._encode = _open(path)
        self._end = end
        if (unknown := self._tokenizer.token_to_id("<unk>")) is None:
            raise ModelError(f"{path} has no <unk> token; it is not this model's tokenizer.")
        self.source_unknown: int = unknown
        self.target_unknown: int = unknown
        self.tags = find_tags(self._tokenizer.get_vocab(), tag)
        added = self._tokenizer.get_added_tokens_decoder()
        self._special = {i for i in added if added[i].special}.union(self.tags.values())
        self._spelling = cache(lambda token: self.decode([token]))
        self._piece = cache(lambda token: self._tokenizer.id_to_token(token) or "")

    def vocabulary(self) -> dict[str, int]:
        return dict(self._tokenizer.get_vocab())

    def encode(self, text: str) -> list[int]:
        return [*self.encode_target(text), self._end]

    def encode_target(self, text: str) -> list[int]:
        ids: list[int] = self._encode(text).ids
        if self._special.isdisjoint(ids):
            return ids
        # The vocabulary itself can still spell a special token; that reads as unknown text.
        return [self.source_unknown if index in self._special else index for index in ids]

    def locate(self, text: str, ids: Sequence[int]) -> list[tuple[str, int, int]]:
        ids = ids[:-1]
        spellings = [None if i == self.source_unknown else self._spelling(i) for i in ids]
        spans = find_spans(text, spellings)
        return [(self._piece(i), *span) for i, span in zip(ids, spans, strict=True)]

    def loses(self, text: str, ids: Sequence[int]) -> bool:
        return self.source_unknown in ids

    def spells(self, character: str) -> bool:
        return self.source_unknown not in self.encode(character)

    def unspelt(self, text: str) -> list[tuple[int, int]]:
        if self.source_unknown not in (ids := self.encode(text)):
            return []
        located = zip(ids, self.locate(text, ids), strict=False)
        return [(start, end) for i, (_, start, end) in located if i == self.source_unknown]

    def piece(self, target_id: int) -> str:
        return str(self._piece(target_id))

    def spelling(self, target_id: int) -> str:
        return self._spelling(target_id)

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode([i for i in ids if i not in self._special])).strip()


def find_spans(text: str, spellings: Sequence[str | None]) -> list[tuple[int, int]]:
    """Returns the characters of `text` that each token covers.

    Since 1.0 the library does not say. A token whose spelling is unknown or not there, such as one
    byte of a character, covers what lies between its neighbours. One that is only a space covers
    the next character.
    """
    if (spans := _literal_spans(text, spellings)) is not None:
        return spans
    # Both sides are compared decomposed, which undoes what most normalizers do.
    parts = [_decomposed(character) for character in text]
    letters = "".join(parts)
    owners = [index for index, part in enumerate(parts) for _ in part]
    if not letters:
        return [(0, len(text))] * len(spellings)
    word_starts = (i for i, owner in enumerate(owners) if text[owner - 1].isspace())

    ranges: list[tuple[int, int]] = []  # In `letters`.
    position, unplaced = 0, 0
    for spelling in spellings:
        wanted = _decomposed(spelling or "")
        if spelling == "":
            found = position
            if unplaced:  # Those tokens end with their word.
                found = next((i for i in word_starts if i > position), len(letters))
        elif not wanted:
            found = -1
        elif unplaced:
            found = letters.find(wanted, position + 1)
        else:
            found = letters.find(wanted, position, position + MOST_DROPPED + len(wanted))
        if found < 0:
            unplaced += 1
            continue
        ranges += [(position, found)] * unplaced
        position, unplaced = found + len(wanted), 0
        ranges.append((found, position))
    ranges += [(position, len(letters))] * unplaced

    last = len(owners) - 1
    return [(owners[min(a, last)], owners[min(max(a, b - 1), last)] + 1) for a, b in ranges]


def _literal_spans(text: str, spellings: Sequence[str | None]) -> list[tuple[int, int]] | None:
    """Returns the spans if, as is usual, the tokens spell the text exactly; otherwise None."""
    spans, end = [], 0
    for spelling in spellings:
        start = end + text.startswith(" ", end)
        is_at_word = text[start : start + 1].strip()
        if spelling is None or not is_at_word or not text.startswith(spelling, start):
            return None
        end = start + len(spelling)
        spans.append((start, max(end, start + 1)))
    return spans


def _decomposed(text: str) -> str:
    return "".join(unicodedata.normalize("NFKD", text).casefold().split())

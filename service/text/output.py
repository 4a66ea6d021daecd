"""From the model's tokens to text: unknown tokens, runaway repetition, and alignment."""

import re
from itertools import groupby

import numpy as np
import regex

from dragoman.model.spec import Floats
from dragoman.service.schema import Alignment
from dragoman.service.served import Direction
from dragoman.service.text.traced import Traced

# Something of up to 60 characters, at least four times in a row and at least 24 characters in all.
_LOOP = re.compile(r"(\S.{0,59}?)\1{3,}")
# What a tag can enclose: a word, or one character of punctuation or of a script without spaces.
UNIT = regex.compile(r"(?V1)[[\w]--[\p{Han}\p{Hiragana}\p{Katakana}]]+(?:[-'’.,]\w+)*|\X")


def decode(direction: Direction, tokens: list[int]) -> tuple[str, bool]:
    """The text, and whether a character that the model could not write is missing from it."""
    tokenizer = direction.tokenizer
    if tokenizer.target_unknown not in tokens:
        return tokenizer.decode(tokens), False
    text, lost, gaps = tokenizer.decode(tokens), False, []
    for index, token in enumerate(tokens):
        if token == tokenizer.target_unknown:
            before = len(tokenizer.decode(tokens[:index]))
            starts_word = index == 0 or tokenizer.piece(tokens[index - 1]) == "▁"
            gaps.append((before + (starts_word and text[before : before + 1] == " "), starts_word))
    for position, starts_word in reversed(gaps):
        rest = re.match(r"\w*", text[position:])
        capital = direction.alphabet.guess_capital(rest[0]) if rest and starts_word else None
        text, lost = text[:position] + (capital or "") + text[position:], lost or capital is None
    return text, lost


def settled(direction: Direction, tokens: list[int]) -> str:
    """The start of `decode` that further tokens cannot change."""
    tokenizer, count = direction.tokenizer, len(tokens)
    if tokenizer.target_unknown in tokens:  # A word with a gap is held until the next one starts.
        starts = [i for i, token in enumerate(tokens) if tokenizer.piece(token).startswith("▁")]
        last_word = max(starts, default=0)
        count = last_word if tokenizer.target_unknown in tokens[last_word:] else count
    # Byte tokens decode to U+FFFD until their character is complete.
    return decode(direction, tokens[:count])[0].rstrip("\ufffd").rstrip()


def runaway(text: str, source: str) -> int | None:
    """Where the first round of a loop ends, unless the source repeats itself too."""
    loops = (loop for loop in _LOOP.finditer(text) if len(loop[0]) >= 24)
    loop = next(loops, None)
    return None if loop is None or _LOOP.search(f"{source} ") else loop.end(1)


def align(
    direction: Direction, source: Traced, tokens: list[int], text: str, attention: Floats
) -> tuple[Traced, Alignment | None]:
    """Gives each word of `text` the origin of the source word that its tokens attend to most."""
    tokenizer, prefix = direction.tokenizer, len(direction.prefix)
    located = tokenizer.locate(direction.prefix + source.text)
    # The prefix and the end token draw attention but translate into nothing.
    columns = [index for index, (_, _, end) in enumerate(located) if end > prefix]
    rows = [index for index, token in enumerate(tokens) if tokenizer.decode([token])]
    if not (columns and rows and text):
        return Traced(text, (source.origins or [0])[:1] * len(text)), None
    weights = attention[np.ix_(rows, columns)] + 1e-9
    weights /= weights.sum(axis=1, keepdims=True)

    source_words = _word_starts(source.text)
    word_of_column = [
        source_words[min(located[c][2] - prefix, len(source.text)) - 1] for c in columns
    ]
    groups = [(word, len([*same])) for word, same in groupby(word_of_column)]
    firsts = np.cumsum([0, *(count for _, count in groups[:-1])])
    by_word = np.add.reduceat(weights, firsts, axis=1)
    by_word /= np.sqrt(by_word.sum(axis=0).clip(min=1))  # Some words draw everyone's attention.

    ends = [len(decode(direction, tokens[: row + 1])[0]) for row in rows]
    row_of_character = np.searchsorted(ends, np.arange(len(text)), "right").clip(max=len(rows) - 1)
    origins = []
    for unit in UNIT.finditer(text):
        votes = by_word[row_of_character[unit.start() : unit.end()]].sum(axis=0)
        origins += [source.origins[groups[votes.argmax()][0]]] * len(unit[0])
    return Traced(text, origins), Alignment(
        source_tokens=[located[column][0] for column in columns],
        target_tokens=[tokenizer.piece(tokens[row]) for row in rows],
        weights=weights.astype(float).round(4).tolist(),
    )


def _word_starts(text: str) -> list[int]:
    """For each character, where its word starts. A space counts with the word after it."""
    starts = [unit.start() for unit in UNIT.finditer(text) for _ in unit[0]]
    return [min(i + 1, len(text) - 1) if text[i].isspace() else s for i, s in enumerate(starts)]

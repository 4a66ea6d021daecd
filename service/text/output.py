"""From the model's tokens to text: unknown tokens, runaway repetition, and alignment."""

import re
from collections.abc import Iterable
from itertools import groupby

import numpy as np
import regex

from dragoman.model.spec import Floats
from dragoman.service.direction import Direction
from dragoman.service.schema import Alignment
from dragoman.service.text.traced import Traced

# Something of up to 60 characters, at least four times in a row and at least 24 characters in all.
_LOOP = re.compile(r"(\S.{0,59}?)\1{3,}")
# What a tag can enclose: a word, or one character of punctuation or of a script without spaces.
UNIT = regex.compile(r"(?V1)[[\w]--[\p{Han}\p{Hiragana}\p{Katakana}]]+(?:[-'’.,]\w+)*|\X")


def gaps(direction: Direction, tokens: list[int]) -> list[tuple[int, int]]:
    """Each word that starts with an unknown token: that token's index, and the word's end."""
    tokenizer, found = direction.tokenizer, []
    if tokenizer.target_unknown in tokens:
        pieces = ["", *map(tokenizer.piece, tokens), "▁"]
        for index, token in enumerate(tokens):
            if token == tokenizer.target_unknown and pieces[index] == "▁":
                # The next word is taken too when the letter is a word of its own, as in "À Paris".
                later = range(index + 2, len(tokens))
                end = next((i for i in later if pieces[i + 1].startswith("▁")), len(tokens))
                found.append((index, end))
    return found


def respell(direction: Direction, tokens: list[int]) -> list[int]:
    """The same text in the tokens that the model would have learnt it in."""
    text = direction.tokenizer.decode(tokens)
    usual = direction.tokenizer.encode_target(text)
    return (
        usual if len(usual) <= len(tokens) and direction.tokenizer.decode(usual) == text else tokens
    )


def decode(direction: Direction, tokens: list[int], capitals: Iterable[int] = ()) -> str:
    """`capitals` are the indices of tokens that are small letters in place of capitals."""
    text = direction.tokenizer.decode(tokens)
    for index in capitals:
        end = len(direction.tokenizer.decode(tokens[: index + 1]))
        text = text[: end - 1] + text[end - 1].upper() + text[end:]
    return text


def settled(direction: Direction, tokens: list[int]) -> str:
    """The start of the text that neither further tokens nor a repair can change."""
    if direction.tokenizer.target_unknown in tokens:
        tokens = tokens[: tokens.index(direction.tokenizer.target_unknown)]
    # Byte tokens decode to U+FFFD until their character is complete.
    return decode(direction, tokens).rstrip("\ufffd").rstrip()


def runaway(text: str, source: str) -> int | None:
    """Where the first round of a loop ends, unless the source repeats itself too."""
    loops = (loop for loop in _LOOP.finditer(text) if len(loop[0]) >= 24)
    loop = next(loops, None)
    return None if loop is None or _LOOP.search(f"{source} ") else loop.end(1)


def align(
    direction: Direction, source: Traced, tokens: list[int], text: str, attention: Floats
) -> tuple[Traced, Alignment]:
    """Gives each word of `text` the origin of the source word that its tokens attend to most."""
    tokenizer, prefix = direction.tokenizer, len(direction.prefix)
    located = tokenizer.locate(direction.prefix + source.text)
    # The prefix and the end token draw attention but translate into nothing.
    columns = [index for index, (_, _, end) in enumerate(located) if end > prefix]
    rows = [index for index, token in enumerate(tokens) if tokenizer.decode([token])]
    pieces = [located[column][0] for column in columns]
    if not (columns and rows and text):
        nothing = Alignment(source_tokens=pieces, target_tokens=[], weights=[])
        return source.gives(text), nothing
    # Language tags stand before both texts.
    attention = attention[len(direction.task.opening) - 1 :, len(direction.frame.before) :]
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

    ends = [len(decode(direction, tokens[: row + 1])) for row in rows]
    row_of_character = np.searchsorted(ends, np.arange(len(text)), "right").clip(max=len(rows) - 1)
    origins = []
    for unit in UNIT.finditer(text):
        votes = by_word[row_of_character[unit.start() : unit.end()]].sum(axis=0)
        origins += [source.origins[groups[votes.argmax()][0]]] * len(unit[0])
    return Traced(text, origins), Alignment(
        source_tokens=pieces,
        target_tokens=[tokenizer.piece(tokens[row]) for row in rows],
        weights=weights.astype(float).round(4).tolist(),
    )


def _word_starts(text: str) -> list[int]:
    """For each character, where its word starts. A space counts with the word after it."""
    starts = [unit.start() for unit in UNIT.finditer(text) for _ in unit[0]]
    return [min(i + 1, len(text) - 1) if text[i].isspace() else s for i, s in enumerate(starts)]

"""Finds the approved translation of a text, or else those whose sources are nearest to it."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import regex
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from dragoman.service.concurrency import Steps
from dragoman.service.text.glossary import Glossary, has_term
from dragoman.service.text.negation import count_negations
from dragoman.service.text.protection import Kept, find_kept, set_apart, stand_ins, substitute
from dragoman.service.text.syntaxes import Syntaxes
from dragoman.service.text.traced import trace

MOST_NEAR = 3  # For one sentence. Each costs two passes of the model.
CANDIDATES = 12  # Of which some may prove unusable.
LEAST_SIMILARITY = 0.3
LONGEST_SOUGHT = 8000  # Characters. No example is near a longer text.

# A word, or one character of a script without spaces.
WORD = regex.compile(r"(?V1)[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]+|\w")


class NearExample(NamedTuple):
    """An example as the model is to see it, with stand-ins for its placeholders."""

    source: str
    target: str
    similarity: float  # 1 less the share of words that would have to be edited.


class ExampleIndex:
    """Examples, by their sources. Of several with one source, the last counts."""

    def __init__(self) -> None:
        self._targets: dict[str, str] = {}
        self._sources: list[str] = []
        # Each word is one character here, as strings are what RapidFuzz compares fastest.
        self._coded: list[str] = []
        self._codes: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self._targets)

    def add(self, examples: Iterable[tuple[str, str]]) -> Steps[None]:
        """Adds pairs of a source and its target."""
        codes = self._codes
        for written, target in examples:
            source = _key(written)
            if source not in self._targets:
                self._sources.append(source)
                # Past the last character there is, words share one, and only seem more alike.
                own = (codes.setdefault(w, chr(len(codes) % 0x10FFFF + 1)) for w in _words(source))
                self._coded.append("".join(own))
            self._targets[source] = target.strip()
            yield

    def exact(self, text: str, glossary: Glossary) -> str | None:
        """Returns a text's approved translation, unless that lacks a term of the glossary's."""
        target = self._targets.get(_key(text))
        if target is None or not glossary:
            return target
        end = 0
        for term in glossary.find(text):
            if term.start >= end:  # One within a longer term does not count.
                if not has_term(target, term.text):
                    return None
                end = term.end
        return target

    def nearest(self, sentence: str, language: str, syntaxes: Syntaxes) -> list[NearExample]:
        """Returns the examples to follow, nearest first. None differs from it in a negation."""
        if len(sentence) > LONGEST_SOUGHT:
            return []
        coded = "".join(self._codes.get(word, "\0") for word in _words(_key(sentence)))
        found = process.extract(
            coded,
            self._coded,
            scorer=Levenshtein.normalized_similarity,
            limit=CANDIDATES,
            score_cutoff=LEAST_SIMILARITY,
        )
        negations, near = count_negations(sentence, language), list[NearExample]()
        for _, similarity, index in found:
            source = self._sources[index]
            if len(near) == MOST_NEAR or count_negations(source, language) != negations:
                continue
            if pair := _with_stand_ins(source, self._targets[source], syntaxes):
                near.append(NearExample(*pair, similarity))
        return near


def _key(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def _words(text: str) -> list[str]:
    return WORD.findall(text.lower())


def _with_stand_ins(source: str, target: str, syntaxes: Syntaxes) -> tuple[str, str] | None:
    """Gives both sides the stand-ins that a sentence would get; None if they cannot be matched."""
    given, written = (_patterns(text, syntaxes) for text in (source, target))
    words = next(stand_ins(source, given, lambda _: set()), None)
    if words is None or sorted(one.text for one in given) != sorted(one.text for one in written):
        return None
    unused = [(item.text, word) for item, word in zip(given, words, strict=True)]
    moved = []
    for item in written:
        moved.append(unused.pop([text for text, _ in unused].index(item.text))[1])
    return _substituted(source, given, words), _substituted(target, written, moved)


def _patterns(text: str, syntaxes: Syntaxes) -> list[Kept]:
    return find_kept(text, text, lambda _: set(), Glossary(), False, syntaxes)


def _substituted(text: str, kept: list[Kept], words: list[str]) -> str:
    return " ".join(substitute(trace(text), kept, set_apart(text, kept, words)).text.split())


def repeats_itself(translation: str, others: Iterable[str]) -> bool:
    """Whether three words in a row recur in a translation, as they do in none of the others."""

    def has_repeat(text: str) -> bool:
        words = _words(text)
        runs = Counter(zip(words, words[1:], words[2:], strict=False))
        return max(runs.values(), default=1) > 1

    return has_repeat(translation) and not any(map(has_repeat, others))


def own_spans(example: NearExample, sentence: str) -> list[tuple[int, int]]:
    """Returns where an example's target has numbers and names that the sentence lacks.

    A name is any word that the target shares with its own source.
    """
    present, copied = set(_words(sentence)), set(_words(example.source))
    return [
        found.span()
        for found in WORD.finditer(example.target)
        if (word := found[0].lower()) not in present
        and (word in copied or any(map(str.isdigit, word)))
    ]

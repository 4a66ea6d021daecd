"""Finds a glossary's terms in a sentence, as they are or with an ending, as in "two tickets".

Each word costs at most two binary searches in each table of terms, whatever the terms and the text.
An Aho-Corasick automaton would take many times the terms' memory, and lists every match that
overlaps another, of which there can be a thousand at each word.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple
from unicodedata import combining, normalize

import regex

from dragoman.service.text.words import SPACED_LETTER

_WORD_CHARACTER = rf"[{SPACED_LETTER}\p{{M}}\p{{N}}]"
_WORD = regex.compile(rf"(?sV1){_WORD_CHARACTER}+|.")
_WITHIN_WORD = regex.compile(rf"(?V1)(?<={_WORD_CHARACTER}){_WORD_CHARACTER}")
# Between words a hyphen is as a space. One with a space beside it is a dash, or part of a term.
_INNER_HYPHEN = regex.compile(r"(?<=[\p{L}\p{M}\p{N}])-(?=[\p{L}\p{N}])")
_APOSTROPHES_AND_HYPHENS = str.maketrans("’‘ʼ´‐‑", "''''--")
_SPACES = regex.compile(r"\s{2,}|[^\S ]")
LONGEST_ACRONYM = 5

# By language, nouns' endings, each with what the plain form has in its place after a colon. A
# looser rule would take "planet" for a form of "plan".
ENDINGS = {
    "de": "e en n s es",
    "en": "s ses:s xes:x ches:ch shes:sh oes:o ies:y ves:f ves:fe",
    "es": "s es ces:z",
    "fr": "s x aux:al",
    "it": "i:o i:e e:a",
    "nl": "s en",
    "pt": "s es ões:ão",
    "ro": "ul ului uri urile le lor",
}
SHORTEST_TERM = 3  # Letters of its last word.
MOST_WORDS = 5  # Of a term.
# English words in -s that are not the plural of what is left without it.
NO_PLURALS = {"news", "goods", "means", "customs", "premises", "odds", "thanks", "physics"}

# After these an English word in -s is a noun. Elsewhere it may be a verb: "step two checks it".
_DETERMINERS = "the our your their my his its these those many several"
_BEFORE_PLURAL = re.compile(rf"(?i)(?:^all|\b(?:{'|'.join(_DETERMINERS.split())})) \Z")
_LAST_VOWEL = re.compile(r"(?:au|(?<![aeiou])[aou])[^aeiouäöü]+\Z")
_LETTERS = re.compile(r"[^\W\d_]+")


class Term(NamedTuple):
    """Where a sentence has a glossary's term, and its translation."""

    start: int
    end: int
    text: str  # The target's term.


class InflectedTerm(NamedTuple):
    """Where a sentence has a glossary's term with an ending, and its translation."""

    start: int
    end: int
    text: str  # The target's term, in its plain form.
    is_sure: bool  # It is that noun's plural, and no verb or other word that looks like one.


def _lowered(text: str) -> str:
    """Returns the text in small letters, each in its old place and whatever its neighbours."""
    return text.replace("İ", "i").lower().replace("ς", "σ")


def _plain(text: str) -> tuple[str, Sequence[int]]:
    """Returns the text with single spaces and one kind of apostrophe and of hyphen, and the old
    place of each of its characters and of its end.
    """
    text = text.translate(_APOSTROPHES_AND_HYPHENS)
    places: list[int] = []
    position = 0
    for spaces in _SPACES.finditer(text):
        places += range(position, spaces.start() + 1)
        position = spaces.end()
    return _SPACES.sub(" ", text), [*places, *range(position, len(text) + 1)]


class _Spelling(NamedTuple):
    """How a term and a sentence are written in order to be compared. It keeps their lengths."""

    keeps_case: bool
    keeps_hyphens: bool

    def of(self, plain: str) -> str:
        text = plain if self.keeps_hyphens else _INNER_HYPHEN.sub(" ", plain)
        return text if self.keeps_case else _lowered(text)


class _SortedTerms:
    """Finds the longest term at a place in a text.

    A term with which the text starts sorts before the text, and all that sorts between the two
    starts with that term too. So it is a prefix of the last term that sorts before the text.
    """

    def __init__(self, terms: Iterable[str]) -> None:
        self._terms = sorted(terms)
        self._longest = max(map(len, self._terms), default=0)
        self._first_words = {word[0] for term in self._terms if (word := _WORD.match(term))}
        # For each term, those with which it starts: shortest first, and itself last.
        self._prefixes: list[tuple[str, ...]] = []
        # For a term, the length of the longest other one that makes up its first words.
        self._shorter: dict[str, int] = {}
        prefixes: list[str] = []
        for term in self._terms:
            while prefixes and not term.startswith(prefixes[-1]):
                prefixes.pop()
            if prefixes:
                length = len(prefixes[-1])
                cuts_word = _WITHIN_WORD.match(term, length)
                self._shorter[term] = self._shorter.get(prefixes[-1], 0) if cuts_word else length
            prefixes.append(term)
            self._prefixes.append(tuple(prefixes))

    def length_at(self, text: str, start: int, word_end: int) -> int:
        """Returns the length of the longest term that starts with this word and ends with one."""
        if text[start:word_end] not in self._first_words:
            return 0
        rest = text[start : start + self._longest]
        if not (before := bisect_right(self._terms, rest)):
            return 0
        prefixes = self._prefixes[before - 1]
        if not (matching := bisect_left(prefixes, True, key=lambda own: not rest.startswith(own))):
            return 0
        term = prefixes[matching - 1]
        cuts_word = _WITHIN_WORD.match(text, start + len(term))
        return self._shorter.get(term, 0) if cuts_word else len(term)


class TermIndex:
    """One glossary's terms, arranged for searching.

    Terms match whole words, whatever their letter case, apostrophes, and the hyphens or spaces
    between them. An acronym matches only in capitals, or IT would replace "it".
    """

    def __init__(self, terms: dict[str, str]) -> None:
        # Letters are joined with their accents, as those of a sentence have been.
        self._exact = {min(term, normalize("NFC", term), key=len): terms[term] for term in terms}
        self._translations: dict[_Spelling, dict[str, str]] = defaultdict(dict)
        for term, translation in self._exact.items():
            plain = " ".join(term.translate(_APOSTROPHES_AND_HYPHENS).split())
            is_acronym = term.isupper() and len(term) <= LONGEST_ACRONYM
            # With its hyphens too, so that "check-in" and "check in" can be two terms.
            for keeps_hyphens in (False, True) if "-" in plain else (False,):
                spelling = _Spelling(is_acronym, keeps_hyphens)
                spelled, table = spelling.of(plain), self._translations[spelling]
                if keeps_hyphens or "-" not in plain or spelled not in table:
                    table[spelled] = translation
        # The stricter spellings come first, and win among equally long terms.
        self.spellings = sorted(self._translations, reverse=True)
        self._sorted = {one: _SortedTerms(self._translations[one]) for one in self.spellings}

    def __len__(self) -> int:
        return len(self._exact)

    @cached_property
    def onward(self) -> "TermIndex":
        """The index for a route's second model, whose source already has the target's terms."""
        return TermIndex({term: term for term in self._exact.values()})

    def longest_at(self, sentence: Mapping[_Spelling, str], start: int, end: int) -> Term | None:
        """Returns the longest term that starts with this word, given the sentence's spellings."""
        longest = None
        for spelling in self.spellings:
            text = sentence[spelling]
            stop = start + self._sorted[spelling].length_at(text, start, end)
            if stop > (longest.end if longest else start):
                longest = Term(start, stop, self._translations[spelling][text[start:stop]])
        return longest

    def exact(self, written: str) -> str | None:
        """Returns the translation of the term that is written just so."""
        return self._exact.get(written)


class Glossary:
    """All the terms of a request. The longest wins, and among equals the earliest index's."""

    def __init__(self, *indexes: TermIndex) -> None:
        self._indexes = [index for index in dict.fromkeys(indexes) if index]

    def __bool__(self) -> bool:
        return bool(self._indexes)

    @cached_property
    def onward(self) -> "Glossary":
        """The glossary for the second model of a route."""
        return Glossary(*(index.onward for index in self._indexes))

    def has_exactly(self, written: str) -> bool:
        """Whether a term is written just so, letter case included."""
        return any(index.exact(written) for index in self._indexes)

    def find(self, sentence: str) -> Iterator[Term]:
        """Yields the longest term at each word, also within an earlier term."""
        plain, places = _plain(sentence)
        spellings = {spelling for index in self._indexes for spelling in index.spellings}
        spelled = {spelling: spelling.of(plain) for spelling in spellings}
        for word in _WORD.finditer(plain):
            terms = ((index, index.longest_at(spelled, *word.span())) for index in self._indexes)
            if found := [(index, term) for index, term in terms if term]:
                index, term = max(found, key=lambda one: one[1].end)
                start, end = places[term.start], places[term.end]
                yield Term(start, end, index.exact(sentence[start:end]) or term.text)


def find_inflected(sentence: str, language: str, glossary: Glossary) -> list[InflectedTerm]:
    """Finds the terms whose last word has one of the language's endings."""
    if language not in ENDINGS:
        return []
    found: list[InflectedTerm] = []
    words = list(_LETTERS.finditer(sentence))
    for index, word in enumerate(words):
        if word[0].lower() in NO_PLURALS or not (forms := _plain_forms(word[0], language)):
            continue
        first = words[max(0, index + 1 - MOST_WORDS)].start()
        first = max(first, found[-1].end) if found else first
        windows = (sentence[first : word.start()] + one for one in forms)
        terms = ((one, t) for one in windows for t in glossary.find(one) if t.end == len(one))
        if match := next(terms, None):
            window, term = match
            start, plain = first + term.start, window[term.start :]
            is_noun = language == "en" and bool(_BEFORE_PLURAL.search(sentence, 0, start))
            # A term with a capital may be a name, of which "apples" is no plural.
            is_term = any(map(glossary.has_exactly, (plain, plain.lower())))
            found.append(InflectedTerm(start, word.end(), term.text, is_noun and is_term))
    return found


def has_term(translation: str, term: str) -> bool:
    """Whether a translation has each of a term's words, with any ending and in any compound."""
    text = _unaccented(translation)  # "Häuser" has "Haus".
    return all(word[: max(4, len(word) - 2)] in text for word in _unaccented(term).split())


def _unaccented(text: str) -> str:
    return normalize("NFC", "".join(c for c in normalize("NFD", text.lower()) if not combining(c)))


def inflected_forms(term: str, language: str) -> list[str]:
    """Returns the term, and what each of the language's endings would make of it."""
    rules = _rules(language)
    if language == "de" and (vowel := _LAST_VOWEL.search(term)):  # "Auftrag", "Aufträge"
        rest = term[vowel.start() :]
        changed = normalize("NFC", f"{rest[0]}\u0308{rest[1:]}")
        rules = [*rules, *((changed + end, rest) for end in ("e", "en", "er", "ern"))]
    return [term, *(term.removesuffix(plain) + end for end, plain in rules if term.endswith(plain))]


def _plain_forms(word: str, language: str) -> list[str]:
    """Returns what a word would be without each ending that it may have."""
    forms = (word[: -len(end)] + plain for end, plain in _rules(language) if word.endswith(end))
    return [form for form in forms if len(form) >= SHORTEST_TERM]


@cache
def _rules(language: str) -> list[tuple[str, str]]:
    """Returns each ending with what it replaces."""
    return [rule.partition(":")[::2] for rule in ENDINGS.get(language, "").split()]

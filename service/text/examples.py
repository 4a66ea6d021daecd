"""Finds the approved translation of a text, or else those whose sources are nearest to it."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import regex
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from dragoman.service.concurrency import Steps
from dragoman.service.text.glossary import Glossary, has_term
from dragoman.service.text.negation import count_negations
from dragoman.service.text.placeholders import placeholders_in
from dragoman.service.text.protection import Kept, find_kept, set_apart, stand_ins, substitute
from dragoman.service.text.shortlist import Shortlist
from dragoman.service.text.syntaxes import Syntaxes
from dragoman.service.text.traced import trace

MOST_NEAR = 3  # For one sentence. Each costs two passes of the model.
CANDIDATES = 12  # Of which some may prove unusable.
LEAST_SIMILARITY = 0.45
LONGEST_SOUGHT = 8000  # Characters. No example is near a longer text.
BLOCK = 10_000  # Comparing a sentence with this many examples takes under a millisecond.
SHORTLISTED = 200

# A word, or one character of a script without spaces.
WORD = regex.compile(r"(?V1)[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]+|\w")


class NearExample(NamedTuple):
    """An example as the model is to see it, with stand-ins for its placeholders."""

    source: str
    target: str
    similarity: float  # 1 less the share of words that would have to be edited.
    is_trusted: bool = True  # Somebody gave it as an example. A file's own entry needs evidence.


class ExampleIndex:
    """Examples, by their sources. Of several with one source, the last counts.

    A sentence is compared with each source in turn, but for whole blocks that `stage_block` has
    moved to a shortlist: of those, only with the ones that share most of its words.
    """

    def __init__(self) -> None:
        self.targets: dict[str, str] = {}  # By `source_key`.
        self._sources: list[str] = []
        # Each word is one character here, as strings are what RapidFuzz compares fastest.
        self._coded: list[str] = []
        self._codes: dict[str, str] = {}
        self._shortlist: Shortlist | None = None

    def add(self, examples: Iterable[tuple[str, str]]) -> Steps[None]:
        """Adds pairs of a source and its target."""
        codes = self._codes
        for written, target in examples:
            source = source_key(written)
            if source not in self.targets:
                self._sources.append(source)
                # Past the last character there is, words share one, and only seem more alike.
                own = (
                    codes.setdefault(w, chr(len(codes) % 0x10FFFF + 1))
                    for w in lowered_words(source)
                )
                self._coded.append("".join(own))
            self.targets[source] = target.strip()
            yield

    def stage_block(self) -> Steps[Shortlist | None]:
        """Stages the next whole block, if there is one, and returns the shortlist to commit."""
        start = len(self._shortlist or ())
        if len(self._coded) < start + BLOCK:
            return None
        if self._shortlist is None:
            self._shortlist = Shortlist()
        yield from self._shortlist.stage(map(_terms, self._coded[start : start + BLOCK]))
        return self._shortlist

    def pairs(self) -> Iterator[tuple[str, str]]:
        """Yields the examples, oldest first. More may be added meanwhile."""
        return ((source, self.targets[source]) for source in self._sources)

    def similar(self, sentence: str) -> list[NearExample]:
        """Returns the examples whose sources are nearest to a sentence, nearest first."""
        coded = "".join(self._codes.get(word, "\0") for word in lowered_words(source_key(sentence)))
        start, listed = 0, []
        if self._shortlist:
            start = len(self._shortlist)
            listed = self._shortlist.find(_terms(coded), SHORTLISTED, start)
        positions = [*listed, *range(start, len(self._coded))]
        found = process.extract(
            coded,
            [self._coded[position] for position in listed] + self._coded[start:],
            scorer=Levenshtein.normalized_similarity,
            limit=CANDIDATES,
            score_cutoff=LEAST_SIMILARITY,
        )
        sources = ((self._sources[positions[place]], score) for _, score, place in found)
        return [NearExample(source, self.targets[source], score) for source, score in sources]


class Examples:
    """All that a request follows. For one source, the first index that has it counts."""

    def __init__(
        self, *given: ExampleIndex | None, entries: Mapping[str, ExampleIndex] | None = None
    ) -> None:
        """`entries` are a file's own, by their contexts. They count only `within` those."""
        self._indexes = self._given = [index for index in given if index and index.targets]
        self._entries = entries or {}

    def __bool__(self) -> bool:
        return bool(self._indexes or self._entries)

    def within(self, context: str) -> "Examples":
        """Returns those for a message of this context. The file's entries come last."""
        if not self._entries:
            return self
        examples = Examples(*self._given)
        if context in self._entries:
            examples._indexes = [*self._given, self._entries[context]]
        return examples

    def is_trusted(self, source: str) -> bool:
        """Whether somebody gave an example with this source."""
        return any(source_key(source) in index.targets for index in self._given)

    def exact(self, text: str, glossary: Glossary) -> str | None:
        """Returns a text's approved translation, unless its placeholders or terms are wrong."""
        target = self._target(source_key(text))
        if target is None or placeholders_in(target) != placeholders_in(text):
            return None
        end = 0
        for term in glossary.find(text) if glossary else ():
            if term.start >= end:  # One within a longer term does not count.
                if not has_term(target, term.text):
                    return None
                end = term.end
        return target

    def nearest(self, sentence: str, language: str, syntaxes: Syntaxes) -> list[NearExample]:
        """Returns the examples to follow, nearest first.

        None differs from the sentence in a negation, and each has a word of it that the nearer
        ones lack: any other would cost its passes of the model and add little.
        """
        if len(sentence) > LONGEST_SOUGHT:
            return []
        found: dict[str, NearExample] = {}
        for index in self._indexes:
            for example in index.similar(sentence):
                if example.target == self._target(example.source):
                    found[example.source] = example
        negations, near = count_negations(sentence, language), list[NearExample]()
        unmatched = set(lowered_words(sentence))
        for source, target, similarity, _ in sorted(found.values(), key=lambda x: -x.similarity):
            shared = unmatched.intersection(lowered_words(source))
            if not shared or count_negations(source, language) != negations:
                continue
            if pair := with_stand_ins(source, target, syntaxes):
                near.append(NearExample(*pair, similarity, self.is_trusted(source)))
                unmatched -= shared
            if len(near) == MOST_NEAR:
                break
        return near

    def _target(self, source: str) -> str | None:
        return next((one.targets[source] for one in self._indexes if source in one.targets), None)


def source_key(text: str) -> str:
    """Returns a source in the form in which two count as the same."""
    return unicodedata.normalize("NFC", text.strip().replace("\u00a0", " "))


def _terms(coded: str) -> Iterator[str]:
    """Returns coded words as the shortlist takes them, which is not as just any character."""
    return map(str, map(ord, coded))


def lowered_words(text: str) -> list[str]:
    """Returns the units by which texts are compared."""
    return WORD.findall(text.lower())


def with_stand_ins(source: str, target: str, syntaxes: Syntaxes) -> tuple[str, str] | None:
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


def own_spans(example: NearExample, sentence: str) -> list[tuple[int, int]]:
    """Returns where an example's target has numbers and names that the sentence lacks.

    A name is any word that the target shares with its own source.
    """
    present, copied = set(lowered_words(sentence)), set(lowered_words(example.source))
    return [
        found.span()
        for found in WORD.finditer(example.target)
        if (word := found[0].lower()) not in present
        and (word in copied or any(map(str.isdigit, word)))
    ]

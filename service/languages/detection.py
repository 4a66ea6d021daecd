"""Detects a text's language. Short texts say little, so the likely languages get a head start."""

import io
import lzma
import math
import shutil
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import chain

import numpy as np
import regex
from langcodes import Language
from py3langid.langid import MODEL_DIR, MODEL_FILE, LanguageIdentifier

from dragoman.service.languages.tags import language_of
from dragoman.service.schema.results import Detection

# Head starts over a language that is not served, as logarithms of odds.
SOURCE_LEAD, TARGET_LEAD = 4.2, 3.8
ENGLISH_LEAD = 0.6  # Its words turn up in every other language.
RIVAL_ODDS = 2
BEYOND_LEAD = 0.98  # No head start makes a language this sure against such odds.
# The identifier cannot tell "Hola" from "Open", so below this confidence the words are looked up.
PLAINLY_ENGLISH = 0.9
COMMON_WORD = 1500  # Occurrences in the word list's subtitles, which also have "ja" and "ciao".
# These are seldom met, and would take texts from the large language that each resembles.
LOOKALIKES = "an ary arz ext fuv gcf gcr grc hbo lij ltg pcm uzs vec vo wuu yue"

_HAN, _LATIN, _CYRILLIC = (regex.compile(rf"\p{{{s}}}") for s in ("Han", "Latin", "Cyrillic"))
_WORD = regex.compile(r"\p{L}+(?:'\p{L}+)?")


def leads_for(sources: Iterable[str], targets: Iterable[str]) -> dict[str, float]:
    """Returns the head start of each language that is served."""
    leads = dict.fromkeys(map(language_of, targets), TARGET_LEAD)
    return leads | dict.fromkeys(map(language_of, sources), SOURCE_LEAD)


def _prior(label: str) -> float:
    """Returns a language's head start by its speakers, so that "Hello" is not taken for Breton."""
    speakers = min(max(Language.get(label).speaking_population(), 10**5), 10**8)
    lead = ENGLISH_LEAD if label == "en" else -5 if label in LOOKALIKES.split() else 0
    return lead + 0.6 * math.log(speakers / 10**8)


def _load_identifier() -> LanguageIdentifier:
    """Loads py3langid's model in memory: its own loader needs a writable temporary folder."""
    with io.BytesIO() as unpacked:
        with lzma.open(MODEL_DIR / MODEL_FILE) as packed:
            shutil.copyfileobj(packed, unpacked)
        unpacked.seek(0)
        with np.load(unpacked) as model:
            # Views are as quick to index as the library's own copies.
            moves, rows = memoryview(model["nextmove"]), memoryview(model["nextmove_row"])
            classes, features = model["classes"].tolist(), model["out_feat"].tolist()
            weights, priors = model["ptc"], model["pc"]
    return LanguageIdentifier(weights, priors, classes, moves, features, tk_row=rows)


class Detector:
    """Ranks languages by py3langid's scores, their speakers and their head starts."""

    def __init__(self) -> None:
        self._identifier = _load_identifier()
        # zxx is its label for what is no language.
        self._languages = {own: language_of(own) for own in self._identifier.labels if own != "zxx"}
        self._priors = {own: _prior(own) for own in self._languages}

    def knows(self, language: str) -> bool:
        return language in self._languages.values()

    def rank(self, words: str, leads: Mapping[str, float]) -> Iterator[Detection]:
        """Yields the languages of a short sample, likeliest first; none for an empty one."""
        if not words:
            return
        # The identifier's evidence grows with the text's length faster than its accuracy does.
        damping = math.sqrt(len(words.encode(errors="replace")))
        ranked = self._identifier.rank(words)
        scores = [
            (
                (score - ranked[0][1]) / damping + self._priors[own] + leads.get(language, 0),
                language,
            )
            for own, score in ranked
            if (language := self._languages.get(own))
        ]
        scores.sort(key=lambda item: -item[0])
        odds = [math.exp(score - scores[0][0]) for score, _ in scores]
        total = sum(odds)
        for odd, (_, language) in zip(odds, scores, strict=True):
            yield Detection(language=with_script(language, words), confidence=round(odd / total, 4))

    def check(self, translation: str, source: str, target: str) -> tuple[str, float] | None:
        """Returns a translation's language and the confidence; None if the target is not known."""
        if not self.knows(language_of(target)):
            return None
        leads = {language_of(source): TARGET_LEAD, language_of(target): TARGET_LEAD}
        best = next(self.rank(translation, leads), None)
        return (language_of(best.language), best.confidence) if best else None

    def rival_of(self, best: Detection, words: str) -> str | None:
        """Returns the language that is clearly likelier, if `best` won only by its head start."""
        if best.confidence > BEYOND_LEAD:
            return None
        ranked = self.rank(words, {})
        first = next(ranked)
        own = next(one for one in chain([first], ranked) if one.language == best.language)
        return first.language if first.confidence > RIVAL_ODDS * own.confidence else None


def is_unlike_english(best: Detection, sample: str) -> bool:
    """Whether a text was taken for English on little evidence, and half its words are not."""
    if best.language != "en" or best.confidence > PLAINLY_ENGLISH:
        return False
    words = _WORD.findall(sample.lower().replace("’", "'"))
    return 2 * sum(word in _common_english_words() for word in words) <= len(words)


@cache
def _common_english_words() -> frozenset[str]:
    from spellchecker import SpellChecker  # Only short texts without a source need it.

    counts = SpellChecker("en").word_frequency.dictionary
    return frozenset(word for word, count in counts.items() if count >= COMMON_WORD)


def with_script(language: str, text: str) -> str:
    """Returns the code of a language in the script that a text of it has."""
    if language == "zh":
        # Each legacy character set has one script's characters, and lacks most of the other's.
        han = "".join(_HAN.findall(text))
        simplified, traditional = (len(han.encode(name, "ignore")) for name in ("gb2312", "big5"))
        return "zh-Hant" if traditional > simplified else "zh"
    if language == "sr" and len(_LATIN.findall(text)) > len(_CYRILLIC.findall(text)):
        return "sr-Latn"
    return language

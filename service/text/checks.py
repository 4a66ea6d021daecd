"""Every warning that a sentence can get, and the checks that find them.

A check is a pure function of the `Evidence`, and is silent where that is too little to judge by.
To add one, write it here and give it a row in `CHECKS`.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from dragoman.service.languages.tags import language_of, uses_latin
from dragoman.service.text.comparison import Verdict, compare
from dragoman.service.text.glossary import has_term
from dragoman.service.text.marks import leaves_open
from dragoman.service.text.words import count_letters, has_digit, words_of

DOUBTFUL_SCORE = -0.6  # A token's mean log-probability.
# A long sentence is often that unsure of its words; one that is invented scores far lower.
LONG_SOURCE, DOUBTFUL_IF_LONG = 80, -0.85  # Characters, and a score.
# By how much the source must raise that score. A real translation gains about 4, and text that the
# model writes whatever it is given gains about 1.
LEAST_GAIN = 2.0
SHORTEST_INVENTION = 12  # Letters.
# A translation's length over the usual one: below the first, clauses are looked for, and below the
# second something is missing.
SHORT, TOO_SHORT = 0.75, 0.45
# Letters for each of English, in NTREX. The limits above leave room for other languages.
WORDINESS = {"en": 1.0, "de": 1.23, "fr": 1.18, "ro": 1.19, "zh": 1.07}
USUAL_WORDINESS = 1.05
LONG_ENOUGH = 30  # Letters of a source whose length says something.
PARTLY_COPIED, COPIED, MOSTLY_COPIED = 0.3, 0.6, 0.8  # Shares of a translation's words.
SURE = 0.9  # Of a detected language.

# Where a clause ends: at punctuation that is within no number, and around brackets.
CLAUSE_BREAK = re.compile(r"[,;:]\s+|\s+[-–—]\s+|\s+\(|\)[,;:]?\s+|[，；：]")
# Such as login.defs, IO::Socket, -lpthread, (on|off) or [user@]host, which are rightly copied.
_IDENTIFIER = re.compile(r"(?<!\S)(?:--?\w|\S*?(?:\w(?:[./_|]|::)|\])\w)\S*")
_CASED_WORD = re.compile(r"[^\W\d_]{2,}")

LONGEST_ROUND, SHORTEST_LOOP = 60, 24  # Characters.
LONG_WORD = 6  # Letters. Shorter words are often articles and prepositions.
_LOOP = re.compile(rf"(\S.{{0,{LONGEST_ROUND - 1}}}?)\1{{3,}}")  # At least four rounds.


class Evidence(NamedTuple):
    """A sentence and its translation, both with their protected spans blanked out."""

    source: str
    translation: str
    languages: tuple[str, str]
    terms: Sequence[str] = ()  # The target's, for those that the source has with an ending.
    # Of a second attempt, the faults of the first. It gets no benefit of the doubt.
    replaces: frozenset[str] = frozenset()
    score: float = 0
    # These cost more, and are gathered only where the `may_` functions below ask for them.
    gain: float | None = None  # The score, less what it is when the model is given no source.
    has_idle_clause: bool = False  # The translation is as likely without one of the source's.
    detected: tuple[str, float] | None = None  # The translation's language, and the confidence.


def may_be_invented(evidence: Evidence) -> bool:
    """Whether the translation is doubtful enough to be scored without its source."""
    if "invented" in evidence.replaces:
        return True
    return _is_doubtful(evidence) and count_letters(evidence.translation) >= SHORTEST_INVENTION


def may_lack_clause(evidence: Evidence) -> bool:
    """Whether it is short, and has fewer clauses than its source."""
    if not ("omitted" in evidence.replaces or _is_shorter(evidence, SHORT)):
        return False
    own, written = map(CLAUSE_BREAK.findall, (evidence.source, evidence.translation))
    return len(written) < len(own)


def may_be_foreign(evidence: Evidence) -> bool:
    """Whether there is cause to detect the translation's language."""
    if evidence.translation.isascii() and not uses_latin(evidence.languages[1]):
        return True
    return _is_doubtful(evidence) or _copied_share(evidence) >= PARTLY_COPIED


def changes_quantity(evidence: Evidence) -> bool:
    """Whether a number, sign, unit or time of the source is wrong or missing."""
    if not (comparison := compare(evidence.source, evidence.translation, evidence.languages)):
        return False
    if "quantity_changed" in evidence.replaces:
        return bool(comparison.changed(Verdict.UNREAD)) or comparison.lacks_unit()
    return bool(comparison.changed(Verdict.DOUBTED)) or comparison.has_swapped_unit()


def is_untranslated(evidence: Evidence) -> bool:
    """Whether it is left in the source's language.

    Close languages share most of their words, so the detector must not object.
    """
    if evidence.replaces and (_copies_phrase(evidence) or _copied_share(evidence) >= PARTLY_COPIED):
        return True
    if evidence.detected is None:
        return False
    (language, confidence), share = evidence.detected, _copied_share(evidence)
    source, target = map(language_of, evidence.languages)
    if language == target:
        is_mostly_copied = share >= MOSTLY_COPIED and confidence <= SURE
        return is_mostly_copied or (share >= COPIED and source == "en")  # It has no close relative.
    return share >= COPIED or (language == source and _is_surely_foreign(evidence))


def is_in_wrong_language(evidence: Evidence) -> bool:
    """Whether it is surely in a third language."""
    if evidence.detected is None or evidence.detected[0] in map(language_of, evidence.languages):
        return False
    return _is_surely_foreign(evidence) and _copied_share(evidence) < COPIED


def is_invented(evidence: Evidence) -> bool:
    """Whether it owes little to its source, or has a number from nowhere."""
    if "invented" in evidence.replaces and _is_doubtful(evidence):
        return True
    source = evidence.source
    # No number in words is shorter than its digits, and "No." is not "No. 2001/108".
    may_add_number = has_digit(evidence.translation) and source.isascii() and not has_digit(source)
    if may_add_number and sum(map(str.isdecimal, evidence.translation)) > len(source):
        return True
    return evidence.gain is not None and evidence.gain < LEAST_GAIN


def omits(evidence: Evidence) -> bool:
    """Whether it is far too short, or has lost a number or a clause."""
    if not (evidence.replaces or _is_shorter(evidence, SHORT)):
        return False
    is_stub = _is_shorter(evidence, TOO_SHORT) and count_letters(evidence.source) >= LONG_ENOUGH
    # A small number may have been spelt out, but that makes a translation longer.
    lost_number = has_digit(evidence.source) and not any(map(str.isnumeric, evidence.translation))
    return is_stub or lost_number or evidence.has_idle_clause


def repeats_words(evidence: Evidence) -> bool:
    """Whether a long word comes thrice, or twice nearly in a row, and the source repeats nothing.

    A text in a script without spaces has no words to compare.
    """
    text, source = evidence.translation, evidence.source
    words = words_of(text)
    long = [word for word in words if len(word) >= LONG_WORD]
    if len(set(long)) == len(long) or not (_most_often(long) >= 3 or _stutters(words, LONG_WORD)):
        return False
    own = words_of(source.replace("-", ""))  # "Rust-proof" and "leak-proof" are two words.
    if any(2 * len("".join(words_of(one))) < count_letters(one) for one in (text, source)):
        return False
    if _stutters(own, 2) or _stutters(words_of(source), 3):  # "Many-to-many"
        return False
    return _most_often([word for word in own if len(word) > 3]) < 2


def leaves_mark_open(evidence: Evidence) -> bool:
    return leaves_open(evidence.source, evidence.translation)


def misses_term(evidence: Evidence) -> bool:
    terms = evidence.terms
    return bool(terms) and not all(has_term(evidence.translation, term) for term in terms)


def _is_doubtful(evidence: Evidence) -> bool:
    """Whether the model was unsure of its words."""
    is_long = len(evidence.source) > LONG_SOURCE
    return evidence.score < (DOUBTFUL_IF_LONG if is_long else DOUBTFUL_SCORE)


def _is_shorter(evidence: Evidence, share: float) -> bool:
    """Whether the translation has less than this share of the letters that it usually would."""
    source, target = evidence.languages
    least = share * _wordiness(target) / _wordiness(source)
    if evidence.source.isascii() and len(evidence.translation) > 1.1 * least * len(evidence.source):
        return False  # Most sentences need no counting.
    return count_letters(evidence.translation) < least * count_letters(evidence.source)


@lru_cache(maxsize=1024)
def _wordiness(language: str) -> float:
    return WORDINESS.get(language_of(language), USUAL_WORDINESS)


def _copied_share(evidence: Evidence) -> float:
    """Returns the share of its words that are the source's; 0 if those may all be names."""
    words, own = words_of(evidence.translation), set(words_of(evidence.source))
    shared = len([word for word in words if word in own])
    if shared < 2 or shared < PARTLY_COPIED * len(words):
        return 0  # Too few to matter, in any letter case.
    words = _CASED_WORD.findall(_IDENTIFIER.sub("", evidence.translation))
    copied = set(_CASED_WORD.findall(evidence.source)).intersection(words)
    if sum(map(str.islower, copied)) < (1 if evidence.replaces or copied.issuperset(words) else 2):
        return 0
    return sum(word in copied for word in words) / len(words)


def _copies_phrase(evidence: Evidence) -> bool:
    """Whether three words in small letters follow each other in both texts."""
    words = _CASED_WORD.findall(evidence.translation)
    phrases = (" ".join(words[first : first + 3]) for first in range(len(words) - 2))
    return any(phrase.islower() and phrase in evidence.source for phrase in phrases)


def _is_surely_foreign(evidence: Evidence) -> bool:
    """Whether the detector is sure, of a text that is more than a few words or names."""
    plain = sum(word in evidence.translation for word in words_of(evidence.translation))
    return evidence.detected is not None and evidence.detected[1] > SURE and plain >= 4


def _most_often(words: list[str]) -> int:
    return max(Counter(words).values(), default=0)


def _stutters(words: list[str], shortest: int) -> bool:
    """Whether a word comes again with at most a short one between, as in "rich and rich"."""
    return any(
        len(word) >= shortest and (word == second or (word == third and len(second) <= 3))
        for word, second, third in zip(words, words[1:], [*words[2:], ""], strict=False)
    )


class Check(NamedTuple):
    """A warning that a sentence can get, and the function that finds it."""

    code: str
    message: str  # What its warning says after "Sentence N".
    # Without one, the code stands for something that happened to the sentence on its way.
    fails: Callable[[Evidence], bool] | None = None


CHECKS = (
    Check("invented", "may say something that its source does not", is_invented),
    Check("omitted", "may leave out part of its source", omits),
    Check("quantity_changed", "may have a wrong or missing number, unit or time", changes_quantity),
    Check("untranslated", "seems to be left in the source's language", is_untranslated),
    Check("wrong_language", "seems not to be in the target language", is_in_wrong_language),
    Check("words_repeated", "repeats words that its source does not", repeats_words),
    Check(
        "mark_left_open", "has a quotation mark or bracket without its partner", leaves_mark_open
    ),
    Check("term_not_used", "lacks a glossary's term that its source has inflected", misses_term),
    Check("length", "reached max_new_tokens and may be incomplete"),
    Check("sentence_split", "was too long for the model and was translated in parts"),
    Check("translated_around", "was translated in pieces, around placeholders that the model lost"),
    Check(
        "plural_uncertain", "may have the wrong plural form, as the model lost that form's number"
    ),
    Check("repetition", "ran into a loop and was stopped"),
    Check("unknown_characters", "has characters or words that the model cannot read or write"),
    Check("empty_translation", "came back empty from the model"),
    Check("prefix_not_placed", "does not start with target_prefix"),
)
MESSAGES = {check.code: check.message for check in CHECKS}
DOUBTS = frozenset(check.code for check in CHECKS if check.fails)


def find_faults(evidence: Evidence) -> set[str]:
    """Returns the codes of the checks that fail."""
    return {check.code for check in CHECKS if check.fails and check.fails(evidence)}


def find_loop(text: str, source: str) -> int | None:
    """Returns where a loop's first round ends, unless the source repeats itself too."""
    if not _may_loop(text):
        return None
    loops = (loop for loop in _LOOP.finditer(text) if len(loop[0]) >= SHORTEST_LOOP)
    loop = next(loops, None)
    return None if loop is None or _LOOP.search(f"{source} ") else loop.end(1)


def _may_loop(text: str) -> bool:
    """Rules out most texts, far more cheaply than the pattern.

    One of these samples lies within a loop's first characters, and comes twice more within two of
    its rounds.
    """
    size = SHORTEST_LOOP // 4
    for start in range(0, len(text) - 2 * size, size):
        sample = text[start : start + size]
        again = text.find(sample, start + 1, start + LONGEST_ROUND + size)
        if again >= 0 and text.find(sample, again + 1, start + 2 * LONGEST_ROUND + size) >= 0:
            return True
    return False

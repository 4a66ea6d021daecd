"""Signs that a search has followed its examples further than the new sentence allows.

A bonus can outweigh a model that hardly knows a word. Any of these signs is reason enough to
translate without examples, as that costs only their wording.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import groupby, permutations
from typing import NamedTuple

from rapidfuzz.distance import Indel

from dragoman.service.text.checks import USUAL_WORDINESS, WORDINESS
from dragoman.service.text.examples import WORD, NearExample, lowered_words
from dragoman.service.text.negation import count_negations, find_negations
from dragoman.service.text.splitting import Span
from dragoman.service.text.words import count_letters

LONG_WORD = 5  # Letters. Shorter words recur in any sentence.
SHORTEST = 0.7  # Of the letters that a translation usually has.
MOST_WEIGHED = 6  # Parts of one sentence. Each costs a pass of the model.


class Followed(NamedTuple):
    """A sentence, the examples that steered its search, and what came of it."""

    sentence: str
    examples: Sequence[NearExample]
    translation: str
    languages: tuple[str, str]

    @property
    def known(self) -> list[str]:
        """The texts from which the translation may rightly take a feature."""
        return [self.sentence, *(example.target for example in self.examples)]


def misses_a_change(followed: Followed) -> bool:
    """Whether the translation differs from an example's in fewer places than the sentence does."""
    given, written = lowered_words(followed.sentence), lowered_words(followed.translation)
    for example in followed.examples:
        source, target = lowered_words(example.source), lowered_words(example.target)
        added = Counter(given) - Counter(source)
        changes = sum(is_added for is_added, _ in groupby(word in added for word in given))
        if (Counter(written) - Counter(target)).total() < min(changes, added.total()):
            return True
        if written == target and given != source:  # The sentence has lost or moved a word.
            return True
    return False


def changes_negation(followed: Followed) -> bool:
    """Whether it has neither as many negations as the sentence nor as an example's translation."""
    source, target = followed.languages
    allowed = {count_negations(example.target, target) for example in followed.examples}
    allowed.add(count_negations(followed.sentence, source))
    return count_negations(followed.translation, target) not in allowed


def is_short(followed: Followed) -> bool:
    """Whether it is much shorter than usual, as when a search skips to an example's end."""
    source, target = (WORDINESS.get(one, USUAL_WORDINESS) for one in followed.languages)
    usual = count_letters(followed.sentence) * target / source
    return count_letters(followed.translation) < SHORTEST * usual


def repeats_a_phrase(followed: Followed) -> bool:
    """Whether three words recur, or two at once. A piece earns its bonus each time."""

    def has_repeat(text: str) -> bool:
        words = lowered_words(text)
        runs = Counter(zip(words, words[1:], words[2:], strict=False))
        stutters = any(words[i : i + 2] == words[i + 2 : i + 4] for i in range(len(words) - 3))
        return stutters or max(runs.values(), default=1) > 1

    return _is_new(has_repeat, followed)


def repeats_a_word(followed: Followed) -> bool:
    """Whether a long word recurs, also as another's end, as in "Entsperren Sie ihn sperren"."""

    def has_repeat(text: str) -> bool:
        long = [word for word in lowered_words(text) if len(word) >= LONG_WORD]
        return any(word.endswith(other) for word, other in permutations(long, 2))

    return _is_new(has_repeat, followed)


def mixes_quotation_marks(followed: Followed) -> bool:
    """Whether it has an example's mark without its partner, as in `"name«`."""
    return _is_new(
        lambda text: text.count("«") != text.count("»") or text.count('"') % 2 == 1, followed
    )


def _is_new(has_feature: Callable[[str], bool], followed: Followed) -> bool:
    return has_feature(followed.translation) and not any(map(has_feature, followed.known))


SIGNS = [
    misses_a_change,
    changes_negation,
    is_short,
    repeats_a_phrase,
    repeats_a_word,
    mixes_quotation_marks,
]


def is_misled(followed: Followed) -> bool:
    return any(sign(followed) for sign in SIGNS)


def easily_lost(followed: Followed) -> list[Span]:
    """Returns the parts of the sentence of which only a model can tell that they were translated.

    They are its negations if the translation has fewer, and what its nearest example does not say.
    """
    sentence, (source, target) = followed.sentence, followed.languages
    spans = find_negations(sentence, source)
    if count_negations(followed.translation, target) >= len(spans):
        spans = []
    words = list(WORD.finditer(sentence))
    own, known = [word[0].lower() for word in words], lowered_words(followed.examples[0].source)
    for edit in Indel.opcodes(own, known):
        if edit.tag != "equal" and edit.src_start < edit.src_end:
            spans.append((words[edit.src_start].start(), words[edit.src_end - 1].end()))
    return spans[:MOST_WEIGHED]

"""Decides how much to show of a growing sentence's translation."""

import regex

from dragoman.service.text.splitting import find_sentences

HELD_BACK = 4  # Words. The last ones are those that further words of the source change most.

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_UNIT = regex.compile(rf"(?=[{_UNSPACED}])(\X)|[^\s{_UNSPACED}]+")
CHARACTERS_PER_WORD = 2  # In a script without spaces.


def units_of(text: str) -> list[str]:
    """Returns what a reader takes in at once: words or, in scripts without spaces, characters."""
    return [found[0] for found in _UNIT.finditer(text)]


def is_ended(sentence: str, language: str) -> bool:
    """Whether a further word would start a new sentence, as after "home." but not after "Dr."."""
    spans = (span for found in find_sentences(f"{sentence} Anna", language) for span in found)
    return any(start >= len(sentence) for start, _ in spans)


def shown_length(translation: str, previous: str) -> int:
    """Returns how many characters to show: all but the last words, unless they have been seen."""
    units, held = list(_UNIT.finditer(translation)), 0.0
    seen = 0
    for unit, earlier in zip(units, units_of(previous), strict=False):
        if unit[0] != earlier:
            break
        seen += 1
    while len(units) > seen and held < HELD_BACK:
        held += 1 / CHARACTERS_PER_WORD if units.pop()[1] else 1
    return units[-1].end() if units else 0

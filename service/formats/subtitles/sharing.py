"""Shares a sentence out among cues, or among a cue's lines."""

import re
from bisect import bisect_left
from itertools import accumulate, pairwise

_SPACED_WORD = re.compile(r"(?:<[^<>]*+>|\S)++\s*+")
_UNSPACED_WORD = re.compile(r"(?:<[^<>]*+>|[a-zA-Z0-9]++|\S)\W*+")
PUNCTUATION = tuple(",.;:!?，。")
PUNCTUATION_REACH = 6  # Characters by which a cut moves in order to follow punctuation.


def share(text: str, weights: list[int], has_spaces: bool) -> list[str] | None:
    """Cuts between words, in proportion to the weights. None if there are too few words."""
    if len(weights) == 1:
        return [text.strip()]
    words = list((_SPACED_WORD if has_spaces else _UNSPACED_WORD).finditer(text))
    if len(words) < len(weights):
        return None
    ends = [word.end() for word in words]
    bonuses = [PUNCTUATION_REACH * word[0].rstrip().endswith(PUNCTUATION) for word in words]
    cuts, total = [0], sum(weights)
    first = 0  # The first word that no share has yet.
    for done, weight in enumerate(accumulate(weights[:-1]), 1):
        ideal = len(text) * weight / total
        stop = len(words) - (len(weights) - done)  # Each later share needs a word.
        nearest = bisect_left(ends, ideal, first, stop)
        reach = PUNCTUATION_REACH + 1
        candidates = range(max(first, nearest - reach), min(stop, nearest + reach))
        _, last = min((abs(ends[i] - ideal) - bonuses[i], i) for i in candidates)
        cuts.append(ends[last])
        first = last + 1
    return [text[start:end].strip() for start, end in pairwise([*cuts, len(text)])]

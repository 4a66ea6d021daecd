"""Notices that a model repeats itself."""

import re

LONGEST_ROUND, SHORTEST_LOOP = 60, 24  # Characters.
_LOOP = re.compile(rf"(\S.{{0,{LONGEST_ROUND - 1}}}?)\1{{3,}}")  # At least four rounds.


def find_loop(text: str, source: str) -> int | None:
    """Where the first round of a loop ends, unless the source repeats itself too."""
    if not _may_loop(text):
        return None
    loops = (loop for loop in _LOOP.finditer(text) if len(loop[0]) >= SHORTEST_LOOP)
    loop = next(loops, None)
    return None if loop is None or _LOOP.search(f"{source} ") else loop.end(1)


def _may_loop(text: str) -> bool:
    """Far cheaper than the pattern. One of these samples lies within a loop's first characters, and
    comes twice more within two of its rounds.
    """
    size = SHORTEST_LOOP // 4
    for start in range(0, len(text) - 2 * size, size):
        sample = text[start : start + size]
        again = text.find(sample, start + 1, start + LONGEST_ROUND + size)
        if again >= 0 and text.find(sample, again + 1, start + 2 * LONGEST_ROUND + size) >= 0:
            return True
    return False

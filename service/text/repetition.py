"""Notices that a model repeats itself."""

import re

# Something of up to 60 characters, at least four times in a row.
_LOOP = re.compile(r"(\S.{0,59}?)\1{3,}")
SHORTEST_LOOP = 24  # Characters in all.


def find_loop(text: str, source: str) -> int | None:
    """Where the first round of a loop ends, unless the source repeats itself too."""
    loops = (loop for loop in _LOOP.finditer(text) if len(loop[0]) >= SHORTEST_LOOP)
    loop = next(loops, None)
    return None if loop is None or _LOOP.search(f"{source} ") else loop.end(1)

"""Picks the entries of a message file that can serve as examples for its new ones."""

import re
from collections import defaultdict
from collections.abc import Iterable

MOST_OWN_EXAMPLES = 20_000
LONGEST_OWN_EXAMPLE = 2000  # As in a request. Its schema is too heavy for a parser to import.

_NAMED = re.compile(r"\{[^{}]*+\}|%\(\w++\)")  # A placeholder, whose name may have underscores.
# What some format reads as markup, an escape, an access key or a plural. A sentence is without
# these, and would have them escaped again if it took them from an example.
_SYNTAX = re.compile(r"""[<&\\|_\n\t]|''|\A"|'\{""")


def as_examples(entries: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """Returns the pairs that are plain text, translated, and in just one way."""
    targets = defaultdict(set)
    for source, target in entries:
        targets[source].add(target)
    pairs = ((source, own.pop()) for source, own in targets.items() if len(own) == 1)
    usable = [pair for pair in pairs if pair[0] != pair[1] and all(map(_is_plain, pair))]
    return usable[:MOST_OWN_EXAMPLES]


def _is_plain(text: str) -> bool:
    if not text.strip() or len(text) > LONGEST_OWN_EXAMPLE:
        return False
    return not _SYNTAX.search(_NAMED.sub("{}", text))

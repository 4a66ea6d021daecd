"""Picks the entries of a message file that may serve as examples for its new ones.

This is what shows without a model, which judges each of the others before it is used.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from unicodedata import normalize

from dragoman.service.formats.updating import OwnEntry
from dragoman.service.text.words import count_letters, words_of

MOST_OWN_EXAMPLES = 20_000
LONGEST_OWN_EXAMPLE = 2000  # As in a request. Its schema is too heavy for a parser to import.
MOST_SYNONYMS = 2  # Sources with one translation. A text that stands under more is a marker.
LONGEST_UNSPACED_WORD = 9  # In Latin letters: three Chinese characters.

_NAMED = re.compile(r"\{[^{}]*+\}|%\(\w++\)")  # A placeholder, whose name may have underscores.
_PLACEHOLDER = re.compile(rf"(?:{_NAMED.pattern})[sd]?|%[\d$.]*+[a-z]++")
_LABEL = re.compile(r"[:\[#*@~^=?!]|(?P<capitals>(?<![A-Za-z])[A-Z]{3,}+(?![a-z]))")
# What some format reads as markup, an escape, an access key or a plural. A sentence is without
# these, and would have them escaped again if it took them from an example.
_SYNTAX = re.compile(r"""[<&\\|_\n\t]|''|\A"|'\{""")


def as_examples(entries: Iterable[OwnEntry]) -> list[OwnEntry]:
    """Returns the entries that are plain text and seem translated, in just one way."""
    uses = Counter(entries)
    targets = Counter((entry.context, entry.source) for entry in uses)
    sources = defaultdict(set)
    for entry in uses:
        sources[entry.target].add(entry.source.lower().strip(" .:…"))
    usable = [
        entry
        for entry, count in uses.items()
        if targets[entry.context, entry.source] == 1
        and len(sources[entry.target]) <= MOST_SYNONYMS
        and _is_plain(entry.source)
        and _is_plain(entry.target)
        and not (_echoes_source(entry) or _adds_label(entry))
        # A lone word, as "Free", takes its sense from its place, so two places must agree on it.
        and (count > 1 or not _is_one_word(entry.source))
    ]
    return usable[:MOST_OWN_EXAMPLES]


def _is_plain(text: str) -> bool:
    if len(text) > LONGEST_OWN_EXAMPLE or not any(map(str.isalpha, text)):
        return False
    return not _SYNTAX.search(_NAMED.sub("{}", text))


def _echoes_source(entry: OwnEntry) -> bool:
    """Whether the target has all of the source, or is made mostly of its words."""
    source, target = (_PLACEHOLDER.sub(" ", text) for text in (entry.source, entry.target))
    copied = set(words_of(source)).intersection(words_of(target))
    own, written = (
        sum(len(word) for word in words_of(text) if word in copied) for text in (source, target)
    )
    return (
        entry.source in entry.target
        or own == count_letters(source)
        or 2 * written > count_letters(target)
    )


def _adds_label(entry: OwnEntry) -> bool:
    """Whether the target has a sign or capitals from nowhere, as in "[MT] " or "TODO: ".

    A model hardly minds so short a label on a real translation.
    """
    source, target = (
        Counter(found.lastgroup or found[0] for found in _LABEL.finditer(normalize("NFKC", text)))
        for text in (entry.source, entry.target)
    )
    return bool(target - source)


def _is_one_word(text: str) -> bool:
    words = words_of(text)
    return len(words) == 1 if words else count_letters(text) <= LONGEST_UNSPACED_WORD

"""The words by which a text's language is judged."""

from collections.abc import Iterable

import regex

from dragoman.service.text.patterns import find_patterns

SAMPLE = 1000  # Characters; more changes nothing.
_LETTER = regex.compile(r"\p{L}")


def sample_of(passages: Iterable[str]) -> str:
    """Returns the passages' start, without addresses, placeholders and code: those look English."""
    sample = ""
    for passage in passages:
        if first := _LETTER.search(passage):
            end = first.start() + SAMPLE - len(sample)
            sample += f"{passage[max(0, first.start() - 10) : end]}\n"
        if len(sample) >= SAMPLE:
            break
    for start, end in reversed([*find_patterns(sample)]):
        sample = sample[:start] + sample[end:]
    return " ".join(sample.split()) if _LETTER.search(sample) else ""

"""Finds the sentences of a text. Whatever lies between them is kept as it is."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import TypeAlias

import sentencex

Span: TypeAlias = tuple[int, int]

WINDOW = 8000  # Characters given to the splitter at once.

# Every line break ends a sentence, and so does a tab. A byte-order mark is no part of one.
_BREAK = re.compile(r"[\n\r\t\v\f\x1c-\x1e\x85\u2028\u2029\ufeff]")
_LAST_BREAK = re.compile(f"(?s:.*){_BREAK.pattern}")
_LETTER = re.compile(r"[^\W\d_]")
# Where to cut a sentence that is too long, best first.
_CUTS = [re.compile(r"[;:.!?]\s|[；：。！？]"), re.compile(r",\s|[，、]"), re.compile(r"\s")]


def find_sentences(text: str, language: str) -> Iterator[list[Span]]:
    """Yields the sentences that each small step finds.

    Those without a letter are left out: given only digits or symbols, a model invents text.
    """
    position = 0
    while letter := _LETTER.search(text, position):  # Lines without one are skipped at C's speed.
        line_break = _LAST_BREAK.match(text, position, letter.start())
        start = window = line_break.end() if line_break else position
        position = found.start() if (found := _BREAK.search(text, letter.end())) else len(text)
        while window < position:
            stop = min(window + WINDOW, position)
            boundaries = sentencex.get_sentence_boundaries(language, text[window:stop])
            ends = [window + boundary["end_index"] for boundary in boundaries[:-1]]
            if stop == position:
                ends.append(stop)
            yield [span for pair in pairwise([start, *ends]) for span in _trimmed(text, *pair)]
            start = ends[-1] if ends else start
            # The window's last sentence may go on beyond it, so the next window sees it again.
            window = stop if stop == position else max(start, stop - WINDOW // 2)


def shorten(text: str, span: Span, fits: Callable[[Span], bool]) -> Iterator[Span]:
    """Halves the span, at punctuation or spaces where it can, until each part fits."""
    start, end = span
    if fits(span) or end - start == 1:
        yield span
        return
    middle, reach = (start + end) // 2, min((end - start) // 4, 1000)
    for pattern in _CUTS:
        if cuts := [
            found.end() for found in pattern.finditer(text, middle - reach, middle + reach)
        ]:
            middle = min(cuts, key=lambda cut: abs(cut - (start + end) // 2))
            break
    for part in (*_trimmed(text, start, middle), *_trimmed(text, middle, end)):
        yield from shorten(text, part, fits)


def _trimmed(text: str, start: int, end: int) -> Iterator[Span]:
    part = text[start:end]
    if _LETTER.search(part):
        yield end - len(part.lstrip()), start + len(part.rstrip())

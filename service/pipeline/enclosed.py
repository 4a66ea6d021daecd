"""Keeps from the model the marks that it would lose, and puts them back into its translation.

Given an aside of several sentences, a model drops some. Given only one end of a quotation, it drops
that mark, closes it too early, or writes another than the one at the other end. Tags it does not
know at all, so they go back around their words by alignment.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import TypeAlias

from dragoman.service.formats.markup.inline import STAND_INS, Element, Paragraph
from dragoman.service.formats.markup.placement import write_paragraph
from dragoman.service.formats.skeleton import Writing, has_letters
from dragoman.service.languages.tags import language_of, uses_spaces
from dragoman.service.pipeline.attempts import Attempts, Calls
from dragoman.service.text.marks import (
    MARK,
    QUOTE_KINDS,
    Mark,
    TagPair,
    find_enclosures,
    unpaired_marks,
)
from dragoman.service.text.splitting import find_asides
from dragoman.service.text.syntaxes import Syntaxes
from dragoman.service.text.traced import Traced, join, join_words
from dragoman.service.text.words import FULL_STOPS

TranslatePart: TypeAlias = Callable[[Attempts, Traced], Calls[Traced]]

_NARROW = str.maketrans("「」『』（）", "“”‘’()")
# Models write these for any double quotation marks, so the ones carried over must match them.
_OWN_QUOTES = {"fr": ("« ", " »")}


def translate_enclosed(
    source: Traced, syntaxes: Syntaxes, attempts: Attempts, translate: TranslatePart
) -> Calls[Traced] | None:
    """Returns the calls for a sentence with a lone mark or a long aside; None for any other."""
    if attempts.prefix or not MARK.search(source.text):
        return None
    if asides := find_asides(source.text, language_of(attempts.direction.source)):
        return _with_asides(source, asides, syntaxes, attempts, translate)
    marks = unpaired_marks(source.text, syntaxes)
    return _with_unpaired(source, marks, attempts, translate) if marks else None


def _with_asides(
    source: Traced,
    asides: list[list[int]],
    syntaxes: Syntaxes,
    attempts: Attempts,
    translate: TranslatePart,
) -> Calls[Traced]:
    """Translates the outer sentence whole, with a character that no model reads for each aside."""
    unused = (chr(code) for code in STAND_INS if chr(code) not in source.text)
    stand_ins = dict(zip(unused, asides, strict=False))
    outer = source.edited((edges[0], edges[-1], one) for one, edges in stand_ins.items())
    marks = unpaired_marks(outer.text, syntaxes)
    result = yield from _with_unpaired(outer, marks, attempts, translate)
    for stand_in, edges in stand_ins.items():
        sentences = []
        for start, end in pairwise(edges):
            sentences.append((yield from _words(source.part(start, end), attempts, translate)))
        place = result.text.index(stand_in)
        aside = join_words(sentences, attempts.direction.target)
        result = join([result.part(0, place), aside, result.part(place + 1)])
    return result


def _with_unpaired(
    source: Traced, marks: list[Mark], attempts: Attempts, translate: TranslatePart
) -> Calls[Traced]:
    """Translates a sentence around the marks whose partners lie in other sentences.

    Those at its edges stay out of the model's sight. Around others the words are translated apart,
    unless it is one quotation mark and the model keeps it, as in: Go," he said.
    """
    text, target = source.text, attempts.direction.target
    inner = [
        one for one in marks if has_letters(text[: one.start]) and has_letters(text[one.end :])
    ]
    parts, position = [], 0
    left_in = inner[0] if len(inner) == 1 and inner[0].kind in QUOTE_KINDS else None
    for mark in [*(mark for mark in marks if mark != left_in), None]:
        end = mark.start if mark else len(text)
        part = source.part(position, end)
        if left_in and position <= left_in.start < end:
            within = left_in._replace(start=left_in.start - position, end=left_in.end - position)
            parts.append((yield from _with_mark(part, within, attempts, translate)))
        else:
            parts.append((yield from _words(part, attempts, translate)))
        if mark:
            parts.append(_carried(source, mark, target))
            position = mark.end
    return join(parts)


def _with_mark(
    part: Traced, mark: Mark, attempts: Attempts, translate: TranslatePart
) -> Calls[Traced]:
    """Translates the words on both sides of a quotation mark."""
    target, trial = attempts.direction.target, attempts.trial(attempts.marks)
    own = _carried(part, mark, target)
    if sides := _sides_of_mark((yield from _words(part, trial, translate)), mark):
        attempts.adopt(trial)
        before, after = sides
        is_spaced = uses_spaces(target) and (mark.opens or after.text[0] not in ",.)")
        space = own.gives(" " * is_spaced)
        return join([before, space, own, after] if mark.opens else [before, own, space, after])
    before = yield from _words(part.part(0, mark.start), attempts, translate)
    after = yield from _words(part.part(mark.end), attempts, translate)
    return join([before, own, after])


def _words(part: Traced, attempts: Attempts, translate: TranslatePart) -> Calls[Traced]:
    """Translates a part of the sentence, which keeps its outer spaces and gains no full stop."""
    text = part.text
    if not has_letters(text):
        return part
    start, end = len(text) - len(text.lstrip()), len(text.rstrip())
    result = yield from translate(attempts, part.part(start, end))
    if text[end - 1].isalnum():
        result = result.without_full_stop()
    return join([part.part(0, start), result, part.part(end)])


def _carried(source: Traced, mark: Mark, target: str) -> Traced:
    """Returns the source's mark as the target writes it."""
    own = source.part(mark.start, mark.end)
    if mark.kind == "double quote" and (quotes := _OWN_QUOTES.get(language_of(target))):
        return own.gives(quotes[0] if mark.opens else quotes[1])
    return own.replaced(mark.text.translate(_NARROW)) if uses_spaces(target) else own


def _sides_of_mark(result: Traced, mark: Mark) -> tuple[Traced, Traced] | None:
    """Returns what a translation has before and after the mark, or None if it has lost that.

    If the model has added the mark's partner at the sentence's edge, that is left out.
    """
    text = result.text
    # A whole pair is the mark's only if there is no lone one.
    enclosures = sorted(find_enclosures(text), key=lambda enclosure: None not in enclosure)
    for opening, closing in enclosures:
        own, added = (opening, closing) if mark.opens else (closing, opening)
        if not own or own.kind not in QUOTE_KINDS:
            continue
        before, after = result.part(0, own.start), result.part(own.end)
        if added and mark.opens and text[added.end :] in ("", *FULL_STOPS):
            after = _stripped(result.part(own.end, added.start))
            after = (
                after if after.text.endswith(FULL_STOPS) else join([after, result.part(added.end)])
            )
        elif added and added.start == 0:
            before = result.part(added.end, own.start)
        elif added:
            continue
        if has_letters(before.text) and has_letters(after.text):
            return _stripped(before), _stripped(after)
    return None


def _stripped(part: Traced) -> Traced:
    return part.part(len(part.text) - len(part.text.lstrip()), len(part.text.rstrip()))


def take_out(text: str, pairs: list[TagPair]) -> Paragraph:
    """Returns a sentence without its pairs of tags, which become a paragraph's elements."""
    parts, position, length = [], 0, 0
    places = {}  # Where each mark stands in the text without any.
    for start, end in sorted(mark for pair in pairs for mark in pair):
        parts.append(text[position:start])
        places[start, end] = length = length + start - position
        position = end
    elements, around = [], list[int]()
    for index, (opening, closing) in enumerate(pairs):
        while around and pairs[around[-1]].closing < opening:
            around.pop()
        marks = text[slice(*opening)], text[slice(*closing)]
        elements.append(
            Element(*marks, places[opening], places[closing], around[-1] if around else None)
        )
        around.append(index)
    return Paragraph(0, "".join([*parts, text[position:]]), "", {}, elements)


def put_back(paragraph: Paragraph, translation: Traced) -> str | None:
    """Writes the elements around a translation's words; None if one would be empty."""
    writing = Writing(translations=[translation], source="", target="")
    text = write_paragraph(paragraph, writing, escape=str)
    return None if writing.warnings else text

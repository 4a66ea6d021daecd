"""SubRip and WebVTT. A sentence that spans cues is translated whole and shared out again.

The libraries find and check the cues. Their writers drop numbering, settings and notes, so the text
is replaced in the file as it was written.
"""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import pysubs2
import regex

from dragoman.service.errors import TranslationError
from dragoman.service.formats.skeleton import (
    Parsing,
    Passage,
    Skeleton,
    Slot,
    Writing,
    has_letters,
)
from dragoman.service.formats.subtitles.sharing import share
from dragoman.service.languages.tags import uses_spaces

# A timing line, and the text up to the next empty line.
_CUE = re.compile(r"(?m)^[ \t]*+[\d:.,]++[ \t]*+-->.*+\n((?:[^\S\n]*+\S.*+(?:\n|\Z))*+)")
_NUMBER_ABOVE = re.compile(r"(?m)^(\d++)[^\S\n]*+\n\Z")
_ANY_TIMING = re.compile(r"(?m)^[^\d\n]*+\d.*-->")
_NEXT_CUE = re.compile(r"(?m)^(?:\d++[^\S\n]*+\n)?.*-->|\Z")
_NEXT_SPEAKER = re.compile(r"\n(?=(?:<[^<>]++>)*+[-–]|<v )")
# A speaker's dash and the styles around all of a cue's text. The second is matched backwards.
_BEFORE_TEXT = re.compile(r"(?:\s|<[^<>/]++>|\{\\[^{}]*+\}|[-–♪])*+")
_AFTER_TEXT = regex.compile(r"(?r)(?:\s|♪|</[^<>]+>)*+")
_SENTENCE_END = re.compile(r"""(?<!\.)[.!?。！？♪)\]]["'”’]*+$""")
_UNESCAPED = re.compile(r"&(?!#?\w++;)|<|>")
MAX_CUES = 6  # In one sentence; captions without punctuation would otherwise be a single one.
MAX_GAP_MS = 2000


class _Speech(NamedTuple):
    """One speaker's text in one cue, without what is wrapped around it."""

    cue: str
    start: int
    end: int
    text: str
    continues: bool  # Its sentence goes on in the next.


@dataclass(slots=True)
class Speeches(Slot):
    """Those that hold one sentence."""

    texts: list[str]
    gaps: list[str]  # What stands after each: styles, and the next cue's number and times.
    passage: int
    escapes: bool

    def fill(self, writing: Writing) -> str:
        result, texts = writing.translations[self.passage].text, self.texts
        if result != _as_sentence(texts):
            if self.escapes:  # Entities were carried over as they are.
                result = _UNESCAPED.sub(lambda found: html.escape(found[0]), result)
            texts = self._shared_out(result, uses_spaces(writing.target))
        return "".join(text + gap for text, gap in zip(texts, self.gaps, strict=True))

    def _shared_out(self, result: str, has_spaces: bool) -> list[str]:
        lengths = [len(text) for text in self.texts]
        # With too few words for all cues, each shows the whole sentence.
        shares = share(result, lengths, has_spaces) or [result] * len(lengths)
        texts = []
        for own, source in zip(shares, self.texts, strict=True):
            rows = share(own, [1] * (source.count("\n") + 1), has_spaces) or [own]
            texts.append("\n".join(rows))
        return texts


def parse_srt(text: str, parsing: Parsing) -> Skeleton:
    return _parse(text, "srt", parsing)


def parse_vtt(text: str, parsing: Parsing) -> Skeleton:
    if not text.startswith("WEBVTT"):
        raise TranslationError("invalid_request", "A .vtt file must start with WEBVTT.")
    return _parse(text, "vtt", parsing)


def _parse(text: str, kind: str, parsing: Parsing) -> Skeleton:
    skeleton: Skeleton = []
    position = 0
    for group in _sentences(_speeches(text, kind)):
        texts = [speech.text for speech in group]
        if not has_letters(sentence := _as_sentence(texts)):
            continue
        passage = parsing.add(Passage(sentence, f"cue {group[0].cue}"))
        gaps = [text[one.end : following.start] for one, following in pairwise(group)]
        escapes = kind == "vtt" and "<" not in sentence
        skeleton.append(text[position : group[0].start])
        skeleton.append(Speeches(texts, [*gaps, ""], passage, escapes))
        position = group[-1].end
    return [*skeleton, text[position:]]


def _as_sentence(texts: list[str]) -> str:
    return " ".join(" ".join(texts).split())


def _speeches(text: str, kind: str) -> Iterator[_Speech]:
    cues = list(_CUE.finditer(text))
    timings = "\n\n".join(cue[0].partition("\n")[0] + "\n-" for cue in cues)
    try:
        events = pysubs2.SSAFile.from_string(timings, kind).events if cues else []
    except ValueError:
        events = []
    has_only_text = kind == "srt" and text.strip() and not cues
    if has_only_text or not len(events) == len(cues) == len(_ANY_TIMING.findall(text)):
        message = f"The .{kind} file has a missing or bad timing line."
        raise TranslationError("invalid_request", message)
    for index, cue in enumerate(cues):
        is_last = index + 1 == len(cues)
        is_near_next = not is_last and events[index + 1].start - events[index].end <= MAX_GAP_MS
        # Without an empty line between cues, the next one's number or timing ends this one's text.
        body = cue[1][: next(_NEXT_CUE.finditer(cue[1])).start()]
        own_number = _NUMBER_ABOVE.search(text, max(0, cue.start() - 20), cue.start())
        number = own_number[1] if own_number else str(index + 1)
        turns = [0, *(found.end() for found in _NEXT_SPEAKER.finditer(body)), len(body)]
        for first, last in pairwise(turns):
            start = next(_BEFORE_TEXT.finditer(body, first, last)).end()
            end = next(_AFTER_TEXT.finditer(body, start, last)).start()
            if own := body[start:end]:
                continues = is_near_next and last == len(body) and not _SENTENCE_END.search(own)
                yield _Speech(number, cue.start(1) + start, cue.start(1) + end, own, continues)


def _sentences(speeches: Iterator[_Speech]) -> Iterator[list[_Speech]]:
    group: list[_Speech] = []
    for speech in speeches:
        # Inner tags must stay in their cue, so such a cue is translated alone.
        is_alone = "<" in speech.text or "{" in speech.text
        if group and is_alone:
            yield group
            group = []
        group.append(speech)
        if is_alone or not speech.continues or len(group) == MAX_CUES:
            yield group
            group = []
    if group:
        yield group

"""SubRip and WebVTT. A sentence that spans cues is translated whole and shared out again.

The libraries find and check the cues. Their writers drop numbering, settings and notes, so the text
is replaced in the file as it was written.
"""

import html
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from operator import add
from typing import NamedTuple

import pysubs2
import regex

from dragoman.service.errors import TranslationError
from dragoman.service.formats.skeleton import Parsing, Passage, Skeleton, Slot, Writing, has_letters
from dragoman.service.languages.tags import uses_spaces

_TIME = r"(?:\d++:)?\d++:\d\d[.,]\d{1,3}+"
# One whose arrow is damaged or missing still has its two times.
_TIMING = re.compile(
    r"(?m)^[ \t]*+(?:[\d:.,]++[ \t]*+-->"
    rf"|(?P<start>{_TIME})(?:[^\w\n]|(?<=&)gt;|to){{1,12}}+(?P<end>{_TIME})).*+\n"
)
_HARD_BREAK = r"\N"  # SubStation's, which players also take in these formats.
_ROW_END = re.compile(r"\n|\\N")
_NUMBER_ABOVE = re.compile(r"(?m)^(\d++)[^\S\n]*+\n\Z")
_ANY_TIMING = re.compile(r"(?m)^[^\d\n]*+\d.*-->")
# What ends a cue's text before the next timing line: that cue's number and, in WebVTT, its name, a
# note or an empty line. A line of spaces is not empty, and YouTube starts its cues with one.
_CUE_ENDS = {
    "srt": re.compile(r"(?m)^[^\S\n]*+\d++[^\S\n]*+\n\Z|\Z"),
    "vtt": re.compile(r"(?m)^\n|(?<=\n)[^\S\n]++\n(?:NOTE\b|.++\n\Z)|^\d++[^\S\n]*+\n\Z|\Z"),
}
_STYLE = r"<[^<>/]++>|\{\\[^{}]*+\}"
_SPEAKER = r"[-–♪♫]|>>|&gt;&gt;|<v[ .][^<>]*+>|\p{Lu}[\p{Lu}\d .'#-]{1,30}+:(?=\s)"
_STARTS_TURN = regex.compile(rf"(?:\s|{_STYLE})*?(?:{_SPEAKER})")
_END = r"""(?<!\b(?:Mrs?|Ms|Dr|St|Prof|vs|\p{Lu})|\.)[.!?。！？]["'”’]*+"""
# Within a cue, text is cut before a speaker, at a blank line, and after a sentence or a sound.
_CUT = regex.compile(
    rf"\n(?=(?:{_STYLE})*?(?:{_SPEAKER})|[^\S\n]*+\n)"
    rf"|(?:{_END}|[♪♫\])](?=(?:</\w>)*+\n))(?:</\w>)*+(?:[^\S\n]*+\n|\s++(?!\p{{Ll}}))"
    r"|(?<=^(.{1,99}))\n(?=\1$)",  # A line that is repeated.
    regex.MULTILINE,
)
# A speaker and the styles around all of a part's text. The second is matched backwards.
_BEFORE_TEXT = regex.compile(rf"(?:\s|{_SPEAKER}|{_STYLE})*+")
_AFTER_TEXT = regex.compile(r"(?r)(?:\s|[♪♫]|</[^<>]+>)*+")
_SENTENCE_END = regex.compile(rf"(?r)(?:{_END}|[♪♫)\]])(?:\s|</\w>)*$")
_UNESCAPED = re.compile(r"&(?!#?\w++;)|<|>")
MAX_CUES = 6  # In one sentence; captions without punctuation would otherwise be a single one.
MAX_GAP_MS = 2000

_SPACED_WORD = re.compile(r"(?:<[^<>]*+>|\S)++\s*+")
_UNSPACED_WORD = re.compile(r"(?:<[^<>]*+>|[a-zA-Z0-9]++|\S)\W*+")
PUNCTUATION = tuple(",.;:!?，。")
PUNCTUATION_REACH = 6  # Characters by which a cut moves in order to follow punctuation.


class _Speech(NamedTuple):
    """One sentence's text in one cue, without what is wrapped around it."""

    cue: str
    start: int
    end: int
    text: str
    is_open: bool  # Its sentence may go on in the next cue.
    starts_turn: bool


@dataclass(slots=True)
class Speeches(Slot):
    """The stretches of cues that hold one sentence, among which its translation is shared."""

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
            row_ends = _ROW_END.findall(source)
            first, *rows = share(own, [1] * (len(row_ends) + 1), has_spaces) or [own]
            texts.append(first + "".join(map(add, row_ends, rows)))
        return texts


def parse_srt(text: str, parsing: Parsing) -> Skeleton:
    return _parse(text, "srt", parsing)


def parse_vtt(text: str, parsing: Parsing) -> Skeleton:
    if not text.startswith("WEBVTT"):
        raise TranslationError("invalid_request", "A .vtt file must start with WEBVTT.")
    return _parse(text, "vtt", parsing)


def join_wrapped_lines(cue: str) -> str:
    """Joins a cue's lines where a sentence runs on, and keeps the breaks at speakers and sounds."""
    kept = {cut.end() - 1 for cut in _CUT.finditer(cue)}
    return re.sub(r"(?<!\n)\n", lambda found: "\n" if found.start() in kept else " ", cue)


def _parse(text: str, kind: str, parsing: Parsing) -> Skeleton:
    skeleton: Skeleton = []
    position = 0
    for group in _sentences(_speeches(text, kind, parsing)):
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
    return " ".join(" ".join(texts).replace(_HARD_BREAK, " ").split())


def _speeches(text: str, kind: str, parsing: Parsing) -> Iterator[_Speech]:
    cues = list(_TIMING.finditer(text))
    lines = (f"{cue['start']} --> {cue['end']}\n" if cue["start"] else cue[0] for cue in cues)
    timings = "\n\n".join(f"{line}-" for line in lines)
    try:
        events = pysubs2.SSAFile.from_string(timings, kind).events if cues else []
    except ValueError:
        events = []
    has_only_text = kind == "srt" and text.strip() and not cues
    has_other_arrows = len(_ANY_TIMING.findall(text)) != sum("-->" in cue[0] for cue in cues)
    if has_only_text or has_other_arrows or len(events) != len(cues):
        message = f"The .{kind} file has a missing or bad timing line."
        raise TranslationError("invalid_request", message)
    for index, cue in enumerate(cues):
        is_last = index + 1 == len(cues)
        is_near_next = not is_last and events[index + 1].start - events[index].end <= MAX_GAP_MS
        before_next = text[cue.end() : None if is_last else cues[index + 1].start()]
        # The last cue's last line is no other's number or name.
        body = before_next[: next(_CUE_ENDS[kind].finditer(before_next + "\0" * is_last)).start()]
        body = body.replace(_HARD_BREAK, " \n")  # Which is as long.
        text_end = len(body.rstrip())
        own_number = _NUMBER_ABOVE.search(text, max(0, cue.start() - 20), cue.start())
        number = own_number[1] if own_number else str(index + 1)
        if cue["start"]:
            message = (
                "The timing line lacks its arrow, -->, and was kept; players may skip the cue."
            )
            parsing.warn("markup_misplaced", message, f"cue {number}")
        cuts = [0, *(found.end() for found in _CUT.finditer(body)), len(body)]
        for first, last in pairwise(cuts):
            part = body[first:last]
            start = next(_BEFORE_TEXT.finditer(part)).end()
            end = next(_AFTER_TEXT.finditer(part, start)).start()
            place = cue.end() + first
            if own := text[place + start : place + end]:
                is_open = is_near_next and last >= text_end and not _SENTENCE_END.match(part)
                starts_turn = _STARTS_TURN.match(part) is not None
                yield _Speech(number, place + start, place + end, own, is_open, starts_turn)


def _goes_on(speech: _Speech, following: _Speech) -> bool:
    """Tells whether a sentence goes on. In doubt not: two halves beat words in another's cue."""
    # Inner tags must stay in their cue, so such a cue is translated alone.
    has_tags = any(mark in one.text for one in (speech, following) for mark in "<{")
    is_new_sentence = following.text[0].isupper() and not following.text.isupper()
    if has_tags or following.starts_turn or following.text == speech.text:
        return False
    return speech.is_open and (speech.text.endswith(",") or not is_new_sentence)


def _sentences(speeches: Iterator[_Speech]) -> Iterator[list[_Speech]]:
    group: list[_Speech] = []
    for speech in speeches:
        if group and (len(group) == MAX_CUES or not _goes_on(group[-1], speech)):
            yield group
            group = []
        group.append(speech)
    if group:
        yield group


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

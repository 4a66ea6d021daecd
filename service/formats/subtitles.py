"""SubRip and WebVTT. A sentence that spans cues is translated whole and shared out again.

The libraries find and check the cues. Their writers drop numbering, settings and notes, so the text
is replaced in the file as it was written.
"""

import html
import re
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

import pysubs2

from dragoman.service.errors import TranslationError
from dragoman.service.languages import uses_spaces
from dragoman.service.text.rendering import Rendering

# A timing line, and the text up to the next empty line.
_CUE = re.compile(r"^[ \t]*[\d:.,]+[ \t]*-->.*\n((?:.*\S.*(?:\n|\Z))*)", re.MULTILINE)
# A speaker's dash and the styles around all of a cue's text.
_WRAPPED = re.compile(
    r"((?:\s|<[^<>/]+>|\{\\[^{}]*\}|[-–♪])*+)(.*?)((?:\s|♪|</[^<>]+>)*)", re.DOTALL
)
_SENTENCE_END = re.compile(r"""(?<!\.)[.!?。！？♪)\]]["'”’]*$""")
MAX_CUES = 6  # In one sentence; captions without punctuation would otherwise be a single one.
MAX_GAP_MS = 2000


class _Line(NamedTuple):
    """One speaker's text in one cue, without what is wrapped around it."""

    start: int
    end: int
    text: str
    continues: bool  # Its sentence goes on in the next.


def render_srt(text: str, rendering: Rendering) -> str:
    return _render(text, "srt", rendering)


def render_vtt(text: str, rendering: Rendering) -> str:
    if not text.startswith("WEBVTT"):
        raise TranslationError("invalid_request", "A .vtt file must start with WEBVTT.")
    return _render(text, "vtt", rendering)


def _lines(text: str, kind: str) -> Iterator[_Line]:
    cues = list(_CUE.finditer(text))
    timings = "\n\n".join(cue[0].partition("\n")[0] + "\n-" for cue in cues)
    events = pysubs2.SSAFile.from_string(timings, kind).events if cues else []
    if (
        len(events) != len(cues)
        or len(cues) != len(re.findall(r"^.*\d.*-->", text, re.MULTILINE))
        or (text.strip() and not cues and kind == "srt")
    ):
        raise TranslationError(
            "invalid_request", f"The .{kind} file has a missing or bad timing line."
        )
    for index, cue in enumerate(cues):
        is_close = (
            index + 1 < len(cues) and events[index + 1].start - events[index].end <= MAX_GAP_MS
        )
        # Without an empty line between cues, the next one's number or timing ends this one's text.
        body = re.split(r"^(?:\d+\s*\n)?.*-->", cue[1], flags=re.MULTILINE)[0]
        turns = [0, *(m.end() for m in re.finditer(r"\n(?=(<[^<>]+>)*[-–]|<v )", body)), len(body)]
        for first, last in pairwise(turns):
            found = _WRAPPED.fullmatch(body, first, last)
            if found and found[2]:
                continues = is_close and last == len(body) and not _SENTENCE_END.search(found[2])
                yield _Line(
                    cue.start(1) + found.start(2), cue.start(1) + found.end(2), found[2], continues
                )


def _sentences(lines: Iterator[_Line]) -> Iterator[list[_Line]]:
    group: list[_Line] = []
    for line in lines:
        # Inner tags must stay in their cue, so such a cue is translated alone.
        is_alone = re.search(r"[<{]", line.text)
        if group and is_alone:
            yield group
            group = []
        group.append(line)
        if is_alone or not line.continues or len(group) == MAX_CUES:
            yield group
            group = []
    if group:
        yield group


def _render(text: str, kind: str, rendering: Rendering) -> str:
    parts, position, spaced = [], 0, uses_spaces(rendering.target)
    for group in _sentences(_lines(text, kind)):
        source = " ".join(" ".join(line.text.split()) for line in group)
        result = rendering.plain(source)
        if result == source:
            continue
        if kind == "vtt" and "<" not in source:  # Entities were carried over as they are.
            result = re.sub(r"&(?!#?\w+;)|<|>", lambda found: html.escape(found[0]), result)
        shares = _share(result, [len(line.text) for line in group], spaced)
        for line, share in zip(group, shares, strict=True):
            rows = _share(share, [1] * (line.text.count("\n") + 1), spaced)
            parts += [text[position : line.start], "\n".join(dict.fromkeys(rows))]
            position = line.end
    return "".join([*parts, text[position:]])


def _share(text: str, weights: list[int], spaced: bool) -> list[str]:
    """Cuts between words, in proportion. With too few words, each share is the whole text."""
    pattern = r"(?:<[^<>]*>|\S)+\s*" if spaced else r"(?:<[^<>]*>|[a-zA-Z0-9]+|\S)\W*"
    cuts = [word.end() for word in re.finditer(pattern, text)][:-1]
    if len(cuts) < len(weights) - 1:
        return [text] * len(weights)
    chosen = [0]
    for index, weight in enumerate(accumulate(weights[:-1])):
        ideal = len(text) * weight / sum(weights)
        room = [cut for cut in cuts[: len(cuts) - (len(weights) - 2 - index)] if cut > chosen[-1]]
        chosen.append(
            min(
                room,
                key=lambda cut: abs(cut - ideal) - 6 * (text[:cut].rstrip()[-1] in ",.;:!?，。"),
            )
        )
    return [text[start:end].strip() for start, end in pairwise([*chosen, len(text)])]

"""Finds the sentences of a text, also in wrapped lines, and cuts those that are too long.

Whatever lies between sentences is kept as it is. A `target_prefix` is shared out among them.
"""

import io
import re
from bisect import bisect_right
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import sentencex

from dragoman.service.languages.tags import uses_spaces
from dragoman.service.schema.requests import Split
from dragoman.service.text.marks import MARK, QUOTE_KINDS, Mark, find_enclosures
from dragoman.service.text.syntaxes import Syntaxes, find_patterns, hide_choices, hide_patterns
from dragoman.service.text.traced import Traced
from dragoman.service.text.words import LETTER, count_letters

Span: TypeAlias = tuple[int, int]
_Around: TypeAlias = tuple[Mark, Mark]  # An opening mark and its partner.

WINDOW = 8000  # Characters given to the splitter at once.

# Every line break ends a sentence, and so does a tab. A byte-order mark is no part of one.
_BREAK = re.compile(r"[\n\r\t\v\f\x1c-\x1e\x85\u2028\u2029\ufeff]")
_LAST_BREAK = re.compile(f"(?s:.*){_BREAK.pattern}")
_PUNCTUATION = re.compile(r"[,;:]\s")
LONGEST = 4000
_SPACED_PART = re.compile(rf"(?s)\S.{{0,{LONGEST - 1}}}(?!\S)|\S+")
_UNSPACED_PART = re.compile(rf"(?s).{{1,{LONGEST}}}")
RUN_ON_WORDS = 50
CONJUNCTIONS = {
    "de": "und aber oder denn weil dass wenn dann",
    "en": "and but or so because when while then although",
    "es": "y pero o porque cuando entonces aunque",
    "fr": "et mais ou donc car parce quand puis",
    "it": "e ma o perché quando poi",
    "pt": "e mas ou porque quando então",
}
# Where to cut a sentence that is too long, best first.
_CUTS = [re.compile(r"[;:.!?]\s|[；：。！？]"), re.compile(r",\s|[，、]"), re.compile(r"\s")]

# A line with no punctuation that could end a sentence, but at its end. Most requests are one.
_ONE_SENTENCE = re.compile(r"""[\w ,'"‘’“”()-]*+[.!?]?['"’”)]?""")
# What closes right after a sentence's punctuation belongs to that sentence.
_CLOSING = re.compile(
    r"""(?:[)\]"'”’“»*_]|~~|==|(?<=\])\([^\s()]*+\)|</\w++>|\[/\w++\]|\x1b\[0?m|\s»|\\["'])++"""
    r"(?!\S)|[”’」』）]++"
)
_TITLE = re.compile(r"\bM[sx]\.\Z")  # sentencex knows the others.
_BEFORE_TIME_ZONE = re.compile(
    r"(?<=\b[ap]\.m\.) (?:[ECMP][SD]?T|GMT|UTC|BST|CES?T|(?:Eastern|Central|Pacific) [Tt]ime)\b"
)
_STOP_IN_BRACKETS = re.compile(r"[(（][^()（）]*?[.!?。！？।؟][^\w()（）]{0,9}+\w")
_ENDS_SPEECH = re.compile(r"[.,!?…。，！？।؟][\s\W]{0,3}\Z")
_FIRST_CHARACTER = re.compile(r"[^\W_]")
FEWEST_WORDS = 3  # Before a full stop in an aside; fewer are an abbreviation, as in "(incl. VAT)".

# A line's quoting marks, its text, and its end.
_LINE = re.compile(r"((?:[ \t]*+>)*+[ \t]*+)([^\n]*+)(\n?)")
_LIST_ITEM = re.compile(r"[-*•] |\d+[.)] ")
_WRAP = re.compile(r"(?<![ \t])[ \t]*+\r?\n(?:[ \t]*+>)*+[ \t]*+")
_HYPHENS = "-‐"
_SOFT_HYPHEN = "\xad"
_LONGEST_WORD = 40
_FIRST_HALF = re.compile(rf"(-?)([^\W\d_]*)[{_HYPHENS}]\Z")
_SECOND_HALF = re.compile(r"([^\W\d_]*)(-?)")
# After these a hyphen stands for a word that is left out, as in "pre- and post-war".
_AFTER_OPEN_HYPHEN = {"and", "or", "und", "oder", "bzw", "sowie", "et", "ou", "och", "og", "eller"}

# A sentence of the prefix with fewer letters than this share of its source's translates only the
# start of it, as when a translator makes two sentences of one.
LEAST_SHARE = 0.55
_ENDED = re.compile(r"[.!?。！？]\S?\s+\Z")


def find_sentences(text: str, language: str, split: Split = "sentences") -> Iterator[list[Span]]:
    """Yields the sentences that each small step finds.

    Those without a letter are left out: given only digits or symbols, a model invents text.
    """
    # Splitting looks at a copy, equally long, in which what must not be split has no breaks.
    if "{" in text:
        text = yield from _joined_in_steps(hide_choices(text))
    if split == "paragraphs":
        text = yield from _joined_in_steps(hide_wraps(text))
    position = 0
    while letter := LETTER.search(text, position):  # Lines without one are skipped at C's speed.
        line_break = _LAST_BREAK.match(text, position, letter.start())
        start = window = line_break.end() if line_break else position
        position = found.start() if (found := _BREAK.search(text, letter.end())) else len(text)
        while window < position:
            stop = min(window + WINDOW, position)
            ends = [] if split == "lines" else sentence_ends(text[window:stop], language)
            ends = [window + end for end in ends if window + end > start]
            ends += [stop] if stop == position else []
            yield [span for pair in pairwise([start, *ends]) for span in _trimmed(text, *pair)]
            start = ends[-1] if ends else start
            # The window's last sentence may go on beyond it, so the next window sees it again.
            window = stop if stop == position else max(start, stop - WINDOW // 2)


def _joined_in_steps(parts: Iterable[str]) -> Generator[list[Span], None, str]:
    """Joins the parts, and pauses after each."""
    whole = io.StringIO(newline="")
    for part in parts:
        whole.write(part)
        yield []
    return whole.getvalue()


def bounded(text: str, span: Span, language: str) -> Iterator[Span]:
    """Yields parts of a sentence that are small enough to handle in one go.

    Where words have spaces, a longer run without any is data, not language, and is left out.
    """
    if span[1] - span[0] <= LONGEST:
        yield span
        return
    for part in (_SPACED_PART if uses_spaces(language) else _UNSPACED_PART).finditer(text, *span):
        if part.end() - part.start() <= LONGEST:
            yield from _trimmed(text, *part.span())


def cut_run_on(text: str, language: str) -> list[Span]:
    """Cuts a long stretch without punctuation, most of which a model would drop.

    Each part has at most 25 words, and starts at a conjunction if it can. Any other text stays
    whole.
    """
    if len(text) < 2 * RUN_ON_WORDS or _PUNCTUATION.search(text):
        return [(0, len(text))]
    words = list(re.finditer(r"\S+", hide_patterns("".join(hide_choices(text)))))
    if len(words) <= RUN_ON_WORDS:
        return [(0, len(text))]
    joining, firsts = CONJUNCTIONS.get(language, "").split(), [0]
    while len(words) - firsts[-1] > 25:
        reach = range(min(firsts[-1] + 25, len(words) - 3), firsts[-1] + 5, -1)
        firsts.append(next((i for i in reach if words[i][0].lower() in joining), reach[0]))
    return [(words[a].start(), words[b - 1].end()) for a, b in pairwise([*firsts, len(words)])]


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
    """Yields the span without its outer whitespace, if it has a letter."""
    part = text[start:end]
    if LETTER.search(part):
        yield end - len(part.lstrip()), start + len(part.rstrip())


def sentence_ends(line: str, language: str) -> list[int]:
    """Returns where each sentence but the last ends. An aside stays within its sentence."""
    if _ONE_SENTENCE.fullmatch(line):
        return []
    hidden = hide_patterns(line)
    ends = {_after_closing(line, stop) for stop in _stops(hidden, language)}
    if MARK.search(hidden):
        found = _enclosed_ends(line, hidden, language)
        ends.update(end for end, pair in found if not _is_in_aside(hidden, end, pair))
    return sorted(end for end in ends if end < len(line))


def find_asides(sentence: str, language: str) -> list[list[int]]:
    """Finds the brackets within a sentence that hold several sentences of their own.

    Returns for each where its text starts, and where each of its sentences ends.
    """
    if not _STOP_IN_BRACKETS.search(sentence):
        return []
    hidden = hide_patterns(sentence)
    inner_ends: dict[_Around, list[int]] = {}
    for end, pair in _enclosed_ends(sentence, hidden, language):
        if pair and _is_in_aside(hidden, end, pair):
            inner_ends.setdefault(pair, []).append(end)
    asides: list[list[int]] = []
    for (opening, closing), ends in sorted(inner_ends.items()):
        if not asides or asides[-1][-1] < opening.start:  # Or it lies within the last one.
            asides.append([opening.end, *ends, closing.start])
    return asides


def _is_in_aside(text: str, end: int, pair: _Around | None) -> bool:
    """Whether a sentence ends within round brackets that interrupt another."""
    if pair is None or pair[0].kind != "round":
        return False
    return end <= pair[1].start and not _follows_sentence(text, pair[0].start)


def _stops(text: str, language: str) -> list[int]:
    """Returns the places right after the punctuation at which sentencex ends a sentence."""
    boundaries = sentencex.get_sentence_boundaries(language, text)[:-1]
    spans = ((one["start_index"], one["end_index"]) for one in boundaries)
    stops = (start + len(text[start:end].rstrip()) for start, end in spans)
    return [
        stop
        for stop in stops
        if not (_TITLE.search(text, max(0, stop - 3), stop) or _BEFORE_TIME_ZONE.match(text, stop))
    ]


def _after_closing(line: str, stop: int) -> int:
    """Returns the place after the marks that close right at `stop`."""
    closing = _CLOSING.match(line, stop)
    return closing.end() if closing else stop


def _enclosed_ends(line: str, hidden: str, language: str) -> Iterator[tuple[int, _Around | None]]:
    """Yields each end of a sentence with the innermost pair of marks around its punctuation.

    sentencex passes over all that is enclosed, so it is asked without the marks.
    """
    stops = _stops(MARK.sub(lambda mark: " " * len(mark[0]), hidden), language)
    if not stops:
        return
    innermost: dict[int, _Around] = {}
    unclaimed = list(stops)
    for opening, closing in find_enclosures(hidden):
        if opening and closing:
            inside = slice(*(bisect_right(unclaimed, mark.start) for mark in (opening, closing)))
            innermost |= dict.fromkeys(unclaimed[inside], (opening, closing))
            del unclaimed[inside]
    start = 0
    for stop in stops:
        end = _after_closing(line, stop)
        if _ends_sentence(hidden, start, stop, end, innermost.get(stop)):
            yield end, innermost.get(stop)
            start = end


def _ends_sentence(text: str, start: int, stop: int, end: int, pair: _Around | None) -> bool:
    """Whether the punctuation before `stop`, with closing marks up to `end`, ends a sentence."""
    following = _FIRST_CHARACTER.search(text, end, end + 10)
    if following is None or text[end] in ",;:.!?)]":
        return False
    is_capital = following[0].isalpha() and not following[0].islower()
    is_full_stop = text[stop - 1] in ".。" and text[stop - 2 : stop] != ".."
    if pair is None:
        return is_capital and (is_full_stop or end == stop)
    opening, closing = pair
    if text.startswith(("](", "]["), closing.start) and end <= closing.start:
        return False  # A link's text stays in one piece.
    if end > stop:
        # Words may follow, as in: "Is it?" Anna asked. But a sentence in brackets stands alone.
        stands_alone = opening.kind not in QUOTE_KINDS and _follows_sentence(text, opening.start)
        return is_capital and (is_full_stop or stands_alone)
    words = text[max(start, opening.end) : stop].split()
    if _ENDS_SPEECH.search(text, max(stop, closing.start - 4), closing.start) or (
        opening.kind in QUOTE_KINDS and is_full_stop and text.startswith((",", "."), closing.end)
    ):
        # A short word in small letters is an abbreviation that sentencex does not know.
        is_abbreviation = is_full_stop and len(words) == 1 and words[0].islower()
        return not is_abbreviation and (is_capital or is_full_stop)
    # An aside or a title, as in: The song "Stop! In the Name of Love" was a hit.
    return is_capital and is_full_stop and (len(words) >= FEWEST_WORDS or text[stop - 1] == "。")


def _follows_sentence(text: str, position: int) -> bool:
    """Whether what comes before this place is no word or comma."""
    before = text[max(0, position - 3) : position].rstrip()[-1:]
    return not (before.isalnum() or before == ",")


def hide_wraps(text: str) -> Iterator[str]:
    """Yields, line by line, an equally long text with spaces for each break within a paragraph.

    Only lines that are quoted equally deep are one paragraph. The quoting marks at its start become
    line breaks, which no sentence holds.
    """
    ending, depth = "", None  # Of the line before; it has no depth if it is empty.
    for line in _LINE.finditer(text):
        marks, words = line[1], line[2].rstrip(" \t\r")
        goes_on = words and marks.count(">") == depth and not _LIST_ITEM.match(words)
        yield (" " * len(ending + marks) if goes_on else ending + "\n" * len(marks)) + words
        ending = line[2][len(words) :] + line[3]
        depth = marks.count(">") if words else None


def unwrap(sentence: Traced, syntaxes: Syntaxes, is_word: Callable[[str], bool]) -> Traced:
    """Returns the sentence on one line, without quoting marks, and with divided words joined."""
    text = sentence.text
    if "\n" not in text:
        return sentence
    edits, position = [], 0
    edges = [0, *(edge for span in find_patterns(text, syntaxes) for edge in span), len(text)]
    for unprotected in list(pairwise(edges))[::2]:
        for wrap in _WRAP.finditer(text, *unprotected):
            start, end = wrap.span()
            before = text[max(position, start - _LONGEST_WORD) : start]
            dropped, joint = _joint(before, text[end : end + _LONGEST_WORD], is_word)
            edits.append((start - dropped, end, joint))
            position = end
    return sentence.edited(edits)


def _joint(before: str, after: str, is_word: Callable[[str], bool]) -> tuple[int, str]:
    """Returns how many characters to drop at a line's end, and what joins it to the next line."""
    if before.endswith(_SOFT_HYPHEN):
        return 1, ""
    first, second = _FIRST_HALF.search(before), _SECOND_HALF.match(after)
    if not (first and second and before[-2:-1].isalnum() and after[:1].isalnum()):
        return 0, " "
    left, right = first[2], second[1]
    changes_case = right[:1].isupper() != left.isupper()
    if not (left and right) or changes_case:
        return 0, ""  # As in "COVID-19", "non-English" and "EU-wide".
    if is_word((left + right).lower()) or is_word(left + right):
        return 1, ""
    if right in _AFTER_OPEN_HYPHEN:
        return 0, " "
    is_compound = first[1] or second[2] or (is_word(left.lower()) and is_word(right.lower()))
    return (0 if is_compound or len(left) == 1 else 1), ""


class Beginning(NamedTuple):
    """What one sentence's translation starts with."""

    text: str = ""
    is_whole: bool = False  # The prefix goes on with the next sentence, so nothing may be added.


def share_prefix(prefix: str, sources: Iterable[str], count: int, language: str) -> list[Beginning]:
    """Returns the beginnings of the first of `count` sentences. `language` is the prefix's."""
    spans = [span for found in find_sentences(prefix, language) for span in found]
    starts = [start for start, _ in spans[1:]] + [len(prefix)] * bool(_ENDED.search(prefix))
    cuts = zip((end for _, end in spans), starts, strict=False)  # The gaps after whole sentences.
    beginnings, position = [], 0
    for _, source in zip(range(count - 1), sources, strict=False):
        least = LEAST_SHARE * count_letters(source)
        cut = next((cut for cut in cuts if count_letters(prefix[position : cut[0]]) >= least), None)
        if cut is None:
            break
        beginnings.append(Beginning(prefix[position : cut[0]], is_whole=True))
        position = cut[1]
    return [*beginnings, Beginning(prefix[position:])]

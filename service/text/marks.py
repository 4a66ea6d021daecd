"""Finds what comes in pairs within a sentence.

Quotation marks, brackets and emphasis are part of the prose, and may enclose several sentences.
Tags, such as <b> and </b>, are taken out for the model and put back around their words.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from dragoman.service.text.syntaxes import Syntaxes, find_patterns, hide_patterns
from dragoman.service.text.words import STOPS

# By kind: the marks that only open, those that only close, and those that may do either, as German
# closes with the “ that opens in English.
_KINDS = {
    "double quote": ("„", "", '"“”'),
    "single quote": ("‚", "", "'‘’"),
    "guillemet": ("", "", "«»"),
    "corner": ("「『", "」』", ""),
    "round": ("(（", ")）", ""),
    "square": ("[", "]", ""),
}
QUOTE_KINDS = frozenset({"double quote", "single quote", "guillemet", "corner"})
_KIND_OF = {mark: kind for kind, groups in _KINDS.items() for mark in "".join(groups)}
_ONLY_OPENS = "".join(opening for opening, _, _ in _KINDS.values())
_ONLY_CLOSES = "".join(closing for _, closing, _ in _KINDS.values())
MOST_UNPAIRED = 4  # In one sentence.

# Within a word, an apostrophe or an underscore is no mark. Each alternative starts with a
# character, as `re` is several times slower to scan for a lookaround.
MARK = re.compile(
    rf"[{re.escape(''.join(_KIND_OF))}](?<!\w['’](?=\w))|\*\*{{0,2}}|_(?<!\w_(?=\w))_?|~~|=="
)
_BEFORE_OPENING = "([（「『\"'“‘„«*_—–/"
_ENDS_CLAUSE = ".,!?…。！？"
# A bracket that is part of a smiley, or follows the number of a list's item.
_SMILEY = re.compile(r"[:;]-?[()](?!\w)")
_ITEM_NUMBER = re.compile(r"(?<!\S)(?:\d{1,2}\.?|[A-Za-z]|[ivx]{2,4})\)")

# For the check that a translation leaves no mark open.
QUOTES = '"“”„«»「」'  # Single ones are left out, as they are apostrophes too.
CLOSING = {'"': '"', "“": "”", "„": "“", "«": "»", "»": "«", "「": "」"}
OPENING = {closing: opening for opening, closing in CLOSING.items()}

# Within a Hebrew word, a quotation mark makes an abbreviation.
_CHECKED_MARK = re.compile(rf'[{QUOTES}()\[\]（）](?<![א-ת]"(?=[א-ת]\b))')
_SINGLE = re.compile(r"(?<!\w)['‘’]|['’](?!\w)")

# Tags, and what else is written on both sides of words.
# Each of these opens, or with its first group closes, an element of the name in the second.
NAMED = [
    re.compile(r"<(/?)(\w[\w:-]*+)(?:[ =][^<>]{0,200}+)?(?<!/)>"),  # <1>, <b>, <color=red>
    re.compile(r"\[(/?)(\w++)(?:[ =][^\[\]]{0,200}+)?\]"),  # BBCode, and WordPress's shortcodes
    re.compile(r"\{\{[<%] ?(/?)([\w-]++)[^{}]{0,200}[>%]\}\}"),  # Hugo's shortcodes
]
_HINT = re.compile(r"</|\[/|/\w.{0,40}\}\}|[*_`\\\x1b]|~~|==|\]\(")


class Mark(NamedTuple):
    """A quotation mark, a bracket or a mark of emphasis, at its place in a text."""

    start: int
    end: int
    text: str
    opens: bool

    @property
    def kind(self) -> str:
        return _KIND_OF.get(self.text, self.text)


class Enclosure(NamedTuple):
    """An opening mark and its partner. One is None if the text has only the other."""

    opening: Mark | None
    closing: Mark | None


class TagPair(NamedTuple):
    """The spans of an opening tag and its closing one, or of other marks around words."""

    opening: tuple[int, int]
    closing: tuple[int, int]


class Delimited(NamedTuple):
    """A syntax that writes marks on both sides of words."""

    example: str
    pattern: re.Pattern[str]  # Its first group is the words.
    looks_like_code: bool = False


DELIMITED = [
    Delimited("**bold**", re.compile(r"(?<![\w*])\*\*(?=\w)([^*]{1,400}+)(?<!\s)\*\*(?!\*)")),
    Delimited("*emphasis*", re.compile(r"(?<![\w*])\*(?=\w)([^*]{1,400}+)(?<!\s)\*(?![\w*])")),
    Delimited("_emphasis_", re.compile(r"(?<!\w)_(?=[^\W_])([^_]{1,400}+)(?<!\s)_(?!\w)")),
    Delimited("~~struck~~", re.compile(r"~~(?=\w)([^~]{1,400}+)(?<!\s)~~")),
    Delimited("==marked==", re.compile(r"(?<![\w=])==(?=\w)([^=]{1,400}+)(?<!\s)==(?!=)")),
    Delimited(
        '\\"escaped\\"',
        re.compile(r"""(?<![\w\\])\\["'](?=[\w%{$])([^\\]{1,400}+)(?<!\s)\\["'](?!\w)"""),
    ),
    Delimited(
        "\x1b[31mcoloured\x1b[0m",
        re.compile(r"(?:\x1b\[(?!0?m)[\d;:]{1,40}m){1,9}+([^\x1b]{1,400}+)\x1b\[(?:0|39|22)?m"),
    ),
    Delimited(
        "[a link](url)", re.compile(r"!?\[([^\[\]]{1,400}+)\]\((?:[^\s()]|\([^\s()]*+\)){0,500}+\)")
    ),
    Delimited(
        "^[in Swift](inflect: true)", re.compile(r"\^\[([^\[\]]{1,400}+)\]\(\w++: [^()]{1,200}+\)")
    ),
    Delimited(
        "`a link <url>`_",
        re.compile(r"`([^`<>]{1,400}?) <[^`<>]{1,500}+>`__?"),
        looks_like_code=True,
    ),
    Delimited(
        ":ref:`a role <target>`",
        re.compile(r"(?<!\w):[a-z:]{1,30}:`([^`<>]{1,400}?) <[^`<>]{1,500}+>`"),
        looks_like_code=True,
    ),
]


def find_enclosures(text: str) -> Iterator[Enclosure]:
    """Yields the text's pairs of marks, inner ones first, and the marks that lack a partner.

    Apostrophes, inches, smileys and stray asterisks are left out.
    """
    opened: list[Mark] = []
    open_kinds: dict[str, int] = defaultdict(int)
    for found in MARK.finditer(text):
        kind = _KIND_OF.get(found[0], found[0])
        opens = _opens(text, found, is_open=open_kinds[kind] > 0)
        if opens is None:
            continue
        mark = Mark(*found.span(), found[0], opens)
        if opens:
            opened.append(mark)
            open_kinds[kind] += 1
        elif open_kinds[kind]:
            while (opening := opened.pop()).kind != kind:  # Those between them never close.
                open_kinds[opening.kind] -= 1
            open_kinds[kind] -= 1
            yield Enclosure(opening, mark)
        elif _is_surely_a_mark(text, mark):
            yield Enclosure(None, mark)
    yield from (Enclosure(mark, None) for mark in opened if _is_surely_a_mark(text, mark))


def unpaired_marks(sentence: str, syntaxes: Syntaxes) -> list[Mark]:
    """Returns, in order, the marks of a sentence whose partners lie in other sentences.

    With very many it returns none, as they then enclose nothing.
    """
    enclosures = find_enclosures(hide_patterns(sentence, syntaxes))
    unpaired = [mark for marks in enclosures if None in marks for mark in marks if mark]
    return sorted(unpaired) if len(unpaired) <= MOST_UNPAIRED else []


def _opens(text: str, found: re.Match[str], is_open: bool) -> bool | None:
    """Whether a mark opens or closes, or None if it does neither. `is_open` is of its kind."""
    mark, (start, end) = found[0], found.span()
    before, after = text[start - 1 : start] or " ", text[end : end + 1] or " "
    if mark in _ONLY_OPENS:
        return None if _SMILEY.match(text, start - 1 - (before == "-")) else True
    if mark in _ONLY_CLOSES:
        return False
    if before.isspace() and not after.isalnum() and mark in "«»":  # French sets them off.
        return mark == "«"
    if after.isspace():
        return None if before.isspace() else False
    if before.isspace() or (before in _BEFORE_OPENING and after.isupper()):
        return True
    if is_open:
        return False
    if before in _BEFORE_OPENING:
        return after not in _ENDS_CLAUSE
    # Nothing tells in a script without spaces, so the mark's own shape does.
    if mark in "“‘«":
        return after.isalnum()
    return None if after.isalnum() and mark != "”" else False


def _is_surely_a_mark(text: str, mark: Mark) -> bool:
    """Whether a mark without a partner encloses something all the same."""
    before, after = text[mark.start - 1 : mark.start], text[mark.end : mark.end + 1]
    if mark.kind == "round" and not mark.opens:
        near = max(0, mark.start - 4), mark.end
        others = (found for one in (_SMILEY, _ITEM_NUMBER) for found in one.finditer(text, *near))
        return all(found.end() != mark.end for found in others)
    if mark.kind == "single quote" or mark.text not in _KIND_OF:  # As in '90s, boys' and *args.
        if mark.opens:
            return after.isupper()
        is_before_comma = mark.kind == "single quote" and after == "," and before != "s"
        return before in _ENDS_CLAUSE or is_before_comma
    return mark.opens or mark.kind != "double quote" or not before.isdigit()


def has_marks(text: str) -> bool:
    """Whether a text has a mark that its translation could leave open."""
    return _CHECKED_MARK.search(text) is not None


def leaves_open(source: str, translation: str) -> bool:
    """Whether the translation has a mark without its partner, and the source has none."""
    return bool(_unclosed(translation)) and _is_paired(source)


def missing_partner(source: str, translation: str) -> tuple[int, str] | None:
    """Returns where a lost quotation mark belongs and what it is, if the source shows its place.

    An open bracket is left alone: the model has stopped early, and closing it would hide that.
    """
    if len(_unclosed(translation)) != 1 or not _is_paired(source):
        return None
    quotations, lone = _outer_quotations(source), _lone_quote(translation)
    if not (quotations and lone):
        return None
    opening, closing = quotations[-1]
    if source[closing.end :].strip(STOPS):
        return None
    before, after = translation[: lone.start], translation[lone.end :]
    lead = source[: opening.start].rstrip()
    if not lone.opens:
        if lead or after.strip(STOPS) or lone.text not in OPENING:
            return None
        return 0, OPENING[lone.text] + " " * before.endswith(" ")
    # Speech runs to the end. A name may be followed by a verb: Es wird „Ada genannt.
    is_speech = not lead or lead[-1] in ",:，："
    if not is_speech and len(after.split()) > len(source[opening.end :].split()):
        return None
    # French keeps the speaker within the marks: « Oui, dit-il, je viens. »
    is_french = translation.startswith("« ") and _count_quotes(translation) == 1
    is_around_speaker = is_french and is_speech and quotations[0][0].start == 0
    place = lone.start * len(source) / len(translation)  # Where it would be in the source.
    nearest = min((mark for mark, _ in quotations), key=lambda mark: abs(mark.start - place))
    opens_last = nearest == opening and bool(lead) == bool(before)
    if not (opens_last or is_around_speaker) or _count_quotes(before) > _count_quotes(lead):
        return None
    if lone.text not in CLOSING or not after.strip(STOPS):
        return None
    end = len(translation if closing.end == len(source) else translation.rstrip(STOPS))
    return end, " " * after.startswith(" ") + CLOSING[lone.text]  # French sets its marks apart.


def _outer_quotations(text: str) -> list[tuple[Mark, Mark]]:
    """Returns, in order, the pairs of quotation marks that lie within no others."""
    pairs = [(a, b) for a, b in find_enclosures(text) if a and b and a.kind in QUOTE_KINDS]
    outer: list[tuple[Mark, Mark]] = []
    for opening, closing in sorted(pairs):
        if not outer or outer[-1][1].end <= opening.start:
            outer.append((opening, closing))
    return outer


def _count_quotes(text: str) -> int:
    return sum(map(text.count, QUOTES))


def _lone_quote(text: str) -> Mark | None:
    """Returns the one quotation mark without a partner; None if there are several."""
    lone = [mark for pair in find_enclosures(text) if None in pair for mark in pair if mark]
    return lone[0] if len(lone) == 1 and lone[0].text in QUOTES else None


def _is_paired(source: str) -> bool:
    """Whether all its marks have partners, even single quotes, which a model may double."""
    return not _unclosed(source) and len(_SINGLE.findall(source)) % 2 == 0


def _unclosed(text: str) -> list[int]:
    """Returns the places of the marks that lack a partner.

    Unlike `find_enclosures`, it pairs any two quotation marks: a model mixes the languages' ways of
    writing them.
    """
    quotes: list[int] = []
    opened: list[int] = []
    stray: list[int] = []
    for found in _CHECKED_MARK.finditer(text):
        mark = found[0]
        if mark in QUOTES:
            quotes = [] if quotes else [found.start()]
        elif mark in "([（":
            opened.append(found.start())
        elif opened:
            opened.pop()
        else:
            stray.append(found.start())
    return [*quotes, *opened, *stray]


def find_tag_pairs(text: str, syntaxes: Syntaxes) -> list[TagPair]:
    """Finds the marks around words: in order, properly nested, and none without content."""
    if not _HINT.search(text):
        return []
    protected = list(find_patterns(text, syntaxes))

    def is_free(mark: tuple[int, int]) -> bool:
        """What is within an address, code or an ICU choice belongs to that."""
        index = bisect_right(protected, (mark[0], -1))
        return not index or protected[index - 1][1] <= mark[0]

    found = [pair for pair in _named(text) if is_free(pair.opening) and is_free(pair.closing)]
    found = [pair for pair in found if not _is_mentioned(text, pair, protected)]
    for _, pattern, looks_like_code in DELIMITED:
        for match in pattern.finditer(text):
            pair = TagPair((match.start(), match.start(1)), (match.end(1), match.end()))
            if is_free(pair.opening) and (looks_like_code or is_free(pair.closing)):
                found.append(pair)
    return _nested([pair for pair in found if text[pair.opening[1] : pair.closing[0]].strip()])


def _named(text: str) -> Iterator[TagPair]:
    """Yields the pairs of tags that have the same name."""
    for pattern in NAMED:
        opened: dict[str, list[tuple[int, int]]] = {}
        for match in pattern.finditer(text):
            same = opened.setdefault(match[2].lower(), [])
            if not match[1]:
                same.append(match.span())
            elif same:
                yield TagPair(same.pop(), match.span())


def _is_mentioned(text: str, pair: TagPair, protected: list[tuple[int, int]]) -> bool:
    """Whether the sentence speaks of these tags, as in "write <b> and </b>", which are then words
    of it. Tags that are in use touch their words, or enclose the whole sentence.
    """
    (start, inside), (inside_end, end) = pair
    has_spaces = text[inside_end - 1].isspace() and text[inside] in " ,"
    if not has_spaces or text[end : end + 1].isalnum() or (start == 0 and end == len(text)):
        return False
    index = bisect_right(protected, pair.opening)
    return index > 0 and protected[index - 1][1] >= inside  # Or the model would get the tag.


def _nested(pairs: list[TagPair]) -> list[TagPair]:
    """Drops the pairs that cross an earlier one, or lie within one of its marks."""
    kept: list[TagPair] = []
    around: list[TagPair] = []
    for pair in sorted(pairs):
        while around and around[-1].closing[1] <= pair.opening[0]:
            around.pop()
        outer = around[-1] if around else None
        if outer is None or (
            outer.opening[1] <= pair.opening[0] and pair.closing[1] <= outer.closing[0]
        ):
            kept.append(pair)
            around.append(pair)
    return kept

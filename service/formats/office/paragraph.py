"""Makes a passage of a paragraph's items, and writes its translation as runs.

Three passes prepare the items: `nest_ranges`, `group_styles` and `tie_anchors`.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import regex

from dragoman.service.formats.markup.inline import (
    Atom,
    ClosingTag,
    OpeningTag,
    Paragraph,
    Piece,
    Tag,
    is_initial,
    is_ordinal_ending,
    parse_paragraph,
)
from dragoman.service.formats.markup.placement import ParagraphWriter
from dragoman.service.formats.office.items import (
    Anchor,
    Fixed,
    Item,
    ItemGroup,
    RangeEdge,
    Style,
    TextRun,
    has_words,
    markup_of,
    runs_in,
    text_in,
)
from dragoman.service.formats.office.package import Part
from dragoman.service.formats.skeleton import Parsing, Skeleton, Slot, Writing
from dragoman.service.text.words import JOINERS, SPACED_LETTER

_WORD = rf"[{SPACED_LETTER}\p{{M}}{JOINERS}]+"
_LETTERS = regex.compile(rf"(?V1){_WORD}")
_LAST_LETTERS = regex.compile(rf"(?V1r){_WORD}")  # It matches backwards from the end.
_WORD_OR_SPACE = regex.compile(rf"(?V1)({_WORD})|\s+")
COMMON_SHARE = 0.25  # Of the text that the commonest style has.
LONGEST_INDEX = 12  # Characters of a superscript or subscript that is kept as it is.
SHORTEST_BLANK = 3  # Spaces in a style of their own, such as an underlined blank in a form.

_TAIL = 40  # Characters before an anchor that are looked at.
_SENTENCE_END = re.compile(r"""[.!?。！？؟]["'”’»」)]*\s*\Z""")
_LAST_WORD = re.compile(r"(\S+)(\s*)\Z")


@dataclass(slots=True)
class RunParagraph(Slot):
    written: Skeleton  # For when its text does not change.
    before: Skeleton
    paragraph: Paragraph
    after: Skeleton
    style: Style  # Of the text outside its elements,
    element_styles: list[Style]  # and within each.

    def fill(self, writing: Writing) -> str:
        if writing.translations[self.paragraph.passage].text == self.paragraph.text:
            return writing.fill(self.written)
        content = ParagraphWriter(self.paragraph, writing, self._write_run).write()
        return writing.fill([*self.before, content, *self.after])

    def _write_run(self, text: str, element: int | None) -> str:
        return (self.style if element is None else self.element_styles[element]).write(text)


def add_paragraph(
    part: Part, span: tuple[int, int], items: list[Item], where: str, parsing: Parsing
) -> None:
    """Adds the items that were written at `span` as a passage. Inner paragraphs come first."""
    if not has_words(text_in(items)):
        return
    whole = ItemGroup([], nest_ranges(with_drop_cap(items)), [])
    group_styles(whole, next(runs_in(items)).style)
    tie_anchors(whole)
    # What encloses all the text needs no placing.
    while len(whole.items) == 1 and isinstance(inner := whole.items[0], ItemGroup):
        opening, closing = whole.opening + inner.opening, inner.closing + whole.closing
        whole = ItemGroup(opening, inner.items, closing, inner.style)
    assert whole.style is not None
    styles: list[Style] = []
    paragraph = parse_paragraph(_pieces(whole, styles), where, parsing, collapses_spaces=False)
    written = part.edited(*span)
    slot = RunParagraph(written, whole.opening, paragraph, whole.closing, whole.style, styles)
    part.replace(*span, [slot])


def _pieces(group: ItemGroup, styles: list[Style]) -> Iterator[Piece]:
    """Adds each element's style to `styles`."""
    for item in group.items:
        if isinstance(item, TextRun):
            first, *others = item.text.split("\t")  # A passage's own tabs only set atoms apart.
            yield first
            for text in others:
                yield from (Atom(item.style.write("\t"), breaks=True), text)
        elif isinstance(item, Fixed):
            yield Atom(_as_tag(item.markup), item.kind == "word", breaks=item.kind == "break")
        else:
            assert isinstance(item, ItemGroup)
            assert item.style is not None
            styles.append(item.style)
            yield OpeningTag(_as_tag(item.opening), item.content)
            yield from _pieces(item, styles)
            yield ClosingTag(_as_tag(item.closing))


def _as_tag(markup: Skeleton) -> str | Tag:
    strings = [part for part in markup if isinstance(part, str)]
    return "".join(strings) if len(strings) == len(markup) else Tag("", markup)


def nest_ranges(items: list[Item]) -> list[Item]:
    """Turns bookmarks and comments into groups, so that they stay around their words.

    Groups must nest, so a range that overlaps another, or the edge of a link, grows to enclose it.
    The edge of a range that goes on in another paragraph becomes an anchor.
    """
    return [Anchor(item.markup) if isinstance(item, RangeEdge) else item for item in _nest(items)]


def _nest(items: list[Item]) -> list[Item]:
    """Groups the items between matching edges. Edges without a partner end up outside all."""
    items = [lifted for item in items for lifted in _with_edges_outside(item)]
    start_of = _match_edges(items)
    starts = set(start_of.values())
    result: list[Item] = []
    path: list[tuple[int, ItemGroup]] = []  # The open ranges, with the index of each one's start.
    ended: dict[int, Skeleton] = {}  # The end of each range that waits for an inner one.
    lone_ends: list[Item] = []
    for index, item in enumerate(items):
        if not isinstance(item, RangeEdge):
            (path[-1][1].items if path else result).append(item)
        elif index in starts:
            path.append((index, ItemGroup(item.markup, [], [])))
        elif index in start_of:
            ended[start_of[index]] = item.markup
        else:
            (result if item.is_start else lone_ends).append(item)
        while path and path[-1][0] in ended:
            start, group = path.pop()
            outer = path[-1][1].items if path else result
            outer += _grouped(replace(group, closing=ended.pop(start)))
        if not path:
            result += lone_ends
            lone_ends.clear()
    return result


def _match_edges(items: list[Item]) -> dict[int, int]:
    """Returns the index of each range's start, by that of its end."""
    start_of, unended = {}, {}
    for index, item in enumerate(items):
        if isinstance(item, RangeEdge) and item.is_start:
            unended[item.key] = index
        elif isinstance(item, RangeEdge) and item.key in unended:
            start_of[index] = unended.pop(item.key)
    return start_of


def _with_edges_outside(item: Item) -> list[Item]:
    if not isinstance(item, ItemGroup):
        return [item]
    inner = _nest(item.items)
    edges = [one for one in inner if isinstance(one, RangeEdge)]
    content: list[Item] = [one for one in inner if not isinstance(one, RangeEdge)]
    return [
        *(edge for edge in edges if edge.is_start),
        *_grouped(replace(item, items=content)),
        *(edge for edge in edges if not edge.is_start),
    ]


def _grouped(group: ItemGroup) -> list[Item]:
    """Makes an anchor of a group with nothing to see, which would take a neighbour's word."""
    anchors = [item for item in group.items if isinstance(item, Anchor)]
    spaces = [item for item in group.items if isinstance(item, TextRun) and not item.text.strip()]
    if len(anchors) + len(spaces) < len(group.items):
        return [group]
    return [Anchor([*group.opening, *markup_of(anchors), *group.closing]), *spaces]


def group_styles(group: ItemGroup, outer_style: Style) -> None:
    """Joins the runs into which an editor has cut a text, and groups those that stand out.

    Afterwards all runs directly within any group have that group's style. The base style needs no
    group, so most sentences need no alignment.
    """
    items = list(_joined(group.items))
    _widen_to_words(items)
    items = list(_joined(items))
    group.style = base = _base_style(items) or outer_style
    group.items = []
    items = list(_without_indices_and_blanks(items, base))
    for is_text, stretch in groupby(items, lambda item: isinstance(item, TextRun | Anchor)):
        if is_text:
            group.items += _styled(list(stretch), base)
            continue
        for item in stretch:
            if isinstance(item, ItemGroup):
                group_styles(item, base)
            group.items.append(item)


def with_drop_cap(items: list[Item]) -> list[Item]:
    """Makes a group of a paragraph's first letter, if that has a style of its own."""
    items = list(_joined(items))
    runs = [index for index, item in enumerate(items) if not isinstance(item, Anchor | RangeEdge)]
    match [items[index] for index in runs[:2]]:
        case [TextRun(text, style) as first, TextRun(rest, other)] if (
            is_initial(text) and style != other
        ):
            # A word of one letter, as "I", may only be stressed.
            if rest[0].isalpha() or (style.is_large and not other.is_large):
                items[runs[0]] = ItemGroup([], [first], [], content="initial")
    return items


def _base_style(items: list[Item]) -> Style | None:
    """Chooses the style that spaces and added words get: the plainest of the common ones."""
    lengths = Counter[Style]()
    for run in (item for item in items if isinstance(item, TextRun)):
        lengths[run.style] += len(run.text.strip())
    least = COMMON_SHARE * max(lengths.values(), default=0)
    common = [style for style, length in lengths.most_common() if length >= least]
    return min(common, key=lambda style: len(style.before), default=None)


def _joined(items: list[Item]) -> Iterator[Item]:
    for style, alike in groupby(
        items, lambda item: item.style if isinstance(item, TextRun) else None
    ):
        if style is None:
            yield from alike
        elif text := "".join(run.text for run in alike if isinstance(run, TextRun)):
            yield TextRun(text, style)


def _widen_to_words(items: list[Item]) -> None:
    """Gives a link or an insertion that starts or ends within a word the rest of that word."""
    for index, item in enumerate(items):
        if not isinstance(item, ItemGroup) or item.content != "words":
            continue
        before = items[index - 1] if index else None
        first = item.items[0]
        if (
            isinstance(before, TextRun)
            and isinstance(first, TextRun)
            and _LETTERS.match(first.text)
            and (rest := _LAST_LETTERS.match(before.text))
        ):
            item.items[0] = TextRun(rest[0] + first.text, first.style)
            items[index - 1] = TextRun(before.text[: rest.start()], before.style)
        after = items[index + 1] if index + 1 < len(items) else None
        last = item.items[-1]
        if (
            isinstance(last, TextRun)
            and isinstance(after, TextRun)
            and _LAST_LETTERS.match(last.text)
            and (rest := _LETTERS.match(after.text))
        ):
            item.items[-1] = TextRun(last.text + rest[0], last.style)
            items[index + 1] = TextRun(after.text[rest.end() :], after.style)


def _without_indices_and_blanks(items: list[Item], base: Style) -> Iterator[Item]:
    """Makes markup of a blank and of the 2 of m² or H₂O, whose styles no word is to take."""
    for before, item, after in zip([None, *items], items, [*items[1:], None], strict=False):
        if not isinstance(item, TextRun) or item.style == base:
            yield item
            continue
        text, style = item
        follows_word = isinstance(before, TextRun) and not before.text[-1].isspace()
        index = text.rstrip()
        if (
            style.is_shifted
            and isinstance(before, TextRun)
            and is_ordinal_ending(before.text, index)
        ):
            yield ItemGroup([], [TextRun(index, style)], [], content="ending")
            yield TextRun(text[len(index) :], base)
        elif style.is_shifted and follows_word and 0 < len(index) <= LONGEST_INDEX:
            is_within_word = (
                index == text and isinstance(after, TextRun) and after.text[0].isalnum()
            )
            markup = style.write(index)
            yield Fixed([markup], "word") if is_within_word else Anchor([markup])
            yield TextRun(text[len(index) :], base)
        elif not index and len(text) >= SHORTEST_BLANK:
            yield Fixed([style.write(text)], "break")
        else:
            yield item


def _styled(stretch: list[Item], base: Style) -> list[Item]:
    """Groups the neighbouring runs of each style but the base, among runs and anchors."""
    if len(stretch) == 1 and isinstance(stretch[0], TextRun) and stretch[0].style == base:
        return stretch
    result: list[Item] = []
    anchors: list[Item] = []  # Since the last run. They join a group only if it goes on after them.
    for item in _in_whole_words(stretch, base):
        if isinstance(item, Anchor):
            anchors.append(item)
            continue
        last = result[-1] if result else None
        if isinstance(last, ItemGroup) and last.style == item.style:
            last.items += [*anchors, item]
        else:
            result += [
                *anchors,
                item if item.style == base else ItemGroup([], [item], [], item.style),
            ]
        anchors = []
    return result + anchors


def _in_whole_words(stretch: list[Item], base: Style) -> Iterator[TextRun | Anchor]:
    """Yields the same text, in which no word has two styles or an anchor within it.

    Its translation has no letters that match those of the source.
    """
    text = "".join(item.text for item in stretch if isinstance(item, TextRun))
    styles: list[Style] = []  # Of each character.
    anchors: list[tuple[int, Anchor]] = []
    for item in stretch:
        if isinstance(item, TextRun):
            styles += [item.style] * len(item.text)
        elif isinstance(item, Anchor):
            anchors.append((len(styles), item))

    word_ends = list(range(len(text) + 1)) if anchors else []  # For each position.
    found = list(_WORD_OR_SPACE.finditer(text))
    for start, end in (word.span() for word in found if word[1]):
        if len(own := Counter(styles[start:end])) > 1:
            del own[base]
            styles[start:end] = [own.most_common(1)[0][0]] * (end - start)
        if anchors:
            word_ends[start + 1 : end] = [end] * (end - start - 1)
    for start, end in (space.span() for space in found if not space[1]):
        is_between_alike = start > 0 and end < len(text) and styles[start - 1] == styles[end]
        styles[start:end] = [styles[end] if is_between_alike else base] * (end - start)

    start = 0
    for stop, anchor in [*((word_ends[at], one) for at, one in anchors), (len(text), None)]:
        for style, alike in groupby(styles[start:stop]):
            end = start + len(list(alike))
            yield TextRun(text[start:end], style)
            start = end
        if anchor:
            yield anchor


def tie_anchors(group: ItemGroup) -> None:
    """Ties each anchor to a neighbour, which it then follows into the translation.

    The model never sees an anchor: a stand-in in mid-sentence would be read as one more word.
    """
    items = _with_anchors_joined(group.items)
    group.items = []
    for item, after in zip(items, [*items[1:], None], strict=False):
        if isinstance(item, ItemGroup):
            tie_anchors(item)
        if not isinstance(item, Anchor):
            group.items.append(item)
        elif not group.items:
            group.opening = [*group.opening, *item.markup]
        elif after is None and not isinstance(group.items[-1], ItemGroup):
            group.closing = [*item.markup, *group.closing]
        else:
            group.items += _tied(group.items.pop(), item, after)


def _with_anchors_joined(items: list[Item]) -> list[Item]:
    joined: list[Item] = []
    for are_anchors, alike in groupby(items, lambda item: isinstance(item, Anchor)):
        stretch = list(alike)
        joined += [Anchor(markup_of(stretch))] if are_anchors else stretch
    return joined


def _tied(before: Item, anchor: Anchor, after: Item | None) -> list[Item]:
    """Returns what takes the place of `before` and the anchor."""
    if isinstance(before, ItemGroup):
        before.closing = [*before.closing, *anchor.markup]
        return [before]
    if isinstance(before, Fixed):
        return [before._replace(markup=[*before.markup, *anchor.markup])]
    assert isinstance(before, TextRun)
    text, style = before
    if isinstance(after, ItemGroup) and text[-1].isspace():  # As a deletion before its replacement.
        after.opening = [*anchor.markup, *after.opening]
        return [before]
    tail = max(0, len(text) - _TAIL)
    goes_on = isinstance(after, TextRun) and after.text.lstrip()[:1].islower()
    word = _LAST_WORD.search(text, tail)
    if word is None or (_SENTENCE_END.search(text, tail) and not goes_on):
        return [before, Fixed(anchor.markup, "break")]  # Its place is sure without alignment.
    holder = ItemGroup([], [TextRun(word[1], style)], anchor.markup, style)
    return [TextRun(text[: word.start()], style), holder, TextRun(word[2], style)]

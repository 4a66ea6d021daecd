"""Ties each anchor to a neighbour, which it then follows into the translation.

The model never sees an anchor: a stand-in in mid-sentence would be read as one more word.
"""

import re
from itertools import groupby

from dragoman.service.formats.office.items import Anchor, Fixed, Group, Item, Run, markup_of

_TAIL = 40  # Characters before an anchor that are looked at.
_SENTENCE_END = re.compile(r"""[.!?。！？؟]["'”’»」)]*\s*\Z""")
_LAST_WORD = re.compile(r"(\S+)(\s*)\Z")


def tie_anchors(group: Group) -> None:
    """Afterwards no group has an anchor among its items."""
    items = _with_anchors_joined(group.items)
    group.items = []
    for item, after in zip(items, [*items[1:], None], strict=False):
        if isinstance(item, Group):
            tie_anchors(item)
        if not isinstance(item, Anchor):
            group.items.append(item)
        elif not group.items:
            group.opening = [*group.opening, *item.markup]
        elif after is None and not isinstance(group.items[-1], Group):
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
    """What takes the place of `before` and the anchor."""
    if isinstance(before, Group):
        before.closing = [*before.closing, *anchor.markup]
        return [before]
    if isinstance(before, Fixed):
        return [before._replace(markup=[*before.markup, *anchor.markup])]
    assert isinstance(before, Run)
    text, style = before
    if isinstance(after, Group) and text[-1].isspace():  # As a deletion before its replacement.
        after.opening = [*anchor.markup, *after.opening]
        return [before]
    tail = max(0, len(text) - _TAIL)
    goes_on = isinstance(after, Run) and after.text.lstrip()[:1].islower()
    word = _LAST_WORD.search(text, tail)
    if word is None or (_SENTENCE_END.search(text, tail) and not goes_on):
        return [before, Fixed(anchor.markup, "break")]  # Its place is sure without alignment.
    holder = Group([], [Run(word[1], style)], anchor.markup, style)
    return [Run(text[: word.start()], style), holder, Run(word[2], style)]

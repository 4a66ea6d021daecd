"""Word's fields, which are written as runs: a beginning, the code, a separator, the result, an end.

Fields nest, and some, such as a table of contents, span many paragraphs.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from dragoman.service.formats.office.items import Anchor, Fixed, Group, Item, markup_of, runs_in
from dragoman.service.formats.skeleton import Skeleton, has_letters

# Their results are the document's own words. Others show numbers, dates, names and citations.
WITH_PROSE = {"HYPERLINK", "REF", "STYLEREF", "TOC", "INDEX", "TITLE", "SUBJECT", "FORMTEXT"}
INVISIBLE = {"XE", "TC", "TA", "RD", "SET", "PRIVATE"}  # Such as an entry for the index.


class FieldPart(NamedTuple):
    markup: Skeleton
    kind: str  # "begin", "code", "separate" or "end".
    code: str = ""


@dataclass
class _OpenField:
    opening: Skeleton  # Up to its result.
    code: list[str] = field(default_factory=list)
    result: list[Item] | None = None  # None before the separator.


def join_fields(found: Iterable[Item | FieldPart]) -> list[Item]:
    """A part whose field begins or ends elsewhere becomes a break, which no word crosses."""
    items: list[Item] = []
    path: list[_OpenField] = []

    def add(item: Item) -> None:
        if not path:
            items.append(item)
        elif path[-1].result is None:
            path[-1].opening += markup_of([item])
        else:
            path[-1].result.append(item)

    for item in found:
        if not isinstance(item, FieldPart):
            add(item)
        elif item.kind == "begin":
            path.append(_OpenField([*item.markup]))
        elif path and item.kind == "end":
            ended = path.pop()
            add(as_item("".join(ended.code), ended.opening, ended.result or [], item.markup))
        elif path and path[-1].result is None:
            path[-1].opening += item.markup
            path[-1].code.append(item.code)
            path[-1].result = [] if item.kind == "separate" else None
        else:
            add(Fixed(item.markup, "break"))
    for unended in path:
        items += [Fixed(unended.opening, "break"), *(unended.result or ())]
    return items


def as_item(code: str, opening: Skeleton, result: list[Item], closing: Skeleton) -> Item:
    name = "".join(code.upper().split()[:1])
    if name in WITH_PROSE and any(has_letters(run.text) for run in runs_in(result)):
        return Group(opening, result, closing)
    markup = [*opening, *markup_of(result), *closing]
    return Fixed(markup, "word") if result or name not in INVISIBLE else Anchor(markup)

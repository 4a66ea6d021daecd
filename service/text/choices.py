"""ICU's `plural`, `selectordinal` and `select`, with the branches that a target needs."""

import re
from typing import NamedTuple

from dragoman.service.text.patterns import branches
from dragoman.service.text.plurals import (
    CATEGORIES,
    Count,
    forms_of,
    is_only_for_one,
    source_category,
)

_HEAD = re.compile(r"\{\s*(\w+)\s*,\s*(\w+)\s*,")
_SELECTOR = re.compile(r"(\s*)([^\s{}:]+)\s*\{$")


class Branch(NamedTuple):
    """One message of a choice."""

    before: str  # From the end of the message before it: a selector, and the braces.
    start: int  # Of the source's message that it translates.
    end: int
    counter: Count | None = None


def is_plural(choice: str) -> bool:
    """Whether a choice is by a number, and so no `select`."""
    return (head := _HEAD.match(choice)) is not None and head[2] != "select"


def source_branches(choice: str) -> tuple[list[Branch], str]:
    """Returns a choice's branches as they are written, and the text after the last."""
    found, position = [], 0
    for start, end in branches(choice):
        found.append(Branch(choice[position:start], start, end))
        position = end
    return found, choice[position:]


def target_branches(choice: str, source: str, target: str) -> tuple[list[Branch], str]:
    """Returns the branches that the target needs, and the text after the last.

    The target's categories take the place of the source's. Exact matches, as `=0`, stay.
    """
    given, ending = source_branches(choice)
    head = _HEAD.match(choice)
    selectors = [found for branch in given if (found := _SELECTOR.search(branch.before))]
    by_name = {selector[2]: branch for selector, branch in zip(selectors, given, strict=False)}
    if not (head and is_plural(choice) and len(by_name) == len(given) and "other" in by_name):
        return given, ending

    argument, is_ordinal = head[1], head[2] == "selectordinal"
    number = re.compile(rf"#|\{{\s*{argument}\s*(?:,\s*number[^{{}}]*)?\}}")
    shown = number.search(choice, by_name["other"].start, by_name["other"].end)
    # Flutter reads `zero` as `=0`, in every language.
    replaced = set(CATEGORIES) - {"zero"}
    wanted = {name: branch for name, branch in by_name.items() if name not in replaced}
    for category, form in forms_of(target, is_ordinal).items():
        example = form.example(shows_number=bool(shown))
        name = source_category(example, source, by_name, is_ordinal)
        if example == 1 and name == "other" and "=1" in by_name:  # Often in place of `one`.
            name = "=1"
        if name == "=1" and is_only_for_one(category, target, is_ordinal):
            continue  # It could never be chosen, which Flutter warns of.
        wanted[category] = by_name[name]._replace(counter=form.counter(shown[0] if shown else None))

    opening = given[0].before[: selectors[0].start(2)]
    space = selectors[-1][1] or " "
    brace = selectors[0][0][len(selectors[0][1]) + len(selectors[0][2]) :]
    return [
        branch._replace(before=f"{f'}}{space}' if index else opening}{name}{brace}")
        for index, (name, branch) in enumerate(wanted.items())
    ], ending

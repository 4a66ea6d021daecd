"""Finds the plural forms that a translation needs, also in ICU's `plural` and `select`.

A model inflects a noun by the number before it, so each form is shown one of its own category.
"""

import re
from collections.abc import Callable, Collection, Hashable
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple, TypeVar

from babel import Locale, localedata
from babel.plural import PluralRule

from dragoman.service.languages.tags import language_of
from dragoman.service.text.syntaxes import branches

T = TypeVar("T", bound=Hashable)

CATEGORIES = ("zero", "one", "two", "few", "many", "other")  # CLDR's, in its order.
# Best first: models spell out small numbers, and rewrite round ones.
WHOLE_NUMBERS = (37, 43, 22, 13, 21, 31, 24, 17, 7, 4, 3, 6, 8, 11, 102, 103, 2, 1, 0, 1_000_000)
FRACTIONS = (Decimal("2.5"), Decimal("0.1"))  # Czech and others have a category for these alone.
NUMBERS_TRIED = 2

_HEAD = re.compile(r"\{\s*(\w+)\s*,\s*(\w+)\s*,")
_SELECTOR = re.compile(r"(\s*)([^\s{}:]+)\s*\{$")


class Count(NamedTuple):
    """What a plural form counts by."""

    placeholder: str
    numbers: tuple[str, ...]  # To stand in for it, best first.


class Form(NamedTuple):
    """A plural form of the target language, with numbers that take it."""

    numbers: tuple[str, ...]
    is_singular: bool  # It is the one for 1, though in Russian also for 21.

    def counter(self, placeholder: str | None) -> Count | None:
        """Returns what this form counts by, if its message has a placeholder for that."""
        return Count(placeholder, self.numbers) if placeholder else None

    def example(self, shows_number: bool) -> Decimal:
        """Returns the number whose form in the source is to be translated.

        Where no number is shown, Russian's singular must come from "file", and not from the "files"
        of "21 files".
        """
        return Decimal(1 if self.is_singular and not shows_number else self.numbers[0])


def forms_by(rule: Callable[[int], T]) -> dict[T, Form]:
    """Returns the forms of a rule that names one for each whole number."""
    numbers: dict[T, list[str]] = {}
    for number in WHOLE_NUMBERS:
        numbers.setdefault(rule(number), []).append(str(number))
    forms = {}
    for name, own in numbers.items():
        tried = ["1"] if own[0] == "1" else own[:NUMBERS_TRIED]  # French also has 0 there.
        forms[name] = Form(tuple(tried), is_singular="1" in own and len(numbers) > 1)
    return forms


@lru_cache(maxsize=1024)
def forms_of(language: str, is_ordinal: bool = False) -> dict[str, Form]:
    """Returns a language's plural forms by category, in CLDR's order."""
    rule = _rule(language, is_ordinal)
    forms = forms_by(rule)
    for number in (*FRACTIONS, *range(1000)):
        forms.setdefault(rule(number), Form((str(number),), is_singular=False))
    return {category: forms[category] for category in CATEGORIES if category in forms}


def is_only_for_one(category: str, language: str, is_ordinal: bool) -> bool:
    """Whether 1 is the only whole number in this category."""
    rule = _rule(language, is_ordinal)
    return [number for number in WHOLE_NUMBERS if rule(number) == category] == [1]


def source_category(
    number: Decimal, source: str | None, given: Collection[str], is_ordinal: bool = False
) -> str:
    """Returns a number's category if the message has it, else `other`. No source means English."""
    category = _rule(source or "en", is_ordinal)(number)
    return category if category in given else "other"


@lru_cache(maxsize=1024)
def _rule(tag: str, is_ordinal: bool) -> PluralRule:
    language = language_of(tag)
    locale = Locale.parse(language if localedata.exists(language) else "en")
    return locale.ordinal_form if is_ordinal else locale.plural_form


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

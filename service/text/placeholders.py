"""The placeholders of a message: those parts of it that a program fills in."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import count

from dragoman.service.text.syntaxes import COUNTING, PLACEHOLDERS, branches, find_patterns

MOST_NESTED = 8
_ARGUMENT = re.compile(r"[$%#]?\{+[-\s]*([\w.$]*)")
_PRINTF = re.compile(r"%(?:(\(\w+\)|<\w+>)|\d+\$)?[^A-Za-z@%]*[hlLqzjt]*([A-Za-z@])")
# Those with an argument of their own. Addresses are found too, so that their "%20d" is none.
_BY_POSITION = re.compile(r"(?<!\d)%(?:(\d{1,9})\$)?[-#+ 0,('\d.]*+[hlLqz]*([difsS@])")
_ARGUMENTS_AND_ADDRESSES = PLACEHOLDERS | {"web address"}
# A translation may well write a date with other fields, be they Java's or strftime's.
_JAVA_TIME = re.compile(r"%[-<\d$]*[tT][A-Za-z]")
_WEEKDAYS = ("%a", "%A")
# strftime's %b is also Java's truth value. It is a month if it stands alone or near a day or year.
_NEAR_MONTH = r"%[-_]?[adeoyA]"
_DATE = re.compile(
    rf"%-?[YHBMI](?![A-Za-z])|%-b|\A\W*%b\W*\Z|%b.{{0,8}}{_NEAR_MONTH}|{_NEAR_MONTH}.{{0,8}}%b"
)
_NAMED_COUNT = re.compile(r"(?i)count|num|total|amount|\bn\b")


def placeholders_in(message: str) -> set[str]:
    """Returns a message's placeholders, each in one spelling for any format or position.

    A second argument of one type, as in "%d of %d", gives a further name, and so on.
    """
    if _DATE.search(message):
        return set()
    return {*_names(message, depth=0), *_repeats(message)}


def without_one(names: set[str], placeholder: str) -> set[str]:
    """Returns what is left of a message's placeholders if this one is left out."""
    for name in placeholders_in(placeholder):
        times = 1 + sum(one.endswith(f" × {name}") for one in names)
        names = names - {f"{times} × {name}" if times > 1 else name}
    return names


def _repeats(message: str) -> Iterator[str]:
    """Yields a name for each further argument of one type."""
    for form in message.split("|"):  # Laravel's forms of a plural each take the same arguments.
        arguments: dict[str, set[int]] = defaultdict(set)  # Their positions, by their types.
        unnumbered = count(1)
        for start, end in find_patterns(form, _ARGUMENTS_AND_ADDRESSES):
            if found := _BY_POSITION.fullmatch(form, start, end):
                position = int(found[1]) if found[1] else next(unnumbered)
                arguments[_type_of(found[2])].add(position)
        for name, positions in arguments.items():
            yield from (f"{times} × %{name}" for times in range(2, len(positions) + 1))


def _type_of(conversion: str) -> str:
    return conversion.lower().replace("i", "d")


def _names(message: str, depth: int) -> Iterator[str]:
    """Yields each placeholder's plain spelling, also within ICU's choices."""
    for start, end in find_patterns(message, PLACEHOLDERS):
        written = message[start:end]
        if argument := _ARGUMENT.match(written):
            yield f"{{{argument[1]}}}"
            for first, last in branches(written) if depth < MOST_NESTED else ():
                yield from _names(written[first:last], depth + 1)
        elif written.endswith("arg") or "#@" in written:  # Apple's.
            yield re.sub(r"\d+\$", "", written)
        elif _JAVA_TIME.fullmatch(written):
            yield "%t"
        elif printf := _PRINTF.fullmatch(written):
            is_percentage = (
                message[start - 1 : start].isdigit() and message[end : end + 1].isalpha()
            )
            if not is_percentage and written not in _WEEKDAYS:  # German has "50%ig".
                yield f"%{printf[1] or _type_of(printf[2])}"
        elif written != "%%" and not message.startswith("[:", start - 1):  # As in "MM[:ss]".
            yield written


def counted_by(plural: str) -> str | None:
    """Returns the placeholder likeliest to hold a plural form's number; of equals, the last."""
    found = [plural[start:end] for start, end in find_patterns(plural, PLACEHOLDERS)]

    def likelihood(written: str) -> tuple[bool, bool, bool]:
        is_named = _NAMED_COUNT.search(written) is not None
        return "count" in written, is_named, COUNTING.fullmatch(written) is not None

    return max((one for one in reversed(found) if one != "%%"), key=likelihood, default=None)

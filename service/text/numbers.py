"""Long numbers, which models miscopy."""

import re

# Four digits or more, perhaps in groups of three.
_LONG = re.compile(r"(?<!\d)(?:\d{1,3}(?:[,.'’\u00a0\u202f]\d{3})++(?!\d)|\d{4,}+)")
_NUMBER = re.compile(r"\d++(?:[,.'’\s]\d{3}(?!\d))*+")
_DIGITS = re.compile(r"\d++")


def find_long_numbers(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in _LONG.finditer(text)]


def has_numbers(text: str, numbers: list[str]) -> bool:
    """Separators aside, and in the digits of any script."""
    # A space may or may not stand between two numbers, so both readings count.
    found = {_digits(one) for pattern in (_NUMBER, _LONG, _DIGITS) for one in pattern.findall(text)}
    return found.issuperset(map(_digits, numbers))


def _digits(number: str) -> tuple[int, ...]:
    return tuple(int(character) for character in number if character.isdecimal())

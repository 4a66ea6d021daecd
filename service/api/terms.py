"""Checks what is to be stored as a glossary, whichever protocol brought it."""

import re
from collections.abc import Iterable, Sequence

from dragoman.service.errors import TranslationError, quoted
from dragoman.service.languages.tags import code_of, named_language, regional_code
from dragoman.service.store.records import Dictionary, check_term_count

LONGEST_NAME = LONGEST_TERM = 1024
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def checked_name(name: str) -> str:
    if not name.strip() or len(name) > LONGEST_NAME or _CONTROL.search(name):
        raise _wrong(f"A glossary's name is one line of up to {LONGEST_NAME} characters.")
    return name


def checked_dictionary(source: str, target: str, entries: Iterable[Sequence[str]]) -> Dictionary:
    """Each entry is a term and its translation."""
    if not (named_language(source) and named_language(target)):
        raise _wrong("A glossary needs its two languages by name, not auto.")
    if code_of(source) == code_of(target):
        raise _wrong("A glossary's source and target must be different languages.")
    terms: dict[str, str] = {}
    for number, entry in enumerate(entries, 1):
        pair = [part.strip() for part in entry]
        if len(pair) != 2 or not all(pair):
            raise _wrong(f"Entry {number} must have a term and its translation, and no more.")
        if any(len(part) > LONGEST_TERM or _CONTROL.search(part) for part in pair):
            message = f"a term is one line of up to {LONGEST_TERM} characters, without tabs"
            raise _wrong(f"Entry {number}: {message}.")
        if terms.setdefault(pair[0], pair[1]) != pair[1]:
            raise _wrong(f"Entry {number}: {quoted(pair[0])} has two translations.")
        check_term_count(len(terms))
    if not terms:
        raise _wrong("A glossary needs at least one entry.")
    return Dictionary(regional_code(source), regional_code(target), terms)


def _wrong(message: str) -> TranslationError:
    return TranslationError("invalid_request", message)

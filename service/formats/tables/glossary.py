"""A glossary from a table of source and target terms, with or without a header."""

import re

from dragoman.service.errors import TranslationError, quoted
from dragoman.service.formats.charsets import decode
from dragoman.service.formats.tables.rows import Rows, read_csv
from dragoman.service.languages.tags import name_of

_TARGET_HEADINGS = {"target", "translation", "tgt"}
_SOURCE_HEADINGS = {"source", "src", "en", "english"}


def parse_glossary(content: bytes, target: str, max_terms: int) -> dict[str, str]:
    """One that came with a request."""
    terms = read_glossary(decode(content, "The glossary"), "The glossary", target)
    if len(terms) > max_terms:
        raise TranslationError("invalid_request", f"A glossary holds at most {max_terms} terms.")
    return terms


def read_glossary(text: str, name: str, target: str) -> dict[str, str]:
    rows = _without_empty_columns(read_csv(text, name))
    has_title = len(rows) > 1 and sum(map(bool, rows[0][1])) == 1
    if has_title and _target_column(rows[1][1], target) is not None:
        rows = _without_empty_columns(rows[1:])
    if rows and (column := _target_column(rows[0][1], target)) is not None:
        rows = [(line, [*row[column == 0 :][:1], *row[column:][:1]]) for line, row in rows[1:]]
    if not rows:
        raise TranslationError("invalid_request", f"{name} holds no terms.")
    terms: dict[str, str] = {}
    for line, row in rows:
        if len(row) < 2 or not all(row[:2]):
            raise TranslationError(
                "invalid_request", f"{name}, line {line}: give a term and its translation."
            )
        if terms.setdefault(row[0], row[1]) != row[1]:
            raise TranslationError(
                "invalid_request", f"{name}, line {line}: {quoted(row[0])} has two translations."
            )
    return terms


def _without_empty_columns(rows: Rows) -> Rows:
    used = {index for _, row in rows for index, cell in enumerate(row) if cell}
    return [(line, [cell for i, cell in enumerate(row) if i in used]) for line, row in rows]


def _target_column(row: list[str], target: str) -> int | None:
    """A header is known by its name for the target, which also says which column that is."""
    names = _TARGET_HEADINGS | {target, name_of(target).lower(), name_of(target, target).lower()}
    words = [re.split(r"[\W_]", cell.lower())[0] for cell in row]
    column = next((index for index, word in enumerate(words) if word in names), None)
    # "translation" or "German" in the first column of the first row may also be a term.
    is_term = column == 0 and words[0] != target and _SOURCE_HEADINGS.isdisjoint(words[1:2])
    return None if is_term else column

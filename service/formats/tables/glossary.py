"""A glossary from a table of source and target terms, with or without a header."""

import re

from dragoman.service.errors import TranslationError, quoted
from dragoman.service.formats.charsets import decode
from dragoman.service.formats.tables.rows import read_csv
from dragoman.service.languages.tags import name_of

_TARGET_HEADINGS = {"target", "translation", "tgt"}


def parse_glossary(content: bytes, target: str, max_terms: int) -> dict[str, str]:
    """One that came with a request."""
    terms = read_glossary(decode(content, "The glossary"), "The glossary", target)
    if len(terms) > max_terms:
        raise TranslationError("invalid_request", f"A glossary holds at most {max_terms} terms.")
    return terms


def read_glossary(text: str, name: str, target: str) -> dict[str, str]:
    rows = read_csv(text, name)
    # A header is known by its name for the target, which also says which column that is.
    names = _TARGET_HEADINGS | {target, name_of(target).lower(), name_of(target, target).lower()}
    heading = [re.split(r"[\W_]", cell.lower())[0] for cell in rows[0][1]] if rows else []
    if (column := next((i for i, word in enumerate(heading) if word in names), None)) == 0:
        # "translation" or "German" in the first column of the first row may also be a term.
        column = (
            0
            if heading[0] == target or heading[1:2] in (["source"], ["src"], ["en"], ["english"])
            else None
        )
    if column is not None:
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

"""A glossary from a table of source and target terms, with or without a header."""

import re
import unicodedata
from itertools import takewhile

from babel import Locale, localedata

from dragoman.service.errors import TranslationError, quoted
from dragoman.service.formats.charsets import decode
from dragoman.service.formats.tables.rows import Rows, read_csv
from dragoman.service.languages.tags import language_of, name_of, named_language

_TARGET_HEADINGS = {"target", "translation", "tgt"}
_SOURCE_HEADINGS = {"source", "src", "term"}
_TAG = re.compile(r"(?i)[a-z]{2}(?:[-_][a-z0-9]{2,4}){0,2}")
MOST_TITLE_ROWS = 3


def parse_glossary(
    content: bytes, target: str, source: str | None, max_terms: int
) -> dict[str, str]:
    """Returns the terms of a glossary file that came with a request."""
    text = decode(content, "The glossary", [source, target])
    terms = read_glossary(text, "The glossary", target, source)
    if len(terms) > max_terms:
        raise TranslationError("invalid_request", f"A glossary holds at most {max_terms} terms.")
    return terms


def read_glossary(
    text: str, name: str, target: str, source: str | None = None, is_shared: bool = False
) -> dict[str, str]:
    """Returns a table's terms. One that `is_shared` by several targets must name each."""
    source = named_language(source) or "en"
    rows = _without_empty_columns(read_csv(unicodedata.normalize("NFC", text), name))
    titles = len([*takewhile(lambda row: sum(map(bool, row[1])) == 1, rows[:MOST_TITLE_ROWS])])
    if titles < len(rows):
        rows = _without_empty_columns(rows[titles:])
    header = rows[0][1] if rows else []
    if columns := _columns(header, source, target, is_shared):
        rows = [(line, [_cell(row, column) for column in columns]) for line, row in rows[1:]]
        if sum(map(_is_language, header)) > 2:  # A term need not have each language.
            rows = [(line, row) for line, row in rows if all(row)]
    elif is_shared or _names_languages(header, source):
        message = f"{name} has no column for {target}; give each language's code in its first row."
        raise TranslationError("invalid_request", message)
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


def _names_languages(row: list[str], source: str) -> bool:
    return sum(map(_is_language, row)) > 1 and _column(row, source, set()) is not None


def _cell(row: list[str], column: int) -> str:
    return row[column] if column < len(row) else ""


def _columns(row: list[str], source: str, target: str, is_shared: bool) -> tuple[int, int] | None:
    """Returns the source's and the target's column, if the row is a header with the target."""
    own = _column(row, target, set() if is_shared else _TARGET_HEADINGS)
    other = _column(row, source, _SOURCE_HEADINGS)
    if own is None or len(row) < 2:
        return None
    if other is not None and other != own:
        return other, own
    # "translation" or "German" in the first column of the first row may also be a term.
    if own == 0 and _first_word(row[0]) != language_of(target):
        return None
    return next((i for i, cell in enumerate(row) if cell and i != own), 1), own


def _column(row: list[str], tag: str, headings: set[str]) -> int | None:
    """Finds a language's column: `pt-BR` before `pt`, and a language before a general heading."""
    language = language_of(tag)
    cells = [cell.lower().replace("_", "-") for cell in row]
    if tag.lower() in cells:
        return cells.index(tag.lower())
    # Platforms export columns such as "Term [de]", before those that describe it.
    words = [_first_word(cell.rpartition("[")[2]) for cell in row]
    names = {language, name_of(language).lower(), name_of(language, language).lower()}
    found = (i for wanted in (names, headings) for i, word in enumerate(words) if word in wanted)
    return next(found, None)


def _first_word(cell: str) -> str:
    return re.split(r"[\W_]", cell.lower())[0]


def _is_language(cell: str) -> bool:
    """Tells whether a cell is a language's code, or its name in English."""
    if _TAG.fullmatch(cell):
        return localedata.exists(_first_word(cell))
    return cell.partition(" (")[0].title() in Locale("en").languages.values()

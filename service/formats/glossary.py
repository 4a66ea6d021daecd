"""A glossary from a table whose first two columns are source and target terms."""

import csv
import io

from dragoman.service.errors import TranslationError, quoted
from dragoman.service.languages import name_of

_HEADINGS = {"source", "target", "term", "translation", "from", "to", "original", "src", "tgt"}


def read_glossary(text: str, name: str, target: str) -> dict[str, str]:
    if text.lower().startswith("sep="):  # Excel's hint.
        text = "\n" + text.partition("\n")[2]

    def table(delimiter: str) -> list[tuple[int, list[str]]]:
        reader = csv.reader(
            io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True
        )
        rows = ((reader.line_num, [" ".join(cell.split()) for cell in row]) for row in reader)
        return [(line, row) for line, row in rows if any(row)]

    try:
        rows = max(map(table, "\t;,"), key=lambda rows: sum(len(row) > 1 for _, row in rows))
    except csv.Error as error:
        raise TranslationError("invalid_request", f"{name} is no table: {error}.") from None
    headings = _HEADINGS | {target, name_of(target).lower(), name_of(target, target).lower()}
    if rows and len(rows[0][1]) > 1 and _is_header(rows[0][1], headings):
        del rows[0]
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


def _is_header(row: list[str], headings: set[str]) -> bool:
    """The second column's name decides: "source" alone may well be a term, but not "target"."""
    return row[1].lower().replace("_", " ").replace("-", " ").split()[:1] in (
        [word] for word in headings
    )

"""Tables as spreadsheets save them."""

import csv
import io
from typing import TypeAlias

from dragoman.service.errors import TranslationError

Rows: TypeAlias = list[tuple[int, list[str]]]  # Each with its line number.
SAMPLE = 100_000  # Characters by which the delimiter is chosen.


def read_csv(text: str, name: str) -> Rows:
    """Cells have single spaces, and empty rows are left out."""
    if text.lower().startswith("sep="):  # Excel's hint.
        text = "\n" + text.partition("\n")[2]

    def table(part: str, delimiter: str) -> Rows:
        lines = io.StringIO(part, newline=None)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows = ((reader.line_num, [" ".join(cell.split()) for cell in row]) for row in reader)
        return [(line, row) for line, row in rows if any(row)]

    def divided(delimiter: str) -> int:
        return sum(len(row) > 1 for _, row in table(text[:SAMPLE], delimiter))

    try:
        return table(text, max("\t;,", key=divided))
    except csv.Error as error:
        raise TranslationError("invalid_request", f"{name} is no table: {error}.") from None

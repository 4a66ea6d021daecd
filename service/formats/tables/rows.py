"""Tables as spreadsheets save them."""

import csv
import io
from contextlib import suppress
from typing import TypeAlias

from dragoman.service.errors import TranslationError

Rows: TypeAlias = list[tuple[int, list[str]]]  # Each with its line number.
SAMPLE = 100_000  # Characters by which the delimiter is chosen.


def lines_of(text: str) -> list[str]:
    """Splits at one kind of line end only, or a stray other one would shift all later lines."""
    end = "\n" if "\n" in text else "\r"
    return text.removesuffix(end).split(end)


def tidied(cell: str, keeps_spaces: bool) -> str:
    """Returns a cell without outer spaces, and with single inner ones unless it `keeps_spaces`."""
    return cell.strip() if keeps_spaces else " ".join(cell.split())


def read_tsv(text: str, name: str, keeps_spaces: bool = False) -> Rows:
    """Returns its rows. Quotation marks are text, unless a spreadsheet would write just those."""
    text = text.replace("\r\n", "\n")
    with suppress(csv.Error):
        for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL) if '"' in text else ():
            written = io.StringIO()
            writer = csv.writer(written, delimiter="\t", quoting=quoting, lineterminator="\n")
            writer.writerows(csv.reader(io.StringIO(text), delimiter="\t"))
            if written.getvalue().strip() == text.strip():
                return read_csv(text, name, "\t", keeps_spaces)
    rows = ([cell.strip() for cell in line.split("\t")] for line in lines_of(text))
    return [(line, row) for line, row in enumerate(rows, 1) if any(row)]


def read_csv(text: str, name: str, delimiters: str = "\t;,", keeps_spaces: bool = False) -> Rows:
    """Returns its rows that are not empty, by the likeliest delimiter."""
    if text.lower().startswith("sep="):  # Excel's hint.
        text = "\n" + text.partition("\n")[2]

    def table(part: str, delimiter: str) -> Rows:
        lines = io.StringIO(part, newline=None)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows = ((reader.line_num, [tidied(cell, keeps_spaces) for cell in row]) for row in reader)
        return [(line, row) for line, row in rows if any(row)]

    def divided(delimiter: str) -> int:
        return sum(len(row) > 1 for _, row in table(text[:SAMPLE], delimiter))

    try:
        return table(text, max(delimiters, key=divided))
    except csv.Error as error:
        raise TranslationError("invalid_request", f"{name} is no table: {error}.") from None

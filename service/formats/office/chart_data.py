"""Translates a chart's labels in the workbook that Word or PowerPoint keeps behind it."""

from collections import defaultdict
from functools import partial

from dragoman.service.errors import TranslationError
from dragoman.service.formats.office.drawing import CACHES, DRAWINGS, ChartLabels, ChartReader
from dragoman.service.formats.office.items import has_words
from dragoman.service.formats.office.package import Package, Part
from dragoman.service.formats.office.reader import MakeReader, Relationships
from dragoman.service.formats.office.sheet_text import CellString
from dragoman.service.formats.office.xlsx import read_cells

OUT_OF_REACH = (
    "The chart's data is in a linked file, or in a workbook that could not be read, and was not "
    "translated; updating the chart from it brings the old labels back."
)


def _chart_reader(
    related: Relationships, shown: dict[str, set[str]], package: Package, chart: Part, place: str
) -> ChartReader:
    """Makes a chart's reader, and has its labels translated in its workbook.

    `shown` has the labels so far, by workbook. Charts that share one each add their own.
    """
    caches = chart.root.descendants(*CACHES)
    texts = (chart.text_of(value) for cache in caches for value in cache.descendants("c:v"))
    labels, cells = set(filter(has_words, texts)), None
    if labels and chart.root.child("c:externalData"):
        if found := related.of(chart.name, "package"):
            name = found[0].target
            shown[name] |= labels
            cells = _read_workbook(package, name, ChartLabels(shown[name], place))
        if cells is None:
            package.parsing.warn("markup_misplaced", OUT_OF_REACH, place)
    return ChartReader(package, chart, place, cells or {})


def _read_workbook(
    package: Package, name: str, labels: ChartLabels
) -> dict[str, CellString] | None:
    """Returns the strings of the cells that hold the labels, or None if there is no way in."""
    limits = package.parsing.limits
    tokens = limits.tokens
    try:
        workbook = Package(package.archive.inner(name), package.parsing)
        _, strings = read_cells(workbook, Relationships(workbook), labels)
    except TranslationError:
        return None
    finally:
        limits.tokens = tokens  # Its tree is gone, and is no reason to refuse the document.
    package.embedded[name] = workbook.edited
    return strings


def drawings_with_data(related: Relationships) -> dict[str, MakeReader]:
    """Returns the readers of a document's drawings, by the kinds of their relationships."""
    return DRAWINGS | {"chart": partial(_chart_reader, related, defaultdict(set))}

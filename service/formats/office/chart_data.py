"""Translates a chart's labels in the workbook that Word or PowerPoint keeps behind it."""

from collections import defaultdict
from collections.abc import Mapping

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


class ChartsWithData:
    """Makes the readers of one document's charts."""

    def __init__(self, related: Relationships) -> None:
        self._related = related
        # By workbook. Charts that share one each add their own.
        self._labels: dict[str, set[str]] = defaultdict(set)

    def __call__(self, package: Package, chart: Part, place: str) -> ChartReader:
        caches = chart.root.descendants(*CACHES)
        texts = (chart.text_of(value) for cache in caches for value in cache.descendants("c:v"))
        labels = ChartLabels(set(filter(has_words, texts)), place)
        cells = None
        if labels.texts and chart.root.child("c:externalData"):
            cells = self._read_workbook(package, chart, labels)
            if cells is None:
                package.parsing.warn("markup_misplaced", OUT_OF_REACH, place)
        return ChartReader(package, chart, place, cells or {})

    def _read_workbook(
        self, package: Package, chart: Part, labels: ChartLabels
    ) -> Mapping[str, CellString] | None:
        """Returns the strings of the cells that hold the labels, or None if there is no way in."""
        if not (found := self._related.of(chart.name, "package")):
            return None
        name, limits = found[0].target, package.parsing.limits
        self._labels[name] |= labels.texts
        labels = labels._replace(texts=self._labels[name])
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
    return DRAWINGS | {"chart": ChartsWithData(related)}

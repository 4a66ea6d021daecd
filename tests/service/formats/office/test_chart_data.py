"""A chart's labels are those of its cells, so editing its data changes none."""

import io
from itertools import count

import openpyxl
import pptx
import pytest
import xlsxwriter

from dragoman.service.formats.office import archive
from dragoman.service.text.traced import trace
from tests.support.office import (
    bare_docx,
    pack,
    relationships,
    run,
    sample_pptx,
    select,
    translate,
    unpack,
)

WORKBOOK = "ppt/embeddings/Microsoft_Excel_Sheet1.xlsx"
CHART = next(name for name in unpack(sample_pptx()) if name.startswith("ppt/charts/chart"))


def fickle():
    """A model that never gives the same translation twice."""
    numbers = count()
    return lambda text: trace(text).replaced(f"{text.upper()} & {next(numbers)}")


def rows_of(content):
    return list(openpyxl.load_workbook(io.BytesIO(content)).active.values)


def test_a_presentations_chart_and_its_workbook_agree():
    result = translate(".pptx", sample_pptx(), fickle())
    chart = pptx.Presentation(io.BytesIO(result.content)).slides[1].shapes[-1].chart
    spring, summer = chart.plots[0].categories
    assert (spring[:8], summer[:8], result.warnings) == ("SPRING &", "SUMMER &", [])
    assert rows_of(chart.part.chart_workbook.xlsx_part.blob) == [
        (None, chart.plots[0].series[0].name),
        (spring, 1),
        (summer, 2),
    ]


def with_workbook(content):
    return pack(unpack(sample_pptx()) | {WORKBOOK: content})


def test_a_table_follows_its_header_and_cells_that_no_chart_shows_stay():
    book = xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True})
    columns = [{"header": "Season"}, {"header": "Houses"}]
    book.add_worksheet().add_table("A1:B2", {"columns": columns, "data": [("Spring", "Private")]})
    book.close()
    result = unpack(translate(".pptx", with_workbook(content.getvalue())).content)[WORKBOOK]
    assert rows_of(result) == [("Season", "HOUSES"), ("SPRING", "Private")]
    assert select(result, "xl/tables/table1.xml", "//x:tableColumn/@name") == ["Season", "HOUSES"]


def test_a_documents_chart():
    deck = unpack(sample_pptx())
    parts = unpack(bare_docx(run("Text"))) | {
        "word/_rels/document.xml.rels": relationships(("chart", "chart.xml")),
        "word/chart.xml": deck[CHART],
        "word/_rels/chart.xml.rels": relationships(("package", "data.xlsx")),
        "word/data.xlsx": deck[WORKBOOK],
    }
    result = unpack(translate(".docx", pack(parts)).content)
    assert rows_of(result["word/data.xlsx"]) == [(None, "HOUSES"), ("SPRING", 1), ("SUMMER", 2)]


@pytest.mark.parametrize("workbook", [b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", b"PK", "too large"])
def test_data_that_cannot_be_read_stays_with_a_warning(workbook, monkeypatch):
    if workbook == "too large":
        monkeypatch.setattr(archive, "MAX_UNPACKED_MB", 1)
        workbook = pack(unpack(unpack(sample_pptx())[WORKBOOK]) | {"padding": bytes(2**20)})
    result = translate(".pptx", with_workbook(workbook))
    assert [(one.code, one.where) for one in result.warnings] == [("markup_misplaced", "slide 2")]
    assert unpack(result.content)[WORKBOOK] == workbook
    assert select(result.content, CHART, "//c:cat//c:v/text()") == ["SPRING", "SUMMER"]


def test_a_workbooks_chart_follows_its_cells_also_where_they_stay():
    book = xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True})
    sheet, chart = book.add_worksheet(), book.add_chart({"type": "bar"})
    sheet.write_column("A1", ["Spring", "Summer", '=COUNTIF(A1:A2,"Summer")'])
    chart.add_series({"categories": "=Sheet1!$A$1:$A$2", "values": "=Sheet1!$B$1:$B$2"})
    sheet.insert_chart("D1", chart)
    book.close()
    result = translate(".xlsx", content.getvalue(), fickle()).content
    labels = select(result, "xl/charts/chart1.xml", "//c:cat//c:v/text()")
    assert labels == [row[0] for row in rows_of(result)[:2]] == ["SPRING & 0", "Summer"]

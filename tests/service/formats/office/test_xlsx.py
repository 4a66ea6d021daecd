"""Excel's workbooks."""

import io

import openpyxl
import pytest
from lxml import etree

from dragoman.service.formats.office.package import ADDRESSES
from dragoman.service.text.traced import trace
from tests.support.formats import shout
from tests.support.office import (
    pack,
    passages,
    relationships,
    sample_xlsx,
    saved,
    select,
    translate,
    unpack,
    workbook_of,
)


def opened(content):
    return openpyxl.load_workbook(io.BytesIO(content), rich_text=True)


def test_a_workbook():
    result = translate(".xlsx", sample_xlsx())
    workbook = opened(result.content)
    sheet = workbook["Costs"]
    assert workbook.sheetnames == ["Costs", "Numbers"]
    assert list(sheet.values)[:3] == [
        ("THE ITEM", "Price", "PAID", "COST\nAND TAX"),
        ("A NEW HOUSE", 1200.5, "Yes", "007"),
        ("A SMALL GARDEN", 30, "No", True),
    ]
    # Formulas and a list of choices name these cells by their texts.
    assert [(one.code, one.where) for one in result.warnings] == [
        ("text_kept", f"Costs!{cell}") for cell in ("B1", "C2", "C3")
    ]
    assert (sheet["B5"].value, sheet["C5"].value) == ("=SUM(Items[Price])", '=COUNTIF(C2:C3,"yes")')
    assert sheet.tables["Items"].column_names == ["THE ITEM", "Price", "PAID", "COST\nAND TAX"]
    assert select(result.content, "xl/sharedStrings.xml", "//x:r[x:rPr/x:b]/x:t/text()") == [
        "MORE MONEY"
    ]
    assert sheet["A2"].comment.text == "PLEASE CHECK THE ADDRESS."
    assert sheet.oddFooter.center.text == "THIS IS PAGE &P"
    assert sheet.data_validations.dataValidation[0].promptTitle == "CHOOSE ONE"
    assert opened(translate(".xlsx", sample_xlsx(), target="he").content)[
        "Costs"
    ].sheet_view.rightToLeft


@pytest.mark.parametrize("translation", ["=1+1", "12", "price"])
def test_a_text_cell_stays_text_and_columns_stay_distinct(translation):
    def model(text):
        return trace(translation) if text.isprintable() else shout(text)

    sheet = opened(translate(".xlsx", sample_xlsx(), model).content)["Costs"]
    assert (sheet["A2"].value, sheet["A2"].data_type) == (translation, "s")
    names = sheet.tables["Items"].column_names[:3]
    assert names == [cell.value for cell in sheet[1][:3]]
    assert len({name.lower() for name in names}) == 3


def test_a_translation_that_excel_would_refuse_is_not_used():
    result = translate(".xlsx", sample_xlsx(), lambda text: trace(text).replaced(text + "a" * 255))
    sheet = opened(result.content)["Costs"]
    assert (sheet["A1"].value, sheet.oddFooter.center.text) == ("The item", "This is page &P")
    assert sheet.data_validations.dataValidation[0].promptTitle == "Choose one"
    assert len(sheet["A2"].value) > 255
    assert {"column The item", "Costs, header or footer"} < {one.where for one in result.warnings}


def test_strings_within_cells_are_translated_once():
    parts = unpack(saved(openpyxl.Workbook()))
    cells = (
        '<c r="A1" t="inlineStr"><is><t>a_x000D_b</t><rPh sb="0" eb="1"><t>x</t></rPh></is></c>'
        '<c r="B1" t="str"><v>own</v></c><c r="C1" t="str"><v>own</v></c>'
        '<c r="D1" t="str"><f>B1</f><v>result</v></c>'
    )
    name = "xl/worksheets/sheet1.xml"
    sheet = etree.fromstring(parts[name])
    sheet.find("{*}sheetData").text = "ROWS"
    parts[name] = etree.tostring(sheet).replace(b"ROWS", f"<row>{cells}</row>".encode())
    assert passages(".xlsx", pack(parts)) == {"a#b": "Sheet!A1", "own": "Sheet!B1"}
    result = translate(".xlsx", pack(parts)).content
    assert select(result, name, "//x:c//text()") == ["A_x000D_B", "OWN", "OWN", "B1", "result"]


def test_a_threaded_comment_is_translated_unless_it_mentions_someone():
    comments = (
        f'<all xmlns="{ADDRESSES["threads"]}"><one ref="A1"><text>Fine</text></one><one ref="B1">'
        '<text>Ask @Ann</text><mentions><mention startIndex="4" length="4"/></mentions></one></all>'
    )
    parts = unpack(saved(openpyxl.Workbook())) | {
        "xl/worksheets/_rels/sheet1.xml.rels": relationships(("threadedComment", "/xl/t.xml")),
        "xl/t.xml": comments,
    }
    result = translate(".xlsx", pack(parts))
    assert select(result.content, "xl/t.xml", "//text()") == ["FINE", "Ask @Ann"]
    assert [warning.where for warning in result.warnings] == ["Sheet!B1, note"]


def test_a_workbook_may_leave_out_shared_strings_that_no_cell_needs():
    main = f'xmlns="{ADDRESSES["x"]}"'
    related = relationships(("worksheet", "sheet.xml"), ("sharedStrings", "strings.xml"))
    cell = '<c t="inlineStr"><is><t>house</t></is></c>'
    parts = {
        "_rels/.rels": relationships(("officeDocument", "book.xml")),
        "_rels/book.xml.rels": related,
        "book.xml": f"<workbook {main}/>",
        "sheet.xml": f"<worksheet {main}><sheetData><row>{cell}</row></sheetData></worksheet>",
    }
    assert select(translate(".xlsx", pack(parts)).content, "sheet.xml", "//x:t/text()") == ["HOUSE"]


def test_a_workbook_s_tips_descriptions_and_names_of_series_are_translated():
    def fill(workbook, sheet):
        sheet.write_url("A1", "https://example.org/", string="a link", tip="a tip")
        sheet.add_table("A3:A4", {"title": "a title", "description": "a description"})
        sheet.insert_textbox("C1", "a box", {"url": "https://example.org/", "tip": "its tip"})
        chart = workbook.add_chart({"type": "bar"})
        chart.add_series({"name": "a series", "values": "=Costs!$A$4:$A$4"})
        sheet.insert_chart("C9", chart)

    result = translate(".xlsx", workbook_of(fill)).content
    assert select(result, "xl/worksheets/sheet1.xml", "//@tooltip") == ["A TIP"]
    assert select(result, "xl/drawings/drawing1.xml", "//@tooltip") == ["ITS TIP"]
    described = select(result, "xl/tables/table1.xml", "//@altText | //@altTextSummary")
    assert described == ["A TITLE", "A DESCRIPTION"]
    assert select(result, "xl/charts/chart1.xml", "//c:tx/c:v/text()") == ["A SERIES"]


def test_a_formula_s_stored_result_follows_the_cell_that_it_shows():
    def fill(workbook, sheet):
        sheet.write_row("A1", ["fish & chips", "yes"])
        sheet.write_rich_string("C1", "green ", workbook.add_format({"bold": True}), "tea")
        other = workbook.add_worksheet()
        other.write_formula("A1", "=Costs!A1", None, "fish & chips")
        other.write_formula("B1", '=IF(1,"yes")', None, "yes")
        other.write_formula("C1", "=Costs!C1", None, "green tea")
        other.write_formula("D1", "=A1&1", None, "fish & chips1")

    result = translate(".xlsx", workbook_of(fill)).content
    shown = openpyxl.load_workbook(io.BytesIO(result), data_only=True).worksheets[1]
    assert [*shown.values] == [("FISH & CHIPS", "yes", "GREEN TEA", "fish & chips1")]
    assert opened(result).worksheets[1]["A1"].value == "=Costs!A1"


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("=SUM(INDIRECT(A1))", ("costs", "green fruit", "orders", "PEARS")),
        ("=COUNTA(A1)", ("COSTS", "GREEN FRUIT", "ORDERS", "PEARS")),
    ],
)
def test_a_name_that_indirect_may_look_up_stays(formula, expected):
    def fill(workbook, sheet):
        sheet.write_row("A1", ["costs", "green fruit", "orders", "pears"])
        sheet.write("A2", formula)
        sheet.add_table("A4:A5", {"name": "Orders"})
        workbook.define_name("Green_fruit", "=Costs!$D$1")

    result = translate(".xlsx", workbook_of(fill)).content
    assert next(opened(result)["Costs"].values) == expected

"""A translated workbook calculates what its source did, and keeps no more text than it must."""

import io
import re

import openpyxl
import pytest
import xlsxwriter

from dragoman.service.text.traced import trace
from tests.support.office import convert, pack, translate, unpack

GERMAN = {
    "Answer": "Antwort",
    "Yes, I agree.": "Ja, ich stimme zu.",
    "Never": "Niemals",
    "Car": "Auto",
    "Automobile": "Auto",
    "Pear": "Birne",
    "PEAR": "BIRNEN",
    "Apple": "Apfel",
    "Note": "Notiz",
    "Cheap": "Billig",
    "Costly": "Teuer",
    "Ye*": "Ja*",
    "<>Never": "<>Nie",
    "NeverCar": "Niemals ein Auto",
    "March 15, 2024": "15. März 2024",
    "Dozen": "12",
    "Room 5": "Raum 5",
}
ANSWERS = ["Answer", "Yes, I agree.", "Never", "Car", "Automobile", "Pear", "PEAR", "Apple"]
OTHERS = ["Note", "Cheap", "Costly", "Ye*", "<>Never", "NeverCar", "Apple"]
# Formulas for D1, D2 and so on, and the texts that must stay for their sake.
CASES = {
    '=COUNTIF(A:A,"Yes*")': ["Yes, I agree."],
    '=COUNTIF(A:A,"*")+COUNTA(A:C)+SUM(A:A)+COUNTIF(A:A,">5")': [],
    '=COUNTIF(A:A,"Ni*")+COUNTIF(A:A,"apfel")': ["Never", "Apple"],
    '=SUMIFS(B:B,A:A,"<>?ar",B:B,">"&B2)': ["Car"],
    '=SUMPRODUCT(--ISNUMBER(SEARCH("agree",A1:A8)))': ["Yes, I agree."],
    "=MATCH(\"*agree*\",'My data'!$A$1:$A$8,0)": ["Yes, I agree."],
    '=COUNTIF(Answers,"N*r")': ["Never"],
    '=COUNTIF(Survey[Answer],"A*")': ["Car"],
    '=IF(LEFT(A3,1)="N",1,0)+LEN(A4)': ["Never", "Car"],
    '=IF(LEN(TRIM(A3))>0,1,0)+IF(A4="",1,0)': [],
    '=COUNTIF(A2:A4,">M")': ["Yes, I agree.", "Never", "Car"],
    "=IF(A3>A4,1,0)": ["Never", "Car"],
    "=COUNTIF(A2:A8,A4)": ["Automobile", "Pear", "PEAR"],
    "=VLOOKUP(C7,A8:B8,2,FALSE)": [],
    "=COUNTA(VLOOKUP(3,B2:C3,2))": [],
    "=VLOOKUP(C7,A2:B4,2)": ["Yes, I agree.", "Never", "Car", "Apple"],
    "=COUNTIF(A2:A3,C4)": ["Yes, I agree.", "Ye*"],
    "=COUNTIF(A2:A3,C5)": ["Never", "<>Never"],
    "=IF(A3&A4=C6,1,0)": ["Never", "Car", "NeverCar"],
    "=A3&A4 | =COUNTIF(C6:C6,D1)": ["Never", "Car", "NeverCar"],
    '=+A3 | =D1 | =IF(B2>0,D2,"") | =LEN(D3)': ["Never"],
    "=LEN(A3) | =LEN(A4)": ["Never", "Car"],
    '=COUNTIF(OFFSET(B1,1,-1,2),"Ye?,*")': ["Yes, I agree."],
    '=COUNTIF(INDIRECT("A2:A3"),"Ye?,*")': ["Yes, I agree."],
    '=COUNTA(A3&" and "&A4)+LEN(Other!A3)': [],
    "=F1+30": ["March 15, 2024"],
    "=IFERROR(MONTH(F1),0)+YEAR(EDATE(F1,1))": ["March 15, 2024"],
    "=SUMPRODUCT(IFERROR(--(F1:F3),0))": ["March 15, 2024", "Dozen"],
    "=IF(B2,F1,0) | =ROUND(D1,0)": ["March 15, 2024"],
    '=TEXT(F1,"yyyy")': ["March 15, 2024"],
    "=IFERROR(F2*2,0)+IFERROR(F3*2,0)+IFERROR(A3*2,0)": ["Dozen"],
    "=45366 | =COUNTIF(D1:D1,F1)": ["March 15, 2024"],
    "=SUM(F1:F3)+MAX(F:F)+LARGE(B1:C3,1)+COUNTA(F:F)": [],
}


def model(text):
    return trace(text).replaced(GERMAN.get(text, text))


def workbook(formulas="", add=None, **options):
    book = xlsxwriter.Workbook(content := io.BytesIO(), options or {"in_memory": True})
    sheet = book.add_worksheet("My data")
    book.add_worksheet("Other")
    book.define_name("Answers", "='My data'!$A$2:$A$8")
    if "Survey" in formulas:
        sheet.add_table("A1:A8", {"name": "Survey", "columns": [{"header": "Answer"}]})
    listed = formulas.split(" | ")
    for row, answer in enumerate(ANSWERS):
        sheet.write_row(row, 0, [answer, row, *OTHERS[row : row + 1]])
        if formula := "".join(listed[row : row + 1]):
            sheet.write_formula(row, 3, formula, value="")
    if re.search(r"\bF[\d:]", formulas):
        sheet.write_column("F1", ["March 15, 2024", "Dozen", "Room 5"])
    if add:
        add(sheet)
    book.close()
    return content.getvalue()


def kept_in(content):
    """The texts that have stayed. Each has a warning."""
    result = translate(".xlsx", content, model)
    sheet = openpyxl.load_workbook(io.BytesIO(result.content)).active
    kept = {cell.value for row in sheet for cell in row if cell.value in GERMAN}
    assert {warning.code for warning in result.warnings} == ({"text_kept"} if kept else set())
    return kept


@pytest.mark.parametrize("formulas", CASES)
def test_only_the_texts_that_a_result_depends_on_stay(formulas):
    header = {"Answer"} if "Survey" in formulas else set()  # The formula names it.
    assert kept_in(workbook(formulas)) == {*CASES[formulas], *header}


@pytest.mark.parametrize("formulas", ["=LEN(C7)", '=COUNTIF(C:C,"Apf*")'])
def test_a_string_within_a_later_cell_stays_in_an_earlier_one_too(formulas):
    content = workbook(formulas.replace("C7", "A8"), constant_memory=True)
    assert b"inlineStr" in unpack(content)["xl/worksheets/sheet1.xml"]
    assert kept_in(content) == {"Apple"}


def test_a_shared_formula_reads_the_cells_of_all_its_rows():
    parts = unpack(workbook("=LEN(A3)+LEN($C$1)"))
    name = "xl/worksheets/sheet1.xml"
    parts[name] = parts[name].replace(b"<f>", b'<f t="shared" ref="D1:D2" si="0">')
    assert kept_in(pack(parts)) == {"Never", "Car", "Note"}


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"type": "text", "criteria": "containing", "value": "agree"}, {"Yes, I agree."}),
        ({"type": "text", "criteria": "begins with", "value": "Ni"}, {"Never"}),
        ({"type": "duplicate"}, {"Automobile"}),
        ({"type": "cell", "criteria": "==", "value": '"Niemals"'}, {"Never"}),
        ({"type": "formula", "criteria": "=LEN($C2)>5"}, {"Cheap", "Costly", "Ye*", "<>Never"}),
        ({"type": "cell", "criteria": ">", "value": 5}, set()),
        ({"type": "blanks"}, set()),
    ],
)
def test_a_rule_formats_the_same_cells(rule, expected):
    assert kept_in(workbook(add=lambda sheet: sheet.conditional_format("A2:A5", rule))) == expected


def test_a_filter_selects_the_same_rows():
    def add(sheet):
        sheet.autofilter("A1:A8")
        sheet.filter_column("A", "x == Ye*,*")

    assert kept_in(workbook(add=add)) == {"Yes, I agree."}


def test_a_pivot_table_keeps_its_rows_apart():
    parts = unpack(workbook())
    name, link = (
        "xl/_rels/workbook.xml.rels",
        '<Relationship Type="/pivotCacheDefinition" Target="p"/>',
    )
    parts[name] = parts[name].replace(b"</Relationships>", f"{link}</Relationships>".encode())
    parts["xl/p"] = '<cacheSource><worksheetSource ref="A1:B5" sheet="My data"/></cacheSource>'
    assert kept_in(pack(parts)) == {"Automobile"}


def test_a_chain_too_long_to_follow_still_keeps_its_text():
    def add(sheet):
        letters = "AEFGHIJKLMNOPQRSTUVWXYZ"
        sheet.write_row("E3", [*(f"={letter}3" for letter in letters[:-1]), "=LEN(Z3)"])

    assert kept_in(workbook(add=add)) == {"Never"}


@pytest.mark.office
def test_libreoffice_calculates_the_same_numbers_and_its_own_files_fare_alike(tmp_path):
    for language in ("en", "de"):
        (folder := tmp_path / language).mkdir()
        for number, formulas in enumerate(CASES):
            content = workbook(formulas)
            content = translate(".xlsx", content, model).content if language == "de" else content
            (folder / f"{number}.xlsx").write_bytes(content)
        convert(list(folder.iterdir()), "xlsx", tmp_path / f"calculated-{language}")
    for number, formulas in enumerate(CASES):
        paths = (tmp_path / f"calculated-{language}/{number}.xlsx" for language in ("en", "de"))
        last = f"D{formulas.count(' | ') + 1}"
        before, after = (openpyxl.load_workbook(one, data_only=True).active[last] for one in paths)
        assert before.value is not None
        assert after.value == before.value, formulas
        as_saved = (tmp_path / f"calculated-en/{number}.xlsx").read_bytes()
        assert kept_in(as_saved) >= set(CASES[formulas]), formulas

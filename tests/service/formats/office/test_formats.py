"""Presentations, workbooks, OpenDocument and EPUB, and what holds for all zipped formats."""

import io
import zipfile

import openpyxl
import pptx
import pytest
import xlsxwriter
from lxml import etree

from dragoman.service.formats.office.package import ADDRESSES, DocumentLanguage
from dragoman.service.formats.table import ZIPPED
from dragoman.service.text.traced import trace
from tests.support.formats import shout
from tests.support.office import (
    SAMPLES,
    backwards,
    bare_docx,
    odf,
    pack,
    passages,
    relationships,
    run,
    sample_epub,
    sample_odp,
    sample_odt,
    sample_pptx,
    sample_xlsx,
    saved,
    select,
    text_style,
    translate,
    unpack,
)

WITH_TEXT = {
    ".docx": "document header1 footer1 footnotes comments core",
    ".pptx": "slide1 slide2 notesSlide1 chart1 Microsoft_Excel_Sheet1",
    ".xlsx": "sharedStrings sheet1 table1 comments1 drawing1",
    ".odt": "content",
    ".odp": "content",
    ".epub": "book toc nav ä",
}
CHAPTER = "book/ä.xhtml"


@pytest.mark.parametrize("suffix", ZIPPED)
def test_only_parts_with_text_change(suffix):
    content = SAMPLES[suffix]()
    assert translate(suffix, content, trace).content == content
    result = translate(suffix, content).content
    before, after = unpack(content), unpack(result)
    changed = {name.rpartition("/")[2] for name in before if before[name] != after[name]}
    assert {name.partition(".")[0] for name in changed} == set(WITH_TEXT[suffix].split())
    old, new = (zipfile.ZipFile(io.BytesIO(one)).infolist() for one in (content, result))
    assert [(one.filename, one.compress_type) for one in new] == [
        (one.filename, one.compress_type) for one in old
    ]


@pytest.mark.parametrize("suffix", ZIPPED)
def test_whatever_the_model_writes_stays_text(suffix):
    def model(text):
        return trace(text).replaced(f'{text}</t><x y="&amp;\x07"/>]]>')

    for name, part in unpack(translate(suffix, SAMPLES[suffix](), model, "ar").content).items():
        if name.endswith(("xml", "html", "opf", "ncx")):
            assert not etree.fromstring(part).xpath("//*[local-name() = 'x'][@y]")


@pytest.mark.parametrize(
    ("tag", "stated", "kind"),
    [
        ("de", "de-DE", "western"),
        ("pt-PT", "pt-PT", "western"),
        ("sr-Latn", "sr-Latn-RS", "western"),
        ("zh-Hant", "zh-TW", "asian"),
        ("hi", "hi-IN", "complex"),
        ("eo", "eo", "western"),
    ],
)
def test_languages_as_editors_state_them(tag, stated, kind):
    assert (DocumentLanguage.of(tag).tag, DocumentLanguage.of(tag).kind) == (stated, kind)


def test_a_presentation():
    places = passages(".pptx", sample_pptx())
    assert [places[text] for text in ("A good year", "Speak slowly.", "Spring")] == [
        *("slide 1", "slide 1, notes", "slide 2")
    ]
    result = translate(".pptx", sample_pptx(), backwards).content
    first, second = pptx.Presentation(io.BytesIO(result)).slides
    runs = first.placeholders[1].text_frame.paragraphs[0].runs
    assert [(one.text, one.font.bold, one.hyperlink.address) for one in runs] == [
        ("CITY THE", None, "https://example.org/"),
        (" IN ", None, None),
        ("HOUSE NEW", True, None),
        (" A BOUGHT WE", None, None),
    ]
    assert {one.font.language_id.name for one in runs} == {"GERMAN"}
    assert first.notes_slide.notes_text_frame.text == "SLOWLY. SPEAK"
    _, table, box, _, chart = second.shapes
    assert (table.table.cell(0, 0).text, box.text) == ("PRICE THE", "BOX A IN WORDS")
    assert list(chart.chart.plots[0].categories) == ["SPRING", "SUMMER"]
    assert select(result, "ppt/slides/slide1.xml", "//@descr") == ["WALL GREEN A"]


def test_a_presentation_from_right_to_left():
    result = translate(".pptx", sample_pptx(), target="ar").content
    title, table, box = select(result, "ppt/slides/slide1.xml", "//a:p/*[1]")
    assert dict(title.attrib) == {"rtl": "1"}  # It is centred by its layout.
    assert dict(table.attrib) == dict(box.attrib) == {"rtl": "1", "algn": "r"}
    master = "ppt/slideMasters/slideMaster1.xml"
    assert select(result, master, "//p:txStyles/*/a:lvl1pPr/@algn") == ["ctr", "r", "r"]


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


def test_an_opendocument_text():
    result = translate(".odt", sample_odt(), backwards).content

    def texts(path):
        return ["".join(one.itertext()) for one in select(result, "content.xml", path)]

    assert texts("//office:text/text:p[1]") == ["TODAY TOWN IN HOUSE NEW A BOUGHT WE"]
    assert texts("//text:span") == ["HOUSE NEW"]
    assert select(result, "content.xml", "//text:bookmark-start")[0].tail == "TOWN"
    assert select(result, "content.xml", "//text:note/preceding::text()[1]") == [" GARDEN"]
    assert texts("//text:note-body | //text:deletion/text:p") == ["old", "TREES. TWO HAS IT"]
    assert texts("//table:table-cell") == ["PRICE THE", "1 May"]
    assert texts("//draw:frame/*") == ["BOX A IN WORDS", "WALL GREEN A"]
    assert len(select(result, "content.xml", "//text:p/text:s")) == 1
    style = "//style:style[@style:name = //office:text/text:p[1]/@text:style-name]"
    stated = f"{style}/@style:parent-style-name | {style}/*/@fo:language"
    assert select(result, "content.xml", stated) == ["Standard", "de"]


def test_opendocument_from_right_to_left_keeps_centred_text_centred():
    style = (
        '<style:style style:name="P" style:family="paragraph">'
        '<style:paragraph-properties fo:text-align="center"/></style:style>'
    )
    content = odf("text", '<text:p text:style-name="P">one</text:p><text:p>two</text:p>', style)
    result = translate(".odt", content, target="fa").content
    for index, alignment in ((1, "center"), (2, "end")):
        path = f"//style:style[@style:name = //text:p[{index}]/@text:style-name]/*/@*"
        assert set(select(result, "content.xml", path)) == {alignment, "rl-tb", "fa", "IR"}


def test_no_span_moves_into_a_link_where_impress_would_drop_its_text():
    link = '<text:p>a b<text:span text:style-name="T"><text:a>c d</text:a></text:span></text:p>'
    result = translate(".odp", odf("presentation", link), backwards).content
    assert select(result, "content.xml", "//text:p/text:span/text:a/text()") == ["D BC"]


def test_an_opendocument_presentation_names_its_slides():
    assert passages(".odp", sample_odp()) == {
        "A good year": "slide 1",
        "Speak slowly.": "slide 1, notes",
        "The results": "slide 2",
    }


def test_a_book():
    assert passages(".epub", sample_epub())["A green wall"] == f"{CHAPTER}, line 6"
    result = translate(".epub", sample_epub(), backwards, "ar").content
    assert select(result, CHAPTER, "//h:b/text() | //@alt | //h:code/text()") == [
        *("HOUSE NEW", "WALL GREEN A", "print")
    ]
    assert select(result, CHAPTER, "//@lang | //@xml:lang | //@dir") == ["ar", "ar", "rtl", "ar"]
    assert select(result, "book/nav.xhtml", "//h:a/text()") == ["CONTENTS NEW THE"]
    assert select(result, "book/toc.ncx", "//*[local-name() = 'navLabel']/*/text()") == [
        "CONTENTS OLD THE"
    ]
    stated = "//dc:*[not(@id)]/text() | //@page-progression-direction"
    assert select(result, "book/book.opf", stated) == [
        "REPORT ANNUAL THE",
        "Ann Green",
        "ar",
        "rtl",
    ]


def test_a_chapter_with_named_characters_or_without_end_tags():
    parts = unpack(sample_epub("<p>caf&eacute; &own;</p>"))
    parts[CHAPTER] = parts[CHAPTER].replace(b"html>", b'html SYSTEM "absent.dtd">', 1)
    assert "<p>CAFÉ &own;</p>".encode() in unpack(translate(".epub", pack(parts)).content)[CHAPTER]
    assert b"<p>A<p>B" in unpack(translate(".epub", sample_epub("<p>a<p>b")).content)[CHAPTER]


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


def test_a_lone_letter_is_no_word():
    body = "".join(f"<text:p>{text}</text:p>" for text in ("A", "(b)", "B2", "No", "猫"))
    assert list(passages(".odt", odf("text", body))) == ["No", "猫"]


def test_opendocument_s_prompts_and_the_words_of_its_numbering_are_translated():
    level = (
        '<text:list-level-style-number xmlns:loext="urn:editor" loext:num-list-format="{0}%1%."'
        ' style:num-prefix="{0}" style:num-suffix="."/>'
    ).format
    styles = f"<text:list-style>{level('Step ')}{level('(')}</text:list-style>"
    body = "<text:p><text:placeholder>&lt;Your name&gt;</text:placeholder></text:p>"
    result = translate(".odt", odf("text", body, styles)).content
    assert select(result, "content.xml", "//text:placeholder/text()") == ["<YOUR NAME>"]
    levels = select(result, "content.xml", "//text:list-level-style-number")
    assert [one.values() for one in levels] == [[".", "STEP "], ["(%1%.", "(", "."]]


def test_the_words_of_word_s_numbering_and_the_tips_of_its_links_are_translated():
    levels = "".join(f'<w:lvlText w:val="{text}"/>' for text in ("Article %1.", "%1.%2", "o"))
    link = f'<w:hyperlink w:tooltip="Go there">{run("here")}</w:hyperlink>'
    parts = unpack(bare_docx(run("See ") + link)) | {
        "word/_rels/document.xml.rels": relationships(("numbering", "numbering.xml")),
        "word/numbering.xml": f'<w:numbering xmlns:w="{ADDRESSES["w"]}">{levels}</w:numbering>',
    }
    result = translate(".docx", pack(parts)).content
    assert select(result, "word/numbering.xml", "//@w:val") == ["ARTICLE %1.", "%1.%2", "o"]
    assert select(result, "word/document.xml", "//@w:tooltip") == ["GO THERE"]
    assert passages(".docx", pack(parts))["Article %1."] == "numbering"


def workbook_of(fill):
    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as workbook:
        fill(workbook, workbook.add_worksheet("Costs"))
    return content.getvalue()


def with_font(suffix, font):
    """The text "five mm thick", whose first m has this font."""
    before, letter, after = "five ", "m", "m thick"
    if suffix == ".docx":
        return bare_docx(run(before) + run(letter, f'<w:rFonts w:ascii="{font}"/>') + run(after))
    if suffix == ".odt":
        span = f'<text:span text:style-name="T">{letter}</text:span>'
        style = text_style("T", f'style:font-name="{font}"')
        return odf("text", f"<text:p>{before}{span}{after}</text:p>", style)
    if suffix == ".xlsx":
        return workbook_of(
            lambda workbook, sheet: sheet.write_rich_string(
                "A1", before, workbook.add_format({"font_name": font}), letter, after
            )
        )
    deck = pptx.Presentation()
    paragraph = deck.slides.add_slide(deck.slide_layouts[5]).shapes.title.text_frame.paragraphs[0]
    for text in (before, letter, after):
        paragraph.add_run().text = text
    paragraph.runs[1].font.name = font
    return saved(deck)


@pytest.mark.parametrize(
    ("suffix", "part"),
    [
        (".docx", "word/document.xml"),
        (".odt", "content.xml"),
        (".xlsx", "xl/sharedStrings.xml"),
        (".pptx", "ppt/slides/slide1.xml"),
    ],
)
@pytest.mark.parametrize(
    ("font", "expected"),
    [
        ("Symbol", "FIVE |m|M THICK"),
        ("Wingdings 2", "FIVE |m|M THICK"),
        ("Segoe UI Symbol", "FIVE |MM| "),
    ],
)
def test_letters_that_a_font_draws_as_symbols_stay(suffix, part, font, expected):
    result = translate(suffix, with_font(suffix, font)).content
    assert "|".join(select(result, part, "//text()")).startswith(expected)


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


def test_a_group_of_old_shapes_has_a_description():
    group = f'<w:r><w:pict><v:group xmlns:v="{ADDRESSES["v"]}" alt="a map"/></w:pict></w:r>'
    result = translate(".docx", bare_docx(group)).content
    assert select(result, "word/document.xml", "//@alt") == ["A MAP"]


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


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("#a good year|outline", "#A%20GOOD%20YEAR|outline"),
        ("#3.2.a%20caf%C3%A9%7Coutline", "#3.2.A%20CAF%C3%89|outline"),
        ("#a bookmark", "#a bookmark"),
        ("other.odt#a good year|outline", "other.odt#a good year|outline"),
    ],
)
def test_opendocument_s_link_to_a_heading_follows_its_words(address, expected):
    attributes = f'xmlns:x="{ADDRESSES["xlink"]}" x:href="{address}" office:title="a tip"'
    content = odf("text", f"<text:p>see <text:a {attributes}>this</text:a> now</text:p>")
    [link] = select(translate(".odt", content).content, "content.xml", "//text:a")
    assert link.get(f"{{{ADDRESSES['xlink']}}}href") == expected
    assert (link.text, link.get(f"{{{ADDRESSES['office']}}}title")) == ("THIS", "A TIP")

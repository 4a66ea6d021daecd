"""What counts as a word in an Office document."""

import pptx
import pytest

from tests.support.office import (
    bare_docx,
    odf,
    passages,
    run,
    saved,
    select,
    text_style,
    translate,
    workbook_of,
)


def test_a_lone_letter_is_no_word():
    body = "".join(f"<text:p>{text}</text:p>" for text in ("A", "(b)", "B2", "No", "猫"))
    assert list(passages(".odt", odf("text", body))) == ["No", "猫"]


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

"""PowerPoint's presentations."""

import io

import pptx

from tests.support.office import (
    backwards,
    passages,
    sample_pptx,
    select,
    translate,
)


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

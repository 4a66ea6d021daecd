"""OpenDocument's texts and presentations."""

import pytest

from dragoman.service.formats.office.package import ADDRESSES
from tests.support.office import (
    backwards,
    odf,
    passages,
    sample_odp,
    sample_odt,
    select,
    translate,
)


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

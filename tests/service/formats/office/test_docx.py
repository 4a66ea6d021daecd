"""Word's paragraphs: runs, links, fields, ranges, notes, drop caps and tracked changes."""

import io

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Pt
from hypothesis import given, settings
from hypothesis import strategies as st

from dragoman.service.formats.office.package import ADDRESSES
from dragoman.service.text.traced import trace
from tests.support.formats import ENTRY, shout, word_by_word
from tests.support.office import (
    backwards,
    bare_docx,
    field,
    pack,
    passages,
    relationships,
    run,
    sample_docx,
    saved,
    select,
    translate,
    unpack,
)

BODY = "word/document.xml"
BOLD, RAISED = "<w:b/>", '<w:vertAlign w:val="superscript"/>'
NOTE = '<w:r><w:footnoteReference w:id="2"/></w:r>'
DELETION = '<w:del w:id="9"><w:r><w:delText>old</w:delText></w:r></w:del>'
TAB = "<w:r><w:tab/></w:r>"
SIGNS = {
    "footnoteReference": "†",
    "tab": "→",
    "bookmarkStart": "[",
    "bookmarkEnd": "]",
    "commentRangeStart": "«",
    "commentRangeEnd": "»",
}
FIELD_SIGNS = {"begin": "{", "separate": "|", "end": "}"}


def edge(name, number=1):
    return f'<w:{name} w:id="{number}"/>'


def link(content):
    return f'<w:hyperlink r:id="a">{content}</w:hyperlink>'


def sketch(element):
    """The XML in signs: *bold*, ^raised^, <link>, +inserted+, ~deleted~, and those above."""
    name = element.tag.partition("}")[2]
    inner = (element.text or "") + "".join(map(sketch, element))
    if name == "fldChar":
        return FIELD_SIGNS[element.values()[0]]
    if name == "r":
        own = {one.tag.partition("}")[2] for one in element.iter()}
        mark = "*" * ("b" in own) + "^" * ("vertAlign" in own)
        return mark + inner + mark
    before, after = {"hyperlink": "<>", "ins": "++", "del": "~~"}.get(name, ("", ""))
    return SIGNS.get(name, before + inner + after)


def reversed_paragraph(content):
    result = translate(".docx", bare_docx(content), backwards)
    return sketch(select(result.content, BODY, "//w:body/w:p")[0])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            run("o")
            + '<w:proofErr w:type="spellStart"/>'
            + run("ne t", "<w:noProof/>")
            + run("wo"),
            "TWO ONE",
        ),
        (run("one ") + run("two ", BOLD) + run("six", BOLD) + run(" ten"), "TEN *SIX TWO* ONE"),
        (run("one un") + run("tr", BOLD) + run("ue ten"), "TEN *UNTRUE* ONE"),
        (run("one ") + link(run("a b c ") + run("d", BOLD)) + run(" ten"), "TEN <*D* C B A> ONE"),
        (run("one tw") + NOTE + run("o six"), "SIX TWO† ONE"),
        (run("one two.") + NOTE + run(" Six ten"), "TWO. ONE†TEN SIX "),
        (run("one ") + run("two", BOLD) + NOTE + run(" six"), "SIX *TWO*† ONE"),
        (run("page ") + field("PAGE", run("iv")) + run(" here"), "HERE {PAGE|iv} PAGE"),
        (run("see ") + field("REF a", run("part two")), "{REF a|TWO PART} SEE"),
        (run("one") + field('XE "one"', "") + run(" two"), 'TWO ONE{XE "one"|}'),
        (run("a b") + TAB + run("c  d"), "B A→D  C"),
        (run("ten m") + run("2", RAISED) + run(" each"), "EACH M^2^ TEN"),
        (run("a ") + DELETION + f"<w:ins>{run('new')}</w:ins>" + run(" b"), "B ~old~+NEW+ A"),
        (run("a ho") + f"<w:ins>{run('u')}</w:ins>" + run("se b"), "B +HOUSE+ A"),
        (run("a ") + edge("bookmarkStart") + run("b c") + edge("bookmarkEnd"), "[C B] A"),
        (
            edge("bookmarkStart")
            + (run("a ") + edge("commentRangeStart") + run("b") + edge("bookmarkEnd"))
            + (run(" c") + edge("commentRangeEnd") + run(" d")),
            "D [«C B» A]",
        ),
        (
            link(run("a ") + edge("bookmarkStart") + run("b"))
            + (run(" c") + edge("bookmarkEnd") + run(" d")),
            "D [C <B A>]",
        ),
        (
            field("TOC", link(run("a b") + TAB + field("PAGEREF", run("3")))),
            "{TOC|<B A→{PAGEREF|3}>}",
        ),
    ],
    ids=lambda value: "" if "<w:" in value else value,
)
def test_markup_goes_back_around_or_beside_its_words(content, expected):
    assert reversed_paragraph(content) == expected


def test_the_model_sees_whole_sentences_without_marks_or_codes():
    cut = run("The gar") + DELETION + run("den", '<w:lang w:val="en-GB"/>') + NOTE + run(" is ")
    content = bare_docx("", cut + field('HYPERLINK "x"', run("small", BOLD)) + run("."))
    assert passages(".docx", content) == {"The garden is small.": "paragraph 2"}


def test_python_docx_reads_every_part_translated():
    result = translate(".docx", sample_docx()).content
    document = docx.Document(io.BytesIO(result))
    heading, sentence, *_ = document.paragraphs
    assert (heading.text, heading.style.name) == ("A GOOD YEAR", "Heading 1")
    assert [one.text for one in sentence.runs if one.bold] == ["NEW HOUSE"]
    assert [cell.text for cell in document.tables[0].rows[0].cells] == ["THE PRICE", "1,200"]
    assert document.sections[0].header.paragraphs[0].text == "THE HEAD OF THE PAGE"
    assert document.sections[0].footer.paragraphs[0].text == "THIS IS PAGE 1"
    assert [comment.text for comment in document.comments] == ["PLEASE CHECK THE ADDRESS."]
    assert document.core_properties.title == "THE ANNUAL REPORT"
    assert select(result, BODY, "//@descr") == ["A GREEN WALL"]
    assert select(result, BODY, "//w:txbxContent//w:t/text()") == ["WORDS IN A BOX"]
    assert select(result, "word/footnotes.xml", "//w:t/text()") == [" IT HAS TWO TREES."]
    assert set(select(result, BODY, "//w:lang/@w:val")) == {"de-DE"}


def names_within(content, path):
    return [one.tag.partition("}")[2] for one in select(content, BODY, f"({path})[1]/*")]


def test_right_to_left_is_set_in_the_order_of_the_schema():
    properties = '<w:pPr><w:keepNext/><w:jc w:val="center"/><w:rPr/></w:pPr>'
    content = bare_docx(properties + run("one", '<w:b/><w:sz w:val="9"/><w:oMath/>'))
    result = translate(".docx", content, lambda _: trace("אחד New York"), "he").content
    assert names_within(result, "//w:pPr") == ["keepNext", "bidi", "jc", "rPr"]
    assert names_within(result, "//w:r/w:rPr") == ["b", "bCs", "sz", "szCs", "rtl", "lang", "oMath"]
    assert select(result, BODY, "//w:r[w:rPr/w:rtl]/w:t/text()") == ["אחד "]
    assert set(select(result, BODY, "//w:lang/@w:bidi")) == {"he-IL"}
    table = translate(".docx", sample_docx(), target="ar").content
    assert names_within(table, "//w:tblPr") == ["tblStyle", "bidiVisual", "tblW", "tblLook"]


@pytest.mark.parametrize("source", ["he", None])
def test_right_to_left_is_undone(source):
    content = bare_docx("<w:pPr><w:bidi/></w:pPr>" + run("אחד", "<w:rtl/>"))
    result = translate(".docx", content, lambda _: trace("one"), "en", source).content
    assert select(result, BODY, "//w:bidi/@w:val | //w:rtl") == ["0"]


def test_a_list_of_choices_keeps_its_value():
    control = "<w:sdt><w:sdtPr><w:dropDownList/></w:sdtPr><w:sdtContent>{}</w:sdtContent></w:sdt>"
    assert reversed_paragraph(run("paid: ") + control.format(run("yes"))) == "yes PAID:"


def test_a_file_within_the_document_is_reported():
    [warning] = translate(".docx", bare_docx(run("a") + "</w:p><w:altChunk/><w:p>")).warnings
    assert (warning.where, "not translated" in warning.message) == ("paragraph 1", True)


LEAVES = [
    *(
        run(text, properties)
        for text in ("ab", "c d", " ", "   ", ". E", "", "2", "猫", "&lt;\t")
        for properties in ("", BOLD, RAISED)
    ),
    *(NOTE, DELETION, TAB, field("PAGE", run("7"))),
]
contents = st.recursive(
    st.lists(st.sampled_from(LEAVES), max_size=5),
    lambda inner: st.builds(
        lambda before, wrap, within, after: [*before, wrap("".join(within)), *after],
        inner,
        st.sampled_from([link, lambda text: field("REF", text), "<w:ins>{}</w:ins>".format]),
        inner,
        inner,
    ),
    max_leaves=6,
)


@settings(max_examples=150)
@given(contents, st.randoms(use_true_random=False))
def test_nothing_is_lost_and_ranges_start_before_they_end(pieces, chance):
    pieces = [*pieces, run(" z")]
    for kind in ("bookmark", "commentRange"):
        start, end = sorted(chance.randint(0, len(pieces)) for _ in range(2))
        pieces[start:end] = [edge(f"{kind}Start"), *pieces[start:end], edge(f"{kind}End")]
    content = "".join(pieces)
    before = sketch(select(bare_docx(content), BODY, "//w:p")[0])
    after = reversed_paragraph(content)
    kept = [sorted(one.upper().replace("*", "").replace("^", "")) for one in (before, after)]
    assert kept[0] == kept[1]
    assert after.index("[") < after.index("]")
    assert after.index("«") < after.index("»")
    depths = [after[:end].count("{") - after[:end].count("}") for end in range(len(after))]
    assert min(depths) == 0


@pytest.mark.parametrize(
    ("store", "more", "text", "stays_bound"),
    [
        ("{55AF091B-3C7A-41E3-B477-F2FDAA23CFDA}", "", "an abstract", False),
        ("{55AF091B-3C7A-41E3-B477-F2FDAA23CFDA}", "<w:showingPlcHdr/>", "type here", True),
        ("{55AF091B-3C7A-41E3-B477-F2FDAA23CFDA}", "", "42", True),
        ("{6C3C8BC8-F283-45AE-878A-BAB7291924A1}", "", "a title", True),
    ],
)
def test_word_cannot_refill_a_translated_control_from_custom_xml(store, more, text, stays_bound):
    properties = f'<w:sdtPr>{more}<w:dataBinding w:xpath="/a" w:storeItemID="{store}"/></w:sdtPr>'
    control = f"<w:sdt>{properties}<w:sdtContent>{run(text)}</w:sdtContent></w:sdt>"
    result = translate(".docx", bare_docx(run("see ") + control)).content
    assert select(result, BODY, "//w:sdt//w:t/text()") == [text.upper()]
    assert bool(select(result, BODY, "//w:dataBinding")) == stays_bound


def paragraphs_of(document, model=word_by_word):
    """Each translated run as its text, with ^ if it is raised and ! if it is large."""
    written = translate(".docx", saved(document), model)
    assert written.warnings == []
    return [
        [
            run.text + "^" * bool(run.font.superscript) + "!" * bool(run.font.size)
            for run in one.runs
        ]
        for one in docx.Document(io.BytesIO(written.content)).paragraphs
    ]


@pytest.mark.parametrize(
    ("letter", "rest", "expected"), [("T", "he house", "La maison"), ("I", " go", "Je go")]
)
@pytest.mark.parametrize("is_framed", [False, True])
def test_words_drop_cap_holds_the_new_first_letter(letter, rest, expected, is_framed):
    document = docx.Document()
    paragraph = document.add_paragraph()
    paragraph.add_run(letter).font.size = Pt(36)
    if is_framed:
        frame = parse_xml(f'<w:framePr {nsdecls("w")} w:dropCap="drop" w:lines="3"/>')
        paragraph._p.get_or_add_pPr().append(frame)
        paragraph = document.add_paragraph()
    paragraph.add_run(rest)
    first, others = f"{expected[0]}!", expected[1:]
    assert paragraphs_of(document) == ([[first], [others]] if is_framed else [[first, others]])


@pytest.mark.parametrize(
    ("number", "ending", "expected"),
    [("1", "st", ["La 1", "er^", " maison"]), ("3", "rd", ["La 3", ". maison"])],
)
def test_word_raises_the_targets_ending_or_nothing(number, ending, expected):
    document = docx.Document()
    paragraph = document.add_paragraph(f"The {number}")
    paragraph.add_run(ending).font.superscript = True
    paragraph.add_run(" house")
    assert paragraphs_of(document) == [expected]


def test_words_references_stay_by_their_style_or_heading():
    document = docx.Document()
    style = document.styles.add_style("Bibliography", docx.enum.style.WD_STYLE_TYPE.PARAGRAPH)
    style.style_id = "Literaturverzeichnis"
    document.add_paragraph("Anon. The sea.", style)
    document.add_heading("References")
    document.add_paragraph("Read these.")
    document.add_paragraph(ENTRY)
    expected = [["Anon. The sea."], ["REFERENCES"], ["READ THESE."], [ENTRY]]
    assert paragraphs_of(document, shout) == expected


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


def test_a_group_of_old_shapes_has_a_description():
    group = f'<w:r><w:pict><v:group xmlns:v="{ADDRESSES["v"]}" alt="a map"/></w:pict></w:r>'
    result = translate(".docx", bare_docx(group)).content
    assert select(result, "word/document.xml", "//@alt") == ["A MAP"]

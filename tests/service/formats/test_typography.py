"""Drop caps, ordinals, rubies, icons, references and subtitles' lines, around a known model."""

import io
import re

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Pt

from dragoman.service.formats.format import File, Source
from dragoman.service.formats.table import source_of
from dragoman.service.text.citations import looks_like_citation
from dragoman.service.text.traced import join, trace
from tests.support.formats import convert, render, shout, shouted
from tests.support.office import saved, translate

WORDS = {"The": "La", "house": "maison", "I": "Je", "1st": "1er", "3rd": "3.", "2nd": "second"}
ENTRY = "Green, C. (2004). Life in small towns. London: Blue House Press."


def word_by_word(text):
    source = trace(text)
    parts = (source.part(*word.span()) for word in re.finditer(r"(?s)\w+|.", text))
    return join(part.gives(WORDS.get(part.text, part.text)) for part in parts)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("<span>T</span>he house", "<span>L</span>a maison"),
        ("<span><b>“T</b></span>he <i>house</i>”", "<span><b>“L</b></span>a <i>maison</i>”"),
        ('<span class="dropcap">I</span> go', '<span class="dropcap">J</span>e go'),
        ("<em>I</em> go", "<em>Je</em> go"),
        ("The 1<sup>st</sup> house", "La 1<sup>er</sup> maison"),
        ("<b>The 3<sup>rd</sup></b> house", "<b>La 3<sup></sup>.</b> maison"),
        ("The 2<sup>nd</sup> house", "La second<sup></sup> maison"),
        ("The <ruby>house<rp>(</rp><rt>hows</rt><rp>)</rp></ruby>", "La maison"),
        ("<ruby><rb>ho<rt>h<rb>use<rt>s</ruby>", "maison"),
        ('The <ruby id="a">house<rt>hows</rt></ruby>', 'La <ruby id="a">maison</ruby>'),
    ],
)
def test_an_element_on_part_of_a_word(source, expected):
    written = convert(Source("html", f"<p>{source}</p>"), word_by_word)
    assert (written.content.decode(), written.warnings) == (f"<p>{expected}</p>", [])


def test_markdown_raises_an_ordinals_ending_too():
    written = convert(Source("markdown", "The 1<sup>st</sup> house"), word_by_word)
    assert (written.content.decode(), written.warnings) == ("La 1<sup>er</sup> maison", [])


@pytest.mark.parametrize("kind", ["html", "markdown"])
@pytest.mark.parametrize("frame", ["{} find", "find {} now", "<button>{}</button>"])
@pytest.mark.parametrize("font", ["material-icons", "big material-symbols-outlined"])
def test_an_icon_keeps_its_name_and_its_title_is_translated(kind, frame, font):
    icon = f'<span class="{font}" title="look">search</span>'
    expected = re.sub("find|now|look", lambda word: word[0].upper(), frame.format(icon))
    assert render(kind, frame.format(icon), shout) == expected


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("html", '<div role="doc-bibliography"><h2>ours</h2><p>Anon. <i>Sea</i></p></div>ours'),
        ("html", f"<h2>7. <b>REFERENCES</b></h2><p>ours</p><h3>ours</h3><ol><li>{ENTRY}</ol>"),
        ("markdown", f"## WORKS CITED {{#a}}\n\nours\n\n### ours\n\n- {ENTRY}\n"),
    ],
)
def test_references_stay_and_the_prose_around_them_is_translated(kind, text):
    assert render(kind, text, shout) == text.replace("ours", "OURS")


@pytest.mark.parametrize("headings", ["", "# Sources\n\n# Notes\n\n", "# Sources of water\n\n"])
def test_a_citation_elsewhere_is_translated(headings):
    assert render("markdown", headings + ENTRY, shout) == (headings + ENTRY).upper()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Baker, Jane. The Warm Sea. Green Hill, 2011.", True),
        ("[3] J. K. Baker and A. Stone, “The sea,” Rivers, 2011.", True),
        ("van der Berg AB, Stone B. The sea. Rivers. 2011;12:45-67.", True),
        ("World Water Council. (n.d.). The sea.", True),
        ("The warm sea (2011), pp. 10-25.", True),
        ("However, Baker found more in 2011.", False),
        ("These works appeared after 2011.", False),
    ],
)
def test_a_citation_has_a_year_and_an_author_or_pages(text, expected):
    assert looks_like_citation(text) == expected


@pytest.mark.parametrize("arrow", [" -> ", " – ", " ", "--->", " --&gt; ", " - - > "])
@pytest.mark.parametrize(
    ("name", "head", "comma"), [("a.srt", "", ","), ("a.vtt", "WEBVTT\n\n", ".")]
)
def test_a_damaged_timing_line_stays_and_is_warned_of(arrow, name, head, comma):
    cues = f"1\n00:00:01,000 --> 00:00:03,000\nours.\n\n2\n00:00:04,000{arrow}00:00:06,000\nours.\n"
    text = head + cues.replace(",", comma)
    written = convert(source_of(File(name, text.encode())), shout)
    assert written.content.decode() == text.replace("ours", "OURS")
    assert [(one.code, one.where) for one in written.warnings] == [("markup_misplaced", "cue 2")]


@pytest.mark.parametrize(
    ("speech", "sentences"),
    [(r"we must\Ngo now", ["we must go now"]), (r"- go\N- no", ["go", "no"])],
)
def test_a_hard_break_in_a_cue_is_a_line_break(speech, sentences):
    text, asked = f"1\n00:00:01,000 --> 00:00:03,000\n{speech}\n", []
    assert shouted("a.srt", text, asked=asked) == text.upper()
    assert asked == sentences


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

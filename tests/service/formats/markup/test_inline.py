"""Drop caps, ordinals, rubies and icons, around a known model."""

import re

import pytest

from dragoman.service.formats.format import Source
from tests.support.formats import convert, render, shout, word_by_word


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

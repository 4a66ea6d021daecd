"""Lists of references stay in HTML and Markdown."""

import pytest

from dragoman.service.text.citations import looks_like_citation
from tests.support.formats import ENTRY, render, shout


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

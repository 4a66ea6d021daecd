"""Reading and writing a document take time in proportion to its size."""

import time

import pytest

from tests.support.office import bare_docx, field, odf, run, translate

pytestmark = pytest.mark.slow

MOST_GROWTH = 30  # For ten times the input. A quadratic cost gives a hundred.
WORD_UNITS = {
    "paragraphs": run("Baba dibo.") + "</w:p><w:p>",
    "styles": run("Baba ") + run("dibo ", "<w:b/>"),
    "one word": run("a") + run("b", "<w:b/>"),
    "notes": run("Baba ") + '<w:r><w:footnoteReference w:id="2"/></w:r>',
    "bookmarks": '<w:bookmarkStart w:id="1"/>' + run("a ") + '<w:bookmarkEnd w:id="1"/>',
    "unended ranges": '<w:bookmarkStart w:id="1"/>' + run("a"),
    "fields": run("a ") + field("REF a", run("b")),
    "unended fields": '<w:r><w:fldChar w:fldCharType="begin"/></w:r>',
}


def seconds(suffix, content):
    began = time.process_time()
    translate(suffix, content, target="ar")
    return time.process_time() - began


def assert_in_proportion(suffix, make):
    # A busy machine or a garbage collection can slow any one run.
    assert any(
        seconds(suffix, make(4000)) < MOST_GROWTH * seconds(suffix, make(400)) for _ in range(3)
    )


@pytest.mark.parametrize("name", WORD_UNITS)
def test_word(name):
    assert_in_proportion(".docx", lambda count: bare_docx(WORD_UNITS[name] * count + run("a")))


def test_one_run_of_many_lines():
    assert_in_proportion(
        ".docx", lambda count: bare_docx(f"<w:r>{'<w:t>a</w:t><w:br/>' * count}</w:r>")
    )


def test_opendocument_with_a_style_for_each_paragraph():
    def make(count):
        body = "".join(f'<text:p text:style-name="{n}">Baba</text:p>' for n in range(count))
        style = '<style:style style:name="{}" style:family="paragraph"/>'
        return odf("text", body, "".join(map(style.format, range(0, count, 2))))

    assert_in_proportion(".odt", make)

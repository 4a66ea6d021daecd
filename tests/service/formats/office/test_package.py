"""What holds for all zipped formats."""

import io
import zipfile

import pytest
from lxml import etree

from dragoman.service.formats.office.package import DocumentLanguage
from dragoman.service.formats.table import ZIPPED
from dragoman.service.text.traced import trace
from tests.support.office import (
    SAMPLES,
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

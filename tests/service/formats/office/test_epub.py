"""EPUB books."""

from tests.support.office import (
    backwards,
    pack,
    passages,
    sample_epub,
    select,
    translate,
    unpack,
)

CHAPTER = "book/ä.xhtml"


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

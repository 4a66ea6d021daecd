"""Archives that are damaged, locked, too large or unusual."""

import io
import random
import struct
import zipfile

import pytest

from dragoman.service.errors import TranslationError
from dragoman.service.formats.office import archive
from dragoman.service.formats.office.package import ADDRESSES
from tests.support.office import (
    SAMPLES,
    bare_docx,
    pack,
    passages,
    run,
    sample_epub,
    sample_odt,
    sample_pptx,
    sample_xlsx,
    select,
    translate,
    unpack,
)

BODY = "word/document.xml"
SMALL = bare_docx(run("Baba"))
COMPOUND_FILE = bytes.fromhex("d0cf11e0a1b11ae1") + bytes(504)


def changed(content, name, part):
    """None removes the part."""
    parts = unpack(content) | {name: part}
    return pack({name: part for name, part in parts.items() if part is not None})


def with_directory_field(content, offset, value):
    """Changes what the archive's directory says of its last part."""
    start = content.rindex(b"PK\x01\x02") + offset
    return content[:start] + value + content[start + len(value) :]


def locked_odt():
    manifest = f'<m:manifest xmlns:m="{ADDRESSES["manifest"]}"><m:encryption-data/></m:manifest>'
    return changed(sample_odt(), "META-INF/manifest.xml", manifest)


def book_with_encrypted(address):
    listed = f'<encryption><CipherReference URI="{address}"/></encryption>'
    return changed(sample_epub(), "META-INF/encryption.xml", listed)


@pytest.mark.parametrize(
    ("suffix", "make", "cause"),
    [
        (".doc", lambda: COMPOUND_FILE, "old format.*save it as .docx"),
        (".xls", lambda: COMPOUND_FILE, "save it as .xlsx"),
        (".ppt", lambda: COMPOUND_FILE, "save it as .pptx"),
        (".docx", lambda: COMPOUND_FILE, "old .doc"),
        (".pdf", lambda: b"%PDF-1.7", "document that it was made from"),
        (".docx", lambda: b"%PDF-1.7", "is a PDF"),
        (".xlsx", lambda: COMPOUND_FILE + "EncryptedPackage".encode("utf-16-le"), "password"),
        (".docx", lambda: with_directory_field(SMALL, 8, b"\1"), "password"),
        (".odt", locked_odt, "password"),
        (".epub", lambda: book_with_encrypted("book/nav.xhtml"), "DRM"),
        (".docx", lambda: b"", "damaged: it is empty"),
        (".docx", lambda: SMALL[:-30], "damaged: its zip archive is cut short"),
        (".docx", lambda: with_directory_field(SMALL, 16, bytes(4)), "wrong bytes"),
        (".docx", lambda: with_directory_field(SMALL, 24, b"\1\0\0\0"), "wrong bytes"),
        (".docx", lambda: changed(SMALL, BODY, "<a>"), "document.xml' is not well-formed"),
        (".docx", lambda: changed(SMALL, BODY, b"\xff"), "not in the encoding"),
        (".pptx", lambda: changed(sample_pptx(), "ppt/slides/slide1.xml", None), "is missing"),
        (".xlsx", lambda: changed(sample_xlsx(), "xl/sharedStrings.xml", None), "is missing"),
        (".epub", lambda: changed(sample_epub(), "book/ä.xhtml", None), "is missing"),
        (".xlsx", lambda: SMALL, "not an Excel workbook"),
        (".odt", lambda: SMALL, "not an OpenDocument"),
        (".epub", lambda: SMALL, "not an EPUB"),
        (".docx", lambda: with_directory_field(SMALL, 24, struct.pack("<I", 2**30)), "500 MB"),
        (".docx", lambda: pack(dict.fromkeys(map(str, range(10_001)), "")), "10000 parts"),
        (".docx", lambda: bare_docx("<w:a/>" * 1_500_003), "500000 tokens"),
        (".docx", lambda: bare_docx("<w:p>" * 30 + "</w:p>" * 30), "nested too deep"),
    ],
)
def test_a_refusal_names_the_cause(suffix, make, cause):
    with pytest.raises(TranslationError, match=cause):
        translate(suffix, make())


def test_xml_and_text_have_limits_below_that_on_pictures(monkeypatch):
    monkeypatch.setattr(archive, "MAX_READ_MB", 1)
    assert passages(".docx", changed(SMALL, "word/media/a.bmp", bytes(2**21)))
    with pytest.raises(TranslationError, match="1 MB of XML"):
        translate(".docx", bare_docx(" " * 2**20))
    monkeypatch.undo()
    with pytest.raises(TranslationError, match="10000000 characters"):
        translate(".epub", sample_epub(f'<img alt="{"a" * 10_000_001}"/>'))


def test_no_entity_and_no_outside_link_is_resolved(tmp_path):
    (secret := tmp_path / "secret.xml").write_text('<!ENTITY e "secret">')
    own = f'<!DOCTYPE d [<!ENTITY e SYSTEM "{secret.as_uri()}">]>'
    with pytest.raises(TranslationError, match="never resolved"):
        translate(".docx", bare_docx(run("a &e;"), prologue=own))
    outside = f'<!DOCTYPE d SYSTEM "{secret.as_uri()}">'
    assert list(passages(".docx", bare_docx(run("a &e;"), prologue=outside))) == ["a &e;"]
    secret.write_bytes(unpack(bare_docx(run("secret")))[BODY])
    links = unpack(SMALL)["_rels/.rels"].replace(b'/officeDocument" T', b'/header" T')
    links = links.replace(BODY.encode(), f"../../../..{secret}".encode())
    linked = changed(SMALL, "word/_rels/document.xml.rels", links)
    assert list(passages(".docx", linked)) == ["Baba"]


def test_a_book_with_an_obfuscated_font_is_translated():
    assert "A good year" in passages(".epub", book_with_encrypted("book/wall.png"))


def test_other_prefixes_encodings_and_the_strict_schema():
    document = (
        '<?xml version="1.0" encoding="UTF-16"?>'
        '<x:document xmlns:x="http://purl.oclc.org/ooxml/wordprocessingml/main"'
        ' xmlns:w="urn:other">'
        "<x:p><x:r><x:t>é <![CDATA[<b>]]><!-- c --></x:t></x:r></x:p><w:p>kept</w:p></x:document>"
    )
    result = translate(".docx", changed(SMALL, BODY, document.encode("utf-16"))).content
    assert select(result, BODY, "//text() | //@*[local-name() = 'val']") == [
        "de-DE",
        "É <B>",
        "kept",
    ]


def mangled(content, chance):
    """Wrong bytes in the archive, or tags moved about within a part."""
    if chance.random() < 0.3:
        damaged = bytearray(content)
        for _ in range(chance.randint(1, 3)):
            damaged[-chance.randint(1, 600)] = chance.randrange(256)
        return bytes(damaged)
    parts = unpack(content)
    name = chance.choice([name for name in parts if b"<" in parts[name][:5]])
    pieces = parts[name].split(b'"' if (in_values := chance.random() < 0.5) else b"><")
    for _ in range(chance.randint(1, 4)):
        pieces[chance.randrange(len(pieces))] = chance.choice([*pieces, *[b""] * 9 * in_values])
    return pack(parts | {name: (b'"' if in_values else b"><").join(pieces)})


@pytest.mark.slow
@pytest.mark.parametrize("suffix", SAMPLES)
def test_a_mangled_document_is_translated_or_refused(suffix):
    chance, content, outcomes = random.Random(0), SAMPLES[suffix](), set()
    for _ in range(60):
        try:
            result = translate(suffix, mangled(content, chance), target=chance.choice(["de", "ar"]))
            outcomes.add(zipfile.ZipFile(io.BytesIO(result.content)).testzip() or "translated")
        except TranslationError:
            outcomes.add("refused")
    assert outcomes == {"translated", "refused"}


def test_parts_may_be_named_with_backslashes():
    parts = {name.lower().replace("/", "\\"): part for name, part in unpack(sample_xlsx()).items()}
    assert passages(".xlsx", pack(parts)) == passages(".xlsx", sample_xlsx())
    result = translate(".xlsx", pack(parts)).content
    assert "A NEW HOUSE" in select(result, "xl\\sharedstrings.xml", "//text()")


@pytest.mark.parametrize(
    ("suffix", "name"),
    [
        (".pptx", "_xmlsignatures/sig1.xml"),
        (".odt", "META-INF/documentsignatures.xml"),
        (".epub", "META-INF/signatures.xml"),
    ],
)
@pytest.mark.parametrize(
    ("part", "codes"), [("<a><SignatureValue/></a>", ["signature_invalid"]), ("<a/>", [])]
)
def test_a_signature_is_reported(suffix, name, part, codes):
    warnings = translate(suffix, changed(SAMPLES[suffix](), name, part)).warnings
    assert [warning.code for warning in warnings] == codes

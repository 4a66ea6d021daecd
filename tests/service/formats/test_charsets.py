"""Files in any encoding: a kept entry keeps its meaning, or its file is refused."""

import polib
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dragoman.service.cli.scorecard import read_aligned
from dragoman.service.errors import TranslationError
from dragoman.service.formats.charsets import decode
from dragoman.service.formats.format import File
from dragoman.service.formats.table import source_of
from dragoman.service.formats.tables.glossary import parse_glossary
from dragoman.service.formats.tables.pairs import Skips, read_pairs
from tests.support.formats import convert, shout

WORDS = {
    "GB2312": "关闭",
    "GBK": "關閉",
    "BIG5": "許可",  # The first character ends in a backslash's byte,
    "Shift_JIS": "表示",  # as does this one.
    "EUC-JP": "閉じる",
    "EUC-KR": "닫기",
    "ISO-8859-1": "Schließen",
    "ISO-8859-2": "Wyjście",
    "ISO-8859-5": "Закрыть",
    "ISO-8859-7": "Κλείσιμο",
    "ISO-8859-9": "Çıkış",
    "ISO-8859-13": "Uždaryti",
    "ISO-8859-15": "Œuvre €",
    "windows-1250": "Zavřít",
    "CP1251": "Закрыть",
    "CP1255": "סגור",
    "CP850": "Schließen",
    "KOI8-R": "Закрыть",
    "UTF-8": "关闭",
}
TEMPLATE = b'msgid "close"\nmsgstr ""\n\nmsgid "open"\nmsgstr ""\n'
CATALOGUE = (
    'msgid ""\nmsgstr "Content-Type: text/plain; charset={}\\n"\n\nmsgid "close"\nmsgstr "{}"\n'
).format
ANDROID = '<?xml version="1.0" encoding="{}"?><resources>{}</resources>'.format
STRING = '<string name="{}">{}</string>'.format


def written(name, content, existing=None):
    return convert(source_of(File(name, content, existing)), shout)


def updated_catalogue(encoding, text):
    existing = CATALOGUE(encoding, text).encode(encoding)
    catalogue = polib.pofile(written("a.pot", TEMPLATE, existing).content.decode())
    return catalogue.encoding, [entry.msgstr for entry in catalogue]


@pytest.mark.parametrize(("encoding", "word"), WORDS.items())
def test_a_declared_encoding_is_followed(encoding, word):
    assert updated_catalogue(encoding, word) == ("UTF-8", [word, "OPEN"])
    source = ANDROID("UTF-8", STRING("a", "close") + STRING("b", "open")).encode()
    existing = ANDROID(encoding, STRING("a", word)).encode(encoding)
    result = written("a.xml", source, existing).content.decode()
    assert result == ANDROID("UTF-8", STRING("a", word) + STRING("b", "OPEN"))
    page = '<!-- <meta charset="koi8-u"> --><meta charset="{}"><code>{}</code>'.format
    result = written("a.html", page(encoding.lower(), word).encode(encoding))
    assert (result.content.decode(), result.warnings) == (page("utf-8", word), [])


def is_other_text_in_utf_8(text, encoding):
    reading = text.encode(encoding).decode(errors="replace")
    return reading != text and "\ufffd" not in reading


@settings(max_examples=300)
@given(st.sampled_from([*WORDS]), st.data())
def test_a_catalogue_is_refused_just_if_its_bytes_are_ambiguous(encoding, data):
    text = data.draw(st.text(f"{WORDS[encoding]}a", min_size=1, max_size=40)).strip() or "a"
    if is_other_text_in_utf_8(text, encoding):
        with pytest.raises(TranslationError, match="also reads as UTF-8"):
            updated_catalogue(encoding, text)
    else:
        assert updated_catalogue(encoding, text) == ("UTF-8", [text, "OPEN"])


@pytest.mark.parametrize(("encoding", "word"), [*WORDS.items()][:-1])
def test_a_bundle_in_any_code_page_keeps_its_bytes(encoding, word):
    existing = f"# {word}\r\na={word}\r\n".encode(encoding)
    result = written("a.properties", "a=close\n# Ř\nb=řeka\n".encode(), existing).content
    assert result == existing + b"# \\u0158\r\nb=\\u0158EKA\r\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize(
    ("name", "shape", "more"),
    [
        ("a.json", '{{"a": "{}"{}}}', ', "b": "1"'),
        ("a.properties", "a={}\n{}", "b=1\n"),
        ("a.strings", '"a" = "{}";\n{}', '"b" = "1";\n'),
        ("a.xml", '<resources><string name="a">{}</string>{}</resources>', STRING("b", 1)),
    ],
)
def test_unicode_needs_no_declaration(encoding, name, shape, more):
    source, existing = shape.format("close", more), shape.format("Zavřít", "")
    result = written(name, source.encode(encoding), existing.encode(encoding)).content
    assert result.decode() == shape.format("Zavřít", more)


@pytest.mark.parametrize(
    ("name", "source", "existing", "cause"),
    [
        ("a.json", b'["a", "b"]', '[\n"Zavřít"]'.encode("cp1250"), "not UTF-8 at line 2"),
        ("a.yml", b"a: a\nb: b", "a: Закрыть".encode("cp1251"), "not UTF-8 at line 1"),
        ("a.strings", b"a = a;", '"a" = "Tür";'.encode("mac-roman"), "not UTF-8 at line 1"),
        ("a.pot", TEMPLATE, CATALOGUE("CHARSET", "关闭").encode("gbk"), "not UTF-8 at line 5"),
        ("a.pot", TEMPLATE, CATALOGUE("UTF-8", "Tür").encode("cp1252"), "'UTF-8' at line 5"),
        ("a.pot", TEMPLATE, CATALOGUE("GB2312", "目录").encode("gbk"), "also reads as UTF-8"),
        ("a.pot", TEMPLATE, CATALOGUE("EUC-TW", "ġ").encode(), "also reads as UTF-8"),
        ("a.pot", TEMPLATE, CATALOGUE("ISO-8859-1", "Tür").encode(), "also reads as UTF-8"),
        ("a.pot", TEMPLATE, CATALOGUE("ISO-8859-1", r"T\374r").encode(), "msgconv"),
        ("a.properties", b"a=a\nb=b", "a=表\nb=示".encode("shift_jis"), "line 1 goes on"),
        ("a.properties", b"a=a\nb=b", "a=Tür".encode("utf-16-le"), "byte-order mark"),
    ],
)
def test_what_stays_ambiguous_is_refused_with_the_cause(name, source, existing, cause):
    with pytest.raises(TranslationError, match=cause):
        written(name, source, existing)


def test_a_page_that_declares_latin_1_is_read_as_browsers_read_it():
    page = '<meta http-equiv="Content-Type" content="text/html; charset={}"><code>“€”</code>'.format
    assert written("a.html", page("iso-8859-1").encode("cp1252")).content.decode() == page("utf-8")


ENGLISH = "You may copy the work and give it to others, provided that you keep this notice.\n"


@pytest.mark.parametrize("padding", [0, 40, 400])
@pytest.mark.parametrize(
    "line",
    ["Crème brûlée is à la carte.", "Add ½ cup of milk.", "Ask Señor Muñoz.", "Don’t pay 5 €."],
)
def test_english_from_notepad_is_read_however_few_its_accents(line, padding):
    text = ENGLISH * padding + line
    assert written("a.txt", text.encode("cp1252")).content.decode() == text.upper()


@pytest.mark.parametrize(
    ("term", "target", "encoding"),
    [
        ("règle", "fr", "cp1252"),
        ("espanyol de Mèxic", "ca", "cp1252"),
        ("blåbær", "nb-NO", "cp1252"),
        ("工单账户", "zh-CN", "gbk"),
        ("チケット", "ja", "cp932"),
        ("zgłoszenie błędów", "pl", "cp1250"),
        ("правило", "ru", "cp1251"),
    ],
)
def test_a_glossary_is_read_by_its_languages(term, target, encoding):
    content = f"rule;{term}\r\n".encode(encoding)
    assert parse_glossary(content, target, "en", 9) == {"rule": term}


@pytest.mark.parametrize(
    ("content", "languages", "cause"),
    [
        ("rule;règle".encode("cp1252"), [None, "fr"], "could be in .* name the source language"),
        ("rule;règle".encode("cp1252"), ["auto"], "could be in .* name the source language"),
        ("rule;règle".encode("cp1252"), ["en", "fr", "cs"], "could be in .* as UTF-8.$"),
        (f"{ENGLISH * 99}It’s\n".encode() + b"Don\x92t", ["en"], "another encoding at line 101"),
        ("关闭窗口\n".encode() + b"Don\x92t", ["zh"], "another encoding at line 2"),
        (f"{ENGLISH * 40}To Москва".encode("cp1251"), ["en"], "line 41 makes no sense in cp1252"),
        (f"{ENGLISH * 40}Ask Wałęsa".encode("cp1250"), ["en"], "line 41 makes no sense in cp1252"),
        (f"{ENGLISH * 40}Don’t".encode("gbk"), ["en"], "line 41 makes no sense in cp1252"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), [], "is not text"),
    ],
    ids=range(9),
)
def test_a_guess_that_may_be_wrong_is_refused(content, languages, cause):
    with pytest.raises(TranslationError, match=cause):
        decode(content, "The file", languages)


def test_enough_text_needs_no_language():
    text = "Откройте дверь, а потом закройте большое окно. Гости придут вечером."
    assert decode(text.encode("cp1251"), "The file") == text


def test_each_side_of_a_corpus_is_read_by_its_own_language(tmp_path):
    (paths := [tmp_path / "fr", tmp_path / "cs"])[0].write_bytes("règle".encode("cp1252"))
    paths[1].write_bytes("ručka".encode("cp1250"))
    assert read_pairs(paths, ("fr", "cs"), Skips()) == [(1, "règle", "ručka")]
    assert read_aligned(paths[0], paths[1:], "fr", "cs") == (["règle"], [["ručka"]], [])


def test_a_bundle_from_notepad_keeps_its_apostrophes_and_euros():
    result = written("a.properties", "# 5 €\na=Don’t pay 5 € for a café.\n".encode("cp1252"))
    assert result.content == b"# 5 \\u20ac\na=DON\\u2019T PAY 5 \\u20ac FOR A CAF\\u00c9.\n"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.html", b'<meta charset="us-ascii">Don\x92t', "not in the encoding 'us-ascii'"),
        ("a.po", CATALOGUE("EUC-TW", "ÄÄ").encode("latin-1"), "'EUC-TW', which is not supported"),
    ],
)
def test_a_refusal_names_the_encoding_that_the_file_declares(name, content, cause):
    with pytest.raises(TranslationError, match=cause):
        written(name, content)


@pytest.mark.parametrize(
    ("text", "encoding", "target"),
    [
        ("Vage 👨‍🔧 ✅,Schlüssel", "utf-8", "de"),
        ("door;Tür", "cp1252", "de"),
        ("door;porte\nsoon;bientôt\nvery;très\n", "cp1252", "fr"),
        ("door;дверь\nkey;ключ", "cp1251", "ru"),
    ],
)
def test_short_texts_are_decoded(text, encoding, target):
    assert decode(text.encode(encoding), "The file", ["en", target]) == text

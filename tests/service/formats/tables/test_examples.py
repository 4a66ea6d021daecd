"""Files of approved translations."""

import json
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dragoman.service.errors import TranslationError
from dragoman.service.formats.tables import bilingual
from dragoman.service.formats.tables.bilingual import UNAPPROVED, UNKNOWN_CODE
from dragoman.service.formats.tables.examples import (
    AMBIGUOUS,
    PLURAL,
    REPLACED,
    TOO_LONG,
    read_examples,
)

TMX = """<?xml version="1.0" encoding="UTF-16"?><!DOCTYPE tmx SYSTEM "tmx14.dtd">
<tmx version="1.4"><header srclang="EN-US"/><body>
<tu><tuv xml:lang="fr-FR"><seg>Ouvrir</seg></tuv>
<tuv xml:lang="EN-US"><seg>Open <ph>%s</ph></seg></tuv>
<tuv xml:lang="de-DE"><prop type="x">y</prop><seg><ph>%s</ph> öffnen</seg></tuv></tu>
<tu><tuv xml:lang="en"><seg>A <ph/></seg></tuv><tuv xml:lang="de"><seg>B</seg></tuv></tu>
</body></tmx>"""
XLIFF_1 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file source-language="en" target-language="de"><body>
<trans-unit><source>Open <x equiv-text="%s"/></source><target><mrk>%s öffnen</mrk></target>
<alt-trans><target>Other</target></alt-trans></trans-unit>
<trans-unit><source>A</source><target state="needs-review-translation">B</target></trans-unit>
<trans-unit approved="no"><source>A</source><target>B</target></trans-unit>
<trans-unit><source>A</source><target state-qualifier="mt-suggestion">B</target></trans-unit>
<trans-unit><source>C</source></trans-unit></body></file></xliff>"""
XLIFF_2 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="de">
<file><unit>
<segment state="final"><source>Open <ph disp="%s"/></source><target>%s öffnen</target></segment>
<segment state="translated" subState="dragoman:needs-review"><source>A</source><target>B</target>
</segment>
<segment state="initial"><source>A</source><target>B</target></segment></unit></file></xliff>"""
TRADOS = """\ufeff<?xml version="1.0" encoding="utf-8"?>
<xliff xmlns:sdl="http://sdl.com/FileTypes/SdlXliff/1.0"
xmlns="urn:oasis:names:tc:xliff:document:1.2"><file source-language="en-US" target-language="de-DE">
<body><trans-unit translate="no"><source><x id="0"/></source></trans-unit>
<group><trans-unit><source>Open %s. A. C.</source>
<seg-source><g id="1"><mrk mtype="seg" mid="1_x0020_a">Open %s</mrk></g>
<mrk mtype="seg" mid="2">A.</mrk> <mrk mtype="seg" mid="3">C.</mrk></seg-source>
<target><g id="1"><mrk mtype="seg" mid="1_x0020_a">%s <mrk mtype="x-sdl-deleted">auf</mrk><mrk
mtype="x-sdl-added">öffnen</mrk></mrk></g><mrk mtype="seg" mid="2">B.</mrk><mrk mtype="seg" mid="3"/>
</target><sdl:seg-defs><sdl:seg id="1 a" conf="Translated"/>
<sdl:seg id="2" conf="Draft" origin="mt"/><sdl:seg id="3"/></sdl:seg-defs></trans-unit></group>
</body></file></xliff>"""
MEMOQ = """<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" xmlns:mq="MQXliff">
<file source-language="eng" target-language="ger"><body>
<trans-unit mq:status="ManuallyConfirmed"><source><bpt>{}</bpt>Open<ept>{}</ept> %s</source>
<target><ph>&lt;mq:rxt displaytext="%s" val="%s"/&gt;</ph> <bpt>{}</bpt>öffnen<ept>{}</ept></target></trans-unit>
<trans-unit mq:status="PreTranslated"><source>A</source><target>B</target></trans-unit>
</body></file></xliff>"""
PHRASE = """<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2"
xmlns:m="http://www.memsource.com/mxlf/2.0"><file source-language="en_us" target-language="de_de">
<body><trans-unit m:confirmed="1"><source>{b&gt;Open&lt;b} %s</source>
<target>%s öffnen</target></trans-unit>
<trans-unit m:confirmed="0"><source>A</source><target>B</target></trans-unit></body></file></xliff>"""
PO = """msgid ""\nmsgstr "Language: de\\nContent-Type: text/plain; charset=ISO-8859-1\\n"\n
msgid "Open %s"\nmsgstr "%s öffnen"\n
#, fuzzy\nmsgid "A"\nmsgstr "B"\n
msgid "C"\nmsgid_plural "Cs"\nmsgstr[0] "D"\nmsgstr[1] "Ds"\n
msgid "G"\nmsgstr "H"\n
msgctxt "verb"\nmsgid "G"\nmsgstr "I"\n
#~ msgid "E"\n#~ msgstr "F"\n"""
MEMORY = {"id": "1", "source": "en", "target": "de"}
MEMORY["examples"] = [{"source": "Open %s", "target": "%s öffnen"}]
FILES = {
    "a.tmx": (TMX.encode("utf-16"), {UNKNOWN_CODE: 1}),
    "1.xlf": (XLIFF_1.encode(), {UNAPPROVED: 4}),
    "1.xml": (XLIFF_1.encode(), {UNAPPROVED: 4}),
    "2.xlf": (XLIFF_2.encode(), {UNAPPROVED: 2}),
    "a.docx.sdlxliff": (TRADOS.encode(), {UNAPPROVED: 2}),
    "a.mqxliff": (MEMOQ.encode(), {UNAPPROVED: 1}),
    "a.mxliff": (PHRASE.encode(), {UNAPPROVED: 1}),
    "a.po": (PO.encode("latin-1"), {UNAPPROVED: 1, PLURAL: 1, AMBIGUOUS: 2}),
    "a.json": (json.dumps(MEMORY).encode(), {}),
    "a.csv": (f"de,en\n%s öffnen,Open %s\nB,{'a' * 2001}\n".encode(), {TOO_LONG: 1}),
}


def tmx(*segments):
    units = (
        f'<tu><tuv lang="en"><seg>{source}</seg></tuv><tuv lang="de"><seg>{target}</seg></tuv></tu>'
        for source, target in segments
    )
    return f'<tmx><header srclang="en"/><body>{"".join(units)}</body></tmx>'.encode()


@pytest.mark.parametrize("name", FILES)
def test_only_approved_translations_are_read_and_the_others_counted(name):
    content, skipped = FILES[name]
    file = read_examples(name, content, None, "de")
    assert (file.pairs, file.skipped) == ({"Open %s": "%s öffnen"}, skipped)


@pytest.mark.parametrize("name", ["1.xlf", "2.xlf", "a.po", "a.json"])
def test_a_file_names_its_own_languages(name):
    assert read_examples(name, FILES[name][0], None, None)[:2] == ("en", "de")


def test_a_tmx_file_s_only_other_language_is_the_target():
    assert read_examples("a.tmx", tmx(("A", "B")), None, None)[:2] == ("en", "de")


def test_a_tmx_file_s_newest_translation_counts():
    content = tmx(("A", "new"), ("A", "old")).replace(b"<tu>", b'<tu changedate="2025">', 1)
    file = read_examples("a.tmx", content.replace(b"<tu>", b'<tu changedate="2010">'), None, "de")
    assert (file.pairs, file.skipped) == ({"A": "new"}, {REPLACED: 1})


@pytest.mark.parametrize(("name", "mark"), [("a.csv", ","), ("a.tsv", "\t")])
def test_a_table_s_translations_keep_their_spaces_and_line_breaks(name, mark):
    content = f'No{mark}Non\r\nYes?{mark}"Oui\u00a0?\nOui"\r\n'.encode()
    assert read_examples(name, content, "en", "fr").pairs == {
        "No": "Non",
        "Yes?": "Oui\u00a0?\nOui",
    }


@pytest.mark.parametrize(
    "written",
    [
        '<bpt i="1" type="Bold"/>Save<ept i="1"/> it',
        '<bpt i="1">&lt;cf bold="on"&gt;</bpt>Save<ept i="1">&lt;/cf&gt;</ept> it',
        '<bpt i="1">&lt;a title="<sub>Help</sub>"&gt;</bpt>Save<ept i="1">&lt;/a&gt;</ept> it',
        '<it pos="begin">{\\b </it><hi>Save</hi> <![CDATA[it]]>',
    ],
)
def test_formatting_is_left_out_of_a_segment(written):
    assert read_examples("a.tmx", tmx((written, "B")), None, "de").pairs == {"Save it": "B"}


@pytest.mark.parametrize("control", ["&#x1F;", "&#x001e;", "&#11;", "\x1f"])
def test_a_character_that_xml_forbids_costs_only_its_unit(control):
    file = read_examples("a.tmx", tmx((f"A{control}a", "B"), ("C&#10;c&#32;c", "D")), None, "de")
    assert (file.pairs, file.skipped) == ({"C\nc c": "D"}, {UNKNOWN_CODE: 1})


WORDS = st.text("aß日😀<>&\"';#x1", min_size=1, max_size=8)


@settings(max_examples=40)
@given(st.dictionaries(WORDS, WORDS, min_size=1, max_size=5), st.integers(1, 40))
def test_any_text_comes_back_wherever_the_chunks_end(pairs, chunk):
    content = tmx(*((escape(source), escape(target)) for source, target in pairs.items()))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bilingual, "CHUNK", chunk)
        assert read_examples("a.tmx", content, None, "de").pairs == pairs


@pytest.mark.parametrize(
    ("name", "content", "languages", "cause"),
    [
        ("a.tmx", FILES["a.tmx"][0], (None, "ro"), "no approved translations into ro"),
        ("a.tmx", FILES["a.tmx"][0], (None, None), "has de, de-DE, fr-FR; give a target"),
        ("a.tmx", b'<tmx><header srclang="*all*"/></tmx>', (None, "de"), "no source language"),
        *(
            (name, FILES[name][0], (None, "ro"), "into de, not ro")
            for name in ("1.xlf", "2.xlf", "a.po", "a.json")
        ),
        ("1.xlf", FILES["1.xlf"][0], ("fr", "de"), "from en, not fr"),
        ("a.csv", FILES["a.csv"][0], (None, None), "give its source and target"),
        ("a.csv", b"key,en,fr\na,Yes,Oui\n", ("en", "de"), "columns for en, fr, and not"),
        ("a.tsv", b"English\tFrench\nYes\tOui\n", ("en", "de"), "columns for en, fr, and not"),
        ("a.mo", b"\xde\x12\x04\x95", ("en", "de"), "msgunfmt"),
        ("a.tmx", b"<tmx>", (None, "de"), "not well-formed"),
        ("a.tmx", b'<!DOCTYPE a [<!ENTITY b "c">]><tmx/>', (None, "de"), "declares entities"),
        ("a.po", b"this is none", (None, "de"), "not a gettext"),
        ("a.json", b'{"examples": [{"source": "a"}]}', (None, "de"), "See example 1"),
    ],
)
def test_a_file_that_cannot_serve_is_refused(name, content, languages, cause):
    with pytest.raises(TranslationError, match=cause):
        read_examples(name, content, *languages)

"""Files of approved translations."""

import pytest

from dragoman.service.errors import TranslationError
from dragoman.service.formats.tables.examples import read_examples

TMX = """<?xml version="1.0" encoding="UTF-16"?><!DOCTYPE tmx SYSTEM "tmx14.dtd">
<tmx version="1.4"><header srclang="EN-US"/><body>
<tu><tuv xml:lang="fr-FR"><seg>Ouvrir</seg></tuv>
<tuv xml:lang="EN-US"><seg>Open <ph>%s</ph></seg></tuv>
<tuv xml:lang="de-DE"><prop type="x">y</prop><seg><ph>%s</ph> öffnen</seg></tuv></tu>
<tu><tuv xml:lang="en"><seg>A <ph/></seg></tuv><tuv xml:lang="de"><seg>B</seg></tuv></tu>
</body></tmx>"""
XLIFF_1 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2"><file target-language="de"><body>
<trans-unit><source>Open %s</source><target><mrk>%s öffnen</mrk></target></trans-unit>
<trans-unit><source>A</source><target state="needs-review-translation">B</target></trans-unit>
<trans-unit><source>C</source></trans-unit></body></file></xliff>"""
XLIFF_2 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" trgLang="de"><file><unit>
<segment state="final"><source>Open %s</source><target>%s öffnen</target></segment>
<segment state="initial"><source>A</source><target>B</target></segment></unit></file></xliff>"""
PO = """msgid ""\nmsgstr "Language: de\\n"\n
msgid "Open %s"\nmsgstr "%s öffnen"\n
#, fuzzy\nmsgid "A"\nmsgstr "B"\n
msgid "C"\nmsgid_plural "Cs"\nmsgstr[0] "D"\nmsgstr[1] "Ds"\n"""
FILES = {
    "a.tmx": TMX.encode("utf-16"),
    "1.xlf": XLIFF_1.encode(),
    "2.xlf": XLIFF_2.encode(),
    "a.po": PO.encode(),
    "a.csv": "de,en\n%s öffnen,Open %s\n".encode(),
    "broken.tmx": b"<tmx>",
    "broken.po": b"this is none",
}


def read(folder, name, target):
    (folder / name).write_bytes(FILES[name])
    return read_examples(folder / name, None, target)


@pytest.mark.parametrize("name", [name for name in FILES if "broken" not in name])
def test_only_approved_translations_are_read(tmp_path, name):
    assert read(tmp_path, name, "de") == {"Open %s": "%s öffnen"}


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.tmx", "no approved translations into ro"),
        *((name, "into de, not ro") for name in ("1.xlf", "2.xlf", "a.po")),
        ("broken.tmx", "not well-formed"),
        ("broken.po", "not a gettext"),
    ],
)
def test_a_file_that_cannot_serve_is_refused(tmp_path, name, cause):
    with pytest.raises(TranslationError, match=cause):
        read(tmp_path, name, "ro")

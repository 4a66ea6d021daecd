"""File formats, the route that takes them, and `translate --file`."""

import json

import polib
import pytest
import yaml

from dragoman.service.errors import TranslationError
from dragoman.service.formats.charsets import decode
from dragoman.service.formats.tables.glossary import read_glossary
from tests.support.formats import shouted
from tests.support.server import dragoman

CATALOGUE = """\
msgid ""
msgstr ""
"Language: \\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\\n"

#. A button
#: app.py:3
#, python-format
msgctxt "menu"
msgid "open"
msgstr ""

msgid "a file"
msgid_plural "files"
msgstr[0] ""
msgstr[1] ""

msgid "close"
msgstr "Schließen"
"""
SUBTITLES = """\
7
00:00:01,000 --> 00:00:02,000 X1:5
<i>we went to the</i>

8
00:00:02,100 --> 00:00:04,000
old house
by the sea.

9
00:00:05,000 --> 00:00:06,000
- who?
- me.
"""


@pytest.mark.parametrize(
    ("target", "forms"),
    [("de", ["A FILE", "FILES"]), ("zh", ["FILES"]), ("ro", ["A FILE", "FILES", "FILES"])],
)
def test_gettext(target, forms):
    opened, files, closed = polib.pofile(shouted("app.po", CATALOGUE, target=target))
    assert (opened.msgstr, opened.msgctxt, opened.comment) == ("OPEN", "menu", "A button")
    assert (set(opened.flags), opened.occurrences) == (
        {"fuzzy", "python-format"},
        [("app.py", "3")],
    )
    assert list(files.msgstr_plural.values()) == forms
    assert (closed.msgstr, closed.fuzzy) == ("Schließen", False)


def test_gettext_access_keys_stay_out_of_the_model_s_way():
    asked, messages = [], ["&Open", "Save _as...", "E&xit", "Q&A", "my_name"]
    text = "\n".join(f'msgid "{message}"\nmsgstr ""\n' for message in messages)
    entries = polib.pofile(shouted("app.po", text, asked=asked))
    assert asked == ["Open", "Save as...", "Exit", "Q&A", "my_name"]
    assert [entry.msgstr for entry in entries][:3] == ["&OPEN", "S_AVE AS...", "E&XIT"]


def test_gettext_keeps_what_the_output_already_has():
    existing = 'msgid ""\nmsgstr "Language: de\\n"\n\n# Checked\nmsgctxt "menu"\nmsgid "open"\nmsgstr "Auf"\n'
    entries = {
        entry.msgid: entry for entry in polib.pofile(shouted("app.pot", CATALOGUE, existing))
    }
    assert (entries["open"].msgstr, entries["open"].tcomment, entries["open"].fuzzy) == (
        "Auf",
        "Checked",
        False,
    )
    assert entries["a file"].msgstr_plural[1] == "FILES"


def test_json_keeps_keys_order_layout_and_existing_values():
    text = '{\n\t"z": "a \\"b\\"",\n\t"a": {"n": 1.50, "l": ["c", null, "<b>d</b>"], "e": "e"}\n}'
    expected = (
        '{\n\t"z": "A \\"B\\"",\n\t"a": {"n": 1.50, "l": ["C", null, "<b>D</b>"], "e": "Ä"}\n}'
    )
    assert shouted("en.json", text) == expected.replace("Ä", "E")
    assert shouted("en.json", text, '{\n\t"a": {"e": "Ä"}\n}') == expected


def test_yaml_keeps_comments_and_means_the_same():
    text = "# Note\nen:\n  a: &x b c # why\n  d: *x\n  e: |\n    f\n    g\n  h: [i, 'j: k', 3, true]\n  l: m\n"
    result = shouted("en.yml", text, "de:\n  l: old")
    assert yaml.safe_load(result) == {
        "de": {"a": "B C", "d": "B C", "e": "F\nG\n", "h": ["I", "J: K", 3, True], "l": "old"}
    }
    assert result.startswith("de:\n  a: &x B C # why\n")


def test_a_sentence_across_cues_is_translated_whole_and_shared_out():
    asked = []
    result = shouted("film.srt", SUBTITLES, asked=asked)
    assert asked == ["we went to the old house by the sea.", "who?", "me."]
    assert result == SUBTITLES.upper().replace("I>", "i>")


def test_vtt_keeps_notes_names_and_settings():
    shape = "WEBVTT\n\nNOTE a note\n\nintro\n00:01.000 --> 00:02.000 line:0\n<v Anna>{}\n"
    assert shouted("film.vtt", shape.format("hello.")) == shape.format("HELLO.")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_files_as_people_save_them(encoding, line_end):
    text = SUBTITLES.replace("old house", "café’s “old” house")
    saved = text.replace("\n", line_end).encode(encoding)
    assert shouted("FILM.SRT", saved) == shouted("film.srt", text).replace("\n", line_end)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.exe", "", "'.exe' files are not supported"),
        ("a.json", '{"a":\n}', "line 2"),
        ("a.json", "[" * 10**5, "nested too deep"),
        ("a.json", '["\\ud800"]', "half a character"),
        ("a.yaml", "a: b\n c: d", "line 2"),
        ("a.po", "msgid\nnonsense", "syntax error"),
        ("a.po", CATALOGUE.replace("Language: ", "Language: fr"), "holds fr translations"),
        ("a.srt", "just text", "timing line"),
        ("a.vtt", SUBTITLES, "WEBVTT"),
        ("a.vtt", "WEBVTT\n\n:00:01.000 --> 00:02.000\na", "timing line"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_file_is_refused_with_the_cause(name, content, cause):
    with pytest.raises(TranslationError, match=cause):
        shouted(name, content)


@pytest.mark.parametrize(
    "table",
    [
        'door,Tür\n"red, dark",dunkelrot',
        "Our terms;;\n;en;de\n;door;Tür\n;red, dark;dunkelrot",
        "door;;Tür\nred, dark;;dunkelrot",
        "English;German;Note\r\n\r\ndoor;Tür;x\r\nred, dark;dunkelrot;\r\n;;",
        "source\ttarget\ndoor \t Tür\nred, dark\tdunkelrot\n",
        'target,source\nTür,door\ndunkelrot,"red, dark"',
        "en;fr;de\ndoor;porte;Tür\nred, dark;rouge;dunkelrot",
        'Terms\nAs of May\nde,fr,en\nTür,porte,door\n,clé,key\ndunkelrot,,"red, dark"',
        "Note;English;German\nx;door;Tür\n;red, dark;dunkelrot",
        'Term [en],Description [en],Term [de]\ndoor,x,Tür\n"red, dark",,dunkelrot',
        "Glossary;\ndoor;Tür\nred, dark;dunkelrot",
        "sep=;\nen;de\ndoor;Tür\nred, dark;dunkelrot",
    ],
)
def test_glossaries(table):
    assert read_glossary(table, "terms.csv", "de") == {"door": "Tür", "red, dark": "dunkelrot"}


@pytest.mark.parametrize(
    ("table", "is_shared"),
    [("en,fr,es\na,b,c", False), ("a,b", True), ("source,target\na,b", True)],
)
def test_a_glossary_for_other_languages_is_refused(table, is_shared):
    with pytest.raises(TranslationError, match="no column for de"):
        read_glossary(table, "terms.csv", "de", is_shared=is_shared)


def test_a_glossary_s_columns_are_those_of_the_pair():
    table = "en,fr,pt,pt_BR\ntrain,rame,comboio,trem"
    assert read_glossary(table, "terms.csv", "pt-BR", "fr") == {"rame": "trem"}


@pytest.mark.parametrize("table", ["a,b\nc", "a,b\na,c"])
def test_a_bad_glossary_names_the_line(table):
    with pytest.raises(TranslationError, match="line 2"):
        read_glossary(table, "terms.csv", "de")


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


def test_the_route(server):
    def post(name, content, **fields):
        files = {"file": (name, content), "glossary": ("terms.csv", "dibo;Wort")}
        return server.client.post("/v1/translate/file", files=files, data={"target": "de"} | fields)

    response = post("dir/ä b.json", '{"a": "Baba.", "b": "dibo"}', beam_size="1")
    expected = server.translate("Baba.", beam_size=1)["translations"][0]["text"]
    assert response.json() == {"a": expected, "b": "Wort"}
    assert response.headers["content-disposition"] == "attachment; filename*=UTF-8''%C3%A4%20b.json"
    assert isinstance(json.loads(response.headers["x-translation-warnings"]), list)
    assert post("a.pdf", "x").json()["code"] == "unsupported_format"
    assert "'beams'" in post("a.txt", "x", beams="1").json()["detail"]
    assert "multipart" in server.post("x", "/v1/translate/file").json()["detail"]


@pytest.mark.parametrize("remote", [False, True])
def test_a_folder_into_several_targets(server, folders, tmp_path, remote):
    source, output = tmp_path / "docs", tmp_path / "out"
    for name, text in {
        "docs/deep/a.md": "# 12",
        "docs/b.json": '{"old": "Baba.", "new": "{x}"}',
        "docs/c.txt": "Baba.",
        "docs/logo.png": "",
        "out/de/b.json": '{"old": "Mine"}',
        "out/fr/b.json": '{"old": "Mien"}',
        "out/de/c.txt": "Mine",
        "out/fr/c.txt": "Mien",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    where = ["--server", server.url] if remote else ["--model", folders["t5"], "--device", "cpu"]
    command = ["translate", "--to", "de,fr", "--file", source, "--output", output, *where]
    status, _, errors = dragoman(*command)
    assert (status, (output / "de/logo.png").exists()) == (0, True), errors
    assert errors.endswith("4 new, 0 changed, 4 kept, 0 stale. Other files copied: 2.\n")
    assert (output / "fr/deep/a.md").read_text() == "# 12"
    assert json.loads((output / "de/b.json").read_text()) == {"old": "Mine", "new": "{x}"}
    assert (output / "de/c.txt").read_text() == "Mine"

    (source / "a.json").write_text("{")
    (source / "z.md").write_text("1")
    status, _, errors = dragoman(*command)
    assert (status, "a.json: The file is not JSON" in errors) == (1, True)
    assert sorted(path.name for path in (output / "de").glob("[!.]*")) == [
        "b.json",
        "c.txt",
        "deep",
        "logo.png",
        "z.md",
    ]


def test_a_sentence_that_is_cut_short_fails_the_command(endless, tmp_path):
    (tmp_path / "a.txt").write_text("Baba.")
    status, _, errors = dragoman(
        "translate", "--to", "de", "--file", tmp_path / "a.txt", "--model", endless
    )
    assert (status, "may be incomplete" in errors, (tmp_path / "a.de.txt").exists()) == (
        1,
        True,
        True,
    )

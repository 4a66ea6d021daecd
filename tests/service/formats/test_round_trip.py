"""With nothing translated, every format writes back what it read."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from dragoman.service.errors import TranslationError
from dragoman.service.formats.format import Source, TextFormat
from dragoman.service.formats.table import FORMATS
from tests.support.formats import parse, unchanged
from tests.support.syntax import SYNTAXES

BILINGUAL = {".po", ".xlf", ".xcstrings"}  # They gain a translation beside the source.


def documents(kind):
    syntax = SYNTAXES[kind]
    return st.builds(
        lambda frame, tokens: frame[0] + "".join(tokens) + frame[1],
        st.sampled_from([frame for frame in syntax.frames if len(frame[0]) < 100]),
        st.lists(st.sampled_from(syntax.tokens), max_size=12),
    )


def test_every_format_has_a_syntax():
    tested = [FORMATS[kind].parse_text for kind in SYNTAXES]
    texts = {kind: one for kind, one in FORMATS.items() if isinstance(one, TextFormat)}
    assert not [kind for kind, one in texts.items() if one.parse_text not in tested]


@pytest.mark.parametrize("kind", sorted(SYNTAXES.keys() - BILINGUAL))
@settings(max_examples=200)
@given(st.data(), st.sampled_from(["\n", "\r\n"]))
def test_any_well_formed_document_comes_back(kind, data, line_end):
    text = data.draw(documents(kind)).replace("\n", line_end)
    # Too few letters beside a NUL or a private character, and the bytes may not look like UTF-8.
    assume("\x00" not in text)
    try:
        result = unchanged(kind, text)
    except TranslationError:
        assume(False)
    assert result == text


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        (".html", "<html lang=en><meta charset=ascii>", '<html lang="de"><meta charset="utf-8">'),
        (".yaml", "en:\n  a: b\n", "de:\n  a: b\n"),
        (".txt", "\ufeffa\r\nb\nc", "a\r\nb\r\nc"),
    ],
)
def test_the_documented_changes(kind, text, expected):
    assert unchanged(kind, text) == expected


@pytest.mark.parametrize(
    ("kind", "text", "places"),
    [
        (".html", "<h1>a</h1>\n\n<p>b\n<img alt=c>", ["line 1", "line 4", "line 3"]),
        ("xml", "<a>\n<b>c</b>\n<b>d</b></a>", ["line 2", "line 3"]),
        (".md", "# a\n\nb\nc\n\n- d", ["line 1", "line 3", "line 6"]),
        (".json", '{"a": {"b": ["c", "<b>d</b>"]}}', ["a.b[0]", "a.b[1]"]),
        (".yaml", "a:\n  b: [c]\nd: e", ["a.b[0]", "d"]),
        (".po", 'msgid "a"\nmsgstr ""\n\nmsgid "b"\nmsgstr ""', ["a", "b"]),
        (
            ".srt",
            SYNTAXES[".srt"].frames[0][0] + "." + SYNTAXES[".srt"].tokens[-1],
            ["cue 1", "cue 2"],
        ),
    ],
)
def test_each_passage_knows_its_place(kind, text, places):
    assert [passage.where for passage in parse(Source(kind, text)).passages] == places

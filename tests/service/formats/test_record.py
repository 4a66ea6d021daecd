"""Keeping a translation up to date: only what the record shows as ours and unedited is replaced."""

import json
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dragoman.service.errors import TranslationError
from dragoman.service.formats.record import Entry, FormatWarning, read_record, write_record
from tests.support.formats import SHAPES, Locale, title


@pytest.fixture(params=SHAPES)
def locale(request):
    locale = Locale(request.param)
    locale.source = SHAPES[request.param].format
    assert locale.update(locale.source("red door", "blue door")) == {"new": 2}
    return locale


def test_a_second_run_changes_no_byte(locale):
    before = locale.text, locale.record
    assert locale.update(locale.source("red door", "blue door"), title) == {"kept": 2}
    assert ((locale.text, locale.record), locale.passages) == (before, [])


def test_our_text_follows_its_source(locale):
    before = locale.text
    assert locale.update(locale.source("old gate", "blue door")) == {"changed": 1, "kept": 1}
    expected = before.replace("RED DOOR", "OLD GATE")
    is_xliff = "<xliff" in before  # Its source is brought up to date too.
    assert locale.text == (expected.replace("red door", "old gate") if is_xliff else expected)


def test_force_replaces_only_our_unedited_text(locale):
    locale.edit("RED DOOR", "Rote Tür")
    source = locale.source("red door", "blue door")
    assert locale.update(source, title, force=True) == {"changed": 1, "kept": 1}
    assert ("Rote Tür" in locale.text, "Blue Door" in locale.text) == (True, True)


def test_an_edit_is_stale_from_a_change_of_its_source_until_the_next_edit(locale):
    locale.edit("RED DOOR", "Rote Tür")
    source = locale.source("old gate", "blue door")
    for _ in range(2):
        assert locale.update(source) == {"stale": 1, "kept": 1}
        assert [(one.where, one.translation) for one in locale.findings] == [("a", "Rote Tür")]
    locale.edit("Rote Tür", "Altes Tor")
    assert locale.update(source, force=True) == {"kept": 1, "changed": 1}
    assert "Altes Tor" in locale.text


def test_without_a_record_all_is_a_person_s(locale):
    locale.record, before = None, locale.text
    assert locale.update(locale.source("red door", "blue door"), title, force=True) == {"kept": 2}
    assert locale.update(locale.source("new gate", "blue door")) == {"stale": 1, "kept": 1}
    assert locale.text.replace("new gate", "red door") == before


def test_an_excluded_key_is_left_alone_until_it_is_included(locale):
    source = locale.source("old gate", "blue door")
    assert locale.update(source, force=True, exclude=["a"]) == {"changed": 1}
    assert "RED DOOR" in locale.text
    locale.text = None
    assert locale.update(source, exclude=["a"]) == {"new": 1}
    assert "OLD GATE" not in locale.text
    locale.update(source)
    assert "OLD GATE" in locale.text


@pytest.mark.parametrize(
    ("glob", "expected"),
    [("a", "b d E"), ("a.*", "b d E"), ("*.c[0]", "B d E"), ("?b", "B D e"), ("a.b.", "B D E")],
)
def test_globs(glob, expected):
    locale = Locale("en.json")
    locale.update('{"a": {"b": "b", "c": ["d"]}, "ab": "e"}', exclude=[glob])
    result = json.loads(locale.text)
    assert [result["a"]["b"], *result["a"]["c"], result["ab"]] == expected.split()


def test_gettext_s_text_is_ours_only_while_it_is_fuzzy():
    source, locale = 'msgid "a door"\nmsgstr ""\n\nmsgid "a gate"\nmsgstr ""\n', Locale("a.pot")
    locale.update(source)
    locale.edit('#, fuzzy\nmsgid "a door"', 'msgid "a door"')
    assert locale.update(source, title, force=True) == {"changed": 1, "kept": 1}
    assert ('"A DOOR"' in locale.text, '"A Gate"' in locale.text) == (True, True)


@pytest.mark.parametrize(
    ("source", "translation", "reason"),
    [
        ("Bye {user}.", "Hallo {name}.", "has {name}"),
        ("Bye {{ user }}, %s.", "Hallo {{user}}.", "lacks %s"),
        ("%(a)s and %(b)d", "%(b)d", "lacks %(a)"),
        ("%s of %d", "%2$i von %1$s, 50%ig", None),
        ("%B %d, %Y", "%e. %B %Y", None),
        ("{n, plural, one {{who} file} other {files}}", "{n, plural, other {Datei {who}}}", None),
    ],
)
def test_placeholders_that_differ_make_a_person_s_text_stale(source, translation, reason):
    locale = Locale("en.json", text=json.dumps([translation]))
    assert locale.update(json.dumps([source])) == {"stale" if reason else "kept": 1}
    assert all(reason in finding.warnings[0] for finding in locale.findings)


def test_a_plural_form_may_say_its_number_in_words():
    locale = Locale("en.json", text='{"f_one": "eine Datei", "f_other": "{{count}} Dateien"}')
    assert locale.update('{"f_one": "{{count}} file", "f_other": "{{count}} files"}') == {"kept": 2}


@pytest.mark.parametrize("name", ["a.json", "a.yml"])
@pytest.mark.parametrize("changed", ['{"a": ["b"]}', '{"a": {"x": "b"}}'])
def test_a_value_whose_source_has_another_shape_is_stale(name, changed):
    locale = Locale(name)
    locale.update('{"a": ["b", "c"]}')
    assert [locale.update(changed)["stale"] for _ in range(2)] == [1, 1]


def test_references_alone_do_not_change_a_catalogue():
    locale = Locale("a.pot", text='#: old.c:1\nmsgid "a"\nmsgstr "b"\n')
    assert locale.update('#: new.c:2\nmsgid "a"\nmsgstr ""\n') == {"kept": 1}
    assert locale.text == '#: old.c:1\nmsgid "a"\nmsgstr "b"\n'


KEYS = st.sampled_from(["a", "b", "a.b", "a #2", "ü\x7f"])
WORDS = st.sampled_from(["door", "gate", "key"])
STEPS = st.tuples(st.sampled_from(["source", "edit", "run", "force"]), KEYS, WORDS)


@settings(max_examples=150)
@given(st.lists(STEPS, max_size=12))
def test_any_history_keeps_people_s_text_and_brings_ours_up_to_date(steps):
    source, mine, locale = {"a": "door"}, {}, Locale("en.json", text="{}")
    for action, key, word in [*steps, ("run", "", "")]:
        if action == "source":
            source[key] = word
        elif action == "edit":
            mine[key] = f"my {word}"
            locale.text = json.dumps(json.loads(locale.text) | mine)
        else:
            locale.update(json.dumps(source), force=action == "force")
    assert json.loads(locale.text) == {key: word.upper() for key, word in source.items()} | mine


def test_format_1_is_read_and_written_as_format_2():
    lines = 'version = 1\n\n["de"]\n"a.b" = "01 ab machine"\n"c" = "23 cd person stale"\n'
    record = {"de": {"a.b": Entry("01", "ab", True), "c": Entry("23", "cd", False, True)}}
    assert read_record(lines.replace("\n", "\r\n").encode("utf-8-sig")) == record
    assert tomllib.loads(write_record(record)) == tomllib.loads(lines) | {"version": 2}


@given(st.lists(st.builds(FormatWarning, st.text(), st.text(), st.text()), max_size=3))
def test_format_2_holds_any_warnings_in_one_line(warnings):
    entries = {
        "a": Entry("01", "ab", True, warnings=tuple(warnings)),
        "b": Entry("23", "cd", False, is_accepted=True),
    }
    text = write_record({"de": entries})
    assert read_record(text.encode()) == {"de": entries}
    assert (tomllib.loads(text)["version"], text.partition('\n["de"]\n')[2].count("\n")) == (2, 2)


def test_format_1_s_digests_stay():
    locale = Locale("en.json", text='{"a": "Tür"}')
    locale.record = b'version = 1\n[de]\na = "2534e2de1dec 1cff8a95c840 machine"'
    assert locale.update('{"a": "door"}') == {"kept": 1}
    assert locale.update('{"a": "gate"}') == {"changed": 1}


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (b"version = 3", "format 3"),
        (b'version = 2\n[de]\na = ["0 0 machine", ["length"]]', "the line for 'a'"),
        (b"version = 1\n<<<<<<< HEAD", "line 2"),
        (b'version = 1\n[de]\na = "x"', "the line for 'a'"),
        (b"", "no version"),
    ],
)
def test_a_bad_record_is_refused_with_the_cause(record, cause):
    with pytest.raises(TranslationError, match=cause):
        read_record(record)

"""Which of a message file's entries may be examples."""

import json

import pytest

from dragoman.service.formats.messages.examples import as_examples
from dragoman.service.formats.updating import OwnEntry
from dragoman.service.text.traced import trace
from tests.support.formats import Locale


def kept(*entries):
    return [entry[:2] for entry in as_examples(OwnEntry(*one) for one in entries)]


def test_only_plain_entries_with_one_translation_are_examples():
    good = [("Hello, {first_name}", "Hallo, {first_name}"), ("Save it", "Sichern")]
    good += [
        ("Open %s in Git", "%s in Git öffnen"),
        ("Send FILE:", "发送 FILE："),
        ("打开文件", "Open it"),
    ]
    ambiguous = [("Last order", "Letzte Bestellung"), ("Last order", "Letzter Befehl")]
    others = [("_Open it", "Ö_ffnen"), ("The tool", "L\\'outil"), ("Both here", "A &amp; B")]
    assert kept(*good, good[1], *ambiguous, *others) == good


@pytest.mark.parametrize(
    "target",
    [
        *("Delete this file", "Delete the file", "delete This File.", "todo Delete this file"),
        *("???", "-", "0", "TBD", "[missing]", "translation missing: de.f"),
        *("[de] Datei löschen", "todo: Datei löschen", "Datei löschen FIXME", "Datei löschen??"),
    ],
)
def test_a_copy_a_marker_or_a_labelled_text_is_no_example(target):
    assert kept(("Delete this file", target)) == []


def test_a_text_under_many_sources_is_no_example():
    entries = [(f"{verb} it", "Weg damit") for verb in ("Drop", "Delete", "Keep")]
    assert (kept(*entries[:2]), kept(*entries)) == (entries[:2], [])


def test_a_lone_word_counts_only_if_two_entries_agree():
    cancel = "Cancel", "Abbrechen"
    assert kept(("English", "Deutsch"), ("打开", "Open"), cancel, cancel) == [cancel]


def test_entries_and_new_messages_keep_their_context():
    entry = 'msgctxt "{}"\nmsgid "Free space"\nmsgstr "{}"\n\n'.format
    locale = Locale("a.pot", text=entry("disk", "Freier Platz"))
    locale.update(entry("disk", "") + entry("ad", "") + 'msgid "Go on"\nmsgstr ""\n')
    assert locale.examples == [OwnEntry("Free space", "Freier Platz", "disk")]
    assert [passage.context for passage in locale.passages] == ["ad", ""]


def test_neither_stale_entries_nor_our_own_are_examples():
    locale = Locale("a.json", text='{"a": "Sichern", "b": "Leeren"}')
    source = {"a": "Save it", "b": "Clear it", "c": "Keep it"}
    locale.update(json.dumps(source), lambda _: trace("Behalten"))
    locale.update(json.dumps(source | {"a": "Drop it", "d": "Keep it"}))
    assert locale.examples == [OwnEntry("Clear it", "Leeren")]


@pytest.mark.parametrize("name", ["a.json", "a.yml"])
@pytest.mark.parametrize(
    ("items", "count"),
    [(["Go on", "Go back"], 2), (["Go back"], 0), (["Go up", "Go on", "Go back"], 0)],
)
def test_a_list_of_another_length_has_no_examples_in_later_runs_either(name, items, count):
    locale = Locale(name, text='{"steps": [{"text": "Weiter"}, {"text": "Zurück"}]}')
    source = {"steps": [{"text": item} for item in items]}
    for key in "ab":
        source[key] = "Go on"
        locale.update(json.dumps(source))
        assert len(locale.examples) == count

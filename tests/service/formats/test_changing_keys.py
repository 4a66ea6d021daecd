"""A record stays true while keys come and go, and while other tools edit the translation."""

import json
import shutil
import subprocess

import pytest

from dragoman.service.formats.updating import MAY_HAVE_SHIFTED
from tests.support.file_command import write
from tests.support.formats import SHAPES, Locale, title

HEADER = 'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\n"\n'
ONE, ALL = "Delete this file now.", "Delete all files now."


def template(*messages):
    return HEADER + "".join(f'\nmsgid "{message}"\nmsgstr ""\n' for message in messages)


@pytest.fixture(params=[[], ["--previous"]])
def msgmerge(request, tmp_path):
    if not shutil.which("msgmerge"):
        pytest.skip("It needs GNU gettext.")

    def merge(locale, source):
        write(tmp_path, {"a.po": locale.text, "a.pot": source})
        command = ["msgmerge", "-q", *request.param, "a.po", "a.pot"]
        locale.text = subprocess.check_output(command, cwd=tmp_path, text=True)

    return merge


def test_our_text_that_msgmerge_gives_to_another_message_is_replaced(msgmerge):
    locale = Locale("a.pot")
    locale.update(template(ONE))
    for message in ALL, ONE:
        msgmerge(locale, template(message))
        assert locale.update(template(message)) == {"changed": 1}
        assert f'#, fuzzy\nmsgid "{message}"\nmsgstr "{message.upper()}"' in locale.text


@pytest.mark.parametrize("is_recorded", [True, False])
@pytest.mark.parametrize("edit", [("#, fuzzy\n", ""), ("Weg damit", "Alles weg")])
def test_a_person_s_text_that_msgmerge_moves_is_stale_until_edited(msgmerge, is_recorded, edit):
    locale = Locale("a.pot", text=f'{HEADER}\nmsgid "{ONE}"\nmsgstr "Weg damit."\n')
    if is_recorded:
        locale.update(template(ONE))
    msgmerge(locale, template(ALL))
    assert [locale.update(template(ALL), force=True) for _ in range(2)] == [{"stale": 1}] * 2
    locale.edit(*edit)
    assert locale.update(template(ALL), force=True) == {"kept": 1}


@pytest.mark.parametrize(
    ("name", "before", "between", "after"),
    [
        ("a.json", '{"a": "door", "b": "x"}', '{"b": "x"}', '{"a": "gate", "b": "x"}'),
        ("a.yml", "a: [door]\nb: x\n", "b: x\n", "a: [gate]\nb: x\n"),
        ("a.json", '["x", "y", "door"]', '["x"]', '["x", "y", "gate"]'),
        ("a.properties", "a=door\nb=x\n", "b=x\n", "a=gate\nb=x\n"),
    ],
)
def test_a_key_that_leaves_and_returns_is_still_ours(name, before, between, after):
    locale = Locale(name)
    for source in before, between, between:
        locale.update(source)
    assert (locale.update(after)["changed"], "GATE" in locale.text) == (1, True)


def test_an_obsolete_entry_is_still_ours():
    locale = Locale("a.pot")
    for source in template("door", "gate"), template("gate"):
        locale.update(source)
    assert locale.update(template("door", "gate"), title, force=True) == {"changed": 2}


def test_an_item_in_the_place_of_a_deleted_one_is_a_person_s():
    locale = Locale("a.json")
    locale.update('["a", "b"]')
    locale.text = '["A"]'
    locale.update('["a"]')
    locale.text = '["A", "Mine"]'
    assert locale.update('["a"]') == {"kept": 1}


@pytest.mark.parametrize("name", SHAPES)
def test_another_spelling_of_the_language_has_the_same_record(name):
    locale = Locale(name, "zh")
    locale.update(SHAPES[name].format("door", "gate"))
    locale.target = "zh-CN"
    assert locale.update(SHAPES[name].format("key", "gate")) == {"changed": 1, "kept": 1}
    assert locale.record.count(b'\n["') == 1


def test_the_varieties_in_one_string_catalog_keep_their_own_lines():
    source, locale = SHAPES["a.xcstrings"].format("door", "gate"), Locale("a.xcstrings")
    locale.update(source)
    locale.target = "de-AT"
    assert locale.update(source, title) == {"new": 2}
    locale.target = "de"
    assert locale.update(source, force=True) == {"changed": 2}


LISTS = {
    "a.json": lambda items: json.dumps({"answers": items}),
    "a.yml": lambda items: "answers:\n" + "".join(f"  - text: {item}\n" for item in items),
    "a.xml": lambda items: (
        '<resources><string-array name="answers">{}</string-array></resources>'.format(
            "".join(f"<item>{item}</item>" for item in items)
        )
    ),
}


@pytest.mark.parametrize("name", LISTS)
def test_an_unrecorded_list_that_is_too_short_is_stale_until_it_is_put_in_order(name):
    source, locale = (
        LISTS[name](["Maybe", "Yes", "No"]),
        Locale(name, text=LISTS[name](["Ja", "Nein"])),
    )
    assert locale.update(source) == {"stale": 2, "new": 1}
    assert locale.update(source) == {"stale": 2, "kept": 1}
    assert [finding.warnings for finding in locale.findings] == [[MAY_HAVE_SHIFTED]] * 2
    locale.text = LISTS[name](["Vielleicht", "Ja", "Nein"])
    assert locale.update(source) == {"kept": 3}


@pytest.mark.parametrize("name", LISTS)
def test_a_recorded_list_may_grow_at_its_end(name):
    locale = Locale(name, text=LISTS[name](["Ja", "Nein"]))
    assert locale.update(LISTS[name](["Yes", "No"])) == {"kept": 2}
    assert locale.update(LISTS[name](["Yes", "No", "Maybe"])) == {"kept": 2, "new": 1}

"""Records stay true while a project changes: keys come and go, folders move, other tools run."""

import json
import shutil
import stat
import subprocess
from functools import partial

import pytest

from dragoman.service.cli import translate
from dragoman.service.schema.requests import build_request
from tests.service.cli.test_kept_warnings import LONG
from tests.service.formats.test_record import SHAPES, title
from tests.support.file_command import contents, snapshot, write
from tests.support.formats import Locale

HEADER = 'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\n"\n'
ONE, ALL = "Delete this file now.", "Delete all files now."


@pytest.fixture
def cut_short(monkeypatch):
    """Whatever reaches the model gets the warning `length`. A glossary's term does not reach it."""
    monkeypatch.setattr(translate, "build_request", partial(build_request, max_new_tokens=1))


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


@pytest.mark.usefixtures("cut_short")
def test_a_failure_returns_with_its_key_and_under_another_spelling(run, tmp_path):
    statuses = []
    for source, to in ({"a": LONG}, "de"), ({}, "de"), ({"a": LONG}, "de"), ({"a": LONG}, "de-DE"):
        write(tmp_path, {"a.json": json.dumps(source | {"b": "door"})})
        statuses.append(run("--file", "a.json", "--output", "out", to=to)[0])
    assert statuses == [1, 0, 1, 1]


@pytest.mark.usefixtures("cut_short")
@pytest.mark.parametrize("name", ["a.md", "a.txt"])
def test_only_an_edit_of_its_passage_ends_a_document_s_failure(run, tmp_path, name):
    flags, output = ["--file", name, "--output", "out"], tmp_path / "out"
    write(tmp_path, {name: f"door\n\n{LONG}\n"})
    assert run(*flags)[0] == 1
    failed = output.read_text().splitlines()[-1]
    for text in f"\ufeffTür\n\n{failed}\n\n", f"Mine\n\nMore\n\n{failed}\n":
        output.write_text(text)
        assert [run(*flags, *more)[0] for more in ([], ["--check", "--report", "r.csv"])] == [1, 1]
        assert "may be incomplete" in (tmp_path / "r.csv").read_text()
    assert run(*flags, "--accept", "file")[0] == 0
    output.unlink()
    assert run(*flags)[0] == 1
    output.write_text("Tür\n\nMended.\n")
    assert [run(*flags, *more)[0] for more in (["--check", "--strict"], [])] == [0, 0]


@pytest.mark.parametrize(("saved", "count"), [("\ufeffTür\r\n\r\n", "1 changed"), ("", "1 new")])
def test_a_document_that_was_only_saved_or_is_empty_is_translated(run, tmp_path, saved, count):
    write(tmp_path, {"a.md": "door\n"})
    run("--file", "a.md")
    write(tmp_path, {"a.md": "gate\n", "a.de.md": saved})
    assert count in run("--file", "a.md")[1]
    assert (tmp_path / "a.de.md").read_text() == "Tor\n"


def test_a_warning_of_no_new_message_is_recorded_reported_and_accepted(run, tmp_path):
    flags = ["--file", "a.yml", "--output", "out", "--strict", "--report", "r.csv"]
    write(tmp_path, {"a.yml": "a: [door]\nb: gate\n", "out": "a: [ # Later.\n  ]\n"})
    for more in [], ["--check"], ["--accept", "b"]:
        assert run(*flags, *more)[0] == 1
        assert (tmp_path / "r.csv").read_text().count("only a comment") == 1
    assert "existing_kept" in (tmp_path / ".out.dragoman").read_text()
    assert [run(*flags, *more)[0] for more in (["--accept", "*"], [], ["--check"])] == [0, 0, 0]
    write(tmp_path, {"a.yml": "a: [gate]\nb: gate\n"})
    assert run(*flags)[0] == 1


FOLDER = {"i.md": "door", "p.md": "gate", "s.css": "1"}


@pytest.mark.parametrize(("new", "to"), [("guide", "de"), ("docs", "de-DE")])
def test_a_folder_is_known_again_under_another_name(run, tmp_path, new, to):
    write(tmp_path / "docs", FOLDER)
    run("--file", "docs", "--output", "out")
    (tmp_path / "docs").rename(tmp_path / new)
    write(tmp_path / new, {"s.css": "2"})
    (tmp_path / new / "p.md").unlink()
    flags = ["--file", new, "--output", "out"]
    assert [run(*flags, *more, to=to)[0] for more in (["--check"], [], ["--check"])] == [1, 0, 0]
    assert contents(tmp_path / "out") == {"i.md": "Tür", "s.css": "2"}


def test_a_later_release_renews_copies_and_reports_what_it_lacks(run, tmp_path):
    write(tmp_path / "1", FOLDER)
    write(tmp_path / "2", {"i.md": "door", "s.css": "2"})
    for release in "12":
        run("--file", release, "--output", "out")
    assert contents(tmp_path / "out") == {"i.md": "Tür", "p.md": "Tor", "s.css": "2"}
    flags = ["--file", "2", "--output", "out"]
    assert (run(*flags, "--check")[0], "p.md: stale" in run.errors) == (1, True)
    assert [run(*flags, *more)[0] for more in (["--accept", "p.md"], ["--check"])] == [0, 0]


def test_a_copy_with_other_line_ends_is_still_ours(run, tmp_path):
    write(tmp_path, {"docs/i.md": "door", "docs/s.css": "1\n"})
    run("--file", "docs")
    write(tmp_path, {"docs/s.css": "2\r\n", "docs.de/s.css": "1\r\n"})
    run("--file", "docs")
    assert (tmp_path / "docs.de/s.css").read_bytes() == b"2\r\n"


def test_the_last_page_is_removed(run, tmp_path):
    write(tmp_path, {"docs/i.md": "door", "docs/s.css": "1"})
    run("--file", "docs")
    (tmp_path / "docs/i.md").unlink()
    assert (run("--file", "docs")[0], contents(tmp_path / "docs.de")) == (0, {"s.css": "1"})
    assert run("--file", "docs", to="fr")[0] == 2


def test_another_target_s_output_is_no_source(run, tmp_path):
    write(tmp_path, {"docs/i.md": "door"})
    for target in "de", "fr":
        run("--file", "docs", "--output", f"docs/out/{target}", to=target)
    assert contents(tmp_path / "docs/out") == {"de/i.md": "Tür", "fr/i.md": "porte"}


@pytest.mark.parametrize("glob", ["sub/a.md", "s/sub/a.md", "./s/sub/*", "{}/s/sub/a.md"])
def test_a_file_is_excluded_by_any_of_its_paths(run, tmp_path, glob):
    write(tmp_path, {"s/a.md": "door", "s/sub/a.md": "door"})
    run("--file", "s", "--exclude", glob.format(tmp_path))
    assert contents(tmp_path / "s.de") == {"a.md": "Tür", "sub/a.md": "door"}


def test_what_is_private_stays_so(run, tmp_path):
    write(tmp_path, {"docs/p.md": "door", "docs/own/a.md": "gate"})
    for name, mode in ("p.md", 0o600), ("own", 0o700):
        (tmp_path / "docs" / name).chmod(mode)
    run("--file", "docs")
    paths = (tmp_path / "docs.de" / name for name in ("p.md", ".p.md.dragoman", "own"))
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o600, 0o600, 0o700]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--file a.json --output o.json --report o.json", "--report would overwrite"),
        ("--file a.json --report a.json", "--report would overwrite"),
        ("--file po", "would both become"),
        ("--file a.json --output loc/{lang}/a.json", "Nothing is written through this link"),
        ("--file i.md --check", "It is a link"),
    ],
)
def test_an_output_that_is_not_the_run_s_own_is_refused(run, tmp_path, flags, cause):
    write(tmp_path, {"a.json": "[]", "i.md": "door", "victim/a": "Mine", "loc/a": ""})
    write(tmp_path / "po", dict.fromkeys(["a.pot", "a.po"], template("door")))
    (tmp_path / "loc/de").symlink_to("../victim")
    (tmp_path / "i.de.md").symlink_to("victim/a")
    before = snapshot(tmp_path)
    assert run(*flags.split())[0] != 0
    assert (cause in run.errors, snapshot(tmp_path)) == (True, before)

"""A failure stays a failure from run to run, until it is mended, edited or accepted."""

import json

import pytest

from dragoman.service.formats.record import read_record
from tests.support.file_command import LONG, snapshot, write
from tests.support.formats import SHAPES

pytestmark = pytest.mark.usefixtures("cut_short")

TEMPLATES = SHAPES | {
    "a.pot": 'msgid "{}"\nmsgstr ""\n\nmsgid "{}"\nmsgstr ""\n',
    "a.md": "{}\n\n{}\n",
}


def flagged(tmp_path):
    rows = json.loads((tmp_path / "report.json").read_text())
    return [row["place"] for row in rows if "may be incomplete" in " ".join(row["warnings"])]


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_failure_fails_each_run_and_check_until_it_is_accepted(run, tmp_path, name):
    write(tmp_path, {name: TEMPLATES[name].format(LONG, "door")})
    key = {"a.pot": LONG, "a.md": "file"}.get(name, "a")
    flags = ["--file", name, "--output", "out", "--report", "report.json"]
    assert run(*flags)[0] == 1
    for more in ([], ["--check"], ["--accept", "b"]):
        assert (run(*flags, *more)[0], flagged(tmp_path)) == (1, [key])
        assert run.errors.count("may be incomplete") == 1
    before = (tmp_path / "out").read_bytes()
    for more in (["--accept", key], [], ["--check", "--strict"]):
        assert (run(*flags, *more)[0], flagged(tmp_path)) == (0, [])
    assert (tmp_path / "out").read_bytes() == before


@pytest.mark.parametrize(("name", "shape"), [("a.json", '["{}"]'), ("a.txt", "{}")])
@pytest.mark.parametrize("changed", ["source", "translation"])
def test_an_edit_or_a_good_translation_ends_a_failure(run, tmp_path, name, shape, changed):
    flags = ["--file", name, "--output", "out"]
    write(tmp_path, {name: shape.format(LONG)})
    assert run(*flags)[0] == 1
    write(tmp_path, {name if changed == "source" else "out": shape.format("door")})
    assert [run(*flags, *more)[0] for more in ([], ["--check", "--strict"])] == [0, 0]
    record = read_record((tmp_path / ".out.dragoman").read_bytes())
    assert [entry.warnings for entry in record["de"].values() if entry.warnings] == []


def test_only_what_stands_is_accepted_and_each_of_many_failures_is_kept(run, tmp_path):
    flags = ["--file", "a.json", "--report", "report.json"]
    write(tmp_path, {"a.json": json.dumps({"old": [LONG] * 25, "last": LONG})})
    assert run(*flags, "--accept", "*")[0] == 1
    assert (run(*flags, "--check")[0], len(flagged(tmp_path))) == (1, 26)
    assert (run(*flags, "--accept", "old")[0], flagged(tmp_path)) == (1, ["last"])
    assert run(*flags, "--accept", "a.de.json")[0] == 0
    write(tmp_path, {"a.json": json.dumps({"old": [LONG] * 25, "last": f"{LONG} fulo"})})
    assert (run(*flags)[0], flagged(tmp_path)) == (1, ["last"])


def test_other_warnings_stay_but_fail_only_a_strict_run(run, tmp_path):
    write(tmp_path, {"a.properties": "a={0,choice,0#1|1#2}"})
    for flags, status in ([], 0), ([], 0), (["--check"], 0), (["--strict"], 1):
        assert run("--file", "a.properties", *flags)[0] == status
        assert run.errors.count("a: The words within a choice were not translated") == 1
    assert run("--file", "a.properties", "--strict", "--check")[0] == 1
    assert run("--file", "a.properties", "--strict", "--accept", "a")[0] == 0


def test_a_stale_translation_is_accepted_until_its_source_changes(run, tmp_path):
    flags = ["--file", "a.json", "--output", "out"]
    write(tmp_path, {"a.json": '["{name}", "door"]', "out": '["Du", "Pforte"]'})
    run(*flags)
    write(tmp_path, {"a.json": '["{name}", "gate"]'})
    assert "2 stale" in run(*flags, "--check")[1]
    assert run(*flags, "--accept", "*") == (0, "0 new, 0 changed, 2 kept, 0 stale.")
    before = snapshot(tmp_path)
    assert [run(*flags, more)[0] for more in ("--check", "--force")] == [0, 0]
    assert snapshot(tmp_path) == before
    write(tmp_path, {"a.json": '["{user}", "gate"]'})
    assert "1 stale" in run(*flags, "--check")[1]


def test_a_failure_returns_with_its_key_and_under_another_spelling(run, tmp_path):
    statuses = []
    for source, to in ({"a": LONG}, "de"), ({}, "de"), ({"a": LONG}, "de"), ({"a": LONG}, "de-DE"):
        write(tmp_path, {"a.json": json.dumps(source | {"b": "door"})})
        statuses.append(run("--file", "a.json", "--output", "out", to=to)[0])
    assert statuses == [1, 0, 1, 1]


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

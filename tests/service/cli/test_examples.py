"""`dragoman translate` with approved translations."""

import json
from pathlib import Path

import pytest


def test_examples_come_from_each_targets_file(run, capsys):
    Path("de.tsv").write_text("Save it\tSichern\n")
    Path("fr.tsv").write_text("Save it\tGarder\n")
    assert run("Save it", "--examples", "{lang}.tsv", to="de,fr")[0] == 0
    assert capsys.readouterr().out == "de: Sichern\nfr: Garder\n"
    assert run("Save it", "--examples", "de.tsv", to="de,fr")[0] == 2


def test_too_many_examples_are_refused(run):
    Path("de.tsv").write_text("".join(f"a{n}\tb\n" for n in range(5001)))
    assert run("Save it", "--examples", "de.tsv")[0] == 2
    assert "5,001" in run.errors


def update(run, messages, *flags):
    Path("en.json").write_text(json.dumps(messages))
    run("--file", "en.json", "--output", "de.json", *flags)
    return json.loads(Path("de.json").read_text())


@pytest.mark.parametrize(("flags", "follows"), [([], True), (["--no-examples"], False)])
def test_a_locale_follows_what_people_wrote_in_it(run, flags, follows):
    Path("de.json").write_text('{"a": "Sichern"}')
    assert (update(run, {"a": "Save it", "b": "Save it"}, *flags)["b"] == "Sichern") == follows


def test_a_locale_follows_neither_stale_entries_nor_our_own(run):
    Path("de.json").write_text('{"a": "Sichern"}')
    Path("ours.tsv").write_text("Keep it\tBehalten\n")
    assert (
        update(run, {"a": "Save it", "b": "Keep it"}, "--examples", "ours.tsv")["b"] == "Behalten"
    )
    found = update(run, {"a": "Drop it", "b": "Keep it", "c": "Drop it", "d": "Keep it"})
    assert (found["a"], found["b"]) == ("Sichern", "Behalten")
    assert not {found["c"], found["d"]} & {"Sichern", "Behalten"}

"""`dragoman translate` with approved translations."""

from pathlib import Path

import pytest

from tests.support.server import PAIR, dragoman


def test_examples_come_from_each_targets_file(run, capsys):
    Path("de.tsv").write_text("Save it\tSichern\n")
    Path("fr.tsv").write_text("Save it\tGarder\n")
    assert run("Save it", "--examples", "{lang}.tsv", to="de,fr")[0] == 0
    assert capsys.readouterr().out == "de: Sichern\nfr: Garder\n"
    assert run("Save it", "--examples", "de.tsv", to="de,fr")[0] == 2


def test_what_a_file_cannot_give_is_told(run):
    Path("de.tsv").write_text("Save it\tSichern\nKeep it\tBehalten\nDrop it\n")
    assert run("Save it", "--examples", "de.tsv")[0] == 0
    assert "de.tsv: skipped 1 for de: one column only." in run.errors


def test_a_server_takes_more_examples_than_fit_a_request_only_as_a_memory(stored, tmp_path):
    (file := tmp_path / "de.tsv").write_text("".join(f"a{n}\tb{n}\n" for n in range(5001)))
    command = "translate", "a5000", "--to=de", "--server", stored.url, "--api-key=docs-key"
    status, _, errors = dragoman(*command, "--examples", file)
    assert (status, "5,001" in errors) == (2, True)
    form = {"data": PAIR, "files": {"file": ("de.tsv", file.read_bytes())}}
    own = stored.client.post("/v1/translation-memories", **form).json()["id"]
    assert dragoman(*command, "--translation-memory-id", own)[1] == "b5000\n"


@pytest.mark.slow
def test_without_a_server_a_file_may_have_any_number(folders, tmp_path):
    (file := tmp_path / "de.tsv").write_text("".join(f"a{n}\tb{n}\n" for n in range(25_000)))
    flags = "--from=en", "--to=de", "--model", folders["marian"], "--examples", file
    assert dragoman("translate", "a7", *flags)[1] == "b7\n"

"""`dragoman translate --file` from one run to the next, and what it reports."""

import base64
import csv
import json

import pytest

from dragoman.service.cli.files import ReviewReport
from dragoman.service.schema.results import ReviewItem
from tests.support.file_command import snapshot, write


def test_a_locale_s_life(run, tmp_path):
    flags = ["--file", "en.json", "--output", "{lang}.json", "--exclude", "id"]
    write(tmp_path, {"en.json": '{"a": "door", "b": "door", "id": "door"}'})
    assert run(*flags, "--check")[0] == 1
    assert run(*flags, to="de,fr") == (0, "4 new, 0 changed, 0 kept, 0 stale.")
    assert (tmp_path / "fr.json").read_text() == '{"a": "porte", "b": "porte", "id": "door"}'
    before = snapshot(tmp_path)
    assert run(*flags) == (0, "0 new, 0 changed, 2 kept, 0 stale.")
    assert run(*flags, "--check", url="unused.invalid")[0] == 0
    assert snapshot(tmp_path) == before

    write(tmp_path, {"de.json": '{"a": "Pforte", "b": "Tür"}'})
    write(tmp_path, {"en.json": '{"a": "gate", "b": "gate"}'})
    before = snapshot(tmp_path)
    assert run(*flags, "--check") == (1, "0 new, 1 changed, 0 kept, 1 stale. Nothing was written.")
    assert snapshot(tmp_path) == before
    assert run(*flags, "--force") == (0, "0 new, 1 changed, 0 kept, 1 stale.")
    assert "de.json: stale: a: The source has changed" in run.errors
    assert (tmp_path / "de.json").read_text() == '{"a": "Pforte", "b": "Tor"}'


@pytest.mark.parametrize("source", ["auto", "AUTO", " Auto", ""])
def test_each_spelling_of_auto_serves_a_glossary_and_a_check(run, tmp_path, source):
    flags = ["--from", source, "--file", "en.json", "--output", "de.json"]
    write(tmp_path, {"en.json": '{"a": "door"}'})
    assert run(*flags) == (0, "1 new, 0 changed, 0 kept, 0 stale.")
    assert (tmp_path / "de.json").read_text() == '{"a": "Tür"}'
    assert run(*flags, "--check") == (0, "0 new, 0 changed, 1 kept, 0 stale. Nothing was written.")


def test_the_report_has_the_worst_first(run, tmp_path):
    source = {"a": "Baba dibo.", "b": "Kelo mura sito.", "c": "{x}", "d": "door"}
    write(tmp_path, {"en.json": json.dumps(source), "en.de.json": '{"c": "{y}"}', "my.json": "{}"})
    run("--file", "en.json", "--report", "report.json")
    stale, *ours = json.loads((tmp_path / "report.json").read_text())
    assert [stale[name] for name in ("file", "place", "state")] == ["en.de.json", "c", "stale"]
    written = json.loads((tmp_path / "en.de.json").read_text())
    assert {row["place"]: (row["source"], row["translation"]) for row in ours} == {
        key: (source[key], written[key]) for key in "abd"
    }
    ranks = [(not row["warnings"], row["score"]) for row in ours[:2]]
    assert (ranks, max(score for _, score in ranks) < 0) == (sorted(ranks), True)
    assert "no report" in run("--file", "en.json", "--report", "my.json")[1]


@pytest.mark.parametrize("text", ["=1+1", "+a", "-a", "@a", "\t=a", " =a", "a;=b", "a\n@b", "＝a"])
def test_no_cell_can_act_as_a_formula(tmp_path, text):
    report = ReviewReport(tmp_path / "report.csv")
    item = ReviewItem(where=text, source=text, translation=text, state="kept", warnings=[text])
    report.add(tmp_path, [item.model_copy(update={"score": -0.5})])
    report.write()
    for delimiter in ",;\t":
        with (tmp_path / "report.csv").open(encoding="utf-8-sig", newline="") as file:
            cells = [cell for row in csv.reader(file, delimiter=delimiter) for cell in row]
        assert {c for c in cells if c.strip().startswith(tuple("=+-@＝"))} <= {"-0.5"}


def test_the_route_reports_progress_within_a_file(server):
    files = {"file": ("a.json", json.dumps([f"Baba dibo {n}." for n in range(600)]))}
    fields = {"source": "en", "target": "de", "max_new_tokens": "8"}
    response = server.client.post("/v1/translate/file/stream", files=files, data=fields)
    *progress, reply = (
        json.loads(line[6:]) for line in response.text.split("\n") if "data: " in line
    )
    done = [event["sentences_done"] for event in progress]
    assert (done[0], done, progress[0]["sentences"]) == (0, sorted(done), 600)
    assert (
        len(json.loads(base64.urlsafe_b64decode(reply["content"]))) == reply["counts"]["new"] == 600
    )
    refused = server.client.post(
        "/v1/translate/file/stream", files={"file": ("a.json", "{")}, data=fields
    )
    assert refused.status_code == 400


def test_a_key_is_printed_with_its_joiners_but_without_controls(run, tmp_path):
    write(tmp_path, {"a.json": json.dumps({"a\u200cb\x1b[2J": "door"})})
    assert run("--file", "a.json", "--check")[0] == 1
    assert run.errors.splitlines()[0] == "a.de.json: new: a\u200cb\\x1b[2J: Not translated yet."

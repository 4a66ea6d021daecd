"""`dragoman translate --file`: which files are sources, and where their translations may go."""

import json
from pathlib import Path

import pytest

from dragoman.service.cli.planning import plan
from dragoman.service.library import Options
from tests.support.file_command import contents, snapshot, write
from tests.support.server import dragoman


def test_data_and_other_targets_within_a_folder_are_no_sources(run, tmp_path):
    write(tmp_path / "docs", dict.fromkeys(["a.txt", "robots.txt", "data/b.txt"], "door"))
    for target in ("de", "fr"):
        run("--file", "docs", "--output", "docs/{lang}", "--exclude", "data/*", to=target)
    written = {p.name: p.read_text() for p in (tmp_path / "docs/fr").rglob("*.txt")}
    assert written == {"a.txt": "porte", "robots.txt": "door", "b.txt": "door"}
    assert not (tmp_path / "docs/fr/de").exists()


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


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ("--file a.json --output o.json --report o.json", 2, "--report would overwrite"),
        ("--file a.json --report a.json", 2, "--report would overwrite"),
        ("--file po", 2, "would both become"),
        ("--file a.json --output loc/{lang}/a.json", 1, "Nothing is written through this link"),
        ("--file i.md --check", 1, "It is a link"),
    ],
)
def test_an_output_that_is_not_the_run_s_own_is_refused(run, tmp_path, flags, status, cause):
    write(tmp_path, {"a.json": "[]", "i.md": "door", "victim/a": "Mine", "loc/a": ""})
    write(tmp_path / "po", dict.fromkeys(["a.pot", "a.po"], 'msgid "door"\nmsgstr ""\n'))
    (tmp_path / "loc/de").symlink_to("../victim")
    (tmp_path / "i.de.md").symlink_to("victim/a")
    before = snapshot(tmp_path)
    assert run(*flags.split())[0] == status
    assert (cause in run.errors, snapshot(tmp_path)) == (True, before)


@pytest.mark.parametrize("link", ["docs.de", "docs.de/pages", "docs.de/styles"])
def test_a_linked_folder_is_written_to_only_if_the_user_names_it(run, tmp_path, link):
    write(tmp_path, {"docs/pages/a.txt": "door", "docs/styles/a.css": "1", "victim/b": "Mine"})
    (tmp_path / link).parent.mkdir(exist_ok=True)
    (tmp_path / link).symlink_to(tmp_path / "victim")
    status, message = run("--file", "docs")
    assert (status, f"{link}: Nothing is written through this link" in message) == (1, True)
    assert contents(tmp_path / "victim") == {"b": "Mine"}
    assert run("--file", "docs", "--output", link)[0] == 0
    assert (tmp_path / "victim/pages/a.txt").read_text() == "Tür"


def test_a_folder_s_secrets_stay_out_and_are_named(run, tmp_path):
    hidden = dict.fromkeys([".env", "~$a.docx", "deep/.draft.md", ".git/config"], "secret")
    write(tmp_path / "docs", {"i.md": "door", "a.css": "1"} | hidden)
    write(tmp_path, {"secret.key": "secret", "outer/n.txt": "secret"})
    links = {
        "logo.png": "../secret.key",
        "n.txt": "../outer/n.txt",
        "outer": "../outer",
        "env.txt": ".env",
        "config": ".git/config",
        "loop": "loop",
        "again": ".",
    }
    for name, target in (links | {"b.css": "a.css", "j.md": "i.md"}).items():
        (tmp_path / "docs" / name).symlink_to(target)
    assert run("--file", "docs")[0] == 0
    expected = {"i.md": "Tür", "j.md": "Tür", "a.css": "1", "b.css": "1"}
    assert contents(tmp_path / "docs.de") == expected
    named = {line.split(": ")[0] for line in run.errors.splitlines() if ": left out: " in line}
    assert named == {f"docs/{name.removesuffix('/config')}" for name in [*hidden, *links]}
    assert "a.css: copied" in run.errors


@pytest.fixture
def flutter_app(tmp_path, monkeypatch):
    """Flutter builds no app that has a regional bundle without one for its bare language."""
    monkeypatch.chdir(tmp_path)
    Path("l10n").mkdir()
    Path("l10n/app_en.arb").write_text('{"@@locale": "en", "name": "{name}"}')


def planned(source, targets, output=None):
    options = [Options(target=target) for target in targets.split(",")]
    tasks = plan(Path(source), output and Path(output), options).tasks
    return [f"{task.options.target} {task.destination.name}" for task in tasks]


@pytest.mark.parametrize("source", ["l10n", "l10n/app_en.arb"])
@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        ("fr-CA", ["fr-CA app_fr_CA.arb", "fr app_fr.arb"]),
        ("zh-Hant", ["zh-Hant app_zh_Hant.arb", "zh app_zh.arb"]),
        ("pt-BR,pt-PT", ["pt-BR app_pt_BR.arb", "pt-PT app_pt_PT.arb", "pt app_pt.arb"]),
        ("fr-CA,fr", ["fr-CA app_fr_CA.arb", "fr app_fr.arb"]),
        ("en-GB", ["en-GB app_en_GB.arb"]),
    ],
)
@pytest.mark.usefixtures("flutter_app")
def test_a_regional_bundle_brings_its_fallback(source, targets, expected):
    assert planned(source, targets) == expected


@pytest.mark.usefixtures("flutter_app")
def test_a_persons_fallback_and_a_name_of_the_users_own_are_left_alone():
    assert planned("l10n/app_en.arb", "fr-CA", "quebec.arb") == ["fr-CA quebec.arb"]
    Path("l10n/app_fr.arb").write_text("{}")
    assert planned("l10n", "fr-CA") == ["fr-CA app_fr_CA.arb"]


@pytest.mark.usefixtures("flutter_app")
def test_our_fallback_names_its_own_locale_and_is_kept_current(server):
    command = ["translate", "--from", "en", "--to", "fr-CA", "--file", "l10n"]
    status, _, errors = dragoman(*command, "--server", server.url)
    assert status == 0, errors
    assert json.loads(Path("l10n/app_fr.arb").read_text()) == {"@@locale": "fr", "name": "{name}"}
    assert planned("l10n", "fr-CA") == ["fr-CA app_fr_CA.arb", "fr app_fr.arb"]

"""Flutter builds no app that has a regional bundle without one for its bare language."""

import json
from pathlib import Path

import pytest

from dragoman.service.cli.planning import plan
from dragoman.service.schema.requests import Options
from tests.support.server import dragoman


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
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
def test_a_regional_bundle_brings_its_fallback(source, targets, expected):
    assert planned(source, targets) == expected


def test_a_persons_fallback_and_a_name_of_the_users_own_are_left_alone():
    assert planned("l10n/app_en.arb", "fr-CA", "quebec.arb") == ["fr-CA quebec.arb"]
    Path("l10n/app_fr.arb").write_text("{}")
    assert planned("l10n", "fr-CA") == ["fr-CA app_fr_CA.arb"]


def test_our_fallback_names_its_own_locale_and_is_kept_current(server):
    command = ["translate", "--from", "en", "--to", "fr-CA", "--file", "l10n"]
    status, _, errors = dragoman(*command, "--server", server.url)
    assert status == 0, errors
    assert json.loads(Path("l10n/app_fr.arb").read_text()) == {"@@locale": "fr", "name": "{name}"}
    assert planned("l10n", "fr-CA") == ["fr-CA app_fr_CA.arb", "fr app_fr.arb"]

"""The name under which a model is served, and which of its tags a language gets."""

import pytest

from dragoman.model.checkpoint import Frame, Task
from dragoman.service.registry.model_files import ModelSettings
from dragoman.service.registry.served import Tasks


def test_a_model_behind_a_link_is_named_by_the_link(tmp_path, monkeypatch):
    (tmp_path / "v1").mkdir()
    (tmp_path / "current").symlink_to("v1")
    monkeypatch.chdir(tmp_path / "v1")
    locations = ["../current", f"{tmp_path}/current/", ".", "../current;name=mine"]
    names = [ModelSettings.parse(location).served_name for location in locations]
    assert names == ["current", "current", "v1", "mine"]


@pytest.mark.parametrize("tags", [["mol", "ron"], ["ron", "mol"]])
def test_a_language_s_own_tag_comes_before_an_alias(tags):
    tasks = [Task(target=tag, sources={"eng": Frame()}, search=None, opening=()) for tag in tags]
    assert Tasks(tasks).find("en", "ro")[0].target == "ron"

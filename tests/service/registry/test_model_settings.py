"""The name under which a value of `--model` is served."""

from dragoman.service.registry.model_settings import ModelSettings


def test_a_model_behind_a_link_is_named_by_the_link(tmp_path, monkeypatch):
    (tmp_path / "v1").mkdir()
    (tmp_path / "current").symlink_to("v1")
    monkeypatch.chdir(tmp_path / "v1")
    locations = ["../current", f"{tmp_path}/current/", ".", "../current;name=mine"]
    names = [ModelSettings.parse(location).served_name for location in locations]
    assert names == ["current", "current", "v1", "mine"]

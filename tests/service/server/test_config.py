"""`--config` gives what flags and variables leave open."""

import pytest
from pydantic_settings import SettingsError

from dragoman.service.server.config import read_settings


@pytest.fixture
def config(tmp_path):
    return tmp_path / "dragoman.toml"


def test_flags_win_over_variables_and_those_over_the_file(config, monkeypatch):
    config.write_text(
        'model = "m;pairs=en:de,de:en"\nport = 1\nmax-beams = 40\nmax_texts = 2\nworkers = 2\n'
        "access-log = false"
    )
    variables = {"CONFIG": str(config), "MAX_TEXTS": "3", "WORKERS": "3", "MODEL": ""}
    for name, value in (variables | {"PORT": "tcp://10.0.0.1:80"}).items():
        monkeypatch.setenv(f"DRAGOMAN_{name}", value)
    found = read_settings({"workers": 4, "beam_size": 32})
    assert (found.model, found.port, found.access_log) == (["m;pairs=en:de,de:en"], 1, False)
    assert (found.max_beams, found.max_texts, found.workers) == (40, 3, 4)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"prot = 1", "'prot' is not a setting; did you mean port?"),
        (b"[zzz]\nport = 1", "'zzz' is not a setting; see serve --help."),
        (b"port = 70000", "port: Input should be less than or equal to 65535."),
        (b"port = true", "port is not a switch."),
        (b"max-beams = 1\nmax_beams = 2", "max_beams is given twice."),
        (b"api-key = secret", "is not valid TOML: Invalid value (at line 1, column 11)."),
        (b"\xff", "is not UTF-8."),
    ],
)
def test_a_mistake_is_named_with_its_file(config, content, cause):
    config.write_bytes(content)
    with pytest.raises(SettingsError) as raised:
        read_settings({"config": config})
    assert str(raised.value).removeprefix(str(config)).lstrip(": ") == cause

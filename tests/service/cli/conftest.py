import io
import sys
from contextlib import redirect_stderr
from functools import partial

import pytest

from dragoman.service.cli import translate
from dragoman.service.cli.main import main
from dragoman.service.schema.requests import build_request


@pytest.fixture
def run(server, tmp_path, monkeypatch):
    """Runs `dragoman translate` in `tmp_path`, and gives the exit status and the last line.

    The glossary makes the translations known.
    """
    monkeypatch.chdir(tmp_path)
    (tmp_path / "terms.csv").write_text("en,de,fr\ndoor,Tür,porte\ngate,Tor,portail\n")

    def run(*flags, to="de", url=server.url):
        common = ["translate", "--from", "en", "--to", to, "--glossary", "terms.csv"]
        monkeypatch.setattr(sys, "argv", ["dragoman", *common, "--server", url, *flags])
        with redirect_stderr(io.StringIO()) as errors, pytest.raises(SystemExit) as ending:
            main()
        run.errors = errors.getvalue()
        return ending.value.code or 0, run.errors.rstrip("\n").rpartition("\n")[2]

    return run


@pytest.fixture
def cut_short(monkeypatch):
    """Whatever reaches the model gets the warning `length`. A glossary's term does not reach it."""
    monkeypatch.setattr(translate, "build_request", partial(build_request, max_new_tokens=1))

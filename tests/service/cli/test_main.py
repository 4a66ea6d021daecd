"""What all commands have in common: the version, and how a mistake is told."""

import logging
import shutil
import tomllib
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

from dragoman.service.cli.common import printable
from dragoman.service.cli.remote import RemoteTranslator
from tests.support.server import dragoman, free_port


def test_version():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    assert dragoman("--version") == (0, f"dragoman {project['version']}\n", "")


@pytest.mark.parametrize(
    ("arguments", "expected_status", "cause"),
    [
        ("translate hi", 2, "Missing option '--to'"),
        ("translate --to es hi --server {url}", 1, "en to es is not served"),
        ("translate --to de hi --server {url}/wrong", 1, "no such route"),
        ("translate --to de hi --server 127.0.0.1:{free}", 1, "is the server running?"),
        ("translate --to de hi --server {url} --firefox-url .", 2, "--firefox-url is the server's"),
        ("translate --to de hi --model ./no/such/folder", 1, "There is no folder"),
        ("translate --to de hi --model nobody/nothing --offline", 1, "--offline forbids"),
        ("serve --model {model} --port {port}", 1, "Address already in use"),
        ("serve --model {model} --port {free} --device tpu", 1, "no device"),
        ("serve --model {model} --port {free} --device cpu --kernels mmx", 1, "portable"),
        ("serve --model {model} --threads 0", 2, "threads"),
        ("serve --model {model} --rate-limit fast", 1, "600/minute"),
        ("serve --model {model} --api-key-file no-such-file", 1, "no-such-file: No such file"),
        ("bench --server {url} --to de --file no-such-file", 1, "no-such-file: No such file"),
    ],
)
def test_a_mistake_gets_one_line(server, folders, arguments, expected_status, cause):
    names = {"url": server.url, "port": server.port, "free": free_port(), "model": folders["t5"]}
    status, output, errors = dragoman(*arguments.format(**names).split())
    assert (status, output, errors.count("\n")) == (expected_status, "", 1), errors
    assert cause in errors


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_weights_that_are_not_finite_get_one_line(folders, tmp_path, value):
    folder = shutil.copytree(folders["t5"], tmp_path / "t5")
    tensors = load_file(folder / "model.safetensors")
    tensors["encoder.final_layer_norm.weight"][3] = value
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    status, output, errors = dragoman("translate", "--to", "de", "Baba.", "--model", folder)
    assert (status, output, errors.count("\n"), "finite" in errors) == (1, "", 1, True), errors


def test_downloads_and_the_log_s_warnings_are_shown(run, monkeypatch):
    log, start = logging.getLogger("dragoman.service.registry.any"), RemoteTranslator.start

    async def start_and_log(translator):
        log.info("Downloading %s.", "en-de")
        log.info("Loaded en-de.")
        log.warning("No room.")
        await start(translator)

    monkeypatch.setattr(RemoteTranslator, "start", start_and_log)
    run("door")
    assert run.errors == "Downloading en-de.\nNo room.\n"


@given(st.text())
def test_printable_text_is_one_line_without_controls(text):
    shown = printable(text)
    assert len(f"{shown}.".splitlines()) == 1
    assert "Cc" not in map(unicodedata.category, shown)
    assert shown == text or not text.isprintable()

"""The command line and the Python interface, as a user meets them."""

import json
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from dragoman.service.library import Delta, ModelError, Options, TranslationError, Translator
from dragoman.service.settings import Settings
from tests.support.checkpoints import sentences
from tests.support.server import dragoman, free_port

TEXT = " ".join(sentences(2, seed=5))


def expected(server, text=TEXT, **fields):
    return server.translate(text, **fields)["translations"][0]["text"]


@pytest.mark.parametrize("stream", [[], ["--stream"]])
@pytest.mark.parametrize("remote", [False, True])
def test_translate(server, folders, remote, stream):
    german, french = (expected(server, target=tag, format="raw") for tag in ("de", "fr"))
    where = ["--server", server.url] if remote else ["--model", folders["t5"], "--device", "cpu"]
    status, output, _ = dragoman(
        "translate", "--to", "de,fr", TEXT, "--format", "raw", *where, *stream
    )
    assert (status, output) == (0, f"de: {german}\nfr: {french}\n")


def test_translate_reads_standard_input(server):
    text = f"{TEXT}\r\n\r\n{TEXT}\r\n"
    ran = dragoman("translate", "--to", "de", "--server", server.url, stdin=text.encode("utf-16"))
    assert ran[:2] == (0, expected(server, text))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("translate hi", "Missing option '--to'"),
        ("translate --to es hi --server {url}", "en to es is not served"),
        ("translate --to de hi --server {url}/wrong", "no such route"),
        ("translate --to de hi --server 127.0.0.1:{free}", "is the server running?"),
        ("translate --to de hi --model ./no/such/folder", "There is no folder"),
        ("translate --to de hi --model nobody/nothing --offline", "--offline forbids"),
        ("serve --model {model} --port {port}", "Address already in use"),
        ("serve --model {model} --port {free} --device tpu", "no device"),
        ("serve --model {model} --port {free} --device cpu --kernels mmx", "portable"),
        ("serve --threads 0", "threads"),
        ("serve --rate-limit fast", "600/minute"),
        ("serve --api-key-file no-such-file", "no-such-file: No such file"),
        ("bench --server {url} --to de --file no-such-file", "no-such-file: No such file"),
    ],
)
def test_a_mistake_gets_one_line(server, folders, arguments, cause):
    names = {"url": server.url, "port": server.port, "free": free_port(), "model": folders["t5"]}
    status, output, errors = dragoman(*arguments.format(**names).split())
    assert (status != 0, output, errors.count("\n")) == (True, "", 1), errors
    assert cause in errors


@pytest.mark.parametrize("load", ["--concurrency 4", "--rate 200 --no-stream"])
def test_bench(server, tmp_path, load):
    file = tmp_path / "lines.txt"
    file.write_text("\r\n\r\n".join(sentences(20, seed=len(load) + 300)), "utf-8-sig")
    command = ["bench", "--server", server.url, "--file", file, "--to", "de", *load.split()]
    command += ["--format", "raw"]
    status, output, errors = dragoman(*command, "--json")
    summary = json.loads(output)
    assert (status, errors, summary["requests"], summary["errors"]) == (0, "", 20, {})
    assert (
        0
        < summary["first_token_ms"]["p50"]
        < summary["total_ms"]["p50"]
        <= summary["total_ms"]["p99"]
    )
    _, table, errors = dragoman(*command)
    assert "p95" in table
    assert "had seen this text" in errors


def test_version():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    assert dragoman("--version") == (0, f"dragoman {project['version']}\n", "")


def test_variables_are_settings(monkeypatch):
    monkeypatch.setenv("DRAGOMAN_API_KEY", "one, two")
    monkeypatch.setenv("DRAGOMAN_MAX_BEAMS", "5")
    monkeypatch.setenv("DRAGOMAN_PORT", "tcp://10.0.0.1:80")
    settings = Settings()
    assert (settings.api_key, settings.max_beams, settings.port) == (["one", "two"], 5, 8000)
    assert Settings(max_beams=6).max_beams == 6


def test_the_python_interface(server, folders):
    options = Options(target="de")
    with Translator(folders["t5"], device="cpu") as translator, ThreadPoolExecutor(4) as threads:
        replies = threads.map(lambda _: translator.translate([TEXT], options), range(8))
        assert {reply.translations[0].text for reply in replies} == {expected(server)}
        *deltas, reply = translator.stream(TEXT, options)
        assert all(isinstance(delta, Delta) for delta in deltas)
        assert "".join(delta.text for delta in deltas) == reply.translations[0].text
        with pytest.raises(TranslationError, match="not served"):
            translator.translate(TEXT, Options(target="es"))
    with pytest.raises(TranslationError, match="closed"):
        translator.translate(TEXT, options)
    with pytest.raises(ModelError, match="no folder"):
        Translator("./no/such/folder")

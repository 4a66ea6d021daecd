"""`dragoman translate` with a text."""

import io
import sys

import pytest

from tests.support.checkpoints import sentences
from tests.support.file_command import LONG
from tests.support.server import dragoman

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


def test_standard_output_is_utf_8_in_any_locale(run, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(output := io.BytesIO(), encoding="ascii"))
    assert (run("door")[0], output.getvalue()) == (0, "Tür\n".encode())


@pytest.mark.usefixtures("cut_short")
def test_a_text_with_a_warning_fails_a_strict_run(run):
    cases = [LONG], [LONG, "--strict"], ["door", "--strict"]
    assert [run(*flags)[0] for flags in cases] == [0, 1, 0]

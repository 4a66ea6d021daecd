"""`dragoman eval`, judged by the `sacrebleu` command."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support.checkpoints import sentences
from tests.support.command import run_command
from tests.support.firefox import Mirror
from tests.support.sacrebleu import rounded, sacrebleu, write_lines
from tests.support.server import COMMAND, LiveServer, free_port
from tests.support.stored_models import model_bytes, vocabulary

SOURCES = sentences(40, seed=3)
LOCAL = ["--device", "cpu", "--threads", 1]


def texts_of(reply):
    return [translation["text"] for translation in reply["translations"]]


@pytest.fixture
def evaluate(tmp_path):
    """Runs the command in this process, and returns its status, output and errors."""

    def run(*flags, sources=SOURCES, expected=SOURCES):
        files = ["--source", write_lines(tmp_path / "source", sources)]
        files += ["--reference", write_lines(tmp_path / "reference", expected)]
        return run_command("eval", *files, "--from", "en", "--to", "de", *flags)

    return run


def test_models_get_the_scores_of_the_sacrebleu_command(evaluate, server, folders, tmp_path):
    own = texts_of(server.translate(SOURCES))
    expected = [text if index % 3 else SOURCES[index] for index, text in enumerate(own)]
    models = ["--model", f"{folders['t5']};name=old", "--model", folders["marian"]]
    status, output, errors = evaluate(*models, *LOCAL, "--json", expected=expected)
    assert status == 0, errors
    assert "old: 40 of 40 lines" in errors
    card = json.loads(output)
    first, second = card["systems"]
    assert (first["name"], second["name"]) == ("old", str(folders["marian"]))
    assert first["translations"] == own != second["translations"]
    assert (first["chrf_significant"], second["chrf_significant"]) == (None, True)

    outputs = [
        write_lines(tmp_path / str(n), s["translations"]) for n, s in enumerate(card["systems"])
    ]
    names = ("bleu", "chrf")
    assert sacrebleu(tmp_path / "reference", "-i", *outputs, "-m", *names) == (
        [rounded(s[name], s[f"{name}_margin"]) for s in (first, second) for name in names],
        [round(second[f"{name}_p_value"], 4) for name in names],
    )
    assert 10 < first["bleu"] < 100


@pytest.mark.slow
def test_a_server_with_a_key_and_small_limits_answers_every_line(evaluate, server, folders):
    sources = sentences(70, seed=4)
    sources[3], sources[5] = "", f"{sources[5]}\u2028{sources[6]}"
    own = texts_of(server.translate(sources))
    limits = ["--max-texts", 20, "--rate-limit", "3/second", "--api-key", "secret"]
    with LiveServer(folders["t5"], *LOCAL, *limits) as small:
        assert "key" in evaluate("--server", small.url)[2]
        flags = ["--server", small.url, "--api-key", "secret", "--json"]
        status, output, errors = evaluate(*flags, sources=sources, expected=own)
    assert status == 0, errors
    card = json.loads(output)
    [system] = card["systems"]
    assert (card["lines"], system["name"], system["chrf"]) == (69, "t5", 100)
    assert system["translations"] == own


@pytest.mark.parametrize(
    ("flags", "lines", "expected_status", "cause"),
    [
        ("--server {url}", {"expected": SOURCES[1:]}, 1, "has 40 lines and {reference} has 39;"),
        ("--server {url}", {"sources": []}, 1, "source holds no text"),
        ("--server {url}", {"expected": [" "] * 40}, 1, "reference holds no text"),
        ("--server {url} --source nothing\x1b", {}, 1, "nothing\\x1b: No such file"),
        ("--server {url} --to es", {}, 1, "en to es is not served"),
        ("--server {url} --to en", {}, 2, "no model would run"),
        ("--server {url} --to de,fr", {}, 1, "not a language tag"),
        ("--server {url} --threads 1", {}, 2, "--threads is the server's choice"),
        ("--server {url} --model t5 --model typo", {}, 1, "'typo' is not loaded"),
        ("--server {url} --server 127.0.0.1:{free}", {}, 1, "is the server running?"),
        ("--server {url} --format raw", {"sources": ["Hi."] * 39 + ["a " * 9999]}, 1, "Line 40: "),
    ],
)
def test_a_mistake_gets_one_line(evaluate, server, tmp_path, flags, lines, expected_status, cause):
    names = {"url": server.url, "free": free_port(), "reference": tmp_path / "reference"}
    status, output, errors = evaluate(*flags.format(**names).split(), **lines)
    assert (status, output, errors.count("\n")) == (expected_status, "", 1), errors
    assert cause.format(**names) in errors


def test_a_server_is_named_after_its_model_whatever_the_first_line(evaluate, server):
    lines = ["", "1984", *SOURCES[:2]]
    _, output, _ = evaluate("--server", server.url, "--json", sources=lines, expected=lines)
    [system] = json.loads(output)["systems"]
    assert (system["name"], system["translations"][:2]) == ("t5", ["", "1984"])


def test_without_sacrebleu_it_says_so_in_one_line():
    script = """if True:
        import sys
        from dragoman.service.cli.main import main
        class Missing:
            def find_spec(name, path, target=None):
                if name == "sacrebleu":
                    raise ModuleNotFoundError(name=name)
        sys.meta_path.insert(0, Missing)
        main()
    """
    arguments = ["eval", "--source=a", "--reference=b", "--from=en", "--to=de", "--model=./none"]
    ran = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert (ran.returncode, ran.stderr.count("\n")) == (1, 1)
    assert ran.stderr.startswith("dragoman: This needs sacrebleu, which is not installed.")


@pytest.mark.slow
def test_firefoxs_models_are_a_system_beside_a_model_but_never_in_its_name(folders, tmp_path):
    def run(*flags):
        arguments = ["--source", file, "--reference", file, "--from", "en", *LOCAL, *flags]
        command = [*COMMAND, "eval", "--json", *map(str, arguments)]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)

    file, mine = write_lines(tmp_path / "text", SOURCES[:2]), f"{folders['t5']};name=mine"
    with Mirror() as mirror:
        for pair in ("en-de", "en-it"):
            mirror.add(pair, model_bytes(0), [vocabulary()])
        variables = {
            "HF_HOME": str(tmp_path),
            "DRAGOMAN_FIREFOX_URL": mirror.url,
            "DRAGOMAN_LANGUAGES": "all",
        }
        both = run("--to", "de", "--model", mine, "--languages", "all")
        assert [s["name"] for s in json.loads(both.stdout)["systems"]] == ["firefox/en-de", "mine"]
        assert "mine: en to it is not served" in run("--to", "it", "--model", mine).stderr
        assert json.loads(run("--to", "it").stdout)["systems"][0]["name"] == "firefox/en-it"


@pytest.mark.slow
def test_a_terminal_gets_a_bar(folders, tmp_path):
    file = write_lines(tmp_path / "text", SOURCES)
    flags = ["--source", file, "--reference", file, "--from", "en", "--to", "de", *LOCAL]
    command = [*COMMAND, "eval", *map(str, flags), "--model", f"{folders['t5']};name=[/red]"]
    screen, terminal = pty.openpty()
    variables = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=terminal, env=variables
    ) as run:
        os.close(terminal)
        shown = b""
        with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as reader:
            while chunk := reader.read(4096):  # Linux ends a terminal's output with an error.
                shown += chunk
    assert run.returncode == 0
    assert b"[/red]" in shown
    assert b"40/40" in shown


@pytest.mark.parametrize(
    ("lines", "doubt"),
    [
        (["Eins.", "", "Drei."], "Line 2 is blank in only one of"),
        (["Eins.", "Zwei.", ""], "Line 3 is blank in only one of"),
    ],
)
def test_a_blank_line_in_only_one_file_is_warned_of(evaluate, server, lines, doubt):
    status, _, errors = evaluate("--server", server.url, sources=SOURCES[:3], expected=lines)
    assert status == 0
    assert doubt in errors

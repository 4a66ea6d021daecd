"""`dragoman translate --lines`."""

import asyncio
import fcntl
import os
import pty
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from dragoman.service.cli import corpus, translate
from dragoman.service.errors import TranslationError
from dragoman.service.schema.results import Notice, Translation
from tests.support.checkpoints import sentences
from tests.support.command import run_command
from tests.support.server import COMMAND, dragoman, wait_until

FLAGS = ["translate", "--lines", "--from", "en", "--to", "de"]
# A shell starts a background job, as these tests may be, with SIGINT ignored.
WITH_INTERRUPTS = ["env", "--default-signal=INT"]
LINES = [f"line {number}" for number in range(1, 3001)]
TEXTS = [*sentences(3), "", " ".join(sentences(2, seed=1))]


class Shouter:
    """A translator into capitals. `faults` has, by text, the errors to raise for it in turn."""

    def __init__(self):
        self.faults, self.asked, self.held, self.most_held = {}, [], 0, 0
        self.version = "1"

    async def start(self):
        pass

    close = start

    async def translate(self, request):
        self.held += len(request.texts)
        self.most_held = max(self.most_held, self.held)
        try:
            for _ in range(hash(len(self.asked) / 7) % 20):  # So that they end out of order.
                await asyncio.sleep(0)
        finally:
            self.held -= len(request.texts)
        for text in request.texts:
            if self.faults.get(text):
                raise self.faults[text].pop()
        self.asked += filter(None, request.texts)
        return SimpleNamespace(translations=[*map(self.shout, request.texts)])

    def shout(self, text):
        warnings = [Notice(code="omitted", message="Check it.")] * (text == "doubtful")
        shouted = text.upper().replace("|", "\n")
        model = {"models": ["m"], "model_versions": [self.version]}
        return Translation(
            text=shouted, source="en", **model, finish_reason="stop", warnings=warnings
        )


@pytest.fixture
def shouter(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shouter = Shouter()
    monkeypatch.setattr(translate, "_make_translator", AsyncMock(return_value=shouter))
    Path("in").write_text(joined(LINES))
    return shouter


def joined(lines):
    return "".join(f"{line}\n" for line in lines)


def run(*flags):
    status, _, errors = run_command(
        *FLAGS, "--file", "in", "--output", "out", "--model", "m", *flags
    )
    return status, errors


def fault(code):
    return TranslationError(code, f"Of {code}.", retry_after=0)


def stop_at(shouter, line):
    shouter.faults[line] = [fault("quota_exceeded")]
    assert run() == (1, "dragoman: Of quota_exceeded.\n")
    shouter.asked.clear()
    return Path("out").read_text().count("\n")


def test_lines_stay_in_order_and_few_are_held(shouter):
    assert run() == (0, "3000 lines, 0 with warnings, 0 failed.\n")
    assert Path("out").read_text() == joined(LINES).upper()
    assert shouter.most_held <= corpus.MOST_LINES * corpus.REQUESTS_AT_ONCE


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("", ""),
        ("\n \n", "\n\n"),
        ("\ufeffa\r\n\r\nb", "A\n\nB\n"),
        ("a\u2028b\x0cc\rd\ne|f\n", "A\u2028B\x0cC\rD\nE F\n"),
    ],
)
def test_one_line_comes_out_for_each(shouter, source, expected):
    Path("in").write_bytes(source.encode())
    assert (run()[0], Path("out").read_bytes()) == (0, expected.encode())


def test_a_line_that_fails_is_empty_and_named_also_by_later_runs(shouter):
    Path("in").write_bytes(b"a\n\xff\nb\nforeign\n" + b"x" * 3_000_000 + b"\nc\0\nd\n")
    shouter.faults["foreign"] = [fault("unsupported_language")] * 99
    summary = "7 lines, 0 with warnings, 4 failed and left empty: 2, 4, 5, 6."
    reported = [
        "line 2: failed: It is not UTF-8.",
        "line 4: failed: Of unsupported_language.",
        "line 5: failed: It has over 1 MB; split it.",
        "line 6: failed: It has zero bytes, as UTF-16 does.",
    ]
    assert run() == (1, joined([*reported, summary]))
    assert run() == (1, joined(["out: going on after line 7.", summary]))
    assert Path("out").read_text() == "A\n\nB\n\n\n\nD\n"


def test_passing_troubles_cost_no_line(shouter):
    shouter.faults = {
        "line 1": [fault("overloaded")] * 3,
        "line 2900": [fault("not_ready")] * 3,
        "line 2000": [fault("internal_error")] * 3,
    }
    assert run()[0] == 0
    assert Path("out").read_text() == joined(LINES).upper()


def test_a_warning_fails_only_a_strict_run(shouter):
    Path("in").write_text("a\ndoubtful\n")
    assert run() == (0, "line 2: warning: Check it.\n2 lines, 1 with warnings, 0 failed.\n")
    assert run("--strict")[0] == 1


@pytest.mark.parametrize("unwritten", [0, 13])
def test_a_stopped_run_resumes_even_within_a_line(shouter, unwritten):
    done = stop_at(shouter, "line 2900")
    os.truncate("out", Path("out").stat().st_size - unwritten)
    assert run()[0] == 0
    assert Path("out").read_text() == joined(LINES).upper()
    assert 0 < done < 2900
    assert sorted(shouter.asked) == sorted(LINES[done:])


@pytest.mark.parametrize(
    "edit",
    [lambda t: t.replace("LINE 1\n", "Mine 1\n"), lambda t: t + "mine", lambda t: t[:-3] + "\n"],
)
def test_a_persons_edit_is_never_overwritten(shouter, edit):
    stop_at(shouter, "line 2900")
    Path("out").write_text(edited := edit(Path("out").read_text()))
    for flags in ([], ["--force"]):
        assert "has been edited" in run(*flags)[1]
    Path(".out.progress").unlink()
    assert "is no output of --lines" in run("--force")[1]
    assert Path("out").read_text() == edited


def test_another_source_or_other_settings_need_force(shouter):
    stop_at(shouter, "line 2900")
    before = Path("out").read_text()
    assert "other settings" in run("--beam-size", "3")[1]
    assert "other settings" in run("--model", "other")[1]
    Path("in").write_text(joined(LINES[1:]))
    assert "in does not start with the" in run()[1]
    shouter.faults[""] = [fault("unsupported_language")]
    assert run("--force") == (1, "dragoman: Of unsupported_language.\n")
    assert Path("out").read_text() == before
    assert (run("--force")[0], Path("out").read_text()) == (0, joined(LINES[1:]).upper())


def test_two_runs_do_not_share_an_output(shouter):
    with Path("out").open("w") as other:
        fcntl.flock(other, fcntl.LOCK_EX)
        assert "being written by another run" in run()[1]


def test_the_output_is_as_private_as_its_source(shouter):
    Path("in").chmod(0o600)
    run()
    assert [Path(name).stat().st_mode & 0o777 for name in ("out", ".out.progress")] == [0o600] * 2


def test_a_finished_run_leaves_no_text_beside_its_output(shouter):
    run()
    assert "LINE" not in Path(".out.progress").read_text()
    Path("out").write_text(joined(LINES[:-1]).upper())
    assert "has been edited" in run()[1]


def test_a_change_of_model_between_runs_is_told(shouter):
    done = stop_at(shouter, "line 2900")
    shouter.version = "2"
    assert f"wrote this: m (1) from line 1, m (2) from line {done + 1}." in run()[1]


def test_utf_16_is_refused_and_leaves_no_output(shouter):
    Path("in").write_text("a\n", "utf-16")
    assert "convert it to UTF-8" in run()[1]
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["text"], "takes no TEXT"),
        (["--to", "de,fr"], "one language"),
        (["--check"], "takes no --check"),
        (["--output", "in"], "is the source itself"),
    ],
)
def test_unfit_flags_are_refused(shouter, flags, cause):
    status, errors = run(*flags)
    assert (status, cause in errors) == (2, True)


def expected_of(server, texts):
    return joined(one["text"] for one in server.translate(texts)["translations"])


@pytest.mark.parametrize("remote", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_pipe_gets_the_servers_translations(server, folders, remote):
    where = ["--server", server.url] if remote else ["--model", folders["t5"], "--device", "cpu"]
    ran = dragoman(*FLAGS, *where, stdin=joined(TEXTS).encode())
    assert ran[:2] == (0, expected_of(server, TEXTS))


@pytest.mark.slow
@pytest.mark.parametrize("flags", [["--to", "ja"], ["--beam-size", "99"], ["--model", "none"]])
def test_a_fault_of_the_request_is_blamed_on_no_line(server, flags):
    status, output, errors = dragoman(*FLAGS, "--server", server.url, *flags, stdin=b"Baba.\n")
    assert (status, output, errors.startswith("dragoman: ")) == (1, "", True)


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_an_open_pipe_is_answered_under_a_bar_and_resumes_after_a_signal(server, tmp_path, ending):
    output, (screen, terminal) = tmp_path / "out", pty.openpty()
    flags = [*FLAGS, "--server", server.url, "--output", str(output)]
    variables = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        [*WITH_INTERRUPTS, *COMMAND, *flags], stdin=subprocess.PIPE, stderr=terminal, env=variables
    ) as process:
        os.close(terminal)
        process.stdin.write(joined(TEXTS[:2]).encode())
        process.stdin.flush()
        shown = b""
        while b"2 lines" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(ending)
        with suppress(OSError):
            while os.read(screen, 4096):
                pass
        assert wait_until(lambda: process.poll()) in (130, -signal.SIGKILL)
    os.close(screen)
    status, _, errors = dragoman(*flags, stdin=joined(TEXTS).encode())
    assert (status, "going on after line 2." in errors) == (0, True)
    assert output.read_text() == expected_of(server, TEXTS)

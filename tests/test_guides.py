"""Each guide works word for word, and prints what it shows.

A guide's `sh` blocks run in order, in one shell and an empty folder, and must succeed. The `text`
block after one is all that it prints, standard error included; without one it prints nothing.
There, as in doctest, `...` stands for what varies. A block that starts a server gets a shell of its
own, as it would get a terminal, and runs until the guide ends.
"""

import doctest
import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from markdown_it import MarkdownIt

from tests.support.server import Endpoint, free_port, wait_until

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
GUIDES = sorted((ROOT / "docs/guides").glob("*.md"))
# Every line that no test runs, as it needs a container engine or a GPU.
NOT_RUN = {
    "production": [
        "docker build -t dragoman --build-arg MODEL=google-t5/t5-small .",
        "docker run -p 127.0.0.1:8000:8000 -v data:/data -e DRAGOMAN_API_KEY dragoman",
    ],
    "gpu": ["make gpu-check"],
}
SERVES = ("dragoman serve ", "make serve ")
# These would change the machine if it happened to have them.
TRIPWIRES = "docker() { false; }; helm() { false; }"


def steps(page):
    """Returns the page's scripts, each with the output that is shown for it."""
    found, last = [], None
    for token in MarkdownIt().parse(page):
        if token.type in ("fence", "code_block"):
            if token.info == "sh":
                found.append((token.content, ""))
            else:
                assert (last, token.info) == ("sh", "text"), f"Nothing checks:\n{token.content}"
                found[-1] = (found[-1][0], token.content)
            last = token.info
    return found


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def terminal(folder, port):
    """Yields a shell that reads its standard input, and afterwards ends all that it has started."""
    variables = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "DRAGOMAN_PORT": str(port),
        "XDG_DATA_HOME": str(folder / "data"),
        "CUDA_VISIBLE_DEVICES": "",
        # So `pip install` only confirms that the tests' environment has the package.
        "PIP_NO_INDEX": "1",
        "PIP_ROOT_USER_ACTION": "ignore",
    }
    with subprocess.Popen(
        ["timeout", "900", "bash", "-eo", "pipefail"],
        cwd=folder / "work",
        env=os.environ | variables,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as shell:
        try:
            print(TRIPWIRES, file=shell.stdin, flush=True)
            yield shell
        finally:
            with suppress(psutil.NoSuchProcess, ProcessLookupError):
                started = psutil.Process(shell.pid).children(recursive=True)
                os.killpg(shell.pid, signal.SIGTERM)
                wait_until(lambda: all(map(has_ended, started)))


def enter(shell, script, output):
    """The shell answers with an empty line if the script succeeds, and ends if it fails."""
    output.touch()
    print(f"{{\n{script}}} </dev/null >'{output}' 2>&1\necho", file=shell.stdin, flush=True)


def serve(shell, script, log, port):
    # In the place of a clone, whose environment is already installed.
    enter(shell, script.replace("make ", "make -o .venv/installed ", 1), log)
    server = Endpoint(port)
    with server.client:
        wait_until(lambda: shell.poll() is not None or server.status("/readyz") == 200, 300)
    assert shell.poll() is None, f"This failed:\n{script}\n{log.read_text()}"


def follow(page, folder, not_run=()):
    """Runs the page's commands, and fails with every output that is not as shown."""
    (folder / "work").mkdir()
    (folder / "work/Makefile").symlink_to(ROOT / "Makefile")
    (folder / "work/.venv").symlink_to(sys.prefix)
    port, checker = free_port(), doctest.OutputChecker()
    passed_over, compared, differences = [], 0, []
    with ExitStack() as stack:
        shell = stack.enter_context(terminal(folder, port))
        for number, (script, shown) in enumerate(steps(page)):
            output = folder / f"{number}.txt"
            if set(script.splitlines()) <= set(not_run):
                assert not shown, f"Nothing checks:\n{shown}"
                passed_over += script.splitlines()
            elif script.startswith(SERVES):
                assert not shown, f"Nothing checks:\n{shown}"
                serve(stack.enter_context(terminal(folder, port)), script, output, port)
            else:
                enter(shell, script.replace("localhost:8000", f"localhost:{port}"), output)
                succeeded = shell.stdout.readline()
                printed = output.read_text().replace(f"localhost:{port}", "localhost:8000")
                assert succeeded, "\n".join([*differences, "This failed:", script, printed])
                # A block of Markdown cannot show whether its last line has an end.
                printed = re.sub(r"(?<=.)\n*\Z", "\n", printed, count=1)
                compared += bool(shown)
                if not checker.check_output(shown, printed, doctest.ELLIPSIS):
                    differences.append(f"{script}\nShown:\n{shown}\nPrinted:\n{printed}")
    assert not differences, "\n".join(differences)
    assert passed_over == list(not_run), "The list of lines that are not run is out of date."
    assert compared, "No output is shown."


@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.stem)
def test_a_guide_prints_what_it_shows(guide, tmp_path):
    follow(guide.read_text(), tmp_path, NOT_RUN.get(guide.stem, ()))


RIGHT = "```sh\nWORD=Zug\n```\n```sh\necho $WORD $RANDOM ms\n```\n```text\nZug ... ms\n```\n"


def test_steps_share_a_shell_and_dots_stand_for_what_varies(tmp_path):
    follow(RIGHT, tmp_path)
    assert re.fullmatch(r"Zug \d+ ms\n", (tmp_path / "1.txt").read_text())


@pytest.mark.parametrize(
    ("page", "not_run", "complaint"),
    [
        (RIGHT.replace("Zug ...", "Bahn ..."), [], "Shown:\n *Bahn"),
        (RIGHT + "```sh\necho surprise >&2\n```", [], "Printed:\n *surprise"),
        (RIGHT + "```sh\nfalse | cat\ntrue\n```", [], "This failed"),
        (RIGHT + "```sh\ndocker ps\n```", [], "This failed"),
        (RIGHT + "```sh\ndragoman serve --no-such-flag\n```", [], "This failed"),
        (RIGHT + "```bash\necho unseen\n```", [], "Nothing checks"),
        (RIGHT + "```sh\ndocker ps\n```\n```text\nmade up\n```", ["docker ps"], "Nothing checks"),
        (RIGHT, ["docker ps"], "out of date"),
        ("```sh\ntrue\n```", [], "No output"),
    ],
    ids=[
        "wrong output",
        "output not shown",
        "failing command",
        "unlisted command",
        "server that does not start",
        "unknown block",
        "output of a command not run",
        "stale list",
        "nothing shown",
    ],
)
def test_a_faulty_guide_fails(page, not_run, complaint, tmp_path):
    with pytest.raises(AssertionError, match=complaint):
        follow(page, tmp_path, not_run)

"""The docs' links lead somewhere, and their examples run as they are written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from dragoman.service.registry.catalogue import FALLBACK_MODEL
from tests.support.checkpoints import sentences
from tests.support.server import LiveServer

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
# These never end, or need what the tests lack.
NOT_RUN = ("make ", "dragoman serve ", "docker ", "helm ", " ", "dragoman download ")
# What the examples expect to find.
FILES = {
    "guide.md": "# Welcome\n\nRun `make` to build the **whole** program.\n",
    "docs/notes.txt": "The train is late.\n",
    "en.json": '{"greeting": "Hello, {name}!"}',
    "res/values/strings.xml": '<resources><string name="a">Hello</string></resources>',
    "terms.csv": "train,Bahn\n",
    "sentences.txt": "Good morning.\nThank you.\n",
    "cmn.txt": "".join(f"{text}\t你还好吗？\n" for text in sentences(60)),
    "test.en": "Good morning.\nThank you.\n",
    "test.de": "Guten Morgen.\nDanke.\n",
    "mine.tsv": "".join(f"{text}\t{text}\n" for text in sentences(20)),
}


def without_code_blocks(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"`[^`\n]+`", "", without_code_blocks(page))
    for name, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists()
        headings = re.findall(r"(?m)^#+ (.*)", without_code_blocks(target)) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {(index.parent / name) for name in re.findall(r"\]\(([^)#]+)", index.read_text())}
    assert set(index.parent.rglob("*.md")) - listed == {index}


@pytest.fixture(scope="module")
def server():
    with LiveServer(FALLBACK_MODEL) as server:
        yield server


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "README",
        "api",
        "text",
        "examples",
        "locales",
        "resources",
        "teams",
        "models",
        "corpora",
        "compatibility",
        "import",
        "training",
    ],
)
def test_examples_run(server, tmp_path, name):
    """Those that name no model get the fallback, as the tests cannot reach Firefox's list."""
    for path, content in FILES.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(content)
    page = (ROOT / ("README.md" if name == "README" else f"docs/{name}.md")).read_text()
    page = page.replace("localhost:8000", f"127.0.0.1:{server.port}")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    commands = 0
    for language, block in re.findall(r"(?s)```(sh|python|toml)\n(.*?)```", page):
        if language == "toml":
            (tmp_path / "mine.toml").write_text(block)
            continue
        lines = [line for line in block.splitlines() if not line.startswith(NOT_RUN)]
        script = "\n".join(lines).replace("curl ", "curl --fail-with-body ")
        command = ["sh", "-ec", script] if language == "sh" else [sys.executable, "-c", block]
        subprocess.run(command, cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
        commands += len(lines)
    assert commands

"""The wheel of `make wheel`, installed outside the checkout, where there is no compiler.

It is installed twice: at both ends of the ranges that pyproject.toml states.
"""

import json
import os
import platform
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from dragoman.model.backends.native.builds import builds_for
from dragoman.model.backends.native.library import runnable_builds
from dragoman.service.registry.catalogue import FALLBACK_MODEL
from tests.support.checkpoints import sentences
from tests.support.server import PAIR, LiveServer

pytestmark = pytest.mark.install

ROOT = Path(__file__).parents[1]
FILES = {
    "a.md": "# The *red* house\n",
    "a.html": "<p>The <b>red</b> house\n",
    "a.json": '{"a": "The red house"}',
    "a.yaml": "a: The red house\n",
    "a.po": 'msgid "The red house"\nmsgstr ""\n',
    "a.srt": "1\n00:00:01,000 --> 00:00:02,000\nThe red house\n",
}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution, so that is shown to be whole too."""
    folder, tools = tmp_path_factory.mktemp("wheel"), Path(sys.executable).parent
    with_these_tools = [f"BIN={tools}", "--old-file=.venv/installed-dev"]
    subprocess.run(["make", "wheel", f"DIST={folder}", *with_these_tools], cwd=ROOT, check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module", params=["latest", "lowest"])
def program(request, wheel, tmp_path_factory):
    venv = tmp_path_factory.mktemp(request.param)
    # torch is the tested version in both: any other would bring gigabytes of CUDA.
    pins = re.findall(r"(?m)^torch==.*", (ROOT / "constraints.txt").read_text())
    if request.param == "lowest":
        ranges = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
        pins += [line.replace(">=", "==") for line in ranges if not line.startswith("torch")]
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    without_compiler = os.environ | {"PATH": str(venv / "bin"), "PYTHONPATH": ""}
    subprocess.run(["pip", "install", "-q", *pins, wheel], env=without_compiler, check=True)
    return venv / "bin/dragoman"


@pytest.fixture
def as_a_user(program, tmp_path, monkeypatch):
    """Leaves the test an empty folder, and neither a compiler nor the checkout on any path."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(program.parent))
    monkeypatch.delenv("PYTHONPATH", raising=False)


def test_one_wheel_serves_every_python_and_glibc_2_17(wheel):
    tag = f"manylinux_2_17_{platform.machine()}"
    *_, python, interface, platforms = wheel.stem.split("-")
    assert (python, interface) == ("cp311", "abi3")
    assert tag in platforms.split(".")
    audit = subprocess.check_output([sys.executable, "-m", "auditwheel", "show", "--json", wheel])
    assert json.loads(audit)["overall_tag"] == tag


def test_it_has_every_build_and_none_looks_for_libraries_where_it_was_made(wheel, tmp_path):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    libraries = sorted(tmp_path.rglob("*.so*"))
    builds = sorted(builds_for(platform.machine()))
    assert [library.name for library in libraries] == [f"_{name}.abi3.so" for name in builds]
    for library in libraries:
        dynamic_section = subprocess.check_output(["readelf", "--dynamic", library], text=True)
        assert re.findall("RPATH|RUNPATH", dynamic_section) == []


@pytest.mark.usefixtures("as_a_user")
def test_it_serves_a_real_model_with_int8(program):
    with LiveServer(FALLBACK_MODEL, "--device=cpu", command=[program]) as server:

        def translate(text, **fields):
            return server.translate(text, **fields)["translations"][0]["text"]

        [model] = server.client.get("/v1/models").json()["models"]
        assert (model["precision"], model["kernels"]) == ("int8", runnable_builds()[0])
        assert translate("Are you OK?", source=None) == "Sind Sie OK?"
        assert (
            translate("The <b>red <i>house</i></b> was sold <em>yesterday</em>.", format="html")
            == "Das <b>rote <i>Haus</i></b> wurde <em>gestern</em> verkauft."
        )
        form = {"q": (None, "Are you OK?"), "source": (None, "en"), "target": (None, "de")}
        assert server.client.post("/translate", files=form).json() == {
            "translatedText": "Sind Sie OK?"
        }
        for route in ("/", "/docs", "/openapi.json", "/metrics"):
            assert server.status(route) == 200
        glossary = PAIR | {"name": "a", "entries": {"house": "Hütte"}}
        stored = server.client.post("/v1/glossaries", json=glossary).json()["id"]
        server.wait_for_job(job := server.start_job("The red house", glossary_id=stored))
        assert "Hütte" in server.client.get(f"{job}/result").text
        for name, text in FILES.items():
            Path(name).write_text(text + "\n" * 5000)  # Large enough for a parser process.
            command = [program, "translate", "--to=de", "--file", name, "--server", server.url]
            subprocess.run(command, check=True)
            assert "Haus" in Path(name.replace(".", ".de.")).read_text()


@pytest.mark.usefixtures("as_a_user")
def test_it_downloads_trains_and_serves_with_pytorch(program):
    def run(*arguments):
        return subprocess.check_output([program, *arguments], text=True)

    run("download", "--model", FALLBACK_MODEL, "--output=t5")
    printed = run("translate", "--to=de", "--model=t5", "--precision=float32", "Are you OK?")
    assert printed == "Sind Sie OK?\n"
    Path("pairs.tsv").write_text("".join(f"{text}\t{text}\n" for text in sentences(60)))
    shape = ["--width=16", "--heads=2", "--layers=1", "--hidden=16", "--epochs=1"]
    run("train", "--data=pairs.tsv", "--from=en", "--to=de", "--output=own", *shape)
    assert json.loads(Path("own/history.json").read_text())[0]["step"] > 0
    assert run("translate", "--from=en", "--to=de", "--model=own", "Baba.").strip()

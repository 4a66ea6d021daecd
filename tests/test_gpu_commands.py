"""The commands for a GPU's machine, run here on a Python that has as few packages as it may."""

import os
import subprocess
import sysconfig
import venv
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
ENGINE = ["torch", "triton", "numpy"]


def python_with(folder, names):
    """An environment of links to just these packages, and to those that they require."""
    venv.create(folder)
    packages, seen = Path(sysconfig.get_path("purelib", vars={"base": folder})), set()
    while names:
        found = distribution(names.pop())
        if found.name in seen:
            continue
        seen.add(found.name)
        for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(found.locate_file(top))
        needs = map(Requirement, found.requires or ())
        names += [one.name for one in needs if not one.marker or one.marker.evaluate({"extra": ""})]
    return folder / "bin/python"


def make(target, python, arguments, report=None):
    command = ["make", target, f"GPU_PYTHON={python}", f"ARGS={arguments}", f"GPU_REPORT={report}"]
    env = {name: value for name, value in os.environ.items() if name != "MAKEFLAGS"}
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    python = python_with(tmp_path_factory.mktemp("bare"), [*ENGINE])
    for name in ("dragoman", "pydantic", "transformers"):
        assert subprocess.run([python, "-I", "-c", f"import {name}"], check=False).returncode
    return python


def test_the_check_runs_with_only_what_the_engine_imports(bare, tmp_path):
    report = tmp_path / "report.txt"
    run = make("gpu-check", bare, "--device cpu", report)
    assert run.returncode == 0, run.stdout + run.stderr
    written = report.read_text()
    assert written in run.stdout
    for part in (
        "Kernels: triton",
        "Alignment",
        "Scoring",
        "Sampling",
        "float16",
        "at 4 rows",
        "no peer",
    ):
        assert part in written


def test_the_check_fails_without_its_device_and_shows_where_it_hangs(bare, tmp_path):
    report = tmp_path / "report.txt"
    absent = make("gpu-check", bare, "--device cuda:99", report)
    assert (absent.returncode, "FAILED" in absent.stdout) == (2, True)
    hung = make("gpu-check", bare, "--device cpu --patience 0.2", report)
    assert (hung.returncode, "most recent call first" in hung.stderr) == (2, True)
    assert "most recent call first" in report.read_text()


def test_the_gpu_s_tests_are_collected_without_the_server_s_packages(tmp_path):
    python = python_with(tmp_path, [*ENGINE, "transformers", "sentencepiece", "pytest"])
    run = make("test-gpu", python, "--collect-only -qq")
    assert run.returncode == 0, run.stdout + run.stderr
    collected = [line for line in run.stdout.splitlines() if "::" in line]
    assert len(collected) > 30
    assert all(line.startswith("tests/gpu/") for line in collected)

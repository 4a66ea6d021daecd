"""Every build of the C++ gives the portable one's bits, with no sanitizer finding.

Builds that this processor cannot run are emulated: x86's by SIMDe and Arm's by QEMU. `.ci/run`
names the packages that this takes.
"""

import platform
import subprocess
from pathlib import Path

import pytest

from dragoman.model.backends.native.builds import COMMON_FLAGS, builds_for
from dragoman.model.backends.native.library import runnable_builds

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="emulation is set up for x86-64"),
]

HERE = Path(__file__).parent
SOURCES = HERE.parents[1] / "model/backends/native/csrc"
SANITIZED = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def run_check(folder, flags, compiler="g++", runner=()):
    program = folder / "check"
    warnings = ["-Wall", "-Wextra", "-Werror"]
    build = [compiler, *COMMON_FLAGS, *warnings, *flags, "-I", SOURCES, HERE / "check.cpp"]
    subprocess.run([*build, "-o", program], check=True)
    ran = subprocess.run([*runner, program], capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


@pytest.fixture(scope="module")
def portable(tmp_path_factory):
    digests = run_check(tmp_path_factory.mktemp("portable"), SANITIZED)
    assert len(set(digests.splitlines())) == 8
    return digests


@pytest.mark.parametrize("name", ["avx2", "avxvnni", "avx512", "avx512vnni"])
def test_x86(tmp_path, portable, name):
    flags = builds_for("x86_64")[name]
    if name not in runnable_builds():
        flags = [flags[0], "-isystem", HERE / "emulated"]
    assert run_check(tmp_path, [*flags, *SANITIZED]) == portable


@pytest.mark.parametrize("name", builds_for("aarch64"))
def test_arm(tmp_path, portable, name, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")  # The leak check needs ptrace.
    flags = [*builds_for("aarch64")[name], *(SANITIZED if name != "portable" else [])]
    qemu = ["qemu-aarch64", "-cpu", "neoverse-n1", "-L", "/usr/aarch64-linux-gnu"]
    assert run_check(tmp_path, flags, "aarch64-linux-gnu-g++", qemu) == portable


def test_threads_do_not_race(tmp_path, portable):
    without_randomized_addresses = ["setarch", "-R"]  # Newer kernels place libraries too freely.
    flags = ["-O1", "-fsanitize=thread"]
    assert run_check(tmp_path, flags, runner=without_randomized_addresses) == portable

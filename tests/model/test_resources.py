import os

import psutil
import pytest

from dragoman.model.resources import available_cores, available_memory


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("", {}, 32),
        ("0::/", {"cpu.max": "max 100000"}, 32),
        ("0::/", {"cpu.max": "450000 100000"}, 4),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "6400000 100000"}, 32),
        ("0::/pod/app", {"pod/cpu.max": "300000 100000", "pod/app/cpu.max": "max 100000"}, 3),
        (
            "5:memory:/a\n4:cpu,cpuacct:/docker/a",
            {"cpu,cpuacct/cpu.cfs_quota_us": "200000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            2,
        ),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 32),
    ],
)
def test_cores_follow_affinity_and_quota(tmp_path, monkeypatch, groups, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(32)), raising=False)
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert available_cores(tmp_path) == expected


@pytest.mark.parametrize(
    ("groups", "file", "text", "is_limited"),
    [
        ("0::/", "memory.max", "1000000", True),
        ("0::/", "memory.max", "max", False),
        ("5:memory:/a", "memory/memory.limit_in_bytes", "1000000", True),
        ("5:memory:/a", "memory/memory.limit_in_bytes", "9223372036854771712", False),
    ],
)
def test_memory_follows_the_container_s_limit(tmp_path, groups, file, text, is_limited):
    for name, content in {f"sys/fs/cgroup/{file}": text, "proc/self/cgroup": groups}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert available_memory(tmp_path) == (10**6 if is_limited else psutil.virtual_memory().total)

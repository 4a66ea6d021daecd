"""The shape of the project: what is packaged, what imports what, and what the docs list."""

import ast
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from dragoman.service.settings import Settings

ROOT = Path(__file__).parents[1]
SOURCES = [path for top in ("model", "service") for path in (ROOT / top).rglob("*.py")]
ORACLES = ("transformers", "ctranslate2", "tests", "benchmarks")
# A module belongs to the first line that names it, and imports from that line and those after it.
LAYERS = [
    tuple(f"{name}." for name in line.split())
    for line in """
        service.cli
        service.server
        service.library service.api
        service.jobs
        service.pipeline
        service.tenants
        service.formats service.registry service.store
        service.telemetry
        service.text service.engine
        service.languages service.processes
        service
        model.importing model.training
        model.backends
        model.search model.hub model.saving
        model.families
        model
    """.strip().splitlines()
]


def module_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts)


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_every_package_is_listed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert set(listed) == {f"dragoman.{module_of(path.parent)}" for path in SOURCES}


def layer_of(module):
    return next(i for i, names in enumerate(LAYERS) if f"{module}.".startswith(names))


def test_imports_run_in_one_direction():
    graph = {module_of(path).removesuffix(".__init__"): [*imports_of(path)] for path in SOURCES}
    for own, names in graph.items():
        assert not [name for name in names if name.startswith(ORACLES)], own
        inside = [name.removeprefix("dragoman.") for name in names if name.startswith("dragoman.")]
        graph[own] = {name if name in graph else name.rpartition(".")[0] for name in inside}
        assert not [other for other in graph[own] if layer_of(other) < layer_of(own)], own
    TopologicalSorter(graph).prepare()  # Nor is there a cycle within a layer.


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("engine.process", {"fastapi", "pydantic", "torch"}),
        ("formats.documents", {"fastapi", "numpy", "pydantic"}),
        ("server.main", {"torch", "sqlalchemy", "opentelemetry.sdk"}),
    ],
)
def test_processes_import_nothing_heavy_that_they_do_not_need(module, unwanted):
    script = f"import sys, dragoman.service.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not unwanted.intersection(loaded)


def test_every_setting_is_documented():
    page = (ROOT / "docs/operations.md").read_text()
    assert not [
        name for name in Settings.model_fields if f"`--{name.replace('_', '-')}`" not in page
    ]

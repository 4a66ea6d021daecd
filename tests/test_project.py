"""The shape of the project: what is packaged, what imports what, and what the docs list."""

import ast
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from dragoman.service.settings import Settings

ROOT = Path(__file__).parents[1]
SOURCES = [path for top in ("model", "service") for path in (ROOT / top).rglob("*.py")]
# A module may import from its own layer and those after it.
LAYERS = [
    "service.cli",
    "service.library",
    "service.training",
    "service.api",
    "service.translator",
    "service.job",
    "service.scoring",
    "service.formats",
    "service.text",
    "service.catalogue",
    "service.planning",
    "service.routing",
    "service.direction",
    "service.served",
    "service.engine",
    "model.importing",
    "model.training",
    "model.backends",
    "model.search",
    "model.families",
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


def test_imports_run_in_one_direction():
    def layer(module):
        return next((i for i, name in enumerate(LAYERS) if module.startswith(name)), None)

    for path in SOURCES:
        own = module_of(path)
        for name in imports_of(path):
            other = name.removeprefix("dragoman.")
            assert not name.startswith(("transformers", "ctranslate2", "tests")), (own, name)
            assert not (own.startswith("model") and other.startswith("service")), (own, name)
            if None not in (layer(own), layer(other)):
                assert layer(own) <= layer(other), (own, name)


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [("engine.worker", {"fastapi", "pydantic", "torch"}), ("api.server", {"torch"})],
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

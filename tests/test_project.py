"""The shape of the project: its packages and classes, what processes import, and the reference."""

import ast
import subprocess
import sys
import tomllib
from collections import defaultdict
from pathlib import Path

import pytest

from tools import reference

ROOT = Path(__file__).parents[1]
SOURCES = [path for top in ("model", "service") for path in (ROOT / top).rglob("*.py")]


def module_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts)


def test_every_package_is_listed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert set(listed) == {f"dragoman.{module_of(path.parent)}" for path in SOURCES}


def test_no_two_classes_have_one_name():
    places = defaultdict(list)
    for path in SOURCES:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ClassDef):
                places[node.name].append(module_of(path))
    assert {name: modules for name, modules in places.items() if len(modules) > 1} == {}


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


@pytest.mark.parametrize("name", reference.PAGES)
def test_the_generated_pages_are_current(name):
    written = (reference.DOCS / name).read_text("utf-8")
    assert written == reference.render(name), f"docs/{name} differs from the code: run `make docs`."


@pytest.mark.parametrize("description", [None, "", "No full stop"])
def test_no_page_is_generated_while_a_flag_or_field_lacks_its_sentence(description):
    with pytest.raises(ValueError, match="Describe `--new`"):
        reference.table(["Flag", "Meaning"], [("`--new`", description)])

"""`dragoman translate --file`: which files go where."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import typer

from dragoman.service.errors import TranslationError
from dragoman.service.formats.charsets import read_text
from dragoman.service.formats.format import File
from dragoman.service.formats.markup.anchors import ids_among, links_to_other_files
from dragoman.service.formats.table import (
    HTML,
    MARKDOWN,
    SUFFIXES,
    source_of,
    suffix_of,
    translated_name,
)
from dragoman.service.schema import Options

RECORD_SUFFIX = ".dragoman"


class Task(NamedTuple):
    source: Path
    destination: Path
    options: Options
    anchors: Sequence[str] = ()  # Of its headings, to which other files link.

    @property
    def record(self) -> Path:
        """Hidden, so that no build takes it for a page or a locale."""
        return self.destination.with_name(f".{self.destination.name}{RECORD_SUFFIX}")


class Copy(NamedTuple):
    source: Path
    destination: Path


class Plan(NamedTuple):
    tasks: list[Task]
    copies: list[Copy]


def plan(path: Path, output: Path | None, targets: list[Options]) -> Plan:
    """guide.md becomes guide.de.md, and the folder docs becomes docs.de."""
    path.stat()  # Names a missing one before the model is loaded.
    if output and len(targets) > 1 and "{lang}" not in str(output):
        output = output / "{lang}" if path.is_dir() else output / "{lang}" / _name(path)
    elif output and output.is_dir() and not path.is_dir():
        output = output / _name(path)

    def root(target: str) -> Path:
        if output:
            return Path(str(output).replace("{lang}", target))
        if path.is_dir():
            return Path(f"{path.resolve()}.{target}")
        return path.with_name(translated_name(path.name, target))

    roots = [root(options.target) for options in targets]
    if path.resolve() in map(Path.resolve, roots) and suffix_of(path.name) != ".po":
        raise typer.BadParameter("--output would overwrite the source.")
    if path.is_dir():
        return _plan_folder(path, roots, targets)
    source_of(File(path.name, b""))  # Likewise one of an unknown format.
    return Plan([Task(path, *own) for own in zip(roots, targets, strict=True)], [])


def _plan_folder(folder: Path, roots: list[Path], targets: list[Options]) -> Plan:
    files = _files_in(folder, roots)
    sources = [f for f in files if suffix_of(f.name) in SUFFIXES and not f.name.startswith(".")]
    if not sources:
        raise typer.BadParameter(f"{folder} holds no file of a supported format.")
    others, anchors = sorted({*files} - {*sources}), _linked_headings(sources)
    result = Plan([], [])
    for root, options in zip(roots, targets, strict=True):
        for file in sources:
            destination = root / file.parent.relative_to(folder) / _name(file)
            result.tasks.append(Task(file, destination, options, anchors.get(file, ())))
        result.copies.extend(Copy(file, root / file.relative_to(folder)) for file in others)
    return result


def _files_in(folder: Path, roots: list[Path]) -> list[Path]:
    """But for hidden folders, records, and outputs that lie within it."""
    inner_roots = [r.resolve() for r in roots if not folder.resolve().is_relative_to(r.resolve())]
    return [
        file
        for file in sorted(folder.rglob("*"))
        if file.is_file()
        and not file.name.endswith(RECORD_SUFFIX)
        and not any(part.startswith(".") for part in file.parent.relative_to(folder).parts)
        and not any(map(file.resolve().is_relative_to, inner_roots))
    ]


def _linked_headings(sources: list[Path]) -> dict[Path, list[str]]:
    """Sites turn paths into addresses in many ways, so a link counts for any file with its id."""
    formats = {file: SUFFIXES[suffix_of(file.name)] for file in sources}
    pages = [file for file, kind in formats.items() if kind in (MARKDOWN, HTML)]
    linked = set[str]().union(*(links_to_other_files(_text(page)) for page in pages))
    return {page: ids_among(linked, _text(page)) for page in pages if formats[page] is MARKDOWN}


def _text(page: Path) -> str:
    """One that cannot be read is reported when it is translated."""
    try:
        return read_text(page)
    except (OSError, TranslationError):
        return ""


def _name(path: Path) -> str:
    return f"{path.stem}.po" if suffix_of(path.name) == ".pot" else path.name

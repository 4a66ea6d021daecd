"""`dragoman translate --file`: which files go where, and writing them."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import typer
from rich.console import Console
from rich.progress import Progress

from dragoman.model.storage import locked, replacing
from dragoman.service.cli.messages import describe
from dragoman.service.errors import TranslationError
from dragoman.service.formats.format import File
from dragoman.service.formats.table import SUFFIXES, source_of, suffix_of, translated_name
from dragoman.service.schema import Options

if TYPE_CHECKING:
    from dragoman.service.cli.remote import RemoteTranslator
    from dragoman.service.pipeline.pipeline import Pipeline

# Warnings which mean that a sentence is not whole.
FAILURES = {"length", "repetition", "empty_translation"}
MAX_ROUNDS = 3  # Of translating a file whose output changes meanwhile.
FILES_AT_ONCE = 4  # Small files fill a batch only together.


class Task(NamedTuple):
    source: Path
    destination: Path
    options: Options


def plan(path: Path, output: Path | None, targets: list[Options]) -> list[Task]:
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
    if not path.is_dir():
        source_of(File(path.name, b""))  # Likewise one of an unknown format.
        return [Task(path, place, options) for place, options in zip(roots, targets, strict=True)]

    found = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
        and not any(
            file.resolve().is_relative_to(r.resolve())
            and not path.resolve().is_relative_to(r.resolve())
            for r in roots
        )
    ]
    sources = [file for file in found if suffix_of(file.name) in SUFFIXES]
    if not sources:
        raise typer.BadParameter(f"{path} holds no file of a supported format.")
    if others := sorted(
        {suffix_of(file.name) or "no extension" for file in found} - SUFFIXES.keys()
    ):
        typer.echo(f"Skipping files of other formats: {', '.join(others)}", err=True)
    return [
        Task(file, place / file.parent.relative_to(path) / _name(file), options)
        for place, options in zip(roots, targets, strict=True)
        for file in sources
    ]


def _name(path: Path) -> str:
    return f"{path.stem}.po" if suffix_of(path.name) == ".pot" else path.name


async def translate_all(translator: "RemoteTranslator | Pipeline", tasks: list[Task]) -> None:
    """One bad file does not stop the others, but does make the exit status 1."""
    console, pending, failed = Console(stderr=True), iter(tasks), list[str]()

    def say(line: str) -> None:
        console.print(line, markup=False, highlight=False, soft_wrap=True, emoji=False)

    async def translate(task: Task) -> None:
        source, destination, options = task
        takes_existing = SUFFIXES[suffix_of(source.name)].takes_existing
        content = source.read_bytes()
        # Another run or a person may write the output meanwhile, and what they wrote must stay.
        for _ in range(MAX_ROUNDS):
            existing = _read_if_there(destination)
            if existing is not None and not takes_existing:
                return say(f"{destination}: kept, as it exists; delete it to translate anew")
            file = File(source.name, content, existing)
            result, warnings = await translator.translate_file(file, options)
            if _replace(destination, existing, result):
                break
        else:
            raise OSError(f"{destination} keeps changing, and was left alone; try again.")
        say(f"{destination}: written")
        for warning in warnings:
            say(f"{destination}: warning: {warning.as_line()}")
        return failed.extend(FAILURES.intersection(warning.code for warning in warnings))

    async def work() -> None:
        for task in pending:
            try:
                await translate(task)
            except (TranslationError, OSError) as error:
                names_a_file = isinstance(error, OSError) and error.filename
                subject = "" if names_a_file else f"{task.source}: "
                say(f"dragoman: {subject}{describe(error)}")
                failed.append(str(error))
            progress.advance(bar)

    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("Translating", total=len(tasks) if len(tasks) > 1 else None)
        await asyncio.gather(*(work() for _ in range(FILES_AT_ONCE)))
    if failed:
        raise typer.Exit(1)


def _read_if_there(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _replace(path: Path, old: bytes | None, new: bytes) -> bool:
    """False if the file no longer holds `old`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with locked(path.parent, wait=True):
        if _read_if_there(path) != old:
            return False
        with replacing(path) as partial:
            partial.write_bytes(new)
    return True

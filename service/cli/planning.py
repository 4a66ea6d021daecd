"""`dragoman translate --file`: which files go where."""

import errno
import glob
import re
from collections.abc import Sequence
from fnmatch import fnmatch
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import typer

from dragoman.service.cli.folders import LeftOut, Listing, OutputFolder, is_output_of, list_folder
from dragoman.service.cli.updating import RECORD_SUFFIX, FileTask
from dragoman.service.formats.charsets import skim
from dragoman.service.formats.format import File
from dragoman.service.formats.markup.anchors import ids_among, links_to_other_files
from dragoman.service.formats.resources.locations import Location, is_app_asset
from dragoman.service.formats.table import (
    ANDROID,
    FALLBACKS,
    FORMATS,
    HTML,
    LOCATIONS,
    MARKDOWN,
    SUFFIXES,
    format_of,
    source_of,
    suffix_of,
    translated_name,
)
from dragoman.service.languages.tags import (
    is_one_language,
    language_of,
    named_language,
    names_variety,
    standard_tag,
)
from dragoman.service.schema.requests import Options

IN_PLACE = (".po", ".xcstrings", ".xlf", ".xliff", "<xliff>")  # They hold sources and translations.
_ANDROID_STRING = re.compile(r"<(?:string|plurals)\b")
_NOT_MESSAGES = re.compile(
    r"donottranslate.*\.xml|(?:robots|requirements.*|constraints|CMakeLists)\.txt"
    r"|(?:openapi|swagger|mkdocs|package|package-lock|tsconfig|.*\.schema)\.(?:json|ya?ml)"
    r"|(?:application|bootstrap|build|config|gradle|local|log4j2?|logging|maven|pom|settings)"
    r"(?:-[\w-]+)?\.properties"
)


class Plan(NamedTuple):
    """All that a run is to write."""

    tasks: list[FileTask]
    folders: list[OutputFolder]
    left_out: Sequence[LeftOut] = ()

    @property
    def outputs(self) -> list[Path]:
        """Returns the paths of all translations and copies."""
        copies = (folder.root / path for folder in self.folders for path in folder.copies)
        return [*(task.destination for task in self.tasks), *copies]


class _SourceFile(NamedTuple):
    path: Path
    format: str
    location: Location | None  # If it lies where its platform looks for translations.

    @classmethod
    def of(cls, path: Path) -> "_SourceFile":
        kind = format_of(path.name, path.read_bytes() if suffix_of(path.name) == ".xml" else b"")
        # A folder's name counts also if the path does not show it.
        whole = path if path.parent.name not in ("", "..") else path.parent.resolve() / path.name
        return cls(path, kind, LOCATIONS[kind](whole) if kind in LOCATIONS else None)

    def for_platform(self, target: str) -> Path | None:
        """Returns where its platform looks for its translation, if it has such a place."""
        return self.location.for_target(standard_tag(target)) if self.location else None

    def name_for(self, target: str) -> str:
        """Returns its translation's name within a folder of the target's own."""
        path = self.for_platform(target) or self.path
        return f"{path.stem}.po" if self.format == ".pot" else path.name


def plan(
    path: Path, output: Path | None, targets: list[Options], exclude: Sequence[str] = ()
) -> Plan:
    """Plans the translation of a file or folder: guide.md becomes guide.de.md, and docs docs.de."""
    path.stat()  # Names a missing one before the model is loaded.
    if path.is_dir():
        planned = _plan_folder(path, output, targets, exclude)
    else:
        planned = _plan_file(path, output, targets)
    planned.tasks.extend(_fallbacks(planned.tasks))
    # The user has not named the folder that {lang} stands for, nor any within it.
    named = takewhile(lambda part: "{lang}" not in part, (output or path).parts)
    _refuse_linked_folders(planned, [path, Path(*named)])
    return planned


def _plan_file(path: Path, output: Path | None, targets: list[Options]) -> Plan:
    source_of(File(path.name, b""))  # Names an unknown format before the model is loaded.
    file, tasks = _SourceFile.of(path), []
    for options in targets:
        target = options.target
        if output is None:
            named = path.with_name(translated_name(path.name, target))
            destination = file.for_platform(target) or named
        elif "{lang}" not in str(output) and (len(targets) > 1 or output.is_dir()):
            destination = _root(output, target, len(targets)) / file.name_for(target)
        else:
            destination = _root(output, target, len(targets))
        tasks.append(_task(file, destination, options))
    return Plan(tasks, [])


def _root(output: Path, target: str, targets: int) -> Path:
    """Returns one target's output, with {lang} filled in or else as a folder of its own."""
    if targets > 1 and "{lang}" not in str(output):
        return output / target
    return Path(str(output).replace("{lang}", target))


def _task(
    file: _SourceFile, destination: Path, options: Options, anchors: Sequence[str] = ()
) -> FileTask:
    if destination.resolve() == file.path.resolve() and file.format not in IN_PLACE:
        raise typer.BadParameter(f"the output would overwrite its source, {file.path}.")
    return FileTask(file.path, destination, options, anchors)


def _plan_folder(
    folder: Path, output: Path | None, targets: list[Options], exclude: Sequence[str]
) -> Plan:
    beside = Path(f"{folder.resolve()}.{{lang}}")
    if not folder.is_absolute() and beside.is_relative_to(Path.cwd()):
        beside = beside.relative_to(Path.cwd())  # Messages then name it as the source was named.
    roots = [_root(output or beside, options.target, len(targets)) for options in targets]
    if folder.resolve() in map(Path.resolve, roots):
        raise typer.BadParameter("--output would overwrite the source.")
    sources, others = [], []
    listing = _list_sources(folder, [*roots, *_earlier_roots(output)])
    inner_globs = _from_within(folder, exclude)
    for file in map(_SourceFile.of, listing.files):
        inner = file.path.relative_to(folder)
        if _has_text(file) and not _is_excluded(inner, exclude, inner_globs):
            sources.append(file)
        else:
            others.append(inner)
    # The last page may have gone, and then so must its translation.
    if not sources and not any(is_output_of(folder, root) for root in roots):
        raise typer.BadParameter(f"{folder} holds no file of a supported format.")
    chosen = [_in_source_language(sources, options) for options in targets]
    if sources and not all(chosen):
        raise typer.BadParameter(f"{folder} holds only other languages' resources; check --from.")
    anchors = _linked_headings([file.path for file in sources])
    # Without --output, resources go to their platform's place, and need no folder of their own.
    needs_root = output is not None or not sources or not all(file.location for file in sources)
    result = Plan([], [], listing.left_out)
    for root, options, files in zip(roots, targets, chosen, strict=True):
        translations = []
        for file in files:
            destination = file.for_platform(options.target)
            if destination is None or output is not None:
                translations.append(_within(folder, file, options.target))
                destination = root / translations[-1]
            result.tasks.append(_task(file, destination, options, anchors.get(file.path, ())))
        if needs_root and (sources or is_output_of(folder, root)):
            # A file that a translation takes the place of is no copy.
            copies = sorted(set(others) - set(translations))
            result.folders.append(OutputFolder(folder, root, options.target, copies, translations))
    _refuse_shared_outputs(result.tasks)
    return result


def _list_sources(folder: Path, outputs: list[Path]) -> Listing:
    """Lists the folder without `outputs`, and without the translations of it that lie within it."""
    known = {output.resolve() for output in outputs}
    return list_folder(
        folder, lambda inner: inner.resolve() in known or is_output_of(folder, inner)
    )


def _refuse_shared_outputs(tasks: list[FileTask]) -> None:
    sources: dict[Path, Path] = {}
    for task in tasks:
        if (first := sources.setdefault(task.destination, task.source)) != task.source:
            raise typer.BadParameter(
                f"{first} and {task.source} would both become {task.destination}; --exclude one."
            )


def _fallbacks(tasks: list[FileTask]) -> list[FileTask]:
    """Returns tasks for the files that a platform demands beside a regional one.

    One that exists without a record is a person's, and is left alone.
    """
    taken = {path.resolve() for task in tasks for path in (task.source, task.destination)}
    added = []
    for task in tasks:
        find = FALLBACKS.get(suffix_of(task.source.name))
        target = task.options.target
        if not (path := find and find(task.destination, standard_tag(target))):
            continue
        options = task.options.model_copy(update={"target": standard_tag(target).split("-")[0]})
        fallback = FileTask(task.source, path, options)
        if path.resolve() not in taken and (fallback.record.exists() or not path.exists()):
            taken.add(path.resolve())
            added.append(fallback)
    return added


def _earlier_roots(output: Path | None) -> list[Path]:
    """Returns the outputs that {lang} has stood for in earlier runs, known by their records.

    They may lie within the source.
    """
    if output is None or "{lang}" not in str(output):
        return []
    pattern = glob.escape(str(output)).replace("{lang}", "*")
    found = map(Path, glob.glob(pattern))  # noqa: PTH207
    return [root for root in found if any(root.rglob(f".*{RECORD_SUFFIX}"))]


def file_globs(globs: Sequence[str]) -> list[str]:
    """Returns the globs that name files, not keys: those with a slash or a format's extension."""
    return [own for own in globs if "/" in own or suffix_of(own) in SUFFIXES]


def _from_within(folder: Path, globs: Sequence[str]) -> list[str]:
    """Returns the globs for paths within the folder.

    `docs/a.md` is `a.md` within `docs`, unless that has a `docs` of its own.
    """
    found = []
    for own in map(Path, file_globs(globs)):
        found.append(own.as_posix())
        is_inner = own.parts and not own.is_absolute() and (folder / own.parts[0]).exists()
        if not is_inner and own.absolute().is_relative_to(folder.absolute()):
            found.append(own.absolute().relative_to(folder.absolute()).as_posix())
    return found


def _is_excluded(path: Path, globs: Sequence[str], inner_globs: Sequence[str]) -> bool:
    by_name = any(fnmatch(path.name, own) for own in file_globs(globs))
    return by_name or any(fnmatch(path.as_posix(), own) for own in inner_globs)


def _within(folder: Path, file: _SourceFile, target: str) -> Path:
    """Returns the translation's path, relative to the folder's own translation."""
    inner = file.path.parent.relative_to(folder)
    if inner.name and (placed := file.for_platform(target)):
        inner = inner.with_name(placed.parent.name)
    return inner / file.name_for(target)


def _has_text(file: _SourceFile) -> bool:
    """Whether a file of a folder is for readers. Some of our formats are also used by programs."""
    if _NOT_MESSAGES.fullmatch(file.path.name) or is_app_asset(file.path):
        return False
    if FORMATS.get(file.format) is ANDROID:
        return _ANDROID_STRING.search(_text(file.path)) is not None
    return file.format in FORMATS and file.format != ".xml"


def _in_source_language(files: list[_SourceFile], options: Options) -> list[_SourceFile]:
    """Returns the files to translate from, as a project also holds other languages' resources."""
    source = named_language(options.source) or "en"
    chosen: dict[Path, _SourceFile] = {}
    for file in sorted(files, key=lambda file: (_fitness(file, source), file.path.stat().st_size)):
        destination = file.for_platform(options.target) or file.path
        # A translation that holds its sources needs no other file.
        if _fitness(file, source) or (file.format in IN_PLACE and destination == file.path):
            chosen[destination] = file
    return sorted(chosen.values(), key=lambda file: file.path)


def _fitness(file: _SourceFile, source: str) -> int:
    """Returns how well a file serves as the source, from 0 for another language.

    Of two that are equally fit the larger counts, as of messages.properties and
    messages_en.properties.
    """
    tag = file.location.language if file.location else None
    if tag is None:
        return 2  # The default, which is mostly English.
    if not is_one_language(tag) or language_of(tag) != language_of(source):
        return 0
    if standard_tag(tag) == standard_tag(source) != "en" and file.path.stat().st_size:
        return 3
    return 1 if names_variety(tag) else 2


def _refuse_linked_folders(planned: Plan, named: Sequence[Path]) -> None:
    """Refuses links on the way to an output, as a checkout may bring, but for those `named`."""
    trusted = {folder for path in named for folder in (path.absolute(), *path.absolute().parents)}
    for folder in sorted(
        {folder for path in planned.outputs for folder in path.absolute().parents} - trusted
    ):
        if folder.is_symlink():
            cause = "Nothing is written through this link; remove it, or name it in --output"
            raise OSError(errno.ELOOP, cause, str(folder))


def _linked_headings(sources: list[Path]) -> dict[Path, list[str]]:
    """Returns, for each Markdown page, the ids of its headings to which other files link.

    Sites turn paths into addresses in many ways, so a link counts for any file with its id.
    """
    formats = {file: SUFFIXES[suffix_of(file.name)] for file in sources}
    pages = [file for file, kind in formats.items() if kind in (MARKDOWN, HTML)]
    linked = set[str]().union(*(links_to_other_files(_text(page)) for page in pages))
    return {page: ids_among(linked, _text(page)) for page in pages if formats[page] is MARKDOWN}


def _text(page: Path) -> str:
    """Returns a page's text, or "" if it cannot be read. Its translation then reports the error."""
    try:
        return skim(page.read_bytes())
    except OSError:
        return ""

"""Keeps a folder's translation in step with its source: copies files, removes what has gone.

A record at the output's top lists what came from the source. As with translations, only what a
record shows as ours and unedited is ever replaced or removed.
"""

import filecmp
import hashlib
import os
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from stat import S_IRWXU, S_IXOTH
from typing import Literal, NamedTuple

from dragoman.model.storage import locked, replacing, write_file
from dragoman.service.cli.common import describe
from dragoman.service.cli.updating import RECORD_SUFFIX, is_our_document, record_of
from dragoman.service.formats.record import (
    DIGEST_LENGTH,
    Entries,
    Entry,
    Record,
    read_record,
    write_record,
)
from dragoman.service.languages.tags import code_of, is_one_language

HIDDEN = (".", "~$")  # Office marks an open document with a hidden file whose name starts with ~$.
_FROM = " from "
TRANSLATION = Entry("0", "0", is_ours=True)  # It has a record of its own, which says more.
SOURCE_CHANGED = "The source has changed since a person replaced or edited this copy."
SOURCE_GONE = "Its source is gone, but it may hold a person's work; delete it or accept it."
OF_RIVAL = "It came from {}, whose pages this folder has replaced; delete it or accept it."
BYTES_THAT_TELL_TEXT = 8000


class LeftOut(NamedTuple):
    """A path that stays out of a folder's translation, which is often published."""

    path: Path
    reason: str


class Listing(NamedTuple):
    files: list[Path]
    left_out: list[LeftOut]


def list_folder(folder: Path, skips: Callable[[Path], bool]) -> Listing:
    """Lists the files under a folder, but for records and the inner folders that it `skips`."""
    top = folder.resolve()
    files, left_out, pending = [], [], [folder]
    while pending:
        for path in pending.pop().iterdir():
            if path.name.endswith(RECORD_SUFFIX):
                continue
            if reason := _reason_to_leave_out(path, top):
                left_out.append(LeftOut(path, reason))
            elif path.is_file():
                files.append(path)
            elif not skips(path):
                pending.append(path)
    return Listing(sorted(files), sorted(left_out))


def is_named(path: Path, globs: Sequence[str]) -> bool:
    """Whether a glob matches its name, or its path from any folder above it."""
    whole = str(path.absolute())
    return any(
        fnmatch(whole, own) or fnmatch(whole, f"*/{own.removeprefix('./')}") for own in globs
    )


def _reason_to_leave_out(path: Path, top: Path) -> str | None:
    if path.name.startswith(HIDDEN):
        return "It is hidden."
    if not path.is_symlink():
        if path.is_dir():
            return None if os.access(path, os.R_OK | os.X_OK) else "It may not be read."
        return None if path.is_file() else "It is no regular file."
    if not path.exists():
        return "It is a link that leads nowhere."
    if not (target := path.resolve()).is_relative_to(top):
        return "It is a link that leads outside the folder."
    if any(part.startswith(HIDDEN) for part in target.relative_to(top).parts):
        return "It is a link to something hidden."
    return None if target.is_file() else "It is a link, but not to a file."


class _FolderRecord:
    """The record at the top of a folder's translation, as one source and target see it.

    Several folders may share one output, and none may remove another's files. So there is a table
    for each target and source, as `de from ../docs`.

    Tables that list one of the same `pages` are related. Where the source of one is gone or is this
    one, it is this table under an earlier name. Any other is a rival's, such as an earlier release.
    """

    def __init__(self, root: Path, source: Path, target: str, pages: Collection[Path]) -> None:
        self._root, self._record = root, _read_record(root)
        relative = Path(os.path.relpath(source.resolve(), root.resolve()))
        self._name = f"{target}{_FROM}{_key_of(relative)}"
        keys = {_key_of(page) for page in pages}
        related = {
            name: _source_of(name, root)
            for name, entries in self._record.items()
            if name != self._name and _has_language(name, target) and not keys.isdisjoint(entries)
        }
        self._earlier = [
            name for name, own in related.items() if own == source.resolve() or not own.exists()
        ]
        self._related = list(related)
        self._rivals = [name for name in related if name not in self._earlier]
        self.entries: Entries = {}
        for name in [*self._earlier, self._name]:
            self.entries |= self._record.get(name, {})

    def lines_for(self, key: str) -> list[Entry]:
        """Returns what its own table and then the related ones say of a file."""
        tables = (self._record.get(name, {}) for name in [self._name, *self._related])
        return [table[key] for table in tables if key in table]

    def rival_with(self, key: str) -> Path | None:
        """Returns the source of a rival that lists the file."""
        names = (name for name in self._rivals if key in self._record[name])
        return next((_source_of(name, self._root) for name in names), None)

    def write(self, entries: Entries, released: Collection[str] = ()) -> None:
        """Writes its own table. The `released` files are struck from all, and become a person's."""
        record = {name: own for name, own in self._record.items() if name not in self._earlier}
        record[self._name] = entries
        for name in [self._name, *self._rivals]:
            record[name] = {key: own for key, own in record[name].items() if key not in released}
        if record != {self._name: {}} | self._record:
            write_file(self._root / RECORD_SUFFIX, write_record(record).encode())


def is_output_of(source: Path, root: Path) -> bool:
    """Whether `root` holds a translation of that folder, or of one within it."""
    return any(
        _source_of(name, root).is_relative_to(source.resolve()) for name in _read_record(root)
    )


def _key_of(path: Path) -> str:
    """Returns a path as a record's key. A name need not be UTF-8, but a record must."""
    return os.fsencode(path).decode(errors="backslashreplace")


def _read_record(root: Path) -> Record:
    path = root / RECORD_SUFFIX
    return read_record(path.read_bytes() if path.is_file() else None, str(path))


def _source_of(table: str, root: Path) -> Path:
    return Path(os.path.normpath(root.resolve() / table.partition(_FROM)[2]))


def _has_language(table: str, target: str) -> bool:
    tag = table.partition(_FROM)[0]
    return is_one_language(tag) and code_of(tag) == code_of(target)


class Remark(NamedTuple):
    """What has been done to a file, or is wrong with it."""

    path: Path
    state: Literal["copied", "removed", "missing", "outdated", "left over", "stale", "failed"]
    reason: str = ""


class _FileStanding(NamedTuple):
    inner: Path  # Within the output, and for a copy also within the source.
    state: Literal["current", "missing", "outdated", "left over", "stale", "failed"]
    entry: Entry | None  # For the record, once any copy has been made.
    reason: str = ""


@dataclass(frozen=True)
class OutputFolder:
    """A folder's translation into one target. It looks after copies, and files without a source."""

    source: Path
    root: Path
    target: str
    # Paths within the root:
    copies: list[Path]  # Each has the same path within the source.
    translations: list[Path]

    def check(self) -> Iterator[Remark]:
        """Finds what an update would change, and what needs a person."""
        for inner, state, _, reason in self._findings(self._read_record()):
            if state != "current":
                yield Remark(self.root / inner, state, reason)

    def update(self) -> Iterator[Remark]:
        """Copies and removes files, writes the record, and yields what it did or left stale."""
        _make_like(self.source, self.root)
        with locked(self.root, wait=True):
            self._make_private_folders()
            record = self._read_record()
            entries = {_key_of(inner): TRANSLATION for inner in self.translations}
            for finding in self._findings(record):
                key, entry = _key_of(finding.inner), finding.entry
                try:
                    remark = self._carry_out(finding)
                except OSError as error:
                    remark = Remark(self.root / finding.inner, "failed", describe(error))
                    entry = record.entries.get(key)
                if entry:
                    entries[key] = entry
                if remark:
                    yield remark
            record.write(entries)

    def accept(self, globs: Sequence[str]) -> list[Path]:
        """Records that the stale files which the globs match may stay, and returns them."""
        if not self.root.exists():
            return []
        accepted = []
        with locked(self.root, wait=True):
            record = self._read_record()
            for inner, state, _, _ in self._findings(record):
                paths = self.root / inner, self.source / inner
                if state == "stale" and any(is_named(path, globs) for path in paths):
                    accepted.append(inner)
            if accepted:
                record.write(record.entries, released={_key_of(inner) for inner in accepted})
        return [self.root / inner for inner in accepted]

    def _findings(self, record: _FolderRecord) -> list[_FileStanding]:
        copies, translations = set(self.copies), set(self.translations)
        noted, findings = record.entries, []
        # The output is listed, as a record that came with a checkout could name any path.
        present = list_folder(self.root, self.source.samefile).files if self.root.is_dir() else []
        for path in present:
            inner = path.relative_to(self.root)
            entry = noted.get(_key_of(inner))
            if inner in copies or path.is_symlink():
                continue
            if entry is None:
                if inner not in translations and (rival := record.rival_with(_key_of(inner))):
                    findings.append(_FileStanding(inner, "stale", None, OF_RIVAL.format(rival)))
                continue
            if inner in translations and entry == TRANSLATION:
                continue
            if _is_unedited(path, entry):
                findings.append(_FileStanding(inner, "left over", None))
            elif inner not in translations:
                findings.append(_FileStanding(inner, "stale", entry, SOURCE_GONE))
        for inner in self.copies:
            try:
                findings.append(self._judge_copy(inner, record.lines_for(_key_of(inner))))
            except OSError as error:
                findings.append(
                    _FileStanding(inner, "failed", noted.get(_key_of(inner)), describe(error))
                )
        return findings

    def _judge_copy(self, inner: Path, lines: list[Entry]) -> _FileStanding:
        """Finds how a copy stands, from its source and the record's `lines` about it."""
        path, source = self.root / inner, _digest_of(self.source / inner)
        ours = Entry(source, source, is_ours=True)
        if not path.exists() and not path.is_symlink():
            return _FileStanding(inner, "missing", ours)
        if path.is_symlink() or not path.is_file():  # A person's way to do without a copy.
            return _FileStanding(inner, "current", Entry(source, "0", is_ours=False))
        own = Entry(source, _digest_of(path), is_ours=False)
        if filecmp.cmp(self.source / inner, path, shallow=False):
            return _FileStanding(inner, "current", ours)
        if any(line.is_ours and line.translation == own.translation for line in lines):
            return _FileStanding(inner, "outdated", ours)
        noted = lines[0] if lines else None
        if noted is None or noted == TRANSLATION:  # An excluded page's translation stays.
            return _FileStanding(inner, "current", noted or own)
        is_unedited = noted.translation == own.translation
        if noted.source != source and (is_unedited or not noted.is_stale):
            stale = own._replace(source=noted.source, is_stale=True)
            return _FileStanding(inner, "stale", stale, SOURCE_CHANGED)
        return _FileStanding(inner, "current", own)

    def _carry_out(self, finding: _FileStanding) -> Remark | None:
        path = self.root / finding.inner
        if finding.state in ("missing", "outdated"):
            _copy(self.source / finding.inner, path)
            return Remark(path, "copied")
        if finding.state == "left over":
            path.unlink()
            record_of(path).unlink(missing_ok=True)
            for inner in finding.inner.parents[:-1]:
                if not any((self.root / inner).iterdir()):
                    (self.root / inner).rmdir()
            return Remark(path, "removed")
        return None if finding.state == "current" else Remark(path, finding.state, finding.reason)

    def _make_private_folders(self) -> None:
        """Makes the folders whose sources not all may read, with the same modes."""
        paths = [*self.copies, *self.translations]
        for inner in sorted({parent for path in paths for parent in path.parents[:-1]}):
            if (source := self.source / inner).is_dir() and not source.stat().st_mode & S_IXOTH:
                _make_like(source, self.root / inner)

    def _read_record(self) -> _FolderRecord:
        return _FolderRecord(self.root, self.source, self.target, self.translations)


def _make_like(source: Path, folder: Path) -> None:
    folder.mkdir(source.stat().st_mode & 0o777 | S_IRWXU, parents=True, exist_ok=True)


def _is_unedited(path: Path, entry: Entry) -> bool:
    if entry == TRANSLATION:
        return is_our_document(path)
    return entry.is_ours and entry.translation == _digest_of(path)


def _copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    with replacing(destination, new_mode=source.stat().st_mode & 0o777) as unfinished:
        shutil.copyfile(source, unfinished)


def _digest_of(path: Path) -> str:
    """Returns a file's digest, in which a text's line ends do not count.

    Git may check a text out with other line ends, which is no edit. It knows a text as we do.
    """
    with path.open("rb") as file:
        is_text = b"\0" not in file.read(BYTES_THAT_TELL_TEXT)
        file.seek(0)
        if not is_text:
            return hashlib.file_digest(file, "sha256").hexdigest()[:DIGEST_LENGTH]
        hashed = hashlib.sha256()
        for line in file:
            hashed.update(line.replace(b"\r\n", b"\n"))
        return hashed.hexdigest()[:DIGEST_LENGTH]

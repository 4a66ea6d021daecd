"""The `--output` of a corpus, which grows as it is translated and can be resumed.

Before any lines are appended, a record beside the file is replaced by one that holds them. So after
a crash at any point, the file is what the record describes with part of those lines missing, and
anything else in it is a person's.
"""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Literal, NoReturn

from pydantic import BaseModel, ValidationError

from dragoman.model.storage import replacing, status_of_regular_file
from dragoman.service.errors import TranslationError

MOST_REMEMBERED = 100  # Numbers of failed lines.


class Tally(BaseModel):
    """How far a corpus has come, over all its runs."""

    lines: int = 0
    source_digest: str = ""  # Of those lines.
    warned: int = 0
    failed: int = 0
    first_failed: list[int] = []
    models: dict[str, int] = {}  # Each one's name and version, and the first line that it wrote.

    def count_failure(self, number: int) -> None:
        self.failed += 1
        if len(self.first_failed) < MOST_REMEMBERED:
            self.first_failed.append(number)


class CorpusRecord(BaseModel):
    version: Literal[1] = 1
    settings: str  # A digest of all that decides the translations.
    tally: Tally
    size: int  # Of the output before its `last` lines.
    digest: str  # Likewise.
    last: str


class CorpusFile:
    """An open and locked output. Its `tally` says what earlier runs have written."""

    def __init__(self, path: Path, file: BinaryIO, settings: str) -> None:
        self.path, self.tally = path, Tally()
        self._file, self._settings = file, settings
        self._record = path.with_name(f".{path.name}.progress")
        self._size, self._hash = 0, hashlib.sha256()
        self._is_outdated = False

    @classmethod
    @contextmanager
    def opened(cls, path: Path, settings: str, mode: int, force: bool) -> Iterator["CorpusFile"]:
        """Opens the file to go on with or, with `force`, to write again. A person's is refused.

        A new one gets `mode`, and goes again if the run fails before its first line.
        """
        is_new = status_of_regular_file(path) is None
        path.parent.mkdir(parents=True, exist_ok=True)
        flags = os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW
        with os.fdopen(os.open(path, flags, mode | 0o600), "rb+") as file:
            output = cls(path, file, settings)
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                output._refuse("is being written by another run; let that end")
            except OSError:
                pass  # Some network file systems have no locks.
            try:
                output._resume(force)
                yield output
            except BaseException:
                if is_new and not os.fstat(file.fileno()).st_size:
                    path.unlink(missing_ok=True)
                raise

    def append(self, text: str, tally: Tally) -> None:
        """Adds whole lines, after which the corpus stands at `tally`."""
        self._sync()  # The record must never be ahead of the disk by more than these lines.
        record = CorpusRecord(
            settings=self._settings,
            tally=tally,
            size=self._size,
            digest=self._hash.hexdigest(),
            last=text,
        )
        with replacing(self._record, 0o600) as unfinished:  # It holds text.
            unfinished.write_bytes(record.model_dump_json().encode())
        self._write(text.encode())

    def finish(self, tally: Tally) -> None:
        """Ends a run, and leaves a record that holds no text."""
        if tally.lines:
            self.append("", tally)
        self._sync()

    def _sync(self) -> None:
        """Waits until all lines so far, and no older ones, are on the disk."""
        if self._is_outdated:
            self._file.truncate(0)
            self._is_outdated = False
        os.fsync(self._file.fileno())

    def _resume(self, force: bool) -> None:
        size, record = os.fstat(self._file.fileno()).st_size, self._read_record()
        if not size:
            return
        if not record:
            self._refuse("exists, and is no output of --lines; delete it")
        while chunk := self._file.read(min(2**20, record.size - self._size)):
            self._count(chunk)
        last = record.last.encode()
        written = self._file.read(len(last) + 1)
        if self._hash.hexdigest() != record.digest or not last.startswith(written):
            self._refuse("has been edited, and was left alone; delete it")
        if force:  # It stays until there is something to put in its place.
            self._size, self._hash, self._is_outdated = 0, hashlib.sha256(), True
            return
        if record.settings != self._settings:
            self._refuse("was begun with other settings; give those, or --force to start again")
        self._count(written)
        self._write(last[len(written) :])
        self.tally = record.tally

    def _read_record(self) -> CorpusRecord | None:
        if status_of_regular_file(self._record) is None:
            return None
        try:
            return CorpusRecord.model_validate_json(self._record.read_bytes())
        except ValidationError:
            self._refuse(f"has a record, {self._record.name}, that cannot be read; delete both")

    def _write(self, content: bytes) -> None:
        try:
            write_all(self._file.fileno(), content)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path)) from None
        self._count(content)

    def _count(self, content: bytes) -> None:
        self._size += len(content)
        self._hash.update(content)

    def _refuse(self, cause: str) -> NoReturn:
        message = f"{self.path} {cause}, or choose another --output."
        raise TranslationError("invalid_request", message)


def write_all(descriptor: int, content: bytes) -> None:
    while content:
        content = content[os.write(descriptor, content) :]

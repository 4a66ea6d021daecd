"""A model's files by name, whether they lie in a folder or in a ZIP archive of one folder.

An archive is read where it is: nothing is unpacked to disk, so its names can lead nowhere.
"""

import io
import json
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeAlias

from dragoman.model.errors import MissingFileError, ModelError
from dragoman.model.storage import reading

MOST_READ = 128 * 2**20  # Bytes, of a file that is read whole: a vocabulary, tokenizer or config.
MOST_PACKING = 20  # How many times its archive's size a file may be. Weights hardly shrink at all.

Opener: TypeAlias = Callable[[], AbstractContextManager[IO[bytes]]]


class ModelFolder:
    """The files in a folder. A failure to read one is a `ModelError` that names it."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def has(self, name: str) -> bool:
        return (self.path / name).is_file()

    def size(self, name: str) -> int:
        with self.reading(name):
            return (self.path / name).stat().st_size

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        """Turns any failure of the block into an error that names the file."""
        if not self.has(name):
            raise MissingFileError(f"{self.path} lacks {name}; copy or download the whole model.")
        with reading(self.path, name):
            yield

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        with self.reading(name), (self.path / name).open("rb") as file:
            yield file

    def opener(self, name: str) -> Opener:
        """Returns a function that opens the file, for many reads in any order."""
        return partial(self.open, name)

    def read(self, name: str) -> bytes:
        size = self.size(name)
        with self.open(name) as file:
            if size > MOST_READ:
                raise ValueError(f"it has over {MOST_READ // 2**20} MB")
            return file.read(size + 1)  # Only at its end is an archive's checksum compared.

    def read_json(self, name: str) -> dict[str, Any]:
        """Reads a JSON object. A missing file counts as an empty one."""
        content = self.read(name) if self.has(name) else None
        if content is None:
            return {}
        with self.reading(name):
            if not isinstance(found := json.loads(content), dict):
                raise ValueError("it is no JSON object")
            return found


class ModelArchive(ModelFolder):
    """The files of the one folder in a ZIP archive that has a file called `marker`."""

    def __init__(self, path: Path, marker: str) -> None:
        super().__init__(path)
        with reading(path), zipfile.ZipFile(path) as archive:
            members, self._packed_size = archive.infolist(), path.stat().st_size
        names = [member.filename for member in members]
        roots = [name.removesuffix(marker) for name in names if f"/{name}".endswith(f"/{marker}")]
        if len(roots) != 1:
            raise ModelError(f"{path} must hold one {marker}, but has {len(roots)}.")
        self._members = {
            member.filename.removeprefix(roots[0]): member
            for member in members
            if member.filename.startswith(roots[0])
        }

    def has(self, name: str) -> bool:
        return name in self._members

    def size(self, name: str) -> int:
        with self.reading(name):
            return self._members[name].file_size

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        with self.reading(name), zipfile.ZipFile(self.path) as archive:
            member = self._members[name]
            # The library unpacks the other methods with no limit on memory.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("it is packed by another method than deflate")
            if member.file_size > MOST_PACKING * self._packed_size:
                raise ValueError(f"it unpacks to over {MOST_PACKING} times the archive's size")
            with archive.open(member) as file:
                yield file

    def opener(self, name: str) -> Opener:
        """Unpacks the file into memory, as each step backwards would unpack it anew."""
        size = self.size(name)
        with self.open(name) as file:
            content = file.read(size + 1)

        @contextmanager
        def opened() -> Iterator[IO[bytes]]:
            with self.reading(name):
                yield io.BytesIO(content)

        return opened

"""Where a model is: the value of `--model` that names it, and one version of its files on disk.

All processes must read the same weights and tokenizer, so each read is checked against that
version.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias
from urllib.parse import unquote

from dragoman.model.errors import MissingFileError, ModelError
from dragoman.model.families import files_of
from dragoman.model.hub import Hub
from dragoman.model.storage import reading
from dragoman.service.errors import quoted
from dragoman.service.languages.tags import parse_pairs

KEYS = ("name", "pairs", "prefix", "revision", "adapter")


@dataclass(frozen=True)
class ModelSettings:
    """A value of `--model`: where the model is, then perhaps `;key=value` for how to serve it."""

    location: str
    name: str | None = None
    pairs: tuple[tuple[str, str], ...] = ()
    prefix: str | None = None
    revision: str | None = None
    adapter: str | None = None  # The folder of a LoRA adapter.

    @classmethod
    def parse(cls, value: str) -> "ModelSettings":
        location, *settings = value.split(";")
        given = {}
        for setting in filter(str.strip, settings):
            key, equals, text = setting.partition("=")
            if not equals or key.strip() not in KEYS:
                raise ModelError(
                    f"{quoted(setting)} in --model is not understood; after a semicolon give one "
                    f"of {', '.join(KEYS)}, as in ;name=mine."
                )
            given[key.strip()] = unquote(text.strip())
        if set(re.findall(r"{(\w*)}", given.get("prefix", ""))) - {"source", "target"}:
            raise ModelError("A prefix in --model knows only {source} and {target}.")
        pairs = tuple(parse_pairs([given.get("pairs", "")]))
        if given.get("adapter") == "":
            raise ModelError("adapter in --model needs a folder.")
        return cls(location, given.get("name"), pairs, *map(given.get, KEYS[2:]))

    @property
    def served_name(self) -> str:
        """Returns the name that clients see. That of a folder or file leaves out its path."""
        path = Path(self.location)
        # A link keeps its name when it is turned to another version. "." has none of its own.
        named = path if path.is_symlink() else path.resolve()
        return self.name or (named.name if path.exists() else self.location)

    def hub(self, default: Hub) -> Hub:
        """Returns the hub with this model's own revision, if it has one."""
        return replace(default, revision=self.revision or default.revision)


# For each file, what changes when it is written or replaced, even by `cp -p`.
Stamps: TypeAlias = dict[Path, tuple[int, int, int, int]]


class ModelFiles:
    """A model's files as they are when this is made. It is plain data, which workers are sent.

    They are hashed once. After that their stamps tell, without a read, that they are the same.
    """

    def __init__(
        self, path: Path, hashes: Mapping[str, str] | None = None, adapter: Path | None = None
    ) -> None:
        """Notes the files' stamps. A caller that has just written them may give their `hashes`."""
        self.path, self.adapter = path, adapter
        self._stamps = _read_stamps(path, adapter)
        self._hashes = hashes

    def hashes(self) -> Mapping[str, str]:
        """Returns each file's SHA-256 by its name. The first call reads them all."""
        if self._hashes is None:
            stamps = self._stamps
            hashes = {file.name: _hash_of(file) for file in stamps}
            self.require_untouched_since(stamps)
            self._hashes = hashes
        return self._hashes

    def confirm(self) -> Stamps:
        """Returns the files' present stamps, or raises if they no longer hold this version."""
        present = ModelFiles(self.path, adapter=self.adapter)
        if gone := self._stamps.keys() - present._stamps.keys():
            raise MissingFileError(f"{min(gone)} is missing; put it back, or restart.")
        if present._stamps != self._stamps:  # Perhaps they were only touched, or restored.
            self.require_same_as(present)
            self._stamps = present._stamps
        return present._stamps

    def is_same_in_place(self, other: "ModelFiles") -> bool:
        """Whether the other has these very paths and this content. Only touched files are read."""
        if self._stamps.keys() != other._stamps.keys():
            return False
        return self._stamps == other._stamps or self.hashes() == other.hashes()

    def require_same_as(self, other: "ModelFiles") -> None:
        """Raises unless the other files have the same content."""
        if self.hashes() != other.hashes():
            raise ModelError(
                f"The files of {self.path} have changed since it was first loaded; restart or "
                "send SIGHUP to serve the new ones, or put the old ones back."
            )

    def require_untouched_since(self, stamps: Stamps) -> None:
        """Raises if a file has been written or replaced since these stamps were read."""
        if _read_stamps(self.path, self.adapter) != stamps:
            raise ModelError(f"The files of {self.path} changed while they were read; try again.")

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Raises unless all that the block reads of the files is of this version."""
        stamps = self.confirm()
        yield
        self.require_untouched_since(stamps)


def _read_stamps(path: Path, adapter: Path | None) -> Stamps:
    stamps = {}
    for file in filter(Path.is_file, files_of(path, adapter)):
        with reading(file):
            status = file.stat()
        stamps[file] = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return stamps


def _hash_of(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

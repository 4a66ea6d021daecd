"""One of Firefox's translation models: its entry in Mozilla's list, and its files on disk."""

import hashlib
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from dragoman.model.backends.options import MEGABYTE
from dragoman.model.errors import ModelError
from dragoman.model.families import open_checkpoint
from dragoman.model.saving import write_json
from dragoman.model.storage import locked, read_json, replacing
from dragoman.service.registry.fetching import read_url

LICENCE = "MPL-2.0"
LIST_NAME, MODEL = "models.json", "model.bin"
ARCHITECTURES = ("tiny", "base-memory", "base")  # From worst to best.
HASHES = "sha256.json"  # Of a folder's files, as they were fetched.
HASH_DIGITS = 16  # In a folder's name.
MAX_VOCABULARY_BYTES = 32 * MEGABYTE
MAX_MODEL_BYTES = 2048 * MEGABYTE


class _Record(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True)


class _File(_Record):
    path: str


class _ModelFile(_File):
    uncompressed_size: int = Field(gt=0, le=MAX_MODEL_BYTES)
    uncompressed_hash: str = Field(pattern=r"^[0-9a-fA-F]{64}$")


class _Files(_Record):
    model: _ModelFile
    vocab: _File | None = None
    src_vocab: _File | None = None
    trg_vocab: _File | None = None


class ListEntry(_Record):
    architecture: str | None = None
    release_status: str
    source_language: str
    target_language: str
    files: _Files

    @property
    def preference(self) -> tuple[bool, int]:
        size = ARCHITECTURES.index(self.architecture) if self.architecture in ARCHITECTURES else -1
        return self.release_status != "Release Android", size


@dataclass(frozen=True)
class FirefoxModel:
    source: str
    target: str
    entry: ListEntry
    base_url: str
    stores: tuple[Path, ...]  # Where it may be on disk. It is fetched into the last.

    @property
    def name(self) -> str:
        return f"firefox/{self.source}-{self.target}"

    @property
    def _folder_name(self) -> str:
        digest = self.entry.files.model.uncompressed_hash.lower()
        return f"{self.source}-{self.target}-{digest[:HASH_DIGITS]}"

    def find_on_disk(self, is_checked: bool = False) -> Path | None:
        folders = (store / self._folder_name for store in self.stores)
        return next(filter(_is_whole if is_checked else Path.is_dir, folders), None)

    def has_older_version(self) -> bool:
        pattern = f"{self.source}-{self.target}-{'[0-9a-f]' * HASH_DIGITS}"
        return not self.find_on_disk() and any(self.stores[-1].glob(pattern))

    def fetch(self, store: Path | None = None) -> Path:
        """The folder appears whole and checked, or not at all. A damaged one is replaced."""
        folder = (store or self.stores[-1]) / self._folder_name
        if _is_whole(folder):
            return folder
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            with ExitStack() as stack:
                # They have no names, so a cut download leaves nothing, even after a crash.
                fetched = {
                    name: stack.enter_context(TemporaryFile(dir=folder.parent))
                    for name in self._files()
                }
                self._download(fetched)
                _store(fetched, folder)
        except OSError as error:
            raise ModelError(
                f"{self.name} cannot be stored ({error.strerror}); check HF_HOME."
            ) from None
        return folder

    def _files(self) -> dict[str, _File]:
        """By the names that they get."""
        files = self.entry.files
        if files.src_vocab and files.trg_vocab:
            return {
                MODEL: files.model,
                "srcvocab.spm": files.src_vocab,
                "trgvocab.spm": files.trg_vocab,
            }
        if files.vocab is None:
            raise ModelError(f"{self.name} has no vocabulary in {LIST_NAME}.")
        return {MODEL: files.model, "vocab.spm": files.vocab}

    def _download(self, outputs: Mapping[str, IO[bytes]]) -> None:
        model = self.entry.files.model
        for name, file in self._files().items():
            url, digest = f"{self.base_url.rstrip('/')}/{file.path.lstrip('/')}", hashlib.sha256()
            limit = model.uncompressed_size if name == MODEL else MAX_VOCABULARY_BYTES
            for chunk in read_url(url, limit, self.name):
                outputs[name].write(chunk)
                digest.update(chunk)
            if name == MODEL and digest.hexdigest() != model.uncompressed_hash.lower():
                raise ModelError(f"{self.name} does not match its hash in {LIST_NAME}.")


def _hash_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_whole(folder: Path) -> bool:
    try:
        return all(
            _hash_of(folder / name) == own for name, own in read_json(folder / HASHES).items()
        )
    except (OSError, ModelError):
        return False


def _store(fetched: Mapping[str, IO[bytes]], folder: Path) -> None:
    partial = folder.with_name(".partial")
    with locked(folder.parent, wait=True):  # Replicas may share the store.
        if _is_whole(folder):
            return
        try:
            shutil.rmtree(partial, ignore_errors=True)  # After a crash.
            partial.mkdir()
            for name, content in fetched.items():
                content.seek(0)
                with replacing(partial / name) as path, path.open("wb") as file:
                    shutil.copyfileobj(content, file)
            open_checkpoint(partial).tokenizer.encode("")  # Vocabularies have no hash.
            write_json(partial / HASHES, {name: _hash_of(partial / name) for name in fetched})
            shutil.rmtree(folder, ignore_errors=True)
            partial.rename(folder)
        except ModelError as error:
            raise ModelError(str(error).replace(f"{partial}/", "")) from None
        finally:
            shutil.rmtree(partial, ignore_errors=True)

"""One of Firefox's translation models: its entry in Mozilla's list, and its files on disk."""

import gzip
import hashlib
import io
import shutil
import zlib
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import urlopen

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from dragoman.model.backends.options import MEGABYTE
from dragoman.model.errors import ModelError
from dragoman.model.families import open_checkpoint
from dragoman.model.storage import locked, replacing

LICENCE = "MPL-2.0"
LIST_NAME = "models.json"
ARCHITECTURES = ("tiny", "base-memory", "base")  # From worst to best.
SILENT_SECONDS = 20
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
        return (
            f"{self.source}-{self.target}-{self.entry.files.model.uncompressed_hash[:16].lower()}"
        )

    def find_on_disk(self) -> Path | None:
        folders = (store / self._folder_name for store in self.stores)
        return next((folder for folder in folders if folder.is_dir()), None)

    def fetch(self, store: Path | None = None) -> Path:
        """The folder appears whole and checked, or not at all."""
        folder = (store or self.stores[-1]) / self._folder_name
        if folder.is_dir():
            return folder
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            _store(self._download(), folder)
        except OSError as error:
            raise ModelError(
                f"{self.name} cannot be stored ({error.strerror}); HF_HOME must be writable."
            ) from None
        return folder

    def _download(self) -> dict[str, bytes]:
        """Into memory, so that a cut download leaves nothing behind, even after a crash."""
        files, model = self.entry.files, self.entry.files.model
        vocabularies = {"srcvocab.spm": files.src_vocab, "trgvocab.spm": files.trg_vocab}
        if not all(vocabularies.values()):
            vocabularies = {"vocab.spm": files.vocab}
        contents = {"model.bin": self._read(model, model.uncompressed_size)}
        if hashlib.sha256(contents["model.bin"]).hexdigest() != model.uncompressed_hash.lower():
            raise ModelError(f"{self.name} does not match its hash in {LIST_NAME}.")
        for name, file in vocabularies.items():
            if file is None:
                raise ModelError(f"{self.name} has no vocabulary in {LIST_NAME}.")
            contents[name] = self._read(file, MAX_VOCABULARY_BYTES)
        return contents

    def _read(self, file: _File, limit: int) -> bytes:
        return read_url(f"{self.base_url.rstrip('/')}/{file.path.lstrip('/')}", limit, self.name)


def _store(contents: dict[str, bytes], folder: Path) -> None:
    partial = folder.with_name(".partial")
    with locked(folder.parent, wait=True):  # Replicas may share the store.
        if folder.is_dir():
            return
        try:
            shutil.rmtree(partial, ignore_errors=True)  # After a crash.
            partial.mkdir()
            for name, content in contents.items():
                with replacing(partial / name) as file:
                    file.write_bytes(content)
            open_checkpoint(partial).tokenizer.encode("")  # Vocabularies have no hash.
            partial.rename(folder)
        except ModelError as error:
            raise ModelError(str(error).replace(f"{partial}/", "")) from None
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def read_url(url: str, limit: int, what: str) -> bytes:
    """Unpacked, if it is gzipped."""
    try:
        with urlopen(url, timeout=SILENT_SECONDS) as response:
            content: bytes = response.read(limit + MEGABYTE)
            if getattr(response, "length", 0) and len(content) <= limit:
                raise EOFError("the connection was cut")
        if content.startswith(b"\x1f\x8b"):
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(limit + 1)
    except (OSError, EOFError, HTTPException, ValueError, zlib.error) as error:
        raise ModelError(f"{what} could not be downloaded ({_cause_of(error)}).") from None
    if len(content) > limit:
        raise ModelError(f"{what} has a file of more than the expected {limit} bytes.")
    return content


def _cause_of(error: Exception) -> object:
    """Without an address or a path, as clients see it."""
    if isinstance(error, HTTPError):
        return f"HTTP {error.code}"
    cause = error.reason if isinstance(error, URLError) else error
    return getattr(cause, "strerror", None) or cause

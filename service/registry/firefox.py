"""Firefox's translation models: Mozilla's list of them, and each one's files on disk."""

import io
import json
import logging
import shutil
import zlib
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any
from urllib.parse import urljoin, urlsplit
from urllib.request import url2pathname

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from dragoman.model.backends.options import MEGABYTE
from dragoman.model.errors import ModelError
from dragoman.model.families import open_checkpoint
from dragoman.model.hub import FORBIDDEN, OnProgress
from dragoman.model.saving import write_json
from dragoman.model.storage import locked, read_json, replacing, write_file
from dragoman.service.concurrency import start_in_background
from dragoman.service.languages.tags import is_one_language, regional_code
from dragoman.service.registry.fetching import download, host_of, without_secrets
from dragoman.service.registry.model_files import ModelFiles

log = logging.getLogger(__name__)

LICENCE = "MPL-2.0"
LIST_NAME, MODEL, NOTICE = "models.json", "model.bin", "NOTICE.txt"
# Whoever passes the files on, as in an image, must say this (the licence's section 3).
NOTICE_TEXT = """\
{name} is one of Mozilla's translation models for Firefox, unpacked and otherwise unchanged.

These files are subject to the terms of the Mozilla Public License, v. 2.0 ({licence}).
You can obtain a copy at https://mozilla.org/MPL/2.0/.

Mozilla's list of models names no licence. This is that of the repository in which Mozilla has
published such models, https://github.com/mozilla/firefox-translations-models. They are made with
https://github.com/mozilla/translations.

The files came from:
{origins}
"""
# From the least wanted to the most. By the list's own COMET scores, base translates no better than
# base-memory, and it is a third larger.
ARCHITECTURES = ("tiny", "base", "base-memory")
# Mozilla's hbs is Bosnian, Croatian, and Serbian in both scripts. As a tag it is only the last.
SOURCES = {"hbs": ("bs", "hr", "sr", "sr-Latn")}
HASHES = "sha256.json"  # Of a folder's files, as they were fetched.
HASH_DIGITS = 16  # In a folder's name.
MAX_VOCABULARY_BYTES = 32 * MEGABYTE
MAX_MODEL_BYTES = 2048 * MEGABYTE
MAX_LIST_BYTES = 32 * MEGABYTE
REMEDY = "Check the network and any proxy, give --firefox-url a copy, or name a model with --model."


class _ListObject(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True)


class _ListedFile(_ListObject):
    path: str


class _ListedWeights(_ListedFile):
    uncompressed_size: int = Field(gt=0, le=MAX_MODEL_BYTES)
    uncompressed_hash: str = Field(pattern=r"^[0-9a-fA-F]{64}$")


class _ListedFiles(_ListObject):
    model: _ListedWeights
    vocab: _ListedFile | None = None
    src_vocab: _ListedFile | None = None
    trg_vocab: _ListedFile | None = None


class ListEntry(_ListObject):
    """One model in Mozilla's list."""

    architecture: str | None = None
    release_status: str
    source_language: str
    target_language: str
    files: _ListedFiles

    @property
    def preference(self) -> tuple[int, bool]:
        """Returns a key that sorts a pair's models from the least wanted to the most."""
        rank = ARCHITECTURES.index(self.architecture) if self.architecture in ARCHITECTURES else -1
        return rank, self.release_status != "Release Android"


@dataclass(frozen=True)
class FirefoxModel:
    """One version of a listed model, which need not be on disk."""

    source: str
    target: str
    entry: ListEntry
    base_url: str
    stores: tuple[Path, ...]  # Where it may be on disk. It is fetched into the last.

    @property
    def name(self) -> str:
        return f"firefox/{self.source}-{self.target}"

    @property
    def pairs(self) -> tuple[tuple[str, str], ...]:
        sources = SOURCES.get(self.entry.source_language, (self.source,))
        return tuple((source, self.target) for source in sources)

    @property
    def listed_hash(self) -> str:
        return self.entry.files.model.uncompressed_hash.lower()

    @property
    def _folder_name(self) -> str:
        return f"{self.source}-{self.target}-{self.listed_hash[:HASH_DIGITS]}"

    def find_on_disk(self) -> Path | None:
        """Returns a folder that holds this version, without checking its files."""
        return next(filter(Path.is_dir, self._folders()), None)

    def find_whole(self) -> ModelFiles | None:
        """Returns a stored copy that still has the hashes with which it was fetched."""
        return next(filter(None, map(_if_whole, self._folders())), None)

    def _folders(self) -> list[Path]:
        return [store / self._folder_name for store in self.stores]

    def has_older_version(self) -> bool:
        """Whether the store lacks this version, but holds another of the same pair."""
        pattern = f"{self.source}-{self.target}-{'[0-9a-f]' * HASH_DIGITS}"
        return not self.find_on_disk() and any(self.stores[-1].glob(pattern))

    def fetch(self, store: Path | None = None, on_progress: OnProgress | None = None) -> ModelFiles:
        """Returns the model's files in `store`, and downloads them if they are missing or damaged.

        The folder appears whole and checked, or not at all.
        """
        folder = (store or self.stores[-1]) / self._folder_name
        if files := _if_whole(folder):
            if not (folder / NOTICE).exists():
                with suppress(OSError), replacing(folder / NOTICE) as path:  # It may be read-only.
                    path.write_text(self._notice())
            return files
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            with ExitStack() as stack:
                # They have no names, so a cut download leaves nothing, even after a crash.
                fetched = {
                    name: stack.enter_context(TemporaryFile(dir=folder.parent))
                    for name in self._files()
                }
                return _store(fetched, self._download(fetched, on_progress), self._notice(), folder)
        except OSError as error:
            raise ModelError(
                f"{self.name} cannot be stored ({error.strerror}); check HF_HOME."
            ) from None

    def _files(self) -> dict[str, _ListedFile]:
        """Returns the files to fetch, by the names that they get on disk."""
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

    def _url_of(self, file: _ListedFile) -> str:
        return f"{self.base_url.rstrip('/')}/{file.path.lstrip('/')}"

    def _notice(self) -> str:
        origins = (without_secrets(self._url_of(file)) for file in self._files().values())
        return NOTICE_TEXT.format(name=self.name, licence=LICENCE, origins="\n".join(origins))

    def _download(
        self, outputs: Mapping[str, IO[bytes]], on_progress: OnProgress | None
    ) -> dict[str, str]:
        """Downloads each file into its output, and returns their hashes."""
        size, hashes = self.entry.files.model.uncompressed_size, {}
        host = host_of(self.base_url)
        log.info("Downloading %s (%.0f MB, %s) from %s.", self.name, size / 1e6, LICENCE, host)
        for name, file in self._files().items():
            # The list gives no size for a vocabulary.
            limit, report = (size, on_progress) if name == MODEL else (MAX_VOCABULARY_BYTES, None)
            hashes[name] = download(self._url_of(file), outputs[name], limit, self.name, report)
            if name == MODEL and hashes[name] != self.listed_hash:
                raise ModelError(f"{self.name} does not match its hash in {LIST_NAME}.")
        return hashes


def _if_whole(folder: Path) -> ModelFiles | None:
    try:
        files = ModelFiles(folder)
        return files if read_json(folder / HASHES) == files.hashes() else None
    except (OSError, ModelError):
        return None


def _store(
    fetched: Mapping[str, IO[bytes]], hashes: dict[str, str], notice: str, folder: Path
) -> ModelFiles:
    """Puts the fetched files in place as one folder, once they open as a model."""
    partial = folder.with_name(".partial")
    with locked(folder.parent, wait=True):  # Replicas may share the store.
        if files := _if_whole(folder):
            return files
        try:
            shutil.rmtree(partial, ignore_errors=True)  # After a crash.
            partial.mkdir()
            for name, content in fetched.items():
                content.seek(0)
                with replacing(partial / name) as path, path.open("wb") as file:
                    shutil.copyfileobj(content, file)
            open_checkpoint(partial).tokenizer.encode("")  # Vocabularies have no hash.
            write_file(partial / NOTICE, notice.encode())
            write_json(partial / HASHES, hashes)
            shutil.rmtree(folder, ignore_errors=True)
            partial.rename(folder)
            return ModelFiles(folder, hashes)
        except ModelError as error:
            raise ModelError(str(error).replace(f"{partial}/", "")) from None
        finally:
            shutil.rmtree(partial, ignore_errors=True)


class FirefoxList:
    """One copy of Mozilla's list, on the web or on disk.

    Like the hub's models, one on the web is fetched only once, until `dragoman download` refreshes
    it.
    """

    def __init__(self, location: str, offline: bool) -> None:
        from huggingface_hub.constants import HF_ASSETS_CACHE

        self._offline = offline
        self._store = Path(HF_ASSETS_CACHE, "dragoman", "firefox")
        if "://" not in location and Path(location).is_dir():
            location = f"{location}/{LIST_NAME}"
        self._url = location if "://" in location else Path(location).absolute().as_uri()
        parts = urlsplit(self._url)
        self._file = Path(url2pathname(parts.path)) if parts.scheme == "file" else None
        self._kept = self._store / f"models-{zlib.crc32(self._url.encode()):08x}.json"
        self._address = self._file or without_secrets(self._url)
        self._what = f"Firefox's list of models at {self._address}"

    def read(
        self, refresh: bool = False, seconds: float | None = None
    ) -> dict[tuple[str, str], FirefoxModel]:
        """Returns the best released model of each pair.

        One that is already stored comes first, unless `refresh` asks for the newest list and
        choice. `seconds` limits the wait for the network. A list that comes later is kept for next
        time.
        """
        if self._file is not None:
            return self._fetch(refresh)
        if not refresh:
            with suppress(OSError, ModelError):  # It was never stored, or is damaged.
                return self._parse(self._kept.read_bytes(), prefers_stored=True)
        if self._offline:
            raise ModelError(
                f"Firefox's list of models is needed, and {FORBIDDEN}. Run `dragoman download "
                "--languages` with a network, give --firefox-url a file, or name a --model."
            )
        log.info("Downloading Firefox's list of models from %s.", host_of(self._url))
        try:
            # On a thread, as no socket's timeout covers looking up a name, or all its addresses.
            return start_in_background(lambda: self._fetch(refresh)).result(seconds)
        except TimeoutError:
            raise ModelError(f"{self._what} did not come within {seconds} s. {REMEDY}") from None

    def _fetch(self, refresh: bool) -> dict[tuple[str, str], FirefoxModel]:
        with io.BytesIO() as output:
            try:
                download(self._url, output, MAX_LIST_BYTES, self._what)
            except ModelError as error:
                raise ModelError(f"{error} {REMEDY}") from None
            content = output.getvalue()
        models = self._parse(content, prefers_stored=not refresh)
        if self._file is None and models:  # An empty one would never be asked for again.
            self._keep(content)
        return models

    def _keep(self, content: bytes) -> None:
        try:
            self._store.mkdir(parents=True, exist_ok=True)
            with locked(self._store, wait=True):
                write_file(self._kept, content)
        except OSError as error:
            log.warning("Models cannot be stored, as HF_HOME is not writable: %s", error)

    def _parse(self, content: bytes, prefers_stored: bool) -> dict[tuple[str, str], FirefoxModel]:
        try:
            listed = json.loads(content)
            base_url = urljoin(self._url, listed["baseUrl"])
            records = [record for own in listed["models"].values() for record in own]
            entries = sorted(_released(records), key=lambda entry: entry.preference)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ModelError(
                f"{self._address} is not a list in the format of Mozilla's {LIST_NAME}. {REMEDY}"
            ) from None
        if self._file is None and urlsplit(base_url).scheme not in ("http", "https"):
            raise ModelError(f"The baseUrl in {LIST_NAME} is not on the web.")
        stores = (self._file.parent, self._store) if self._file else (self._store,)
        models = [
            FirefoxModel(
                regional_code(entry.source_language),
                regional_code(entry.target_language),
                entry,
                base_url,
                stores,
            )
            for entry in entries
        ]
        if prefers_stored:
            models.sort(key=lambda model: model.find_on_disk() is not None)
        # The last wins: of one name, the best; and for a pair, a model of that pair alone.
        best = {model.name: model for model in models}.values()
        by_breadth = sorted(best, key=lambda model: -len(model.pairs))
        return {pair: model for model in by_breadth for pair in model.pairs}


def _released(records: Iterable[dict[str, Any]]) -> Iterable[ListEntry]:
    for record in records:
        if not (record.get("releaseStatus") or "").startswith("Release"):
            continue
        try:
            entry = ListEntry.model_validate(record)
        except ValidationError:  # One odd entry must not cost all the others.
            pair = record.get("sourceLanguage"), record.get("targetLanguage")
            log.warning("Firefox's model for %r to %r is listed incompletely, and left out.", *pair)
        else:
            if is_one_language(entry.source_language) and is_one_language(entry.target_language):
                yield entry


def add_to_list(model: FirefoxModel, store: Path) -> None:
    """Lists a model in its store, after any that it already lists."""
    path, entry = store / LIST_NAME, model.entry.model_dump(by_alias=True, exclude_none=True)
    with locked(store, wait=True), replacing(path) as file:
        listed = json.loads(path.read_bytes()) if path.exists() else {"models": {}}
        listed["baseUrl"] = model.base_url
        listed["models"][f"{model.source}-{model.target}"] = [entry]
        file.write_text(json.dumps(listed, indent=1))

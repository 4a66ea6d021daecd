"""Mozilla's list of Firefox's translation models."""

import io
import json
import logging
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit
from urllib.request import url2pathname

from pydantic import ValidationError

from dragoman.model.backends.options import MEGABYTE
from dragoman.model.errors import ModelError
from dragoman.model.hub import FORBIDDEN
from dragoman.model.storage import locked, replacing, write_file
from dragoman.service.concurrency import start_in_background
from dragoman.service.languages.tags import is_one_language, regional_code
from dragoman.service.registry.fetching import download, host_of, without_secrets
from dragoman.service.registry.firefox_model import LIST_NAME, FirefoxModel, ListEntry

log = logging.getLogger(__name__)

MAX_LIST_BYTES = 32 * MEGABYTE
REMEDY = "Check the network and any proxy, give --firefox-url a copy, or name a model with --model."


class FirefoxList:
    """One copy of Mozilla's list. Like the hub's models, one on the network is fetched only once,
    until `dragoman download` refreshes it.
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
        """Returns the best released model of each pair. One that is already stored comes first,
        unless `refresh` asks for the newest list and choice.

        `seconds` limits the wait for the network. A list that comes later is kept for next time.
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

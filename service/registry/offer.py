"""A model that the server offers, as plain data. It may be neither loaded nor on disk."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from dragoman.model.errors import ModelError
from dragoman.model.hub import FORBIDDEN, Hub
from dragoman.service.engine.messages import model_key
from dragoman.service.registry.firefox import FirefoxModel
from dragoman.service.registry.model_files import ModelFiles, ModelSettings
from dragoman.service.registry.served import ServedModel

VERSION_DIGITS = 12


@dataclass(frozen=True)
class Offer:
    name: str
    family: str
    licence: str | None
    settings: ModelSettings  # One that is on demand has its `pairs`.
    files: ModelFiles | None = None  # None for a model that is fetched and loaded on demand.
    firefox: FirefoxModel | None = None
    notices: tuple[str, ...] = ()  # Why it is served in the place of a better one.
    first_lineup: int = 0  # The number of the reload that brought it.

    @property
    def key(self) -> str:
        """What the engine and the leases call it, as two versions can be loaded at once."""
        return model_key(self.name, self.first_lineup)

    @property
    def is_on_demand(self) -> bool:
        return self.files is None

    def version_of(self, files: ModelFiles) -> str:
        """Returns a short digest of all that decides its translations, wherever the files lie."""
        return self._digest(sorted(files.hashes().items()))

    def identity(self) -> str:
        """Returns its version or, for a model on demand, a digest of what is to be fetched."""
        if self.files:
            return self.version_of(self.files)
        if self.firefox:
            return self._digest(self.firefox.listed_hash)
        return self._digest([self.settings.location, self.settings.revision])

    def find_on_disk(self, hub: Hub) -> Path | None:
        if self.firefox:
            return self.firefox.find_on_disk()
        return self.files.path if self.files else hub.find_cached(self.settings.location)

    def fetch(self, hub: Hub, earlier: ModelFiles | None) -> ModelFiles:
        """Returns its files, downloading them unless they are on disk.

        Once it has been loaded from `earlier` ones, only that version will do: its tokenizer may
        still be open in some process.
        """
        if self.files:
            return self.files
        if earlier and not self.firefox and earlier.path.exists():
            return earlier  # The hub's cache may have a later revision beside it.
        files = self._fetch_on_demand(hub)
        if earlier:
            earlier.require_same_as(files)
        return files

    def _fetch_on_demand(self, hub: Hub) -> ModelFiles:
        if self.firefox is None:
            return ServedModel.find(self.settings, hub).files
        if files := self.firefox.find_whole():
            return files
        if hub.offline:
            raise ModelError(f"{self.name} is not whole on disk, and {FORBIDDEN}.")
        return self.firefox.fetch(on_progress=hub.on_progress)

    def _digest(self, content: object) -> str:
        parts = [content, sorted(self.settings.pairs), self.settings.prefix]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:VERSION_DIGITS]

"""A model that the server offers, as plain data. It may be neither loaded nor on disk."""

from dataclasses import dataclass
from pathlib import Path

from dragoman.model.errors import ModelError
from dragoman.model.hub import Hub
from dragoman.service.registry.firefox_model import FirefoxModel
from dragoman.service.registry.model_settings import ModelSettings
from dragoman.service.registry.served import ServedModel


@dataclass(frozen=True)
class Offer:
    name: str
    family: str
    licence: str | None
    settings: ModelSettings  # One that is on demand has its `pairs`.
    path: Path | None = None  # None for a model that is fetched and loaded on demand.
    firefox: FirefoxModel | None = None

    @property
    def is_on_demand(self) -> bool:
        return self.path is None

    def find_on_disk(self, hub: Hub) -> Path | None:
        if self.firefox:
            return self.firefox.find_on_disk()
        return self.path or hub.find_cached(self.settings.location)

    def fetch(self, hub: Hub) -> Path:
        """Downloads it unless it is on disk."""
        if self.firefox is None:
            return self.path or ServedModel.find(self.settings, hub).path
        if folder := self.firefox.find_on_disk(is_checked=True):
            return folder
        if hub.offline:
            raise ModelError(f"{self.name} is not whole on disk, and --offline forbids a download.")
        return self.firefox.fetch()

"""What a route's function is given."""

from dataclasses import dataclass

from fastapi import Request

from dragoman.service.pipeline.pipeline import Pipeline
from dragoman.service.store.downloads import Downloads
from dragoman.service.store.store import Store
from dragoman.service.tenants.keys import Keys


@dataclass(frozen=True)
class Services:
    """One for each HTTP process."""

    pipeline: Pipeline
    keys: Keys
    downloads: Downloads


@dataclass(frozen=True, slots=True)
class Call:
    request: Request
    services: Services
    tenant: str

    @property
    def pipeline(self) -> Pipeline:
        return self.services.pipeline

    @property
    def path_id(self) -> str:
        """The `{id}` in the route's path."""
        return str(self.request.path_params["id"])

    @property
    def store(self) -> Store:
        return self.services.pipeline.store

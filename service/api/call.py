"""What a route's function is given."""

from dataclasses import dataclass

from fastapi import Request

from dragoman.service.api.keys import Keys
from dragoman.service.pipeline.pipeline import Pipeline
from dragoman.service.store.downloads import Downloads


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

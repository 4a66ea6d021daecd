"""What a route's function is given."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from fastapi import Request

from dragoman.service.api.keys import Keys
from dragoman.service.pipeline.pipeline import Pipeline
from dragoman.service.store.downloads import Downloads


@dataclass(frozen=True)
class Services:
    """One for each server."""

    pipeline: Pipeline
    keys: Keys
    downloads: Downloads
    is_draining: Callable[[], bool]
    billed_characters: Counter[str] = field(default_factory=Counter)  # DeepL's count, by tenant.


@dataclass(frozen=True, slots=True)
class Call:
    request: Request
    services: Services
    tenant: str

    @property
    def pipeline(self) -> Pipeline:
        return self.services.pipeline

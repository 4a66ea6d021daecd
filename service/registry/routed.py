"""A model as one process's router sees it. Its pairs are known before its files are opened."""

from functools import cached_property, lru_cache
from typing import Self

from dragoman.model.checkpoint import Frame, Task
from dragoman.model.spec import SearchOptions
from dragoman.service.languages.tags import code_of
from dragoman.service.registry.catalogue import licence_of
from dragoman.service.registry.offer import Offer
from dragoman.service.registry.served import Direction, ServedModel, Tasks


class RoutedModel:
    def __init__(self, offer: Offer, opened: ServedModel | None = None) -> None:
        self.offer, self.name, self.opened = offer, offer.name, opened
        self.tasks = opened.tasks if opened else _listed_tasks(offer)
        self.direction = lru_cache(maxsize=1024)(self._direction)

    @classmethod
    def of_served(cls, served: ServedModel, notices: tuple[str, ...] = ()) -> Self:
        family, licence = served.checkpoint.family, licence_of(served.settings.location)
        offer = Offer(served.name, family, licence, served.settings, served.files, notices=notices)
        return cls(offer, served)

    @classmethod
    def of_offer(cls, offer: Offer) -> Self:
        return cls(offer, ServedModel(offer.settings, offer.files) if offer.files else None)

    @cached_property
    def version(self) -> str:
        """Its version. Ask first while it is open and has been loaded."""
        assert self.opened is not None
        return self.offer.version_of(self.opened.files)

    def close(self) -> None:
        self.opened = None
        self.direction.cache_clear()

    def _direction(self, source: str, target: str) -> Direction:
        """Returns the direction of a pair that `tasks` has, while the model is open."""
        assert self.opened is not None
        found = self.opened.tasks.find(source, target)
        assert found is not None
        task, frame = found
        prefix = self.opened.task_prefix(task, source, target)
        codes = code_of(source), code_of(target)
        return Direction(self.opened, *codes, task, frame, prefix, task.search)


def _listed_tasks(offer: Offer) -> Tasks:
    """Returns tasks that only say which pairs there are."""
    return Tasks(
        [
            Task(target=target, sources={source: Frame()}, search=SearchOptions(), opening=())
            for source, target in offer.settings.pairs
        ]
    )

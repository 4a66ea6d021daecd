"""A model as one process's router sees it. Its pairs are known before its files are opened."""

from functools import lru_cache
from typing import Self

from dragoman.model.checkpoint import Frame, Task
from dragoman.model.spec import SearchOptions
from dragoman.service.languages.tags import code_of
from dragoman.service.registry.direction import Direction
from dragoman.service.registry.model_settings import ModelSettings
from dragoman.service.registry.offer import Offer
from dragoman.service.registry.served import ServedModel, Tasks


class RoutedModel:
    def __init__(self, name: str, settings: ModelSettings, tasks: Tasks) -> None:
        self.name, self.settings, self.tasks = name, settings, tasks
        self.opened: ServedModel | None = None
        self.direction = lru_cache(maxsize=1024)(self._direction)

    @classmethod
    def of_served(cls, served: ServedModel) -> Self:
        model = cls(served.name, served.settings, served.tasks)
        model.opened = served
        return model

    @classmethod
    def of_offer(cls, offer: Offer) -> Self:
        if offer.path:
            return cls.of_served(ServedModel(offer.settings, offer.path))
        # These tasks only say which pairs there are.
        tasks = [
            Task(target=target, sources={source: Frame()}, search=SearchOptions(), opening=())
            for source, target in offer.settings.pairs
        ]
        return cls(offer.name, offer.settings, Tasks(tasks))

    def close(self) -> None:
        self.opened = None
        self.direction.cache_clear()

    def _direction(self, source: str, target: str) -> Direction:
        """For a pair that `tasks` has, while the model is open."""
        assert self.opened is not None
        found = self.opened.tasks.find(source, target)
        assert found is not None
        task, frame = found
        prefix = self.opened.task_prefix(task, source, target)
        codes = code_of(source), code_of(target)
        return Direction(self.opened, *codes, task, frame, prefix, task.search)

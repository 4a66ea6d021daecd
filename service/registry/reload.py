"""Takes changed and new models into a running server, beside those that it serves."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from dragoman.model.errors import ModelError
from dragoman.model.hub import Hub
from dragoman.service.concurrency import in_background
from dragoman.service.processes.counters import SharedCounters
from dragoman.service.registry.model_files import ModelSettings
from dragoman.service.registry.offer import Offer
from dragoman.service.registry.registry import Registry
from dragoman.service.registry.routed import RoutedModel
from dragoman.service.registry.selection import select_models
from dragoman.service.registry.served import ServedModel
from dragoman.service.settings import Settings
from dragoman.service.telemetry import metrics

log = logging.getLogger(__name__)


class Reload:
    """One reload, from the models that are served to those of the next lineup."""

    def __init__(
        self, registry: Registry, counters: SharedCounters, served: Sequence[RoutedModel]
    ) -> None:
        self.has_failures = False
        self._registry = registry
        self._counters = counters
        self._served = {model.name: model for model in served}
        self._unopened: list[tuple[str, Exception]] = []

    async def prepare(self, settings: Settings) -> list[RoutedModel]:
        """Returns the next lineup's models, with those that are new or changed loaded and warm.

        One that fails keeps its old version. Nothing is then taken away either, as the failed one
        may have been meant to take another's place.
        """
        try:
            _, wanted = await in_background(partial(select_models, settings, self._find))
        finally:
            for name, error in self._unopened:
                self._note_failure(name, error)
        models = [found for model in wanted if (found := await self._load_if_changed(model))]
        if self.has_failures:
            names = {model.name for model in models}
            for place, old in enumerate(self._served.values()):
                if old.name not in names:
                    models.insert(place, old)  # Of two models for a pair, the first serves it.
        return models

    def _find(self, settings: ModelSettings, hub: Hub) -> ServedModel | None:
        """Opens a `--model`, or else gives the one that is served in its place. On a thread."""
        try:
            return ServedModel.find(settings, hub)
        except Exception as error:
            old = self._served.get(settings.served_name)
            if not (old or settings.name):  # A folder that has gone no longer tells its name.
                served = self._served.values()
                old = next((one for one in served if one.offer.settings == settings), None)
            name = old.name if old else settings.name or Path(settings.location).name
            self._unopened.append((name, error))
            return old.opened if old and not old.offer.is_on_demand else None

    async def _load_if_changed(self, model: RoutedModel) -> RoutedModel | None:
        """Returns the model to serve under this one's name: itself, its predecessor or none."""
        old = self._served.get(model.name)
        try:
            if old is not None and await in_background(
                partial(_is_unchanged, old.offer, model.offer)
            ):
                return old
            offer = replace(model.offer, first_lineup=self._registry.lineup.number + 1)
            await self._registry.add(offer, replaces=old.offer if old else None)
        except Exception as error:
            self._note_failure(model.name, error)
            return old
        return RoutedModel(offer, model.opened)

    def _note_failure(self, name: str, error: Exception) -> None:
        self.has_failures = True
        metrics.MODEL_LOAD_FAILURES.add(self._counters, name)
        outcome = "its old version stays" if name in self._served else "it is not served"
        unexpected = None if isinstance(error, ModelError) else error
        log.error("%s cannot be loaded, so %s: %s", name, outcome, error, exc_info=unexpected)


def _is_unchanged(old: Offer, new: Offer) -> bool:
    """Whether both are one version in one place. It reads only files that have been touched."""
    if old.files is None or new.files is None:
        return new == replace(old, first_lineup=new.first_lineup)
    return old.settings == new.settings and old.files.is_same_in_place(new.files)

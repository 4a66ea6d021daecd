"""Opens an on-demand model's tokenizer in this process, and closes those of unloaded models."""

import asyncio
import gc
from collections.abc import Iterable, Sequence
from functools import partial

from dragoman.model.errors import ModelError
from dragoman.service.concurrency import in_background
from dragoman.service.registry.registry import unavailable
from dragoman.service.registry.routed import RoutedModel
from dragoman.service.registry.served import ServedModel
from dragoman.service.tenants.account import Account
from dragoman.service.tenants.link import Link


class ModelOpener:
    def __init__(self, link: Link, models: Sequence[RoutedModel]) -> None:
        self._link = link
        self._on_demand = {model.name: model for model in models if model.opened is None}
        self._one_at_a_time = asyncio.Lock()

    async def open(self, names: Iterable[str]) -> None:
        """For models that the request holds leases on, and that are loaded."""
        for name in names:
            if (model := self._on_demand.get(name)) and model.opened is None:
                async with self._one_at_a_time:
                    if model.opened is None:
                        await self._open(model)

    async def _open(self, model: RoutedModel) -> None:
        loaded = await self._link.ask(Account.locate_loaded_models)
        unloaded = [m for m in self._on_demand.values() if m.opened and m.name not in loaded]
        for other in unloaded:
            other.close()
        if unloaded:
            gc.collect()  # Their caches are cycles, and each tokenizer takes some ten megabytes.
        files = loaded[model.name]
        try:
            model.opened = await in_background(partial(ServedModel, model.offer.settings, files))
        except ModelError as error:
            raise unavailable(model.name, error, files.path) from None

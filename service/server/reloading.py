"""What SIGHUP does to the models: it reads the settings again, and has the core reload."""

import asyncio
import logging
from collections.abc import Mapping
from functools import partial
from typing import Any

from pydantic import ValidationError
from pydantic_settings import SettingsError

from dragoman.model.errors import ModelError
from dragoman.service.concurrency import in_background
from dragoman.service.core import Core
from dragoman.service.errors import TranslationError
from dragoman.service.schema.requests import explain
from dragoman.service.server.config import read_settings
from dragoman.service.settings import Settings
from dragoman.service.telemetry import metrics

log = logging.getLogger(__name__)

RELOADED = ("model", "pair", "languages")  # All other settings hold until a restart.
UNCHANGED = "The models stay as they are: %s"


class ModelReloader:
    def __init__(self, core: Core, flags: Mapping[str, Any]) -> None:
        self.wanted = asyncio.Event()  # However often it is set during a reload, one more follows.
        self._core = core
        self._flags = flags
        self._has_named_models = core.settings.names_models

    async def keep_reloading(self) -> None:
        """Reloads whenever that is wanted, one at a time, until it is cancelled."""
        counters = self._core.counters
        for outcome in ("ok", "failed"):
            metrics.RELOADS.add(counters, outcome, amount=0)
        while await self.wanted.wait():
            self.wanted.clear()
            is_ok = False
            try:
                is_ok = await self._reload()
            except ValidationError as error:
                log.error(UNCHANGED, explain(error))
            except (ModelError, TranslationError, SettingsError, OSError) as error:
                log.error(UNCHANGED, error)
            except Exception:
                log.exception("The models could not be reloaded.")
            outcome = "ok" if is_ok else "failed"
            metrics.RELOAD_FAILED.set(counters, not is_ok)
            metrics.RELOADS.add(counters, outcome)
            log.info("Reload of the models: %s.", outcome)

    async def _reload(self) -> bool:
        """Returns whether all models are now served as the settings and their files have them."""
        fresh, first = await in_background(partial(read_settings, self._flags)), self._core.settings
        for name in Settings.model_fields:
            if name not in RELOADED and getattr(fresh, name) != getattr(first, name):
                log.warning("The new value of %s needs a restart.", name.replace("_", "-"))
        if not fresh.names_models:
            if self._has_named_models:  # As when it is read while an editor writes it.
                raise SettingsError(f"{fresh.config} names none. For Firefox's, set languages.")
            return True  # The default was chosen at the start, and may have been the fallback.
        self._has_named_models = True
        models = {name: getattr(fresh, name) for name in RELOADED}
        return await self._core.reload(first.model_copy(update=models))

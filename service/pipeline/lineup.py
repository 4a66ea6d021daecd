"""The models that this process gives to a new request, which a reload replaces."""

import asyncio
import gc
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from dragoman.model.errors import ModelError
from dragoman.service.core import CoreAccess, ReadLineup
from dragoman.service.pipeline.route import ModelOpener
from dragoman.service.registry.lineups import LineupHolds
from dragoman.service.registry.routed import RoutedModel
from dragoman.service.registry.router import Router

log = logging.getLogger(__name__)

FREE_AFTER_SECONDS = 1  # By then a lineup's last request has let go of its objects.


class OpenLineup:
    """A lineup as one process has opened it. A request keeps to one from start to end."""

    def __init__(
        self, number: int, models: Sequence[RoutedModel], core: CoreAccess, max_beams: int
    ) -> None:
        self.number = number
        self.models = {model.name: model for model in models}
        self.keys = {model.name: model.offer.key for model in models}
        self.router = Router(models, max_beams)
        self.opener = ModelOpener(core, models)


class LineupFollower:
    """Opens each new lineup beside the last, which serves meanwhile."""

    current: OpenLineup  # From `start`.

    def __init__(self, core: CoreAccess, max_beams: int) -> None:
        self._core = core
        self._max_beams = max_beams
        self._holds = LineupHolds(core.counters)
        self._last_tried = 0
        self._opening: asyncio.Task[None] | None = None

    async def start(self) -> None:
        await self._core.start()
        await self._open_latest()

    def follow(self) -> None:
        """Starts to open the latest lineup, if that is new. A server calls this at each tick."""
        if self._opening is None and self._holds.latest != self._last_tried:
            self._opening = asyncio.create_task(self._move_on())

    @contextmanager
    def holding(self) -> Iterator[OpenLineup]:
        """Gives the current lineup, none of whose models is removed while the block runs."""
        lineup = self.current
        self._holds.hold(lineup.number)
        try:
            yield lineup
        finally:
            self._release(lineup)

    def close(self) -> None:
        if self._opening:
            self._opening.cancel()

    async def _open_latest(self) -> None:
        lineup = await self._core.ask(ReadLineup())
        while not self._holds.hold_if_latest(lineup.number):
            lineup = await self._core.ask(ReadLineup())
        self._last_tried = lineup.number
        try:
            models = await self._core.open_models(lineup.offers)
        except BaseException:
            self._holds.release(lineup.number)
            raise
        self.current = OpenLineup(lineup.number, models, self._core, self._max_beams)
        self._holds.route_by(lineup.number)

    async def _move_on(self) -> None:
        previous = self.current
        try:
            await self._open_latest()
        except Exception as error:
            message = "An HTTP worker keeps to the old models until the next SIGHUP: %s"
            log.error(message, error, exc_info=None if isinstance(error, ModelError) else error)
        else:
            self._release(previous)
        finally:
            self._opening = None

    def _release(self, lineup: OpenLineup) -> None:
        self._holds.release(lineup.number)
        if lineup is self.current or self._holds.is_held_here(lineup.number):
            return
        if set(lineup.keys.values()) - set(self.current.keys.values()):
            asyncio.get_running_loop().call_later(FREE_AFTER_SECONDS, _free_tokenizers)


def _free_tokenizers() -> None:
    """Collects replaced models, which are cycles that the server has frozen at its start."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()

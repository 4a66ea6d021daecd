"""An HTTP worker's process. It accepts connections only once it has loaded."""

import asyncio
import itertools
import logging
import os
import socket
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

import uvloop

from dragoman.model.errors import ModelError
from dragoman.service.api.route_class import Services
from dragoman.service.concurrency import in_background
from dragoman.service.core import HoldDefaultDatabase, Question
from dragoman.service.errors import TranslationError
from dragoman.service.pipeline.pipeline import Pipeline
from dragoman.service.processes.channel import Peer, Ping, connect_to_parent, inherited_descriptors
from dragoman.service.processes.counters import CounterFile, SharedCounters
from dragoman.service.registry.offer import Offer
from dragoman.service.registry.routed import RoutedModel
from dragoman.service.server.http import HttpServer
from dragoman.service.server.workers import (
    Answered,
    Asked,
    Drain,
    MakeRoom,
    ReloadKeys,
    Serving,
    Start,
)
from dragoman.service.store.downloads import Downloads
from dragoman.service.store.store import Store
from dragoman.service.telemetry.logs import configure_logs
from dragoman.service.telemetry.tracing import tracing
from dragoman.service.tenants.limits import KeylessBodies

log = logging.getLogger(__name__)

T = TypeVar("T")


class RemoteCore:
    """What a worker has of the core: the counters, the engine's door, and a way to ask."""

    def __init__(self, start: Start, parent: Peer, door: int, counters: Sequence[int]) -> None:
        own, *others = map(CounterFile, counters)
        self.counters = SharedCounters(own, others)
        self.door = socket.socket(fileno=door)
        self.keys = start.keys
        self.store = Store(start.settings.database, partial(self.ask, HoldDefaultDatabase()))
        self._models: dict[str, RoutedModel] = {}  # Of the last lineup, by key.
        self._parent = parent
        self._numbers = itertools.count()
        self._answers: dict[int, asyncio.Future[Any]] = {}

    async def start(self) -> None:
        """Returns at once, as the engine runs before any worker does."""

    async def open_models(self, offers: Sequence[Offer]) -> Sequence[RoutedModel]:
        def open_new() -> dict[str, RoutedModel]:
            return {o.key: self._models.get(o.key) or RoutedModel.of_offer(o) for o in offers}

        self._models = await in_background(open_new)
        return list(self._models.values())

    async def ask(self, question: Question[T]) -> T:
        number = next(self._numbers)
        answered = self._answers[number] = asyncio.Future[Any]()
        self._parent.send(Asked(number, question))
        if isinstance(answer := await answered, TranslationError):
            raise answer
        return cast(T, answer)

    def receive(self, message: Answered) -> None:
        if not (answered := self._answers.pop(message.number)).cancelled():
            answered.set_result(message.answer)

    async def close(self) -> None:
        self.store.close()


class WorkerServer(HttpServer):
    def __init__(self, start: Start, door: int, counters: Sequence[int]) -> None:
        # Without the main process there is no engine, and the port must be free for its successor.
        self._parent = Peer(self._receive, on_end=lambda: os._exit(1))
        self._core = core = RemoteCore(start, self._parent, door, counters)
        settings, ask_others = start.settings, partial(self._parent.send, MakeRoom())
        self._keyless = KeylessBodies(settings, core.counters, ask_others)
        pipeline = Pipeline(settings, core)
        super().__init__(Services(pipeline, core.keys, self._keyless, Downloads(settings)))

    async def run_until_drained(self, parent: socket.socket, listener: socket.socket) -> None:
        await self._parent.connect(parent)
        try:
            await self.load()
        except ModelError as error:
            log.error("An HTTP worker cannot open a model: %s", error)
            return
        self._parent.send(Serving())
        # Or an idle worker would miss a version of a file, if the next one has a mistake.
        refreshing = asyncio.create_task(self._core.keys.keep_refreshing())
        try:
            with tracing():  # The parent kills this process as soon as their channel closes.
                await self.serve([listener])
        finally:
            refreshing.cancel()
            await self.pipeline.close()

    def _receive(self, message: Answered | Ping | MakeRoom | ReloadKeys | Drain) -> None:
        match message:
            case Answered():
                self._core.receive(message)
            case Ping():
                self._parent.send(message)
            case MakeRoom():
                self._keyless.make_room()
            case ReloadKeys():
                self._core.keys.reload()
                self.reload_certificate()
            case Drain():
                self.should_exit = True


def main() -> None:
    channel = connect_to_parent()
    # Nothing else comes unasked until this process is serving.
    [start] = channel.receive(wait=True)
    configure_logs(start.settings.log_format)
    listener, door, *counters = inherited_descriptors()
    try:
        server = WorkerServer(start, door, counters)
    except OSError as error:  # As when the certificate has been removed.
        log.error("An HTTP worker cannot start: %s", error)
        return
    uvloop.run(server.run_until_drained(channel.connection, socket.socket(fileno=listener)))


if __name__ == "__main__":
    with suppress(ConnectionError):  # The main process has gone.
        main()

"""The main process's side of the HTTP workers, and what it and they say to each other."""

import asyncio
import logging
import socket
from collections.abc import Coroutine
from typing import Any, NamedTuple

from dragoman.service.core import Core, Question
from dragoman.service.errors import TranslationError, internal_error
from dragoman.service.processes.counters import CounterFile
from dragoman.service.processes.supervisor import Supervisor
from dragoman.service.settings import Settings
from dragoman.service.telemetry import metrics
from dragoman.service.telemetry.logs import stack_of
from dragoman.service.tenants.keys import Keys

log = logging.getLogger(__name__)

WORKER_MODULE = f"{__package__}.worker"
SILENT_SECONDS = 120  # Also for starting.


class Start(NamedTuple):
    """A worker takes these as the main process has them, so that all agree whenever they start."""

    settings: Settings
    keys: Keys


class Serving(NamedTuple):
    """The worker has loaded, and accepts connections."""


class ReloadKeys(NamedTuple):
    """The worker is to read the files of keys, and the certificate, again."""


class MakeRoom(NamedTuple):
    """Too many requests have yet to show a key. The main process passes this on to the others."""


class Drain(NamedTuple):
    pass


class Asked(NamedTuple):
    number: int
    question: Question[Any]


class Answered(NamedTuple):
    number: int
    answer: Any  # Or a `TranslationError`, to be raised.


class HttpWorkers:
    def __init__(self, core: Core, keys: Keys, listener: socket.socket) -> None:
        self.core = core
        self.keys = keys
        self.listener = listener
        self._supervisors: list[WorkerSupervisor] = []

    @property
    def any_running(self) -> bool:
        return not all(one.process.ended.is_set() for one in self._supervisors)

    async def start(self, count: int) -> None:
        """Returns once all are serving, or have been told to drain."""
        # Each must be given the counters of all the others, so those are made first.
        self._supervisors = [WorkerSupervisor(self) for _ in range(count)]
        self.core.counters.files += [one.counters for one in self._supervisors]
        await asyncio.gather(*(one.start() for one in self._supervisors))

    def tell(self, message: ReloadKeys | MakeRoom, but: Supervisor | None = None) -> None:
        for one in self._supervisors:
            if one is not but:
                one.tell(message)

    def drain(self) -> None:
        for one in self._supervisors:
            one.drain()

    async def close(self) -> None:
        await asyncio.gather(*(one.close() for one in self._supervisors))


class WorkerSupervisor(Supervisor):
    def __init__(self, workers: HttpWorkers) -> None:
        super().__init__("An HTTP worker", SILENT_SECONDS, CounterFile())
        self._workers = workers
        self._core = workers.core
        self._has_started = asyncio.Event()  # Or has failed to.
        self._is_draining = False
        self._has_old_keys = False  # It expects no message while it starts, so it is told later.
        self._tasks: set[asyncio.Task[object]] = set()

    async def start(self) -> None:
        try:
            await self.launch()
        except OSError:
            if not self._is_draining:
                raise
        if not self._is_draining:
            self.supervise()

    async def launch(self) -> None:
        core, workers = self._core, self._workers
        others = [file.descriptor for file in core.counters.files if file is not self.counters]
        sockets = workers.listener.fileno(), core.door.fileno()
        self._has_started.clear()
        self.process.send(Start(core.settings, workers.keys))
        await self.process.start(WORKER_MODULE, [*sockets, self.counters.descriptor, *others])
        core.scraper.workers.add(self.process.pid)
        await asyncio.wait_for(self._has_started.wait(), SILENT_SECONDS)
        if self.process.ended.is_set():
            advice = "unless the log has another cause, check memory or lower --workers"
            raise OSError(f"An HTTP worker ended as it started; {advice}.")

    def tell(self, message: ReloadKeys | MakeRoom) -> None:
        if self._has_started.is_set():
            self.process.send(message)
        elif isinstance(message, ReloadKeys):
            self._has_old_keys = True

    def drain(self) -> None:
        """Lets a worker that serves finish its requests, and ends one that is still starting."""
        self._is_draining = True
        self.stop_supervising()
        if self._has_started.is_set():
            self.process.send(Drain())
        else:
            self.process.kill()

    def on_message(self, message: Serving | MakeRoom | Asked) -> None:
        match message:
            case Serving():
                self._has_started.set()
                if self._has_old_keys:
                    self._has_old_keys = False
                    self.tell(ReloadKeys())
            case MakeRoom():
                self._workers.tell(message, but=self)
            case Asked():
                self._run_aside(self._answer(message))

    def on_end(self) -> None:
        self._has_started.set()
        self._core.scraper.workers.discard(self.process.pid)
        if self._is_draining:  # It is not replaced, but the others may need what it held.
            self._run_aside(self.reap())

    def on_death(self) -> None:
        metrics.WORKER_RESTARTS.add(self._core.counters)

    def _run_aside(self, work: Coroutine[Any, Any, object]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)  # The event loop's own reference is weak.
        task.add_done_callback(self._tasks.discard)

    async def _answer(self, asked: Asked) -> None:
        asker = self.process  # Not its successor, whose numbers start again.
        try:
            answer = await self._core.ask(asked.question)
        except TranslationError as error:
            answer = error
        except Exception as error:
            log.error("A request failed.", extra={"stack": stack_of(error)})
            answer = internal_error()
        asker.send(Answered(asked.number, answer))

"""Keeps the HTTP workers running: one that has died or hung is replaced."""

import asyncio
import logging
import socket
import time

from dragoman.service.engine.watchdog import Watchdog
from dragoman.service.processes.child_process import ChildProcess
from dragoman.service.server.messages import Drain, Heartbeat, ReloadKeys, Start
from dragoman.service.tenants.coordinator import Coordinator
from dragoman.service.tenants.remote import AccountCall, RemoteAccount

log = logging.getLogger(__name__)

WORKER_MODULE = f"{__package__}.worker"
SILENT_SECONDS = 120  # Also for starting.
# A worker that ends sooner is replaced after a pause, which doubles each time.
SHORT_LIFE_SECONDS, LONGEST_PAUSE_SECONDS = 60, 30


class _Worker:
    def __init__(self, coordinator: Coordinator) -> None:
        self.process = ChildProcess(self._receive, self._end)
        self.is_serving = False
        self._has_old_keys = False
        self.has_started = asyncio.Event()  # Or has failed to.
        self.has_ended = asyncio.Event()
        self._processes = coordinator.metrics.processes
        self._account = RemoteAccount(coordinator, self.process.send)
        self._watchdog = Watchdog(SILENT_SECONDS, self.process.kill)

    async def run(self, listener: socket.socket, start: Start) -> int | None:
        """Returns its exit status. Cancelling this kills it."""
        await self.process.start(WORKER_MODULE, [listener])
        self._processes.add(self.process.pid)
        try:
            self.process.send(start)
            self._watchdog.start()
            await self.has_ended.wait()
        finally:
            self._processes.remove(self.process.pid)
            self.process.kill()
            status = await self.process.wait()
        return status

    def reload_keys(self) -> None:
        """One that is still starting is told later, as it expects no message before it serves."""
        self._has_old_keys = not self.is_serving
        if self.is_serving:
            self.process.send(ReloadKeys())

    def _receive(self, message: AccountCall | Heartbeat) -> None:
        if isinstance(message, AccountCall):
            self._account.receive(message)
        else:
            self.is_serving = True
            self.has_started.set()
            self._watchdog.restart()
            if self._has_old_keys:
                self.reload_keys()

    def _end(self) -> None:
        self._watchdog.stop()
        self._account.close()
        self.has_started.set()
        self.has_ended.set()


class HttpWorkers:
    def __init__(self, coordinator: Coordinator, listener: socket.socket, start: Start) -> None:
        self._coordinator = coordinator
        self._listener = listener
        self._start = start
        self._current: dict[asyncio.Task[None], _Worker] = {}  # By the task that replaces it.
        self._has_started = self._is_draining = False

    @property
    def any_running(self) -> bool:
        return not all(task.done() for task in self._current)

    async def start(self, count: int) -> None:
        first = [_Worker(self._coordinator) for _ in range(count)]
        self._current = {asyncio.create_task(self._keep_running(one)): one for one in first}
        for worker in first:
            await worker.has_started.wait()
            if not (worker.is_serving or self._is_draining):
                raise OSError(
                    "An HTTP worker ended as it started; check memory, or lower --workers."
                )
        self._has_started = True

    def reload_keys(self) -> None:
        for worker in self._current.values():
            worker.reload_keys()

    def drain(self) -> None:
        self._is_draining = True
        for task, worker in self._current.items():
            if worker.is_serving and not worker.has_ended.is_set():
                worker.process.send(Drain())
            else:
                task.cancel()

    async def close(self) -> None:
        for task in self._current:
            task.cancel()
        if self._current:
            await asyncio.wait(self._current)

    async def _keep_running(self, worker: _Worker) -> None:
        task, short_lives = asyncio.current_task(), 0
        assert task is not None
        while True:
            began = time.monotonic()
            try:
                cause = f"status {await worker.run(self._listener, self._start)}"
            except OSError as error:  # No process can be made for now.
                cause = str(error)
                worker.has_started.set()
            if self._is_draining or not (self._has_started or worker.is_serving):
                return
            log.error("An HTTP worker has stopped (%s), and is being replaced.", cause)
            self._coordinator.metrics.worker_restarts.inc()
            if time.monotonic() - began > SHORT_LIFE_SECONDS:
                short_lives = 0
            await asyncio.sleep(min(2**short_lives - 1, LONGEST_PAUSE_SECONDS))
            short_lives += 1
            worker = self._current[task] = _Worker(self._coordinator)

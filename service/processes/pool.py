"""Runs functions in worker processes, which can be stopped and are capped in memory and time.

The standard library's pools cannot stop one task, and need a writable /dev/shm.
"""

import asyncio
import signal
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeVar, cast

from dragoman.service.fairness import FairSemaphore
from dragoman.service.processes.supervisor import ChildProcess

OUT_OF_TIME = signal.SIGPROF  # The kernel ends a worker with it, even inside C code.


class PoolTask(NamedTuple):
    function: Callable[..., Any]  # Of a module's top level, so that it can be pickled.
    arguments: tuple[Any, ...]
    expected: type[Exception]  # Such errors reach the caller as they are.
    max_bytes: int
    max_seconds: float


class PoolResult(NamedTuple):
    kind: Literal["returned", "raised", "failed", "out_of_memory"]
    value: Any = None  # What was returned, the expected error, or another error's stack.
    seconds: float = 0


T = TypeVar("T")

IDLE_SECONDS = 60
# Python seldom gives memory back, so after a longer task the worker ends.
REUSE_BELOW_SECONDS = 1


class LimitError(Exception):
    def __init__(self, limit: Literal["memory", "time"]) -> None:
        self.limit = limit


class WorkerError(Exception):
    """A fault of ours, in a worker."""

    def __init__(self, stack: str) -> None:
        self.stack = stack


class _PoolWorker:
    def __init__(self) -> None:
        self._results = asyncio.Queue[PoolResult | None]()  # None once the process has ended.
        self.process = ChildProcess(
            self._results.put_nowait, lambda: self._results.put_nowait(None)
        )

    @property
    def has_ended(self) -> bool:
        """Whether an idle worker's process has ended."""
        return not self._results.empty()

    async def run(self, task: PoolTask) -> PoolResult:
        self.process.send(task)
        self.process.flush()  # So that a task that cannot be pickled fails its caller.
        if result := await self._results.get():
            return result
        status = await self.process.wait()
        if status == -OUT_OF_TIME:
            raise LimitError("time")
        raise WorkerError(f"The worker ended with status {status}.")


class WorkerPool:
    """Workers are started on demand, and end when they have been idle for a while."""

    def __init__(
        self, workers: int, expected: type[Exception], max_bytes: int, max_seconds: float
    ) -> None:
        """Errors of the `expected` kind reach the caller as they are."""
        self._terms = expected, max_bytes, max_seconds
        self._places = FairSemaphore(workers)
        self._idle: dict[_PoolWorker, asyncio.TimerHandle] = {}  # With the timer that ends each.
        self._ending: set[asyncio.Task[int | None]] = set()

    async def run(self, function: Callable[..., T], *arguments: Any, party: str = "") -> T:
        """Calls the function in a worker, for which parties take turns. Cancelling kills it."""
        async with self._places.place_for(party):
            worker = self._take_idle() or await self._start()
            try:
                result = await worker.run(PoolTask(function, arguments, *self._terms))
            except BaseException:
                self._end(worker)
                raise
            if result.kind in ("returned", "raised") and result.seconds < REUSE_BELOW_SECONDS:
                loop = asyncio.get_running_loop()
                self._idle[worker] = loop.call_later(IDLE_SECONDS, self._end, worker)
            else:
                self._end(worker)
        if result.kind == "out_of_memory":
            raise LimitError("memory")
        if result.kind == "failed":
            raise WorkerError(result.value)
        if result.kind == "raised":
            raise result.value
        return cast(T, result.value)

    async def close(self) -> None:
        """Ends the idle workers. Running tasks must have been cancelled."""
        for worker in list(self._idle):
            self._end(worker)
        if self._ending:
            await asyncio.wait(self._ending)

    def _take_idle(self) -> _PoolWorker | None:
        while self._idle:
            worker, timer = self._idle.popitem()
            timer.cancel()
            if not worker.has_ended:
                return worker
            self._end(worker)
        return None

    async def _start(self) -> _PoolWorker:
        worker = _PoolWorker()
        try:
            await worker.process.start(f"{__package__}.pool_worker")
        except BaseException:
            self._end(worker)
            raise
        return worker

    def _end(self, worker: _PoolWorker) -> None:
        if timer := self._idle.pop(worker, None):
            timer.cancel()
        worker.process.kill()
        waiting = asyncio.create_task(worker.process.wait())
        self._ending.add(waiting)
        waiting.add_done_callback(self._ending.discard)

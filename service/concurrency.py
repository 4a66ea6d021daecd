"""Tools for the event loop: long work in slices or on a thread, and cancellation with a cause."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable, Generator
from concurrent.futures import Future
from contextlib import asynccontextmanager
from types import TracebackType
from typing import Self, TypeAlias, TypeVar, cast

T = TypeVar("T")
# Work that yields after each small step, and may return a result.
Steps: TypeAlias = Generator[None, None, T]


async def in_background(work: Callable[[], T]) -> T:
    """Runs `work` on a thread. `asyncio.to_thread` would make Ctrl-C wait for a download."""
    return await asyncio.wrap_future(start_in_background(work))


def start_in_background(work: Callable[[], T]) -> Future[T]:
    """Runs `work` on a thread for which the process does not wait when it exits."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result


class Slices:
    """Runs generators of small steps on the loop, a slice at a time.

    A thread would be worse: the work holds the interpreter lock, for which the loop would wait
    5 ms after each of its system calls, and a thread cannot be cancelled when its client leaves.
    """

    SECONDS = 0.002
    # A request takes about ten rounds of the loop, so they must not all hold a step this long.
    LONG_SECONDS = 0.02

    def __init__(self) -> None:
        self._turn = asyncio.Lock()  # One slice in each round of the loop, however many wait.

    async def run(self, steps: Steps[T]) -> T:
        """Runs the generator to its end, and returns its result."""
        began = time.monotonic()
        while True:
            try:
                next(steps)
            except StopIteration as end:
                return cast(T, end.value)
            if (seconds := time.monotonic() - began) > self.SECONDS:
                async with self._turn:
                    await asyncio.sleep(self.SECONDS if seconds > self.LONG_SECONDS else 0)
                began = time.monotonic()


class Cancellation:
    """Like `asyncio.timeout`, for any cause: the block is cancelled, and raises the given error."""

    def __init__(self) -> None:
        self._task: asyncio.Task[object] | None = None
        self._error: Exception | None = None

    def cancel(self, error: Exception) -> None:
        """Cancels the block, unless it has ended. The first cause counts."""
        if self._task is not None and self._error is None:
            self._error = error
            self._task.cancel()

    def cancel_after(self, seconds: float, error: Exception) -> asyncio.TimerHandle:
        return asyncio.get_running_loop().call_later(seconds, self.cancel, error)

    def __enter__(self) -> Self:
        self._task = asyncio.current_task()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        task, self._task = self._task, None
        if task is None or self._error is None:
            return
        is_cancelled_from_further_out = task.uncancel() > 0
        if kind is asyncio.CancelledError and not is_cancelled_from_further_out:
            raise self._error from None


@asynccontextmanager
async def task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """Runs tasks together. The first failure stops the others and is raised as itself."""
    try:
        async with asyncio.TaskGroup() as tasks:
            yield tasks
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None

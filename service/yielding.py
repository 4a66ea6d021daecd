"""Two ways to do long work without holding up the event loop."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


async def in_background(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, which would make Ctrl-C wait for the end of a download."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(result)


class Slices:
    """Runs generators of small steps on the loop, a slice at a time.

    A thread would be worse: the work holds the interpreter lock, for which the loop would wait
    5 ms after each of its system calls, and a thread cannot be cancelled when its client leaves.
    """

    SECONDS = 0.002

    def __init__(self) -> None:
        self._turn = asyncio.Lock()  # One slice in each round of the loop, however many wait.

    async def run(self, work: Iterator[object]) -> None:
        ends_at = time.monotonic() + self.SECONDS
        for _ in work:
            if time.monotonic() > ends_at:
                async with self._turn:
                    await asyncio.sleep(0)
                ends_at = time.monotonic() + self.SECONDS

"""A file's translation as events: its progress, and then the reply."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeAlias

from dragoman.service.schema.results import FileReply, Progress

FileEvent: TypeAlias = list[Progress] | FileReply
OnProgress: TypeAlias = Callable[[Progress], None]
PAUSE = 0.1  # Seconds between two events of progress.


@asynccontextmanager
async def file_events(
    translate: Callable[[OnProgress], Coroutine[Any, Any, FileReply]],
) -> AsyncIterator[AsyncIterator[FileEvent]]:
    """A refusal is raised on entry, before any event. Leaving early stops the work."""
    latest: list[Progress] = []
    changed = asyncio.Event()

    def note(progress: Progress) -> None:
        latest[:] = [progress]
        changed.set()

    async def events() -> AsyncIterator[FileEvent]:
        while not running.done():
            changed.clear()
            yield latest.copy()
            await asyncio.wait([running], timeout=PAUSE)
            await changed.wait()
        yield running.result()

    running = asyncio.create_task(translate(note))
    running.add_done_callback(lambda _: changed.set())
    try:
        await changed.wait()
        if not latest:
            running.result()
        yield events()
    finally:
        running.cancel()

"""Dragoman in your own process. The names in `__all__` are the whole public Python interface."""

import asyncio
import math
import threading
from collections.abc import Coroutine, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import AsyncExitStack, suppress
from os import PathLike, fspath
from typing import Any, Self, TypeVar

from dragoman.model.errors import ModelError
from dragoman.service.errors import TranslationError
from dragoman.service.pipeline.pipeline import Pipeline
from dragoman.service.pipeline.stream import Event
from dragoman.service.schema.requests import Options, TranslateRequest, build_request
from dragoman.service.schema.results import Delta, Reply, Token, Translation
from dragoman.service.settings import Settings

__all__ = [
    "Delta",
    "ModelError",
    "Options",
    "Reply",
    "Token",
    "Translation",
    "TranslationError",
    "Translator",
]

T = TypeVar("T")
Location = str | PathLike[str]
CLOSED = "This translator is closed."


class Translator:
    """Loaded models. Calls from several threads are decoded together, as a server's would be.

    `settings` are those of `dragoman serve`, such as `device` or `threads`. With no model named it
    has Firefox's, and a call waits while the one that it needs is downloaded.
    """

    def __init__(self, model: Location | Sequence[Location] | None = None, **settings: Any) -> None:
        if model is not None:
            models = [model] if isinstance(model, str | PathLike) else model
            settings["model"] = [fspath(location) for location in models]
        chosen = Settings(**settings)
        if "model_timeout" not in chosen.model_fields_set:  # A server's default is for its clients.
            chosen = chosen.model_copy(update={"model_timeout": math.inf})
        self._pipeline = Pipeline(chosen)
        self._is_closed = False
        self._closing = threading.Lock()  # So that no call reaches the loop once `close` has begun.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        try:
            self._run(self._pipeline.start())
        except BaseException:
            self.close()
            raise

    def translate(self, text: str | Sequence[str], options: Options) -> Reply:
        return self._run(self._pipeline.translate(_request(text, options)))

    def stream(
        self, text: str | Sequence[str], options: Options
    ) -> Iterator[Delta | Token | Reply]:
        """Yields deltas and tokens as they settle, then the reply. Closing it cancels the rest."""
        stack = AsyncExitStack()
        stream = self._pipeline.stream(_request(text, options))
        try:
            events = self._run(stack.enter_async_context(stream))

            async def next_event() -> Event:
                return await anext(events)

            while not isinstance(event := self._run(next_event()), Reply):
                yield from event
            yield event
        finally:
            # Without waiting: an abandoned stream may be collected on the loop's own thread.
            with suppress(RuntimeError):  # The loop is closed, and the stream was cancelled.
                self._loop.call_soon_threadsafe(lambda: self._loop.create_task(stack.aclose()))

    def close(self) -> None:
        """Unloads the models. Other threads' calls end with the error `not_ready`."""
        with self._closing:
            was_closed, self._is_closed = self._is_closed, True
        if not was_closed:
            asyncio.run_coroutine_threadsafe(self._shut_down(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _shut_down(self) -> None:
        await self._pipeline.close()
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others)

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        with self._closing:
            if self._is_closed:
                work.close()
                raise TranslationError("not_ready", CLOSED)
            result = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return result.result()
        except CancelledError:
            raise TranslationError("not_ready", CLOSED) from None
        finally:
            result.cancel()  # After Ctrl-C the work would otherwise go on.


def _request(text: str | Sequence[str], options: Options) -> TranslateRequest:
    texts = text if isinstance(text, str) else list(text)
    return build_request(text=texts, **options.model_dump(exclude_unset=True))

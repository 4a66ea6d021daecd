"""Dragoman in your own process. The names in `__all__` are the whole public Python interface."""

import asyncio
import threading
from collections.abc import Coroutine, Iterator, Sequence
from contextlib import AsyncExitStack
from os import PathLike, fspath
from typing import Any, Self, TypeVar

from dragoman.model.errors import ModelError
from dragoman.service.errors import TranslationError
from dragoman.service.schema import (
    Delta,
    Options,
    Reply,
    Token,
    TranslateRequest,
    Translation,
    build_request,
)
from dragoman.service.settings import Settings
from dragoman.service.translator import AsyncTranslator, Event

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


class Translator:
    """Loaded models. Calls from several threads are decoded together, as a server's would be.

    `settings` are those of `dragoman serve`, such as `device` or `threads`.
    """

    def __init__(self, model: Location | Sequence[Location] | None = None, **settings: Any) -> None:
        if model is not None:
            models = [model] if isinstance(model, str | PathLike) else model
            settings["model"] = [fspath(location) for location in models]
        self._translator = AsyncTranslator(Settings(**settings))
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        try:
            self._run(self._translator.start())
        except BaseException:
            self.close()
            raise

    def translate(self, text: str | Sequence[str], options: Options) -> Reply:
        return self._run(self._translator.translate(_request(text, options)))

    def stream(
        self, text: str | Sequence[str], options: Options
    ) -> Iterator[Delta | Token | Reply]:
        """Deltas and tokens as they settle, then the reply. Closing it cancels the rest."""
        stack = AsyncExitStack()
        stream = self._translator.stream(_request(text, options))
        try:
            events = self._run(stack.enter_async_context(stream))

            async def next_event() -> Event:
                return await anext(events)

            while not isinstance(event := self._run(next_event()), Reply):
                yield from event
            yield event
        finally:
            if not self._loop.is_closed():
                self._run(stack.aclose())

    def close(self) -> None:
        if not self._loop.is_closed():
            self._run(self._translator.close())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        if self._loop.is_closed():
            work.close()
            raise TranslationError("not_ready", "This translator is closed.")
        result = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return result.result()
        finally:
            result.cancel()  # After Ctrl-C the work would otherwise go on.


def _request(text: str | Sequence[str], options: Options) -> TranslateRequest:
    texts = text if isinstance(text, str) else list(text)
    return build_request(text=texts, **options.model_dump(exclude_unset=True))

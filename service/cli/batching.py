"""Translates any number of lines, in requests that a translator's limits allow."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from dragoman.service.concurrency import task_group
from dragoman.service.errors import TranslationError
from dragoman.service.schema.requests import Options, build_request
from dragoman.service.schema.results import Reply, Translation

if TYPE_CHECKING:
    from dragoman.service.cli.remote import RemoteTranslator
    from dragoman.service.pipeline.pipeline import Pipeline

LINES_IN_REQUEST = 64
REQUESTS_AT_ONCE = 4  # So that the engine's batch stays full while a request ends.
PATIENCE_SECONDS = 300  # For a server that takes no request at all.


class LineRun:
    """One pass over the lines. Blank ones are not sent, and have no translation."""

    def __init__(
        self, translator: "RemoteTranslator | Pipeline", lines: Sequence[str], options: Options
    ) -> None:
        self.translations: dict[int, Translation] = {}  # By the line's index.
        self.output_tokens = 0
        self.seconds = 0.0
        self.refusal: TranslationError | None = None  # The last that made it wait.
        self._translator = translator
        self._lines = lines
        self._indexes = [index for index, line in enumerate(lines) if line]
        self._fields = options.model_dump(exclude_unset=True)
        self._last_answered = time.monotonic()

    @property
    def models(self) -> list[str]:
        """Those that have answered, in the order of the lines."""
        used = (self.translations[index].models for index in sorted(self.translations))
        return [*dict.fromkeys(chain.from_iterable(used))]

    async def warm_up(self) -> None:
        """Translates the first line with a letter, so that its model is loaded before timing."""
        worded = (index for index in self._indexes if any(map(str.isalpha, self._lines[index])))
        await self._ask([next(worded, self._indexes[0])])
        self.refusal = None

    async def translate(self, on_progress: Callable[[int], None]) -> None:
        """Translates all lines. `on_progress` is told how many are done."""
        pending = (
            self._indexes[start : start + LINES_IN_REQUEST]
            for start in range(0, len(self._indexes), LINES_IN_REQUEST)
        )
        started = time.monotonic()
        async with task_group() as tasks:
            for _ in range(REQUESTS_AT_ONCE):
                tasks.create_task(self._work(pending, on_progress))
        self.seconds = time.monotonic() - started

    async def _work(self, pending: Iterator[list[int]], on_progress: Callable[[int], None]) -> None:
        for indexes in pending:
            await self._translate_or_halve(indexes)
            on_progress(len(self.translations))

    async def _translate_or_halve(self, indexes: list[int]) -> None:
        """Translates these lines. A server does not tell its limits, so halving finds them."""
        try:
            reply = await self._ask(indexes)
        except TranslationError as error:
            if error.code not in ("too_large", "deadline_exceeded") or len(indexes) == 1:
                raise
            middle = len(indexes) // 2
            await self._translate_or_halve(indexes[:middle])
            await self._translate_or_halve(indexes[middle:])
        else:
            self.translations.update(zip(indexes, reply.translations, strict=True))
            self.output_tokens += reply.usage.output_tokens

    async def _ask(self, indexes: list[int]) -> Reply:
        """Sends one request, and again for as long as the server asks for patience."""
        request = build_request(text=[self._lines[index] for index in indexes], **self._fields)
        while True:
            try:
                reply = await self._translator.translate(request)
            except TranslationError as error:
                if error.code == "too_large" and len(indexes) == 1:
                    raise TranslationError(error.code, f"Line {indexes[0] + 1}: {error}") from None
                waited = time.monotonic() - self._last_answered
                is_passing = error.code in ("overloaded", "not_ready")
                if not is_passing or waited + error.retry_after > PATIENCE_SECONDS:
                    raise
                self.refusal = error
                await asyncio.sleep(error.retry_after)
            else:
                self._last_answered = time.monotonic()
                return reply

"""A request's dealings with the engine: its place within the limits, its deadline, its news."""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager

from dragoman.service.engine.client import EngineClient, Inbox
from dragoman.service.engine.messages import Failure, Submit, Update
from dragoman.service.errors import TranslationError
from dragoman.service.job import Questions
from dragoman.service.served import ServedModel
from dragoman.service.settings import Settings

FAILURES = {
    "out_of_memory": "The server ran out of memory; try again, or send less at once.",
    "internal_error": "The engine failed; the server's log has the cause.",
    "not_ready": "The server is shutting down; send the request again.",
}


class Traffic:
    """All requests in flight."""

    def __init__(
        self, engine: EngineClient, models: Sequence[ServedModel], settings: Settings
    ) -> None:
        self.engine, self.settings = engine, settings
        self.indices = {model: index for index, model in enumerate(models)}
        self.sentences = 0
        self._numbers = itertools.count()

    @contextmanager
    def flight(self, tenant: str) -> Iterator["Flight"]:
        """Leaving early frees the engine's rows."""
        flight = Flight(self, next(self._numbers), tenant)
        flight.count_in(0)  # A full server refuses before it parses anything.
        try:
            yield flight
        finally:
            self.sentences -= flight.sentences
            self.engine.release(flight.number, cancel=True)


class Flight:
    def __init__(self, traffic: Traffic, number: int, tenant: str) -> None:
        self.number, self.sentences = number, 0
        self._traffic, self._tenant = traffic, tenant
        self.arrived_at = time.monotonic()
        self._inbox = Inbox()

    def count_in(self, sentences: int) -> None:
        traffic = self._traffic
        room = traffic.settings.max_sentences_in_flight - traffic.sentences
        if traffic.sentences and max(sentences, 1) > room:
            raise TranslationError("overloaded", "Too many sentences are in flight; try again.")
        traffic.sentences += sentences
        self.sentences += sentences

    def submit(self, questions: Questions) -> None:
        for (model, search), sentences in questions.items():
            index = self._traffic.indices[model]
            submit = Submit(self.number, self._tenant, search, sentences, index)
            self._traffic.engine.submit(submit, self._inbox)

    async def news(self) -> list[Update]:
        async with self.deadline():
            news = await self._inbox.get()
        if isinstance(news, Failure):
            raise TranslationError(news.code, FAILURES[news.code])
        return news

    def land(self) -> None:
        """All is answered, so the engine need not be told to cancel."""
        self._traffic.engine.release(self.number, cancel=False)

    @asynccontextmanager
    async def deadline(self) -> AsyncIterator[None]:
        seconds = self._traffic.settings.deadline
        if seconds is None:
            yield
            return
        try:
            left = self.arrived_at + seconds - time.monotonic()
            if left <= 0:
                raise TimeoutError
            async with asyncio.timeout(left):
                yield
        except TimeoutError:
            raise TranslationError(
                "deadline_exceeded", f"The request took over {seconds:g} seconds; send less."
            ) from None

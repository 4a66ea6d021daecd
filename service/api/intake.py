"""Takes in request bodies, and refuses what is too large or too much before it is buffered."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Request

from dragoman.model.backends.options import MEGABYTE
from dragoman.service.errors import TranslationError
from dragoman.service.settings import Settings


class Intake:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._requests = 0
        self._bytes = 0

    @asynccontextmanager
    async def admit(self, request: Request) -> AsyncIterator[bytearray]:
        """The request counts as in flight, with its body's size, until this is left."""
        if self._requests >= self._settings.max_requests_in_flight:
            raise TranslationError("overloaded", "Too many requests are in flight; try again.")
        body, counted = bytearray(), 0
        self._requests += 1
        try:
            self._check_size(int(request.headers.get("content-length", 0)), 0)
            chunks = request.stream()
            while chunk := await self._next(chunks):
                self._check_size(counted + len(chunk), counted)
                body += chunk
                counted += len(chunk)
                self._bytes += len(chunk)
            yield body
        finally:
            self._requests -= 1
            self._bytes -= counted

    def _check_size(self, size: int, counted: int) -> None:
        limit, others = self._settings.max_body_mb, self._bytes - counted
        if size > limit * MEGABYTE:
            raise TranslationError(
                "too_large", f"A request's body is at most {limit} MB; split it."
            )
        if others and others + size > self._settings.max_mb_in_flight * MEGABYTE:
            raise TranslationError("overloaded", "Too much text is in flight; try again.")

    async def _next(self, chunks: AsyncIterator[bytes]) -> bytes:
        try:
            async with asyncio.timeout(self._settings.client_timeout):
                return await anext(chunks, b"")
        except TimeoutError:
            raise TranslationError("invalid_request", "The body stopped arriving.") from None

"""Takes in request bodies, and refuses what is too large or too much before it is buffered."""

import asyncio

from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.types import Message

from dragoman.model.backends.options import MEGABYTE
from dragoman.service.concurrency.cancellation import Cancellation
from dragoman.service.errors import TranslationError
from dragoman.service.settings import Settings

# What requests share while their key is still to come in their body.
UNPROVEN_REQUESTS = 128
UNPROVEN_BODIES = 3  # Of the largest size.


class Allowance:
    """Room for requests and their bytes. A request is known by its cancellation."""

    def __init__(self, max_requests: int, max_bytes: int) -> None:
        self._max_requests = max_requests
        self._max_bytes = max_bytes
        self._sizes: dict[Cancellation, int] = {}  # Oldest first.
        self._bytes = 0

    def check(self, request: Cancellation, size: int) -> None:
        if self._lacks_place(request):
            raise TranslationError("overloaded", "Too many requests are in flight; try again.")
        if self._lacks_bytes(request, size):
            raise TranslationError("overloaded", "Too much text is in flight; try again.")

    def hold(self, request: Cancellation, size: int) -> None:
        self.check(request, size)
        self._bytes += size - self._sizes.get(request, 0)
        self._sizes[request] = size

    def release(self, request: Cancellation) -> None:
        self._bytes -= self._sizes.pop(request, 0)

    def _lacks_place(self, request: Cancellation) -> bool:
        return request not in self._sizes and len(self._sizes) >= self._max_requests

    def _lacks_bytes(self, request: Cancellation, size: int) -> bool:
        others = self._bytes - self._sizes.get(request, 0)
        return others > 0 and others + size > self._max_bytes


class EvictingAllowance(Allowance):
    """It never refuses a newcomer, or slow clients without a key could keep out all with one."""

    def check(self, request: Cancellation, size: int) -> None:
        pass

    def hold(self, request: Cancellation, size: int) -> None:
        if self._lacks_place(request):
            self._evict(next(iter(self._sizes)))
        while self._lacks_bytes(request, size):
            self._evict(max(self._sizes.keys() - {request}, key=self._sizes.__getitem__))
        super().hold(request, size)

    def _evict(self, request: Cancellation) -> None:
        self.release(request)
        message = "Too many requests have yet to show a key; try again, or send it in the address."
        request.cancel(TranslationError("overloaded", message))


class BodyAdmission:
    """A request is in flight, with its body's size, until it is released."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._max_body = settings.max_body_mb * MEGABYTE
        max_bytes = settings.max_mb_in_flight * MEGABYTE
        self._proven = Allowance(settings.max_requests_in_flight, max_bytes)
        self._unproven = EvictingAllowance(UNPROVEN_REQUESTS, UNPROVEN_BODIES * self._max_body)

    async def read(self, request: Request, cancellation: Cancellation) -> bytearray:
        return await self._read(request, cancellation, self._proven)

    async def read_unproven(self, request: Request, cancellation: Cancellation) -> bytearray:
        return await self._read(request, cancellation, self._unproven)

    def prove(self, cancellation: Cancellation, size: int) -> None:
        self._unproven.release(cancellation)
        self._proven.hold(cancellation, size)

    def release(self, cancellation: Cancellation) -> None:
        self._unproven.release(cancellation)
        self._proven.release(cancellation)

    async def _read(
        self, request: Request, cancellation: Cancellation, allowance: Allowance
    ) -> bytearray:
        allowance.hold(cancellation, 0)
        declared = int(request.headers.get("content-length", 0))
        self._check_size(declared)
        allowance.check(cancellation, declared)
        content, has_more = bytearray(), True
        while has_more:
            message = await self._receive(request)
            chunk, has_more = message.get("body", b""), message.get("more_body", False)
            self._check_size(len(content) + len(chunk))
            allowance.hold(cancellation, len(content) + len(chunk))
            content += chunk
        return content

    def _check_size(self, size: int) -> None:
        if size > self._max_body:
            message = f"A request's body is at most {self._settings.max_body_mb} MB; split it."
            raise TranslationError("too_large", message)

    async def _receive(self, request: Request) -> Message:
        try:
            async with asyncio.timeout(self._settings.client_timeout):
                message = await request.receive()
        except TimeoutError:
            raise TranslationError("invalid_request", "The body stopped arriving.") from None
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        return message

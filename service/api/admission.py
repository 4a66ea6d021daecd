"""Takes in a request's body, and refuses what is too large or too much before it is buffered."""

import asyncio

from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.types import Message

from dragoman.model.backends.options import MEGABYTE
from dragoman.service.api.sizes import body_too_large, upload_too_large
from dragoman.service.concurrency import Cancellation
from dragoman.service.errors import TranslationError
from dragoman.service.settings import Settings
from dragoman.service.tenants.account import Account, Notification
from dragoman.service.tenants.link import Link

# Bytes that are held before they have come, so that most requests ask for room only once.
IN_ADVANCE = 2**14


class BodyAdmission:
    """The request is in flight, with its body's size, until this is closed."""

    def __init__(
        self, link: Link, settings: Settings, cancellation: Cancellation, is_upload: bool
    ) -> None:
        self._is_upload = is_upload
        self._link = link
        self._settings = settings
        self._cancellation = cancellation
        self._ticket = link.open_ticket(self._evict)

    async def read(self, request: Request, tenant: str | None) -> bytearray:
        """There is no tenant while the key is still to come in the body."""
        declared = int(request.headers.get("content-length", 0))
        self._check_size(declared)
        held = min(declared, IN_ADVANCE)
        await self._link.ask(Account.hold_body, self._ticket, held, declared, tenant)
        content, has_more = bytearray(), True
        while has_more:
            message = await self._receive(request)
            chunk, has_more = message.get("body", b""), message.get("more_body", False)
            if (size := len(content) + len(chunk)) > held:
                self._check_size(size)
                await self._link.ask(Account.hold_body, self._ticket, size, size, tenant)
            content += chunk
        return content

    async def prove(self, size: int, tenant: str) -> None:
        await self._link.ask(Account.hold_body, self._ticket, size, size, tenant)

    def close(self) -> None:
        self._link.close_ticket(self._ticket)

    def _evict(self, cause: Notification) -> None:
        assert isinstance(cause, TranslationError)
        self._cancellation.cancel(cause)

    def _check_size(self, size: int) -> None:
        settings = self._settings
        if self._is_upload:
            if size > settings.max_upload_bytes():
                raise upload_too_large(settings)
        elif size > settings.max_body_mb * MEGABYTE:
            raise body_too_large(settings)

    async def _receive(self, request: Request) -> Message:
        try:
            async with asyncio.timeout(self._settings.client_timeout):
                message = await request.receive()
        except TimeoutError:
            raise TranslationError("invalid_request", "The body stopped arriving.") from None
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        return message

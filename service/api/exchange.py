"""One request that is admitted within the limits, and stopped when its client leaves."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeAlias

from fastapi import Request, Response
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from dragoman.service.api.intake import Intake

Handler: TypeAlias = Callable[[bytearray], Awaitable[Response]]  # Is given the request's body.


class Exchange(Response):
    """A response that does the work itself, as FastAPI would not cancel a route's function."""

    def __init__(self, intake: Intake, handler: Handler) -> None:
        super().__init__()
        self._intake = intake
        self._handler = handler

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def answer(body: bytearray) -> None:
            response = await self._handler(body)
            await response(scope, receive, send)

        try:
            async with self._intake.admit(Request(scope, receive)) as body:
                answering = asyncio.create_task(answer(body))
                # After the body, the only message left to receive is that the client has gone.
                gone = asyncio.ensure_future(receive())
                try:
                    await asyncio.wait([answering, gone], return_when=asyncio.FIRST_COMPLETED)
                finally:
                    gone.cancel()
                    unanswered = answering.cancel()
                if unanswered:
                    await asyncio.wait([answering])
                    raise ClientDisconnect
                answering.result()
        except ClientDisconnect:
            scope["outcome"] = "cancelled"

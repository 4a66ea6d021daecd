"""One translation over HTTP, as JSON, as Server-Sent Events or as a file."""

import asyncio
import json
from collections.abc import AsyncIterator
from pathlib import PureWindowsPath
from typing import Literal
from urllib.parse import quote

from fastapi import Request, Response
from pydantic import BaseModel
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from dragoman.service.api.intake import Intake
from dragoman.service.api.problems import as_problem
from dragoman.service.schema import Notice, Reply
from dragoman.service.translator import AsyncTranslator, Event

STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),  # Or nginx holds events back.
]


class Exchange(Response):
    """A response that does the work itself, so that it can stop when its client leaves."""

    def __init__(
        self,
        translator: AsyncTranslator,
        intake: Intake,
        tenant: str,
        kind: Literal["json", "stream", "file"],
    ) -> None:
        super().__init__()
        self._translator = translator
        self._intake = intake
        self._tenant = tenant
        self._kind = kind

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            async with self._intake.admit(Request(scope, receive)) as body:
                answer = asyncio.create_task(self._answer(body, scope, receive, send))
                # After the body, the only message left to receive is that the client has gone.
                gone = asyncio.ensure_future(receive())
                try:
                    await asyncio.wait([answer, gone], return_when=asyncio.FIRST_COMPLETED)
                finally:
                    gone.cancel()
                    unanswered = answer.cancel()
                if unanswered:
                    await asyncio.wait([answer])
                    raise ClientDisconnect
                answer.result()
        except ClientDisconnect:
            scope["outcome"] = "cancelled"

    async def _answer(self, body: bytearray, scope: Scope, receive: Receive, send: Send) -> None:
        if self._kind == "file":
            file, options = await self._intake.parse_form(Request(scope), body)
            result = await self._translator.translate_file(file, options, self._tenant)
            return await _attachment(file.name, *result)(scope, receive, send)
        request = self._intake.parse(body)
        if self._kind == "json":
            reply = await self._translator.translate(request, self._tenant)
            response = Response(reply.model_dump_json(), media_type="application/json")
            return await response(scope, receive, send)
        async with self._translator.stream(request, self._tenant) as events:
            await send({"type": "http.response.start", "status": 200, "headers": STREAM_HEADERS})
            try:
                last = await _send_deltas(events, send)
            except Exception as error:
                last = _event("error", as_problem(error, scope))
        return await send({"type": "http.response.body", "body": last})


def _attachment(name: str, text: str, warnings: list[Notice]) -> Response:
    """Always a download, and never of a type that a browser would run."""
    name = quote(PureWindowsPath(name).name[-200:], errors="replace")
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{name}",
        "X-Content-Type-Options": "nosniff",
        "X-Translation-Warnings": json.dumps([notice.model_dump() for notice in warnings]),
    }
    return Response(text, headers=headers, media_type="text/plain")


async def _send_deltas(events: AsyncIterator[Event], send: Send) -> bytes:
    """Returns the closing event."""
    while not isinstance(event := await anext(events), Reply):
        body = b"".join(_event("delta", delta) for delta in event)
        await send({"type": "http.response.body", "body": body, "more_body": True})
    return _event("done", event)


def _event(name: str, data: BaseModel) -> bytes:
    # JSON escapes CR and LF, so no text can end the event early. Some clients also split lines at
    # Unicode's own line breaks.
    line = data.model_dump_json()
    for character in "\x85\u2028\u2029":
        line = line.replace(character, f"\\u{ord(character):04x}")
    return f"event: {name}\ndata: {line}\n\n".encode()

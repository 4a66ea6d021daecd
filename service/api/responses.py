"""Replies as JSON, as Server-Sent Events, and as a file."""

import json
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager
from urllib.parse import quote

from fastapi import Response
from pydantic import BaseModel
from starlette.types import Receive, Scope, Send

from dragoman.service.api.problems import as_problem
from dragoman.service.schema import Delta, Notice, Reply
from dragoman.service.translator import Event

STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),  # Or nginx holds events back.
]


def as_json(reply: BaseModel) -> Response:
    return Response(reply.model_dump_json(), media_type="application/json")


def warnings_header(warnings: Sequence[Notice]) -> dict[str, str]:
    return {"X-Translation-Warnings": json.dumps([notice.model_dump() for notice in warnings])}


def attachment(name: str, content: str | bytes) -> Response:
    """Always a download, and never of a type that a browser would run."""
    name = quote(name, safe="", errors="replace")
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{name}",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(content, headers=headers, media_type="text/plain")


class EventStream(Response):
    media_type = "text/event-stream"

    def __init__(self, stream: AbstractAsyncContextManager[AsyncIterator[Event]]) -> None:
        super().__init__()
        self._stream = stream

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._stream as events:
            await send({"type": "http.response.start", "status": 200, "headers": STREAM_HEADERS})
            try:
                last = await _send_settled(events, send)
            except Exception as error:
                last = _event("error", as_problem(error, scope))
        await send({"type": "http.response.body", "body": last})


async def _send_settled(events: AsyncIterator[Event], send: Send) -> bytes:
    """Returns the closing event."""
    while not isinstance(event := await anext(events), Reply):
        body = b"".join(_event("delta" if isinstance(e, Delta) else "token", e) for e in event)
        await send({"type": "http.response.body", "body": body, "more_body": True})
    return _event("done", event)


def _event(name: str, data: BaseModel) -> bytes:
    # JSON escapes CR and LF, so no text can end the event early. Some clients also split lines at
    # Unicode's own line breaks.
    line = data.model_dump_json()
    for character in "\x85\u2028\u2029":
        line = line.replace(character, f"\\u{ord(character):04x}")
    return f"event: {name}\ndata: {line}\n\n".encode()

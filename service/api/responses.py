"""Replies as JSON, as Server-Sent Events, and as a file."""

import json
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager
from itertools import chain
from typing import TypeAlias
from urllib.parse import quote

from fastapi import Response
from pydantic import BaseModel
from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from dragoman.service.api.problems import as_problem
from dragoman.service.formats.table import ZIPPED, suffix_of
from dragoman.service.schema.results import Delta, Notice, Progress, Token

# Lists of what has happened meanwhile, and at the end the reply.
Events: TypeAlias = AsyncIterator[Sequence[BaseModel] | BaseModel]
EVENT_NAMES: dict[type[BaseModel], str] = {Delta: "delta", Token: "token", Progress: "progress"}
STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),  # Or nginx holds events back.
]

# Common proxies allow 4 kB for all headers. The first warning of each kind may go beyond this.
MAX_WARNINGS_BYTES = 2000

# Replies that are not JSON, for /docs.
PLAIN_TEXT = {"text/plain": {"type": "string"}}
FILES = PLAIN_TEXT | {
    one.media_type: {"type": "string", "format": "binary"} for one in ZIPPED.values()
}
NOTHING: dict[str, object] = {}
EVENTS = {
    "text/event-stream": {
        "type": "object",
        "properties": {
            "event": {"enum": ["delta", "token", "progress", "done", "error"]},
            "data": {"type": "string"},
        },
        "required": ["event", "data"],
    }
}


def as_json(reply: BaseModel, status: int = 200) -> Response:
    return Response(to_json(reply), status, media_type="application/json")


def as_foreign_json(reply: BaseModel, warnings: Sequence[Notice] = ()) -> Response:
    """Other servers' protocols have no nulls, and no place for warnings but a header."""
    headers = warnings_header(warnings) if warnings else None
    return Response(to_json(reply, exclude_none=True), 200, headers, "application/json")


def warnings_header(warnings: Sequence[Notice]) -> dict[str, str]:
    """The first of each kind, and as many others as fit."""
    first_of_code: dict[str, int] = {}
    for index, warning in enumerate(warnings):
        first_of_code.setdefault(warning.code, index)
    firsts = set(first_of_code.values())
    others = (index for index in range(len(warnings)) if index not in firsts)
    chosen, size = {}, 0
    for index in chain(sorted(firsts), others):
        fields = warnings[index].model_dump()
        size += len(json.dumps(fields))
        if size > MAX_WARNINGS_BYTES:
            if index not in firsts:
                break
            fields.pop("where", None)
        chosen[index] = fields
    listed = [chosen[index] for index in sorted(chosen)]
    if left_out := len(warnings) - len(listed):
        listed[-1]["message"] += f" Further warnings, which do not fit in a header: {left_out}."
    return {"X-Translation-Warnings": json.dumps(listed)}


def download_headers(name: str) -> dict[str, str]:
    """Always a download, and never of a type that a browser would run."""
    zipped = ZIPPED.get(suffix_of(name))
    name = quote(name, safe="", errors="replace")
    return {
        "Content-Type": zipped.media_type if zipped else "text/plain; charset=utf-8",
        "Content-Disposition": f"attachment; filename*=UTF-8''{name}",
        "X-Content-Type-Options": "nosniff",
    }


class EventStream(Response):
    def __init__(self, stream: AbstractAsyncContextManager[Events]) -> None:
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


async def _send_settled(events: Events, send: Send) -> bytes:
    """Returns the closing event."""
    while not isinstance(event := await anext(events), BaseModel):
        body = b"".join(_event(EVENT_NAMES[type(one)], one) for one in event)
        await send({"type": "http.response.body", "body": body, "more_body": True})
    return _event("done", event)


def _event(name: str, data: BaseModel) -> bytes:
    # JSON escapes CR and LF, so no text can end the event early. Some clients also split lines at
    # Unicode's own line breaks.
    line = to_json(data)
    for character in "\x85\u2028\u2029":
        line = line.replace(character.encode(), b"\\u%04x" % ord(character))
    return b"event: %b\ndata: %b\n\n" % (name.encode(), line)

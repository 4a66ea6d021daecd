"""The replies that are more than JSON: events, files, and warnings in a header."""

import json
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from itertools import chain
from typing import Any, TypeAlias
from urllib.parse import quote

from fastapi import Response
from pydantic import BaseModel
from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from dragoman.service.api.errors import as_problem
from dragoman.service.api.route_class import KeyedCall
from dragoman.service.errors import TranslationError
from dragoman.service.formats.table import ZIPPED, suffix_of, translated_name
from dragoman.service.jobs.storing import RESULT
from dragoman.service.schema.results import (
    Delta,
    Job,
    Notice,
    Problem,
    Progress,
    Token,
    Translation,
)
from dragoman.service.store.store import Store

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


def documented_as(schemas: dict[str, Any]) -> dict[str, Any]:
    """Returns the arguments for a route whose reply is not JSON, from schemas by media type."""
    content = {media_type: {"schema": schema} for media_type, schema in schemas.items()}
    return {"response_class": Response, "responses": {200: {"content": content}}}


TEXT = {"type": "string"}
_BINARY = {one.media_type: TEXT | {"format": "binary"} for one in ZIPPED.values()}
_EVENT = {"event": {"enum": [*EVENT_NAMES.values(), "done", "error"]}, "data": TEXT}
GIVES_FILE = documented_as({"text/plain": TEXT} | _BINARY)
GIVES_EVENTS = documented_as(
    {"text/event-stream": {"type": "object", "properties": _EVENT, "required": list(_EVENT)}}
)


def warnings_in(translations: Iterable[Translation]) -> list[Notice]:
    """Lists the warnings of all the translations. A text that was set aside counts as one."""
    warnings = []
    for one in translations:
        warnings += one.warnings
        if one.error:
            warnings.append(Notice(code="untranslated", message=one.error.detail))
    return warnings


def add_warnings(response: Response, warnings: Sequence[Notice]) -> None:
    """Puts any warnings in a header: other servers' protocols have no other place for them."""
    if warnings:
        response.headers.update(warnings_header(warnings))


def warnings_header(warnings: Sequence[Notice]) -> dict[str, str]:
    """Returns a header with the first warning of each kind, and as many others as fit."""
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
    """Returns the headers of a download, which is never of a type that a browser would run."""
    zipped = ZIPPED.get(suffix_of(name))
    name = quote(name, safe="", errors="replace")
    return {
        "Content-Type": zipped.media_type if zipped else "text/plain; charset=utf-8",
        "Content-Disposition": f"attachment; filename*=UTF-8''{name}",
        "X-Content-Type-Options": "nosniff",
    }


class EventWriter:
    """Writes a stream's events in our own protocol. Another protocol's subclass has its own."""

    def settled(self, events: Sequence[BaseModel]) -> bytes:
        return b"".join(encode_event(one, EVENT_NAMES[type(one)]) for one in events)

    def done(self, reply: BaseModel) -> bytes:
        return encode_event(reply, "done")

    def failed(self, problem: Problem) -> bytes:
        return encode_event(problem, "error")


class EventStream(Response):
    def __init__(
        self, stream: AbstractAsyncContextManager[Events], writer: EventWriter | None = None
    ) -> None:
        super().__init__()
        self._stream = stream
        self._writer = writer or EventWriter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._stream as events:
            await send({"type": "http.response.start", "status": 200, "headers": STREAM_HEADERS})
            try:
                last = await self._send_settled(events, send)
            except Exception as error:
                last = self._writer.failed(as_problem(error, scope))
        await send({"type": "http.response.body", "body": last})

    async def _send_settled(self, events: Events, send: Send) -> bytes:
        """Sends events until the reply comes, and returns that as the closing event."""
        while not isinstance(event := await anext(events), BaseModel):
            body = self._writer.settled(event)
            await send({"type": "http.response.body", "body": body, "more_body": True})
        return self._writer.done(event)


def encode_event(data: object, name: str | None = None) -> bytes:
    """Returns a server-sent event with the data as JSON."""
    # JSON escapes CR and LF, so no text can end the event early. Some clients also split lines at
    # Unicode's own line breaks.
    line = to_json(data)
    for character in "\x85\u2028\u2029":
        line = line.replace(character.encode(), b"\\u%04x" % ord(character))
    return (b"event: %b\n" % name.encode() if name else b"") + b"data: %b\n\n" % line


async def find_job(call: KeyedCall, id: str) -> Job:
    return await call.store.read(lambda db: db.jobs.find(call.tenant, id))


async def find_done_job(call: KeyedCall, id: str) -> Job:
    job = await find_job(call, id)
    if job.state == "failed" and job.error:
        raise TranslationError("invalid_request", f"The job has failed: {job.error.message}")
    if job.state != "done":
        raise TranslationError("not_finished", f"The job is {job.state}; ask once it is done.")
    return job


def result_of(job: Job, store: Store) -> Response:
    headers = download_headers(translated_name(job.name, job.target))
    return JobFile(store, job.id, RESULT, headers | warnings_header(job.warnings))


class JobFile(Response):
    """A finished job's file, sent from the store a chunk at a time."""

    def __init__(self, store: Store, job: str, name: str, headers: Mapping[str, str]) -> None:
        super().__init__(headers=headers)
        self._store, self._job, self._name = store, job, name

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        sizes = await self._store.read(lambda db: db.jobs.chunk_sizes(self._job, self._name))
        # By this a client sees that a download was cut off, as when the job is deleted meanwhile.
        self.headers["Content-Length"] = str(sum(sizes))
        for position in range(len(sizes)):
            body = await self._chunk(position)
            if position == 0:
                start = {"type": "http.response.start", "status": 200, "headers": self.raw_headers}
                await send(start)
            await send({"type": "http.response.body", "body": body, "more_body": True})
        await send({"type": "http.response.body"})

    async def _chunk(self, position: int) -> bytes:
        return await self._store.read(lambda db: db.jobs.chunk(self._job, self._name, position))

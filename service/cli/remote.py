"""A client of a running server, shaped like the translator in this process."""

import asyncio
import io
import json
import os
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

import aiohttp
from pydantic import ValidationError

from dragoman.service.errors import STATUSES, TranslationError
from dragoman.service.schema.requests import Options, TranslateRequest
from dragoman.service.schema.results import Delta, FileReply, FileReport, Job, Progress, Reply

if TYPE_CHECKING:
    from dragoman.service.formats.format import File

LARGE_FILE = 100_000  # Bytes, from which a file is sent as a job.
POLL_SECONDS, PATIENCE_SECONDS, DELETE_SECONDS = 0.5, 300, 5


class RemoteTranslator:
    """Translates through a server's native routes, with the methods of `Pipeline`."""

    def __init__(self, url: str, api_key: str | None) -> None:
        self._url = (url if "://" in url else f"http://{url}").rstrip("/")
        self._headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}

    async def start(self) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers=self._headers,
            timeout=aiohttp.ClientTimeout(sock_connect=30),  # A book may take its time.
        )

    async def close(self) -> None:
        await self._session.close()

    async def translate(self, request: TranslateRequest) -> Reply:
        async with self._send("POST", "/v1/translate", _as_json(request)) as response:
            return Reply.model_validate_json(await response.read())

    async def translate_file(
        self, file: "File", options: Options, *, on_progress: Callable[[Progress], None]
    ) -> FileReply:
        """Translates a small file as a stream, and a large one as a job if the server takes it."""
        if len(file.content) > LARGE_FILE and (job := await self._start_job(file, options)):
            return await self._finish_job(job, on_progress)
        async with self._send(
            "POST", "/v1/translate/file/stream", _form(file, options)
        ) as response:
            async for name, data in _named_events(response):
                if name == "progress":
                    on_progress(Progress.model_validate_json(data))
            return FileReply.model_validate_json(data)

    async def _start_job(self, file: "File", options: Options) -> Job | None:
        """Starts a job, or returns None if the server has no room or database for jobs."""
        try:
            async with self._send("POST", "/v1/jobs", _form(file, options)) as response:
                return Job.model_validate_json(await response.read())
        except TranslationError as error:
            if error.code in ("store_unavailable", "overloaded"):
                return None
            raise

    async def _finish_job(self, job: Job, on_progress: Callable[[Progress], None]) -> FileReply:
        """Waits for the job, fetches its result, and deletes it."""
        route = f"/v1/jobs/{job.id}"
        try:
            while job.state in ("queued", "running"):
                on_progress(Progress(sentences_done=job.sentences_done, sentences=job.sentences))
                await asyncio.sleep(POLL_SECONDS)
                job = Job.model_validate_json(await self._get_patiently(route))
            if job.error:
                raise TranslationError(job.error.code, job.error.message)
            report = FileReport.model_validate_json(await self._get_patiently(f"{route}/report"))
            return FileReply(content=await self._get_patiently(f"{route}/result"), **dict(report))
        finally:  # After Ctrl-C too, so that the server stops. Failing this, the job expires.
            with suppress(OSError, TranslationError):
                async with asyncio.timeout(DELETE_SECONDS), self._send("DELETE", route):
                    pass

    async def _get_patiently(self, route: str) -> bytes:
        """Gets a route, and tries again while the server is away: a job outlives a restart."""
        give_up = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                async with self._send("GET", route) as response:
                    return await response.read()
            except (OSError, TranslationError) as error:
                is_final = isinstance(error, TranslationError) and STATUSES[error.code] < 500
                if is_final or time.monotonic() > give_up:
                    raise
            await asyncio.sleep(1)

    @asynccontextmanager
    async def stream(
        self, request: TranslateRequest
    ) -> AsyncIterator[AsyncIterator[list[Delta] | Reply]]:
        """Yields the events of a streamed translation: deltas, and last the reply."""
        async with self._send("POST", "/v1/translate/stream", _as_json(request)) as response:
            yield _events(response)

    @asynccontextmanager
    async def _send(
        self, method: str, route: str, body: aiohttp.BytesPayload | aiohttp.FormData | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Sends a request, and raises a refusal as `TranslationError`, all else as `OSError`."""
        try:
            async with self._session.request(method, self._url + route, data=body) as response:
                if response.content_type == "application/problem+json":
                    raise _error(await response.read(), response.headers.get("Retry-After", ""))
                response.raise_for_status()
                yield response
        except aiohttp.ClientResponseError as error:
            raise OSError(f"{self._url} answered HTTP {error.status}; check --server.") from None
        except ValidationError:
            raise OSError(f"{self._url} did not answer as Dragoman does; check --server.") from None
        except aiohttp.ClientConnectorCertificateError as error:
            remedy = "name its authority's file in SSL_CERT_FILE"
            raise OSError(f"{self._url} is not trusted ({error}); {remedy}.") from None
        except aiohttp.ClientError as error:
            doubt = "is the server running? With TLS, start --server with https://."
            raise OSError(f"No answer from {self._url} ({error}); {doubt}") from None


def _as_json(request: TranslateRequest) -> aiohttp.BytesPayload:
    body = request.model_dump_json(exclude_defaults=True).encode()
    return aiohttp.BytesPayload(body, content_type="application/json")


def _form(file: "File", options: Options) -> aiohttp.FormData:
    form = aiohttp.FormData()
    for name, value in options.model_dump(exclude_defaults=True).items():
        form.add_field(name, value if isinstance(value, str) else json.dumps(value))
    rules = file.rules
    for name, values in {"exclude": rules.exclude, "anchors": rules.anchors}.items():
        for value in values:
            form.add_field(name, value)
    form.add_field("force", json.dumps(rules.force))
    form.add_field("review", json.dumps(rules.review))
    form.add_field("own_examples", json.dumps(rules.own_examples))
    uploads = {"file": file.content, "existing": file.existing, "record": rules.record}
    filename = os.fsencode(file.name).decode(errors="replace")  # A name on disk may be any bytes.
    for name, content in uploads.items():
        if content is not None:
            form.add_field(name, io.BytesIO(content), filename=filename)
    return form


async def _events(response: aiohttp.ClientResponse) -> AsyncIterator[list[Delta] | Reply]:
    async for name, data in _named_events(response):
        if name == "delta":
            yield [Delta.model_validate_json(data)]
        elif name == "done":
            yield Reply.model_validate_json(data)


async def _named_events(response: aiohttp.ClientResponse) -> AsyncIterator[tuple[str, bytes]]:
    """Yields the name and data of each server-sent event up to `done`. An `error` is raised."""
    received = bytearray()
    async for chunk in response.content.iter_any():
        received += chunk
        if b"\n" not in chunk:  # A file's one event can have many megabytes.
            continue
        *events, received = received.split(b"\n\n")
        for event in events:
            head, _, data = bytes(event).partition(b"\ndata: ")
            name = head.decode(errors="replace").removeprefix("event: ")
            if name == "error":
                raise _error(data)
            if name == "done":
                await response.read()  # Only a response that was read to its end is reused.
            yield name, data
            if name == "done":
                return
    raise OSError("The stream ended before the translation did.")


def _error(body: bytes, retry_after: str = "") -> TranslationError:
    problem = json.loads(body)
    seconds = int(retry_after) if retry_after.isdecimal() else 1
    return TranslationError(problem["code"], problem["detail"], max(seconds, 1))

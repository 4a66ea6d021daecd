"""A client of a running server, shaped like the translator in this process."""

import io
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import aiohttp
from pydantic import ValidationError

from dragoman.service.errors import TranslationError
from dragoman.service.schema import Delta, Notice, Options, Reply, TranslateRequest

if TYPE_CHECKING:
    from dragoman.service.formats.format import File


class RemoteTranslator:
    def __init__(self, url: str, api_key: str | None) -> None:
        self._url = (url if "://" in url else f"http://{url}").rstrip("/")
        self._headers = dict[str, str]()
        if api_key:
            self._headers["Authorization"] = f"Bearer {api_key}"

    async def start(self) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers=self._headers,
            timeout=aiohttp.ClientTimeout(sock_connect=30),  # A book may take its time.
        )

    async def close(self) -> None:
        await self._session.close()

    async def translate(self, request: TranslateRequest) -> Reply:
        async with self._post("/v1/translate", _as_json(request)) as response:
            return Reply.model_validate_json(await response.read())

    async def translate_file(self, file: "File", options: Options) -> tuple[bytes, list[Notice]]:
        form = aiohttp.FormData()
        for name, value in options.model_dump(exclude_defaults=True).items():
            form.add_field(name, value if isinstance(value, str) else json.dumps(value))
        form.add_field("file", io.BytesIO(file.content), filename=file.name)
        if file.existing is not None:
            form.add_field("existing", io.BytesIO(file.existing), filename=file.name)
        async with self._post("/v1/translate/file", form) as response:
            warnings = json.loads(response.headers.get("X-Translation-Warnings", "[]"))
            return await response.read(), [Notice(**warning) for warning in warnings]

    @asynccontextmanager
    async def stream(
        self, request: TranslateRequest
    ) -> AsyncIterator[AsyncIterator[list[Delta] | Reply]]:
        async with self._post("/v1/translate/stream", _as_json(request)) as response:
            yield _events(response)

    @asynccontextmanager
    async def _post(
        self, route: str, body: aiohttp.BytesPayload | aiohttp.FormData
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            async with self._session.post(self._url + route, data=body) as response:
                if response.content_type == "application/problem+json":
                    raise _error(await response.read())
                response.raise_for_status()
                yield response
        except aiohttp.ClientResponseError as error:
            raise OSError(f"{self._url} answered HTTP {error.status}; check --server.") from None
        except ValidationError:
            raise OSError(f"{self._url} did not answer as Dragoman does; check --server.") from None
        except aiohttp.ClientError as error:
            raise OSError(f"No answer from {self._url} ({error}); is the server running?") from None


def _as_json(request: TranslateRequest) -> aiohttp.BytesPayload:
    body = request.model_dump_json(exclude_defaults=True).encode()
    return aiohttp.BytesPayload(body, content_type="application/json")


async def _events(response: aiohttp.ClientResponse) -> AsyncIterator[list[Delta] | Reply]:
    received = b""
    async for chunk in response.content.iter_any():
        *events, received = (received + chunk).split(b"\n\n")
        for event in events:
            name, _, data = event.partition(b"\ndata: ")
            if name == b"event: delta":
                yield [Delta.model_validate_json(data)]
            elif name == b"event: error":
                raise _error(data)
            elif name == b"event: done":
                await response.read()  # Only a response that was read to its end is reused.
                yield Reply.model_validate_json(data)
                return
    raise OSError("The stream ended before the translation did.")


def _error(body: bytes) -> TranslationError:
    problem = json.loads(body)
    return TranslationError(problem["code"], problem["detail"])

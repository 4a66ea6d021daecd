"""A client of a running server, shaped like the translator in this process."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
from pydantic import ValidationError

from dragoman.service.errors import TranslationError
from dragoman.service.schema import Delta, Reply, TranslateRequest


class RemoteTranslator:
    def __init__(self, url: str, api_key: str | None) -> None:
        self._url = (url if "://" in url else f"http://{url}").rstrip("/")
        self._headers = {"Content-Type": "application/json"}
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
        async with self._post("/v1/translate", request) as response:
            return Reply.model_validate_json(await response.read())

    @asynccontextmanager
    async def stream(
        self, request: TranslateRequest
    ) -> AsyncIterator[AsyncIterator[list[Delta] | Reply]]:
        async with self._post("/v1/translate/stream", request) as response:
            yield _events(response)

    @asynccontextmanager
    async def _post(
        self, route: str, request: TranslateRequest
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        body = request.model_dump_json(exclude_none=True)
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

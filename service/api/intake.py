"""Takes in request bodies, and refuses what is too large or too much before it is buffered."""

import asyncio
import codecs
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from fastapi import Request
from pydantic import BaseModel, TypeAdapter, ValidationError
from starlette.formparsers import MultiPartException, MultiPartParser

from dragoman.model.backends.options import MEGABYTE
from dragoman.service.errors import TranslationError
from dragoman.service.formats import File
from dragoman.service.formats.glossary import read_glossary
from dragoman.service.languages import language_of
from dragoman.service.schema import MAX_GLOSSARY_TERMS, Options, TranslateRequest, refusal
from dragoman.service.settings import Settings
from dragoman.service.text.decoding import decode

M = TypeVar("M", bound=BaseModel)
NOT_FOR_FILES = ("format", "alignment", "alternatives", "tokens")


class Intake:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._requests = 0
        self._bytes = 0

    @asynccontextmanager
    async def admit(self, request: Request) -> AsyncIterator[bytearray]:
        """The request counts as in flight, with its body's size, until this is left."""
        if self._requests >= self._settings.max_requests_in_flight:
            raise TranslationError("overloaded", "Too many requests are in flight; try again.")
        body, counted = bytearray(), 0
        self._requests += 1
        try:
            self._check_size(int(request.headers.get("content-length", 0)), 0)
            chunks = request.stream()
            while chunk := await self._next(chunks):
                self._check_size(counted + len(chunk), counted)
                body += chunk
                counted += len(chunk)
                self._bytes += len(chunk)
            yield body
        finally:
            self._requests -= 1
            self._bytes -= counted

    def _check_size(self, size: int, counted: int) -> None:
        limit, others = self._settings.max_body_mb, self._bytes - counted
        if size > limit * MEGABYTE:
            raise TranslationError(
                "too_large", f"A request's body is at most {limit} MB; split it."
            )
        if others and others + size > self._settings.max_mb_in_flight * MEGABYTE:
            raise TranslationError("overloaded", "Too much text is in flight; try again.")

    async def _next(self, chunks: AsyncIterator[bytes]) -> bytes:
        try:
            async with asyncio.timeout(self._settings.client_timeout):
                return await anext(chunks, b"")
        except TimeoutError:
            raise TranslationError("invalid_request", "The body stopped arriving.") from None

    def parse(self, body: bytearray, kind: type[M]) -> M:
        """Any content type will do, as `curl -d` claims a form."""
        # Parsing millions of tiny values would take seconds and many times the body's memory.
        if len(body) > 2 * self._settings.max_texts:
            self._check_values(body)
        try:
            return kind.model_validate_json(body.removeprefix(codecs.BOM_UTF8))
        except ValidationError as error:
            raise refusal(error) from None

    async def parse_upload(self, request: Request, body: bytearray) -> tuple[File, Options]:
        """Each field is an option's value; `glossary` is JSON, or a CSV or TSV file."""

        async def chunks() -> AsyncGenerator[bytes, None]:
            yield bytes(body)

        if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            raise TranslationError("invalid_request", "Send multipart/form-data, as curl -F does.")
        parser = MultiPartParser(
            request.headers, chunks(), max_files=3, max_fields=32, max_part_size=len(body)
        )
        parser.spool_max_size = len(body)  # Never to disk, which may be read-only.
        try:
            form = await parser.parse()
        except (MultiPartException, ValueError, LookupError):
            raise TranslationError("invalid_request", "The multipart body is malformed.") from None
        files = {
            key: (value.filename or "", await value.read())
            for key, value in form.items()
            if not isinstance(value, str)
        }
        fields: dict[str, Any] = {
            key: value for key, value in form.items() if isinstance(value, str) and value
        }
        await form.close()
        if "file" not in files or set(files) - {"file", "existing", "glossary"}:
            raise TranslationError(
                "invalid_request", "Send file, and at most existing and glossary, as files."
            )
        for name in set(NOT_FOR_FILES) & set(fields):
            raise TranslationError("invalid_request", f"{name} does not apply to a file.")
        try:
            if "glossary" in files:
                target = language_of(fields.get("target", ""))
                fields["glossary"] = read_glossary(
                    decode(files["glossary"][1], "The glossary"), "The glossary", target
                )
            elif "glossary" in fields:
                fields["glossary"] = TypeAdapter(dict[str, str]).validate_json(fields["glossary"])
            options = Options.model_validate(fields, strict=False)
        except ValidationError as error:
            raise refusal(error) from None
        return File(*files["file"], files["existing"][1] if "existing" in files else None), options

    def _check_values(self, body: bytearray) -> None:
        limit = self._settings.max_texts
        allowed = 2 * (limit + len(TranslateRequest.model_fields) + MAX_GLOSSARY_TERMS)
        # With escapes gone, every other stretch between quotes lies outside the strings.
        stretches = body.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 2 * allowed)
        outside = b"".join(stretches[::2])
        if len(stretches) > 2 * allowed or sum(map(outside.count, b",[{")) > allowed:
            raise TranslationError("too_large", f"A request holds at most {limit} texts; split it.")

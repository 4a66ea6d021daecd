"""From a body's bytes to a request: JSON, forms and uploads."""

import asyncio
import codecs
from collections import defaultdict
from collections.abc import AsyncGenerator
from functools import partial
from pathlib import PureWindowsPath
from typing import Any, TypeVar
from urllib.parse import parse_qs

from fastapi import Request
from pydantic import BaseModel, RootModel, TypeAdapter, ValidationError
from starlette.formparsers import MultiPartException, MultiPartParser

from dragoman.service.api.fields import Fields
from dragoman.service.errors import TranslationError, too_many_texts
from dragoman.service.formats import File
from dragoman.service.formats.glossary import read_glossary
from dragoman.service.languages import language_of
from dragoman.service.schema import MAX_GLOSSARY_TERMS, Options, TranslateRequest, refusal
from dragoman.service.text.decoding import decode

M = TypeVar("M", bound=BaseModel)
MULTIPART = "multipart/form-data"
OTHER_FIELDS = 100  # In a form, beside its texts.
JsonObject = RootModel[dict[str, Any]]
NOT_FOR_FILES = ("format", "alignment", "alternatives", "tokens")


class Parser:
    def __init__(self, max_texts: int) -> None:
        self._max_texts = max_texts

    def parse(self, body: bytearray, kind: type[M]) -> M:
        """Any content type will do, as `curl -d` claims a form."""
        self._check_values(body)
        try:
            return kind.model_validate_json(body.removeprefix(codecs.BOM_UTF8))
        except ValidationError as error:
            raise refusal(error) from None

    async def parse_fields(self, request: Request, body: bytearray) -> Fields:
        """From the query string and from a body of any kind, as other protocols' clients vary."""
        fields = Fields(await self._parse_query(request.scope["query_string"]))
        kind = request.headers.get("content-type", "").lower()
        if kind.startswith(MULTIPART):
            return await self._parse_multipart(request, body, fields)
        content = body.removeprefix(codecs.BOM_UTF8)
        if content and ("json" in kind or content.lstrip()[:1] == b"{"):
            fields.values |= self.parse(body, JsonObject).root
        else:
            fields.values |= await self._parse_query(bytes(content))
        return fields

    async def _parse_query(self, query: bytes) -> dict[str, Any]:
        limit = self._max_texts
        if query.count(b"&") > limit + OTHER_FIELDS:
            raise too_many_texts(limit)
        try:
            parse = partial(parse_qs, query.decode(), keep_blank_values=True, errors="strict")
            # Megabytes of escapes take seconds.
            return _unlisted(await asyncio.to_thread(parse) if len(query) > 2**14 else parse())
        except UnicodeDecodeError:
            raise TranslationError("invalid_request", "A field is not in UTF-8.") from None

    async def _parse_multipart(self, request: Request, body: bytearray, fields: Fields) -> Fields:
        async def chunks() -> AsyncGenerator[bytes, None]:
            yield bytes(body)

        most = self._max_texts + OTHER_FIELDS
        parser = MultiPartParser(
            request.headers, chunks(), max_files=3, max_fields=most, max_part_size=len(body)
        )
        parser.spool_max_size = len(body)  # Never to disk, which may be read-only.
        try:
            form = await parser.parse()
        except (MultiPartException, ValueError, LookupError):
            raise TranslationError("invalid_request", "The multipart body is malformed.") from None
        texts = defaultdict(list)
        for key, value in form.multi_items():
            if isinstance(value, str):
                texts[key].append(value)
            else:
                fields.files[key] = File(
                    PureWindowsPath(value.filename or "").name[-200:], await value.read()
                )
        await form.close()
        fields.values |= _unlisted(texts)
        return fields

    async def parse_upload(self, request: Request, body: bytearray) -> tuple[File, Options]:
        """Each field is an option's value; `glossary` is JSON, or a CSV or TSV file."""
        if not request.headers.get("content-type", "").lower().startswith(MULTIPART):
            raise TranslationError("invalid_request", "Send multipart/form-data, as curl -F does.")
        form = await self._parse_multipart(request, body, Fields({}))
        files, fields = form.files, {key: value for key, value in form.values.items() if value}
        if "file" not in files or set(files) - {"file", "existing", "glossary"}:
            raise TranslationError(
                "invalid_request", "Send file, and at most existing and glossary, as files."
            )
        for name in set(NOT_FOR_FILES) & set(fields):
            raise TranslationError("invalid_request", f"{name} does not apply to a file.")
        try:
            if "glossary" in files:
                target = language_of(form.text("target"))
                fields["glossary"] = read_glossary(
                    decode(files["glossary"].content, "The glossary"), "The glossary", target
                )
            elif "glossary" in fields:
                fields["glossary"] = TypeAdapter(dict[str, str]).validate_json(
                    form.text("glossary")
                )
            options = Options.model_validate(fields, strict=False)
        except ValidationError as error:
            raise refusal(error) from None
        existing = files["existing"].content if "existing" in files else None
        return files["file"]._replace(existing=existing), options

    def _check_values(self, body: bytearray) -> None:
        """Parsing millions of tiny values would take seconds and many times the body's memory."""
        limit = self._max_texts
        if len(body) <= 2 * limit:
            return
        allowed = 2 * (limit + len(TranslateRequest.model_fields) + MAX_GLOSSARY_TERMS)
        # With escapes gone, every other stretch between quotes lies outside the strings.
        stretches = body.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 2 * allowed)
        outside = b"".join(stretches[::2])
        if len(stretches) > 2 * allowed or sum(map(outside.count, b",[{")) > allowed:
            raise too_many_texts(limit)


def _unlisted(values: dict[str, list[str]]) -> dict[str, Any]:
    return {key: own[0] if len(own) == 1 else own for key, own in values.items()}

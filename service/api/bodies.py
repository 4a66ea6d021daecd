"""Receives a body within its limits, finds a key in it, and decodes JSON, forms and uploads.

None of that holds up the event loop.
"""

import asyncio
import json
import re
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import PureWindowsPath
from typing import Any, Literal, TypeAlias, TypeVar
from urllib.parse import unquote_plus, unquote_to_bytes

from fastapi import Request
from pydantic import TypeAdapter, ValidationError
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from dragoman.model.backends.options import MEGABYTE
from dragoman.service.concurrency import Cancellation, Steps
from dragoman.service.errors import TranslationError, too_many_texts
from dragoman.service.formats.format import File
from dragoman.service.formats.table import ZIPPED, suffix_of
from dragoman.service.schema.requests import MAX_GLOSSARY_TERMS, refusal
from dragoman.service.settings import Settings

T = TypeVar("T")
Values: TypeAlias = dict[str, Any]  # A form's repeated field is a list, and an upload a `File`.

MULTIPART, FORM = "multipart/form-data", "application/x-www-form-urlencoded"
IN_ADVANCE = 2**14  # Bytes that are held before they have come, so most requests ask only once.
OTHER_FIELDS = 100  # In a request, beside its texts.
CHUNK = 2**14  # Bytes that are decoded in one step.
LARGE_FILES = {*ZIPPED, ".tmx"}
_JSON_OBJECT, _ANY_JSON = TypeAdapter(Values), TypeAdapter(object)


async def receive_body(
    request: Request,
    settings: Settings,
    is_upload: bool,
    cancellation: Cancellation,
    hold: Callable[[int, int], None],
) -> bytearray:
    """Returns the body, and refuses what is too large or too much before it is buffered.

    `hold` takes room for the bytes so far. It is also told how many the client has declared.
    """

    def make_room(size: int, declared: int) -> None:
        if is_upload and declared > settings.max_upload_bytes():
            raise _upload_too_large(settings)
        if not is_upload and declared > settings.max_body_mb * MEGABYTE:
            message = f"A request's body is at most {settings.max_body_mb} MB; split it."
            raise TranslationError("too_large", message)
        hold(size, declared)

    declared = int(request.headers.get("content-length", 0))
    make_room(held := min(declared, IN_ADVANCE), declared)
    content, has_more = bytearray(), True
    while has_more:
        stalled = TranslationError("invalid_request", "The body stopped arriving.")
        timer = cancellation.cancel_after(settings.client_timeout, stalled)
        try:
            message = await request.receive()
        finally:
            timer.cancel()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunk, has_more = message.get("body", b""), message.get("more_body", False)
        if (size := len(content) + len(chunk)) > held:
            make_room(size, size)
        content += chunk
    return content


def is_multipart(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith(MULTIPART)


def body_kind(request: Request, content: bytearray) -> Literal["multipart", "json", "form"]:
    if is_multipart(request):
        return "multipart"
    if content and "json" in request.headers.get("content-type", "").lower():
        return "json"
    start = content[:CHUNK].decode("utf-8-sig", errors="replace")  # `curl -d` calls JSON a form.
    return "json" if start.lstrip().startswith("{") else "form"


def decode_json(content: bytes | bytearray, max_texts: int) -> Values:
    """Decodes a JSON object."""
    return _decode(_JSON_OBJECT, content, max_texts)


def decode_any_json(content: bytes | bytearray, max_texts: int) -> object:
    return _decode(_ANY_JSON, content, max_texts)


def _decode(shape: TypeAdapter[T], content: bytes | bytearray, max_texts: int) -> T:
    _check_json_values(content, max_texts)
    try:
        return shape.validate_json(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise TranslationError("invalid_request", "The JSON is not in UTF-8.") from None
    except ValidationError as error:
        raise refusal(error) from None


def _check_json_values(content: bytes | bytearray, max_texts: int) -> None:
    """Refuses millions of tiny values, which would take seconds and gigabytes to parse."""
    if len(content) <= 2 * max_texts:
        return
    allowed = 2 * (max_texts + OTHER_FIELDS + MAX_GLOSSARY_TERMS)
    # With escapes gone, every other stretch between quotes lies outside the strings.
    stretches = content.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 2 * allowed)
    outside = b"".join(stretches[::2])
    if len(stretches) > 2 * allowed or sum(map(outside.count, b",[{")) > allowed:
        raise too_many_texts(max_texts)


def decode_form(content: bytes, max_texts: int) -> Steps[Values]:
    """Decodes a form or a query string."""
    if content.count(b"&") > max_texts + OTHER_FIELDS:
        raise too_many_texts(max_texts)
    values = defaultdict(list)
    for pair in filter(None, content.split(b"&")):
        name, _, value = pair.partition(b"=")
        key = yield from _unquote(name, "utf-8-sig")  # The first has the body's byte-order mark.
        values[key].append((yield from _unquote(value, "utf-8")))
    return _unlisted(values)


def _unquote(quoted: bytes, encoding: str) -> Steps[str]:
    """Undoes escapes in chunks: megabytes at once take seconds, and eighty times their memory."""
    plain, start = bytearray(), 0
    while start < len(quoted):
        end = start + CHUNK
        if (cut_escape := quoted.rfind(b"%", end - 2, end)) != -1:
            end = cut_escape
        plain += unquote_to_bytes(quoted[start:end].replace(b"+", b" "))
        start = end
        yield
    try:
        return plain.decode(encoding)
    except UnicodeDecodeError:
        raise TranslationError("invalid_request", "A field is not in UTF-8.") from None


async def decode_multipart(request: Request, content: bytearray, settings: Settings) -> Values:
    async def chunks() -> AsyncGenerator[bytes, None]:
        for start in range(0, len(content), CHUNK):
            yield bytes(content[start : start + CHUNK])
            await asyncio.sleep(0)

    parser = MultiPartParser(
        request.headers,
        chunks(),
        max_files=4,
        max_fields=settings.max_texts + OTHER_FIELDS,
        max_part_size=len(content),
    )
    parser.spool_max_size = len(content)  # Never to disk, which may be read-only.
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError, LookupError):
        raise TranslationError("invalid_request", "The multipart body is malformed.") from None
    texts, files = defaultdict(list), {}
    for name, value in form.multi_items():
        if isinstance(value, str):
            texts[name].append(value)
        else:
            files[name] = File(
                PureWindowsPath(value.filename or "").name[-200:], await value.read()
            )
    await form.close()
    _check_upload(files, len(content), settings)
    return _unlisted(texts) | files


def _unlisted(values: dict[str, list[str]]) -> Values:
    return {name: own[0] if len(own) == 1 else own for name, own in values.items()}


def _check_upload(files: Mapping[str, File], body_size: int, settings: Settings) -> None:
    """Refuses too much text. Files that are mostly pictures or tags have their own limit."""
    file = files.get("file")
    document_size = len(file.content) if file and suffix_of(file.name) in LARGE_FILES else 0
    if (
        document_size > settings.max_document_mb * MEGABYTE
        or body_size - document_size > settings.max_body_mb * MEGABYTE
    ):
        raise _upload_too_large(settings)


def _upload_too_large(settings: Settings) -> TranslationError:
    message = (
        f"An office document, e-book or TMX file is at most {settings.max_document_mb} MB, and any "
        f"other upload at most {settings.max_body_mb} MB; split it."
    )
    return TranslationError("too_large", message)


# For each kind of body, the field and its value. The value is optional, so that every
# occurrence of the field counts, and a search soon ends.
MAX_OCCURRENCES = 4
_FORM = rb"(?:\A|\A\xef\xbb\xbf|&)%b=([^&]{0,4096})"
_JSON = rb'"%b"\s{0,99}+:\s{0,99}+("(?:[^"\\]|\\.){0,4096}+"|[-\d.]{1,99})?'
_MULTIPART = (
    rb'\r\n(?i:content-disposition:[^\r\n]{0,200}?[; ]name)="?%b"?(?=[;\r])'
    rb"(?:[^\r\n]{0,200}\r\n(?:[^\r\n]{1,200}\r\n){0,8}\r\n([^\r]{0,4096}))?"
)


@dataclass(frozen=True, kw_only=True)
class KeyPlaces:
    """Finds a request's key without parsing the rest of it, which is costly."""

    name: str  # For /docs.
    header: str | None = None  # One that holds the key alone.
    schemes: tuple[str, ...] = ()  # Of the Authorization header.
    field: str | None = None  # In the query string or the body.

    @property
    def advice(self) -> str:
        if self.header:
            return f"in the header {self.header}"
        if self.schemes:
            return f"as Authorization: {self.schemes[0]} KEY"
        return f"in the field {self.field}"

    def describe(self) -> dict[str, str]:
        """Returns OpenAPI's security scheme, for the first place."""
        if self.header:
            return {"type": "apiKey", "in": "header", "name": self.header}
        if "Bearer" in self.schemes:
            return {"type": "http", "scheme": "bearer"}
        if self.schemes:
            how = f"{self.schemes[0]} KEY"
            return {"type": "apiKey", "in": "header", "name": "Authorization", "description": how}
        return {"type": "apiKey", "in": "query", "name": self.field or ""}

    def find_before_body(self, request: Request) -> list[str]:
        if self.header and (key := request.headers.get(self.header)):
            return [key]
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        if key and scheme.lower() in map(str.lower, self.schemes):
            return [key]
        return self._find_in_form(request.scope["query_string"]) if self.field else []

    def find_in_body(self, request: Request, content: bytearray) -> list[str]:
        """Returns all that may be the key: in JSON, a nested field can have the same name."""
        kind = body_kind(request, content)
        if kind == "form":
            return self._find_in_form(content)
        if kind == "multipart":
            return self._search(_MULTIPART, content)
        keys = []
        for value in self._search(_JSON, content):
            with suppress(ValueError):
                keys.append(str(json.loads(value)))
        return keys

    def _find_in_form(self, form: bytes | bytearray) -> list[str]:
        return [unquote_plus(value) for value in self._search(_FORM, form)]

    def _search(self, pattern: bytes, content: bytes | bytearray) -> list[str]:
        name = (self.field or "").encode().replace(b"_", rb"(?:_|%5[Ff])")  # Some escape it.
        found = islice(re.finditer(pattern % name, content), MAX_OCCURRENCES)
        return [one[1].decode(errors="replace") for one in found if one[1]]

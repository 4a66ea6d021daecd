"""From a body's bytes to its values: JSON, forms and uploads. None holds up the event loop."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator
from pathlib import PureWindowsPath
from typing import Any, Literal, TypeAlias, TypeVar
from urllib.parse import unquote_to_bytes

from fastapi import Request
from pydantic import BaseModel, ValidationError
from starlette.formparsers import MultiPartException, MultiPartParser

from dragoman.service.api.sizes import check_upload
from dragoman.service.concurrency import Steps
from dragoman.service.errors import TranslationError, too_many_texts
from dragoman.service.formats.format import File
from dragoman.service.schema.requests import MAX_GLOSSARY_TERMS, refusal
from dragoman.service.settings import Settings

M = TypeVar("M", bound=BaseModel)
Values: TypeAlias = dict[str, Any]  # A form's repeated field is a list, and an upload a `File`.

MULTIPART = "multipart/form-data"
OTHER_FIELDS = 100  # In a request, beside its texts.
CHUNK = 2**14  # Bytes that are decoded in one step.


def is_multipart(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith(MULTIPART)


def body_kind(request: Request, content: bytearray) -> Literal["multipart", "json", "form"]:
    if is_multipart(request):
        return "multipart"
    if content and "json" in request.headers.get("content-type", "").lower():
        return "json"
    start = content[:CHUNK].decode("utf-8-sig", errors="replace")  # `curl -d` calls JSON a form.
    return "json" if start.lstrip().startswith("{") else "form"


def decode_json(content: bytes | bytearray, model: type[M], max_texts: int) -> M:
    _check_json_values(content, max_texts)
    try:
        return model.model_validate_json(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise TranslationError("invalid_request", "The JSON is not in UTF-8.") from None
    except ValidationError as error:
        raise refusal(error) from None


def _check_json_values(content: bytes | bytearray, max_texts: int) -> None:
    """Parsing millions of tiny values would take seconds and many times the body's memory."""
    if len(content) <= 2 * max_texts:
        return
    allowed = 2 * (max_texts + OTHER_FIELDS + MAX_GLOSSARY_TERMS)
    # With escapes gone, every other stretch between quotes lies outside the strings.
    stretches = content.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 2 * allowed)
    outside = b"".join(stretches[::2])
    if len(stretches) > 2 * allowed or sum(map(outside.count, b",[{")) > allowed:
        raise too_many_texts(max_texts)


def decode_form(content: bytes, max_texts: int) -> Steps[Values]:
    """Also for a query string."""
    if content.count(b"&") > max_texts + OTHER_FIELDS:
        raise too_many_texts(max_texts)
    values = defaultdict(list)
    for pair in filter(None, content.split(b"&")):
        name, _, value = pair.partition(b"=")
        key = yield from _unquote(name, "utf-8-sig")  # The first has the body's byte-order mark.
        values[key].append((yield from _unquote(value, "utf-8")))
    return _unlisted(values)


def _unquote(quoted: bytes, encoding: str) -> Steps[str]:
    """In chunks: megabytes of escapes at once take seconds, and eighty times their memory."""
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
    check_upload(files, len(content), settings)
    return _unlisted(texts) | files


def _unlisted(values: dict[str, list[str]]) -> Values:
    return {name: own[0] if len(own) == 1 else own for name, own in values.items()}

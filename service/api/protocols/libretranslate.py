"""LibreTranslate's protocol."""

import asyncio
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import quote

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, BeforeValidator, Field

from dragoman.model.backends.options import MEGABYTE
from dragoman.service.api.bodies import KeyPlaces
from dragoman.service.api.errors import ErrorBody, ErrorFormat
from dragoman.service.api.fields import (
    ANY_CASE,
    Fields,
    Texts,
    UploadedFile,
    as_text,
)
from dragoman.service.api.origins import public_url_of
from dragoman.service.api.responses import (
    GIVES_FILE,
    add_warnings,
    download_headers,
    warnings_in,
)
from dragoman.service.api.route_class import MeteredCall, OpenCall, ProtocolRoute
from dragoman.service.errors import TranslationError
from dragoman.service.formats.table import SUFFIXES, translated_name
from dragoman.service.languages.tags import name_of, named_language
from dragoman.service.schema.requests import build_options, build_request, listed
from dragoman.service.schema.results import Language, Problem

OWN_CODES = {"zt": "zh-Hant", "pb": "pt-BR"}
DETECTIONS = 3
BYTES_PER_CHARACTER = 12  # At worst, in a form.


class LibreTranslateError(ErrorBody):
    error: str

    @classmethod
    def of(cls, problem: Problem, status: int) -> Self:
        return cls(error=problem.detail)


class LibreTranslateRoute(ProtocolRoute):
    key_places = KeyPlaces(name="LibreTranslate key", field="api_key")
    errors = ErrorFormat(LibreTranslateError, statuses={401: 403, 413: 400}, missing_key_status=400)
    omits_nulls = True


router = APIRouter(route_class=LibreTranslateRoute, tags=["LibreTranslate"])


def _as_tag(value: object) -> str:
    tag = as_text(value)
    return OWN_CODES.get(tag.lower(), tag)


def _as_count(value: object) -> int:
    text = as_text(value)
    if not (text.isascii() and text.isdigit() and len(text) < 9):
        raise ValueError("must be a whole number")
    return int(text)


class LibrePairFields(Fields):
    source: Annotated[str, BeforeValidator(_as_tag), Field(description="A language, or `auto`.")]
    target: Annotated[str, BeforeValidator(_as_tag)]


class LibreTranslateFields(LibrePairFields):
    example: ClassVar[dict[str, Any]] = {"q": "Are you OK?", "source": "en", "target": "de"}

    q: Texts
    format: Annotated[Literal["text", "html"], ANY_CASE] = "text"
    alternatives: Annotated[int, BeforeValidator(_as_count)] = 0


class FileFields(LibrePairFields):
    example: ClassVar[dict[str, Any]] = {"source": "en", "target": "de"}

    file: UploadedFile


class DetectFields(Fields):
    example: ClassVar[dict[str, Any]] = {"q": "Are you OK?"}

    q: Texts


class Detected(BaseModel):
    language: str
    confidence: float = Field(description="From 0 to 100.")


class Translated(BaseModel):
    """Where `q` was a list, so is each field."""

    translatedText: str | list[str]
    detectedLanguage: Detected | list[Detected] | None = None
    alternatives: list[str] | list[list[str]] | None = None


class TranslatedFile(BaseModel):
    translatedFileUrl: str


class FrontendSettings(BaseModel):
    charLimit: int
    frontendTimeout: int = 300  # Milliseconds to wait after a keystroke.
    apiKeys: bool
    keyRequired: bool
    suggestions: bool = False
    filesTranslation: bool = True
    supportedFilesFormat: list[str]
    language: dict[str, dict[str, str]]


def _detected(language: str, confidence: float | None) -> Detected:
    return Detected(language=language, confidence=round(100 * (confidence or 0), 1))


@router.post("/translate")
async def translate(
    call: MeteredCall, fields: LibreTranslateFields, response: Response
) -> Translated:
    request = build_request(text=fields.q, **fields.model_dump(exclude={"q"}))
    found = (await call.pipeline.translate(request, call.tenant)).translations
    lists: dict[str, list[object]] = {"translatedText": [one.text for one in found]}
    if not named_language(fields.source):
        lists["detectedLanguage"] = [_detected(one.source, one.source_confidence) for one in found]
    if fields.alternatives:
        lists["alternatives"] = [[other.text for other in one.alternatives or ()] for one in found]
    values = lists if isinstance(fields.q, list) else {key: own[0] for key, own in lists.items()}
    add_warnings(response, warnings_in(found))
    return Translated.model_validate(values)


@router.post("/detect")
async def detect(call: MeteredCall, fields: DetectFields) -> list[Detected]:
    text = "\n".join(listed(fields.q))
    [(best, *others)] = await call.pipeline.detect_languages([text], DETECTIONS, call.tenant)
    likely = [best, *(other for other in others if other.confidence >= 0.01)]
    return [_detected(one.language, one.confidence) for one in likely]


@router.post("/translate_file")
async def translate_file(
    call: MeteredCall, fields: FileFields, response: Response
) -> TranslatedFile:
    """Answers with the address at which the translated file waits."""
    options = build_options(source=fields.source, target=fields.target)
    reply = await call.pipeline.translate_file(fields.file, options, call.tenant)
    token = await asyncio.to_thread(call.services.downloads.put, reply.content)
    name = quote(translated_name(fields.file.name, options.target), safe="", errors="replace")
    url = f"{public_url_of(call, call.pipeline.settings)}/download_file/{token}/{name}"
    add_warnings(response, reply.warnings)
    return TranslatedFile(translatedFileUrl=url)


@router.get("/download_file/{token}/{name}", **GIVES_FILE)
async def download_file(call: OpenCall, token: str, name: str) -> Response:
    path, status = await asyncio.to_thread(call.services.downloads.find, token)
    return FileResponse(path, headers=download_headers(name), stat_result=status)


@router.post("/languages")
@router.get("/languages")
async def languages(call: OpenCall) -> list[Language]:
    return call.pipeline.router.languages


@router.get("/frontend/settings")
async def frontend_settings(call: OpenCall) -> FrontendSettings:
    targets = call.pipeline.router.targets
    target = min(targets.get("en") or next(iter(targets.values())))
    return FrontendSettings(
        charLimit=call.pipeline.settings.max_body_mb * MEGABYTE // BYTES_PER_CHARACTER,
        apiKeys=call.services.keys.required,
        keyRequired=call.services.keys.required,
        supportedFilesFormat=sorted(SUFFIXES),
        language={
            "source": {"code": "auto", "name": "Detect language"},
            "target": {"code": target, "name": name_of(target)},
        },
    )


@router.post("/suggest", include_in_schema=False)
async def suggest(call: OpenCall) -> Response:
    raise TranslationError("invalid_request", "Dragoman stores no suggestions.")

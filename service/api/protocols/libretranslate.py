"""LibreTranslate's protocol."""

import asyncio
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, BeforeValidator, Field, RootModel

from dragoman.model.backends.options import MEGABYTE
from dragoman.service.api.call import Call
from dragoman.service.api.fields import (
    ANY_CASE,
    Fields,
    FieldsAnywhere,
    Texts,
    UploadedFile,
    as_text,
)
from dragoman.service.api.key_places import KeyPlaces
from dragoman.service.api.origins import public_url_of
from dragoman.service.api.problems import ErrorFormat
from dragoman.service.api.protocol import Protocol
from dragoman.service.api.responses import FILES, as_foreign_json, download_headers
from dragoman.service.errors import TranslationError
from dragoman.service.formats.table import SUFFIXES, translated_name
from dragoman.service.languages.tags import name_of, named_language
from dragoman.service.schema.requests import build_options, build_request, listed
from dragoman.service.schema.results import Language

OWN_CODES = {"zt": "zh-Hant", "pb": "pt-BR"}
DETECTIONS = 3
BYTES_PER_CHARACTER = 12  # At worst, in a form.

protocol = Protocol(
    "LibreTranslate",
    KeyPlaces(field="api_key"),
    ErrorFormat(field="error", statuses={401: 403, 413: 400}, missing_key_status=400),
)


def _as_tag(value: object) -> str:
    tag = as_text(value)
    return OWN_CODES.get(tag.lower(), tag)


def _as_count(value: object) -> int:
    text = as_text(value)
    if not (text.isascii() and text.isdigit() and len(text) < 9):
        raise ValueError("must be a whole number")
    return int(text)


class PairFields(Fields):
    source: Annotated[str, BeforeValidator(_as_tag), Field(description="A language, or `auto`.")]
    target: Annotated[str, BeforeValidator(_as_tag)]


class TranslateFields(PairFields):
    q: Texts
    format: Annotated[Literal["text", "html"], ANY_CASE] = "text"
    alternatives: Annotated[int, BeforeValidator(_as_count)] = 0


class FileFields(PairFields):
    file: UploadedFile


class DetectFields(Fields):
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


DetectedList = RootModel[list[Detected]]
LanguageList = RootModel[list[Language]]


def _detected(language: str, confidence: float | None) -> Detected:
    return Detected(language=language, confidence=round(100 * (confidence or 0), 1))


@protocol.route(
    "/translate", "POST", access="metered", takes=FieldsAnywhere(TranslateFields), gives=Translated
)
async def translate(call: Call, fields: TranslateFields) -> Response:
    request = build_request(text=fields.q, **fields.model_dump(exclude={"q"}))
    found = (await call.pipeline.translate(request, call.tenant)).translations
    lists: dict[str, list[object]] = {"translatedText": [one.text for one in found]}
    if not named_language(fields.source):
        lists["detectedLanguage"] = [_detected(one.source, one.source_confidence) for one in found]
    if fields.alternatives:
        lists["alternatives"] = [[other.text for other in one.alternatives or ()] for one in found]
    values = lists if isinstance(fields.q, list) else {key: own[0] for key, own in lists.items()}
    warnings = [warning for one in found for warning in one.warnings]
    return as_foreign_json(Translated.model_validate(values), warnings)


@protocol.route(
    "/detect", "POST", access="metered", takes=FieldsAnywhere(DetectFields), gives=DetectedList
)
async def detect(call: Call, fields: DetectFields) -> Response:
    text = "\n".join(listed(fields.q))
    [(best, *others)] = await call.pipeline.detect([text], DETECTIONS, call.tenant)
    likely = [best, *(other for other in others if other.confidence >= 0.01)]
    return as_foreign_json(
        DetectedList([_detected(one.language, one.confidence) for one in likely])
    )


@protocol.route(
    "/translate_file",
    "POST",
    access="metered",
    takes=FieldsAnywhere(FileFields),
    gives=TranslatedFile,
)
async def translate_file(call: Call, fields: FileFields) -> Response:
    """Answers with the address at which the translated file waits."""
    options = build_options(source=fields.source, target=fields.target)
    reply = await call.pipeline.translate_file(fields.file, options, call.tenant)
    token = await asyncio.to_thread(call.services.downloads.put, reply.content)
    name = quote(translated_name(fields.file.name, options.target), safe="", errors="replace")
    url = f"{public_url_of(call.request, call.pipeline.settings)}/download_file/{token}/{name}"
    return as_foreign_json(TranslatedFile(translatedFileUrl=url), reply.warnings)


@protocol.route("/download_file/{token}/{name}", "GET", access="open", gives=FILES)
async def download_file(call: Call, _: None) -> Response:
    token, name = call.request.path_params["token"], call.request.path_params["name"]
    path, status = await asyncio.to_thread(call.services.downloads.find, token)
    return FileResponse(path, headers=download_headers(name), stat_result=status)


@protocol.route("/languages", "GET", "POST", access="open", gives=LanguageList)
async def languages(call: Call, _: None) -> Response:
    return as_foreign_json(LanguageList(call.pipeline.router.languages))


@protocol.route("/frontend/settings", "GET", access="open", gives=FrontendSettings)
async def frontend_settings(call: Call, _: None) -> Response:
    targets = call.pipeline.router.targets
    target = min(targets.get("en") or next(iter(targets.values())))
    settings = FrontendSettings(
        charLimit=call.pipeline.settings.max_body_mb * MEGABYTE // BYTES_PER_CHARACTER,
        apiKeys=call.services.keys.required,
        keyRequired=call.services.keys.required,
        supportedFilesFormat=sorted(SUFFIXES),
        language={
            "source": {"code": "auto", "name": "Detect language"},
            "target": {"code": target, "name": name_of(target)},
        },
    )
    return as_foreign_json(settings)


@protocol.route("/suggest", "POST", access="open")
async def suggest(call: Call, _: None) -> Response:
    raise TranslationError("invalid_request", "Dragoman stores no suggestions.")

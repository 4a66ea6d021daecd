"""LibreTranslate's protocol."""

import asyncio
from typing import Any
from urllib.parse import quote

from fastapi import FastAPI, Request, Response

from dragoman.model.backends.options import MEGABYTE
from dragoman.service.api.adapter import Adapter, reply
from dragoman.service.api.downloads import Downloads
from dragoman.service.api.fields import Fields, missing
from dragoman.service.api.intake import Intake
from dragoman.service.api.keys import Keys
from dragoman.service.api.parsing import Parser
from dragoman.service.api.problems import Problem
from dragoman.service.api.responses import attachment
from dragoman.service.errors import MissingKeyError, TranslationError
from dragoman.service.formats import CATALOGUES, DOCUMENTS, translated_name
from dragoman.service.languages import name_of
from dragoman.service.schema import Translation, build_request
from dragoman.service.translator import AsyncTranslator

OWN_CODES = {"zt": "zh-Hant", "pb": "pt-BR"}
DETECTIONS = 3
BYTES_PER_CHARACTER = 12  # At worst, in a form.


def _write_error(problem: Problem, error: Exception) -> tuple[int, dict[str, str]]:
    statuses = {401: 400 if isinstance(error, MissingKeyError) else 403, 413: 400}
    return statuses.get(problem.status, problem.status), {"error": problem.detail}


def _pair(fields: Fields) -> dict[str, str]:
    tags = {name: fields.text(name, required=True) for name in ("source", "target")}
    return {name: OWN_CODES.get(tag.lower(), tag) for name, tag in tags.items()}


def _texts(fields: Fields) -> list[str]:
    if fields.values.get("q") == "":
        raise missing("q")
    return fields.texts("q", required=True)


def _detected(language: str, confidence: float) -> dict[str, object]:
    return {"language": language, "confidence": round(100 * confidence, 1)}


def _described(translation: Translation, detects: bool) -> dict[str, Any]:
    described: dict[str, Any] = {"translatedText": translation.text}
    if detects:
        described["detectedLanguage"] = _detected(
            translation.source, translation.source_confidence or 0
        )
    if translation.alternatives is not None:
        described["alternatives"] = [other.text for other in translation.alternatives]
    return described


def add_routes(
    app: FastAPI, translator: AsyncTranslator, keys: Keys, intake: Intake, downloads: Downloads
) -> None:
    settings = translator.settings
    route = Adapter(app, intake, Parser(settings.max_texts), _write_error).route

    def admit(fields: Fields) -> str:
        tenant = keys.identify(fields.text("api_key"), "in the field api_key")
        keys.spend(tenant)
        return tenant

    @route("/translate", "POST")
    async def translate(_: Request, fields: Fields) -> Response:
        tenant, pair, count = admit(fields), _pair(fields), fields.text("alternatives") or "0"
        if not (count.isascii() and count.isdigit() and len(count) < 9):
            raise TranslationError("invalid_request", "alternatives must be a whole number.")
        kind = fields.choice("format", "text", "html")
        request = build_request(text=_texts(fields), format=kind, alternatives=int(count), **pair)
        found = (await translator.translate(request, tenant)).translations
        each = [_described(one, pair["source"].lower() == "auto") for one in found]
        as_lists = {key: [described[key] for described in each] for key in each[0]}
        content = as_lists if isinstance(fields.values["q"], list) else each[0]
        return reply(content, (warning for one in found for warning in one.warnings))

    @route("/detect", "POST")
    async def detect(_: Request, fields: Fields) -> Response:
        admit(fields)
        [(best, *others)] = await translator.detect(["\n".join(_texts(fields))], DETECTIONS)
        likely = [best, *(other for other in others if other.confidence >= 0.01)]
        return reply([_detected(found.language, found.confidence) for found in likely])

    @route("/translate_file", "POST")
    async def translate_file(request: Request, fields: Fields) -> Response:
        tenant, options = admit(fields), build_request(text="", **_pair(fields))
        if (file := fields.files.get("file")) is None:
            raise TranslationError("invalid_request", "Send file, as multipart/form-data.")
        text, warnings = await translator.translate_file(file, options, tenant)
        token = await asyncio.to_thread(downloads.put, text.encode())
        name = translated_name(file.name, options.target)
        base = (settings.public_url or str(request.base_url)).rstrip("/")
        url = f"{base}/download_file/{token}/{quote(name, safe='', errors='replace')}"
        return reply({"translatedFileUrl": url}, warnings)

    @route("/download_file/{token}/{name}", "GET")
    async def download(request: Request, _: Fields) -> Response:
        content = await asyncio.to_thread(downloads.get, request.path_params["token"])
        return attachment(request.path_params["name"], content)

    @route("/languages", "GET", "POST")
    async def languages(*_: object) -> Response:
        translator.check_ready()
        return reply([language.model_dump() for language in translator.router.languages])

    @route("/frontend/settings", "GET")
    async def frontend_settings(*_: object) -> Response:
        translator.check_ready()
        targets = translator.router.targets
        target = min(targets.get("en") or next(iter(targets.values())))
        return reply(
            {
                "charLimit": settings.max_body_mb * MEGABYTE // BYTES_PER_CHARACTER,
                "frontendTimeout": 300,  # Milliseconds to wait after a keystroke.
                "apiKeys": keys.required,
                "keyRequired": keys.required,
                "suggestions": False,
                "filesTranslation": True,
                "supportedFilesFormat": sorted(CATALOGUES | DOCUMENTS),
                "language": {
                    "source": {"code": "auto", "name": "Detect language"},
                    "target": {"code": target, "name": name_of(target)},
                },
            }
        )

    @route("/suggest", "POST")
    async def suggest(*_: object) -> Response:
        raise TranslationError("invalid_request", "Dragoman stores no suggestions.")

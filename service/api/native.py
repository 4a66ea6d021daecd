"""Dragoman's own routes, under /v1."""

from typing import Annotated, Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPBearer
from pydantic import BaseModel
from starlette.requests import HTTPConnection

from dragoman.service.api.exchange import Exchange, Handler
from dragoman.service.api.intake import Intake
from dragoman.service.api.keys import Keys, from_header
from dragoman.service.api.parsing import NOT_FOR_FILES, Parser
from dragoman.service.api.problems import documented
from dragoman.service.api.responses import EventStream, as_json, attachment, warnings_header
from dragoman.service.schema import (
    Detections,
    DetectRequest,
    Language,
    ModelInfo,
    Options,
    Reply,
    ScoreRequest,
    Scores,
    TranslateRequest,
    listed,
)
from dragoman.service.translator import AsyncTranslator

EVENT = {
    "type": "object",
    "properties": {
        "event": {"enum": ["delta", "token", "done", "error"]},
        "data": {"type": "string"},
    },
    "required": ["event", "data"],
}


class Models(BaseModel):
    models: list[ModelInfo]


class Languages(BaseModel):
    languages: list[Language]


class Caller(HTTPBearer):
    """Checks the key, and declares it in the schema."""

    def __init__(self, keys: Keys) -> None:
        super().__init__(scheme_name="API key")
        self._keys = keys

    async def __call__(self, request: HTTPConnection) -> Any:
        sent = from_header(request.headers.get("authorization"), "Bearer")
        return self._keys.identify(sent, "as Authorization: Bearer KEY")


def _taking(schema: dict[str, Any], media_type: str = "application/json") -> dict[str, Any]:
    """We read bodies, not FastAPI, so the schema has to be told of them."""
    body = {"required": True, "content": {media_type: {"schema": schema}}}
    return {
        "responses": documented(400, 401, 413, 429, 500, 503, 504),
        "openapi_extra": {"requestBody": body},
    }


def _form_schema() -> dict[str, Any]:
    schema, upload = Options.model_json_schema(), {"type": "string", "format": "binary"}
    fields = {key: value for key, value in schema["properties"].items() if key not in NOT_FOR_FILES}
    fields |= {"file": upload, "existing": upload, "glossary": upload}
    return schema | {"properties": fields, "required": ["file", "target"]}


def add_routes(app: FastAPI, translator: AsyncTranslator, keys: Keys, intake: Intake) -> None:
    caller, parser = Depends(Caller(keys)), Parser(translator.settings.max_texts)
    streaming = _taking(TranslateRequest.model_json_schema())
    streaming["responses"][200] = {"content": {EventStream.media_type: {"schema": EVENT}}}

    def exchange(tenant: str, handler: Handler) -> Response:
        keys.spend(tenant)
        return Exchange(intake, handler)

    @app.post(
        "/v1/translate", response_model=Reply, **_taking(TranslateRequest.model_json_schema())
    )
    async def translate(tenant: Annotated[str, caller]) -> Response:
        """Translates one text or a list of them."""

        async def answer(body: bytearray) -> Response:
            return as_json(await translator.translate(parser.parse(body, TranslateRequest), tenant))

        return exchange(tenant, answer)

    @app.post("/v1/translate/stream", response_class=EventStream, status_code=200, **streaming)
    async def stream(tenant: Annotated[str, caller]) -> Response:
        """Sends `delta` events, then `done` with the whole reply, or `error` with a problem."""

        async def answer(body: bytearray) -> Response:
            return EventStream(translator.stream(parser.parse(body, TranslateRequest), tenant))

        return exchange(tenant, answer)

    @app.post(
        "/v1/translate/file",
        response_class=PlainTextResponse,
        **_taking(_form_schema(), "multipart/form-data"),
    )
    async def translate_file(request: Request, tenant: Annotated[str, caller]) -> Response:
        """Answers with the translated file; `X-Translation-Warnings` holds its warnings as JSON."""

        async def answer(body: bytearray) -> Response:
            file, options = await parser.parse_upload(request, body)
            text, warnings = await translator.translate_file(file, options, tenant)
            response = attachment(file.name, text)
            response.headers.update(warnings_header(warnings))
            return response

        return exchange(tenant, answer)

    @app.post("/v1/detect", response_model=Detections, **_taking(DetectRequest.model_json_schema()))
    async def detect(tenant: Annotated[str, caller]) -> Response:
        """Each text's language; `und` for one without words."""

        async def answer(body: bytearray) -> Response:
            found = await translator.detect(listed(parser.parse(body, DetectRequest).text))
            return as_json(Detections(detections=[ranked[0] for ranked in found]))

        return exchange(tenant, answer)

    @app.post("/v1/score", response_model=Scores, **_taking(ScoreRequest.model_json_schema()))
    async def score(tenant: Annotated[str, caller]) -> Response:
        """The log-probability of each given translation, and of each of its tokens."""

        async def answer(body: bytearray) -> Response:
            scores = await translator.score(parser.parse(body, ScoreRequest), tenant)
            return as_json(Scores(scores=scores))

        return exchange(tenant, answer)

    @app.get("/v1/models", dependencies=[caller], responses=documented(401, 503))
    async def models() -> Models:
        translator.check_ready()
        return Models(models=translator.infos)

    @app.get("/v1/languages", dependencies=[caller], responses=documented(401, 503))
    async def languages() -> Languages:
        translator.check_ready()
        return Languages(languages=translator.router.languages)

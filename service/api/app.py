"""The routes."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from dragoman.service.api.exchange import Exchange
from dragoman.service.api.intake import Intake
from dragoman.service.api.keys import Keys
from dragoman.service.api.observer import Observer
from dragoman.service.api.problems import documented, problem_response
from dragoman.service.errors import TranslationError
from dragoman.service.schema import Language, ModelInfo, Options, Reply, TranslateRequest
from dragoman.service.translator import AsyncTranslator


class Models(BaseModel):
    models: list[ModelInfo]


class Languages(BaseModel):
    languages: list[Language]


class Health(BaseModel):
    status: str = "ok"


class EventStream(Response):
    media_type = "text/event-stream"


EVENT = {
    "type": "object",
    "properties": {"event": {"enum": ["delta", "done", "error"]}, "data": {"type": "string"}},
    "required": ["event", "data"],
}


class Caller(HTTPBearer):
    """Checks the key, and declares it in the schema."""

    def __init__(self, keys: Keys) -> None:
        super().__init__(scheme_name="API key")
        self._keys = keys

    async def __call__(self, request: HTTPConnection) -> Any:
        return self._keys.identify(request.headers.get("authorization"))


def _translating(media_type: str, schema: dict[str, Any], streamed: bool = False) -> dict[str, Any]:
    """The intake reads bodies, not FastAPI, so the schema has to be told of them."""
    body = {"required": True, "content": {media_type: {"schema": schema}}}
    responses = documented(400, 401, 413, 429, 500, 503, 504)
    if streamed:
        responses[200] = {"content": {EventStream.media_type: {"schema": EVENT}}}
    return {
        "responses": responses,
        "openapi_extra": {"requestBody": body},
    }


def _form_schema() -> dict[str, Any]:
    schema, upload = Options.model_json_schema(), {"type": "string", "format": "binary"}
    fields = {
        key: value
        for key, value in schema["properties"].items()
        if key not in ("format", "alignment")
    }
    fields |= {"file": upload, "existing": upload, "glossary": upload}
    return schema | {"properties": fields, "required": ["file", "target"]}


def create_app(translator: AsyncTranslator, is_draining: Callable[[], bool]) -> FastAPI:
    settings = translator.settings
    app = FastAPIOffline(title="Dragoman", version=version("dragoman"), redoc_url=None)
    app.router.redirect_slashes = False
    _add_translation_routes(app, translator)
    _add_operator_routes(app, translator, is_draining)

    async def answer_error(request: Request, error: Exception) -> Response:
        return problem_response(error, request.scope)

    app.add_exception_handler(TranslationError, answer_error)
    app.add_exception_handler(HTTPException, answer_error)
    app.add_middleware(Observer, translator.metrics.requests, settings.access_log)
    if settings.cors_origin:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origin,
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization", "X-Request-ID"],
            expose_headers=[
                "Content-Disposition",
                "Retry-After",
                "X-Translation-Warnings",
                "X-Request-ID",
            ],
        )
    return app


def _add_translation_routes(app: FastAPI, translator: AsyncTranslator) -> None:
    keys, intake = Keys(translator.settings), Intake(translator.settings)
    caller = Depends(Caller(keys))
    as_json = partial(_translating, "application/json", TranslateRequest.model_json_schema())

    @app.post("/v1/translate", response_model=Reply, **as_json())
    async def translate(tenant: Annotated[str, caller]) -> Response:
        """Translates one text or a list of them."""
        keys.spend(tenant)
        return Exchange(translator, intake, tenant, "json")

    @app.post("/v1/translate/stream", response_class=EventStream, **as_json(streamed=True))
    async def stream(tenant: Annotated[str, caller]) -> Response:
        """Sends `delta` events, then `done` with the whole reply, or `error` with a problem."""
        keys.spend(tenant)
        return Exchange(translator, intake, tenant, "stream")

    @app.post(
        "/v1/translate/file",
        response_class=PlainTextResponse,
        **_translating("multipart/form-data", _form_schema()),
    )
    async def translate_file(tenant: Annotated[str, caller]) -> Response:
        """Answers with the translated file; `X-Translation-Warnings` holds its warnings as JSON."""
        keys.spend(tenant)
        return Exchange(translator, intake, tenant, "file")

    @app.get("/v1/models", dependencies=[caller], responses=documented(401, 503))
    async def models() -> Models:
        translator.check_ready()
        return Models(models=[translator.info])

    @app.get("/v1/languages", dependencies=[caller], responses=documented(401, 503))
    async def languages() -> Languages:
        translator.check_ready()
        return Languages(languages=translator.model.languages())


def _add_operator_routes(
    app: FastAPI, translator: AsyncTranslator, is_draining: Callable[[], bool]
) -> None:
    @app.get("/healthz", responses=documented(503))
    async def healthz() -> Health:
        """Fails only when a restart is needed."""
        translator.check_alive()
        return Health()

    @app.get("/readyz", responses=documented(503))
    async def readyz() -> Health:
        """Succeeds from warm-up until the server starts to drain."""
        translator.check_ready()
        if is_draining():
            raise TranslationError("not_ready", "The server is shutting down.")
        return Health()

    @app.get("/metrics", response_class=PlainTextResponse)
    async def metrics() -> Response:
        text = generate_latest(translator.metrics.registry)
        return Response(text, media_type=CONTENT_TYPE_LATEST)

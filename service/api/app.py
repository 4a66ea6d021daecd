"""The application: all routes, and what every request passes through."""

from collections.abc import Callable
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import PlainTextResponse
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from dragoman.service.api import deepl, libretranslate, native, playground
from dragoman.service.api.downloads import Downloads
from dragoman.service.api.intake import Intake
from dragoman.service.api.keys import Keys
from dragoman.service.api.observer import Observer
from dragoman.service.api.problems import documented, problem_response
from dragoman.service.errors import TranslationError
from dragoman.service.translator import AsyncTranslator


class Health(BaseModel):
    status: str = "ok"


def create_app(
    translator: AsyncTranslator, downloads: Downloads, is_draining: Callable[[], bool]
) -> FastAPI:
    settings = translator.settings
    app = FastAPIOffline(title="Dragoman", version=version("dragoman"), redoc_url=None)
    app.router.redirect_slashes = False
    keys, intake = Keys(settings), Intake(settings)
    native.add_routes(app, translator, keys, intake)
    libretranslate.add_routes(app, translator, keys, intake, downloads)
    deepl.add_routes(app, translator, keys, intake)
    playground.add_routes(app)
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


def _add_operator_routes(
    app: FastAPI, translator: AsyncTranslator, is_draining: Callable[[], bool]
) -> None:
    @app.get("/healthz", responses=documented(503))
    async def healthz() -> Health:
        """Fails only when a restart is needed."""
        translator.check_alive()
        return Health()

    @app.get("/health", include_in_schema=False)  # LibreTranslate's name for it.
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

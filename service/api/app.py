"""The application: the routes of all protocols, and what every request passes through."""

from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from dragoman.service.api.call import Services
from dragoman.service.api.endpoint import Endpoint
from dragoman.service.api.observer import Observer
from dragoman.service.api.openapi import describe
from dragoman.service.api.problems import PROBLEMS, error_response
from dragoman.service.api.protocols import (
    deepl,
    deepl_documents,
    deepl_glossaries,
    glossaries,
    jobs,
    libretranslate,
    native,
    operations,
    playground,
)

PROTOCOLS = [
    native.protocol,
    glossaries.protocol,
    jobs.protocol,
    libretranslate.protocol,
    deepl_glossaries.protocol,
    deepl_documents.protocol,
    deepl.protocol,  # After its others, since it answers whatever is left under /v2 and /v3.
    operations.protocol,
    playground.protocol,
]
EXPOSED_HEADERS = ["Content-Disposition", "Retry-After", "X-Translation-Warnings", "X-Request-ID"]
# FastAPI's own spans would hold query strings, in which some clients send their text and key.
NO_TELEMETRY = {"tracing": False, "metrics": False, "logs": False}


def create_app(services: Services) -> FastAPI:
    settings = services.pipeline.settings
    app = FastAPIOffline(
        title="Dragoman", version=version("dragoman"), redoc_url=None, telemetry=NO_TELEMETRY
    )
    app.router.redirect_slashes = False
    for protocol in PROTOCOLS:
        for route in protocol.routes:
            for method in route.methods:
                described = describe(protocol, route, method)
                described.app = Endpoint(protocol, route, services)
                app.router.routes.append(described)

    app.add_exception_handler(HTTPException, _answer_unrouted)
    app.add_middleware(Observer, services.pipeline.link, settings.access_log)
    if settings.cors_origin:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origin,
            allow_methods=["GET", "POST", "PUT", "PATCH", "DELETE"],
            allow_headers=["Authorization", "X-Request-ID", "traceparent", "tracestate"],
            expose_headers=EXPOSED_HEADERS,
        )
    return app


async def _answer_unrouted(request: Request, error: Exception) -> Response:
    response = error_response(error, request.scope, PROBLEMS)
    if response.status_code == 405 and (path := getattr(request.scope.get("route"), "path", None)):
        # FastAPI knows each method as a route of its own, and would name only the first.
        routes = (route for protocol in PROTOCOLS for route in protocol.routes)
        if methods := [
            method for route in routes if route.path == path for method in route.methods
        ]:
            response.headers["Allow"] = ", ".join(methods)
    return response

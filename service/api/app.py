"""The application: the routes of all protocols, and their OpenAPI document."""

import json
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from dragoman.service.api.bodies import FORM, MULTIPART
from dragoman.service.api.errors import PROBLEMS, error_response
from dragoman.service.api.fields import Fields, FileOrJson, takes_file
from dragoman.service.api.observer import Observer
from dragoman.service.api.protocols import (
    azure,
    deepl,
    deeplx,
    google,
    libretranslate,
    memories,
    native,
    openai,
    operations,
)
from dragoman.service.api.route_class import ALL_METHODS, ProtocolRoute, Services

ROUTERS = [
    native.router,
    memories.router,
    libretranslate.router,
    deepl.router,
    openai.router,
    google.router,
    azure.router,
    deeplx.router,
    operations.router,
]
EXPOSED_HEADERS = ["Content-Disposition", "Retry-After", "X-Translation-Warnings", "X-Request-ID"]
# FastAPI's own spans would hold query strings, in which some clients send their text and key.
NO_TELEMETRY = {"tracing": False, "metrics": False, "logs": False}


def create_app(services: Services) -> FastAPI:
    settings = services.pipeline.settings
    app = FastAPIOffline(
        title="Dragoman",
        version=version("dragoman"),
        redoc_url=None,
        telemetry=NO_TELEMETRY,
        # `include_router` would match each request against its routes twice.
        routes=list(_routes()),
        redirect_slashes=False,
    )
    app.state.services = services
    write_document = app.openapi
    app.openapi = lambda: app.openapi_schema or _complete(write_document())  # type: ignore[method-assign]
    app.add_exception_handler(HTTPException, _answer_unrouted)
    app.add_middleware(Observer, services.pipeline.core.counters, settings.access_log)
    if settings.cors_origin:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origin,
            allow_methods=ALL_METHODS,
            allow_headers=["*"],  # Each maker's client adds some of its own.
            expose_headers=EXPOSED_HEADERS,
        )
    return app


def _routes() -> Iterator[ProtocolRoute]:
    for router in ROUTERS:
        for route in router.routes:
            assert isinstance(route, ProtocolRoute)
            yield route


async def _answer_unrouted(request: Request, error: Exception) -> Response:
    route = request.scope.get("route")
    errors = route.errors if isinstance(route, ProtocolRoute) else PROBLEMS
    response = error_response(error, request.scope, errors)
    if response.status_code == 405 and isinstance(route, ProtocolRoute):
        # Each method is a route of its own, and FastAPI would name only the first.
        siblings = (other for other in _routes() if other.path == route.path)
        methods = [method for other in siblings for method in other.methods or ()]
        response.headers["Allow"] = ", ".join(sorted(methods))
    return response


def _complete(document: dict[str, Any]) -> dict[str, Any]:
    """Adds to FastAPI's document what `ProtocolRoute` does: keys, forms and the errors' type."""
    components = document["components"]
    for route in filter(lambda route: route.include_in_schema, _routes()):
        [method] = route.methods or set()
        operation = document["paths"][route.path_format][method.lower()]
        if route.needs_key:
            places = route.key_places
            components.setdefault("securitySchemes", {})[places.name] = places.describe()
            operation["security"] = [{places.name: []}]
        for status, response in operation["responses"].items():
            if not status.startswith("2"):
                [content] = response["content"].values()
                response["content"] = {route.errors.media_type: content}
        if route.model and takes_file(route.model):
            [content] = operation["requestBody"]["content"].values()
            operation["requestBody"]["content"] = {MULTIPART: content}
            if issubclass(route.model, FileOrJson):
                _take_json(operation, route.model.json_shape, components["schemas"])
        elif route.model and issubclass(route.model, Fields):
            _take_forms(operation, method, route.model.body_field, components["schemas"])
    text, schemas = json.dumps(document), components["schemas"].items()
    components["schemas"] = {name: one for name, one in schemas if f'/schemas/{name}"' in text}
    return document


def _take_json(operation: dict[str, Any], shape: type[BaseModel], schemas: dict[str, Any]) -> None:
    """Shows, before a form, the JSON that may be sent in its place."""
    schema = shape.model_json_schema(ref_template="#/components/schemas/{model}")
    for name, one in (schema.pop("$defs", {}) | {shape.__name__: schema}).items():
        schemas.setdefault(name, one)
    as_json = {"application/json": {"schema": {"$ref": f"#/components/schemas/{shape.__name__}"}}}
    operation["requestBody"]["content"] = as_json | operation["requestBody"]["content"]


def _take_forms(
    operation: dict[str, Any], method: str, body_field: str | None, schemas: dict[str, Any]
) -> None:
    """Shows the fields of a JSON body in a form too or, where they must be, in the query string."""
    contents = operation["requestBody"]["content"]
    schema = schemas[contents["application/json"]["schema"]["$ref"].rpartition("/")[2]]
    [example], in_query = schema["examples"], dict(schema["properties"])
    if body_field:
        body = {"schema": in_query.pop(body_field), "example": example[body_field]}
        contents["application/json"] = body
    elif method in ("GET", "DELETE"):
        del operation["requestBody"]
    else:
        if "$ref" not in json.dumps(schema):  # OpenAPI cannot say how a form nests objects.
            contents[FORM] = contents["application/json"]
        return
    for name, field in in_query.items():
        parameter = {"name": name, "in": "query", "schema": field}
        if name in schema.get("required", ()):
            parameter |= {"required": True, "example": example[name]}
        operation.setdefault("parameters", []).append(parameter)

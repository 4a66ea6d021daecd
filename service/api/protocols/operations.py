"""Routes for probes and monitoring, and the playground's page from `api/web`."""

import secrets
from functools import cache
from importlib.resources import files
from pathlib import PurePath

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel

from dragoman.service.api.responses import (
    TEXT,
    documented_as,
)
from dragoman.service.api.route_class import OpenCall, ProtocolRoute
from dragoman.service.core import CheckHealthy, ExportMetrics
from dragoman.service.errors import TranslationError
from dragoman.service.telemetry.scraping import without_key_series


class OperationsRoute(ProtocolRoute):
    answers_when_full = True


router = APIRouter(route_class=OperationsRoute, tags=["Operations"])


class Health(BaseModel):
    status: str = "ok"


@router.get("/healthz")
async def healthz(call: OpenCall) -> Health:
    """Fails only when a restart is needed."""
    await call.pipeline.core.ask(CheckHealthy())
    return Health()


@router.get("/health")  # LibreTranslate's name for it.
@router.get("/readyz")
async def readyz(call: OpenCall) -> Health:
    """Succeeds while the engine runs, from warm-up until the server starts to drain."""
    await call.pipeline.check_ready()
    return Health()


@router.get("/metrics", **documented_as({"text/plain": TEXT}))
async def metrics(call: OpenCall) -> Response:
    """Prometheus' metrics. Those that name keys need `Authorization: Bearer KEY`."""
    exported = await call.pipeline.core.ask(ExportMetrics())
    if call.pipeline.settings.keys and not _may_see_names(call):
        exported = without_key_series(exported)
    return Response(exported, media_type=CONTENT_TYPE_LATEST)


def _may_see_names(call: OpenCall) -> bool:
    """Whether the key may see names. A wrong one counts as none, so that it silences no alert."""
    sent = OperationsRoute.key_places.find_before_body(call)
    if only_key := call.pipeline.settings.metrics_key:
        wanted = only_key.strip().encode()
        return any(secrets.compare_digest(key.strip().encode(), wanted) for key in sent)
    try:
        call.services.keys.identify(sent, OperationsRoute.key_places.advice)
    except TranslationError:
        return False
    return True


MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"  # No string can become markup.
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # With no-referrer, a browser may send `Origin: null`.
    "Cache-Control": "no-cache",
}


@cache
def _contents() -> dict[str, bytes]:
    folder = files("dragoman.service.api").joinpath("web")
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@router.get("/", include_in_schema=False)
@router.get("/web/{name}", include_in_schema=False)
async def asset(call: OpenCall) -> Response:
    name = call.path_params.get("name", "index.html")
    if name not in _contents():
        raise TranslationError("not_found", "The playground has no such file.")
    media_type = MEDIA_TYPES.get(PurePath(name).suffix)
    return Response(_contents()[name], headers=HEADERS, media_type=media_type)

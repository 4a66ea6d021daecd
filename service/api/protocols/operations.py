"""Routes for probes and monitoring."""

import secrets

from fastapi import Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel

from dragoman.service.api.call import Call
from dragoman.service.api.key_places import KeyPlaces
from dragoman.service.api.protocol import Protocol
from dragoman.service.api.responses import PLAIN_TEXT, as_json
from dragoman.service.errors import TranslationError
from dragoman.service.telemetry.metrics import without_key_series
from dragoman.service.tenants.account import Account

protocol = Protocol("Operations", KeyPlaces(scheme="Bearer"), answers_when_full=True)


class Health(BaseModel):
    status: str = "ok"


@protocol.route("/healthz", "GET", access="open", gives=Health)
async def healthz(call: Call, _: None) -> Response:
    """Fails only when a restart is needed."""
    await call.pipeline.link.ask(Account.check_healthy)
    return as_json(Health())


@protocol.route("/health", "GET", access="open", gives=Health)  # LibreTranslate's name for it.
@protocol.route("/readyz", "GET", access="open", gives=Health)
async def readyz(call: Call, _: None) -> Response:
    """Succeeds while the engine runs, from warm-up until the server starts to drain."""
    await call.pipeline.check_ready()
    return as_json(Health())


@protocol.route("/metrics", "GET", access="open", gives=PLAIN_TEXT)
async def metrics(call: Call, _: None) -> Response:
    """Prometheus' metrics. Those that name keys need `Authorization: Bearer KEY`."""
    exported = await call.pipeline.link.ask(Account.export_metrics)
    if call.pipeline.settings.keys and not _may_see_names(call):
        exported = without_key_series(exported)
    return Response(exported, media_type=CONTENT_TYPE_LATEST)


def _may_see_names(call: Call) -> bool:
    """A wrong key counts as none, so that a revoked one silences no alert."""
    sent = protocol.key_places.find_before_body(call.request)
    if only_key := call.pipeline.settings.metrics_key:
        wanted = only_key.strip().encode()
        return any(secrets.compare_digest(key.strip().encode(), wanted) for key in sent)
    try:
        call.services.keys.identify(sent, protocol.key_places.advice)
    except TranslationError:
        return False
    return True

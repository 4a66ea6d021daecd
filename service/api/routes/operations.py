"""Routes for probes and monitoring."""

from fastapi import Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel

from dragoman.service.api.call import Call
from dragoman.service.api.protocol import Protocol
from dragoman.service.api.responses import PLAIN_TEXT, as_json
from dragoman.service.coordinator.account import Account

protocol = Protocol("Operations")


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
    exported = await call.pipeline.link.ask(Account.export_metrics)
    return Response(exported, media_type=CONTENT_TYPE_LATEST)

"""Gives each request an id, and counts, logs and traces it."""

import logging
import re
import secrets
import time
from contextlib import nullcontext
from typing import Any

from opentelemetry.trace import Span, StatusCode
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dragoman.service.errors import STATUSES
from dragoman.service.processes.counters import SharedCounters
from dragoman.service.telemetry import metrics
from dragoman.service.telemetry.access import taking_note
from dragoman.service.telemetry.tracing import span

log = logging.getLogger(__name__)

_USABLE_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
# Probes and pages, which would drown the rest.
UNLOGGED = {"other", "/", "/web/{name}", "/health", "/healthz", "/readyz", "/metrics"}
UNLOGGED |= {"/docs", "/openapi.json", "/static-offline-docs"}


class Observer:
    """The middleware that does so.

    Code further in may set scope["key"] to the key's name, and scope["outcome"]: a stream can fail
    after its status was sent.
    """

    def __init__(self, app: ASGIApp, counters: SharedCounters, access_log: bool) -> None:
        self._app = app
        self._counters = counters
        self._access_log = access_log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = time.monotonic(), None
        headers = Headers(scope=scope)
        given = headers.get("x-request-id", "")
        scope["request_id"] = given if _USABLE_ID.fullmatch(given) else secrets.token_hex(8)

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                own = (b"x-request-id", scope["request_id"].encode())
                message["headers"] = [*message["headers"], own]
            await send(message)

        is_probe = scope["path"].removeprefix(scope.get("root_path", "")) in UNLOGGED
        with nullcontext() if is_probe else span("request", headers) as traced:
            with taking_note() if self._access_log else nullcontext() as note:
                await self._app(scope, receive, send_with_id)
            # The route's pattern, never the path or query: those are the client's own words.
            route = getattr(scope.get("route"), "path", "other")
            details = {
                "request_id": scope["request_id"],
                "route": route,
                "status": status,
                "outcome": scope.get("outcome", "ok"),
                "duration_ms": round((time.monotonic() - began) * 1000, 1),
            }
            if key := scope.get("key"):
                details["key"] = key
            if traced and traced.is_recording():
                _describe(traced, scope["method"], details)

        metrics.REQUESTS.add(self._counters, route, details["outcome"])
        if key:
            metrics.KEY_REQUESTS.add(self._counters, key, details["outcome"])
        if note and route not in UNLOGGED:
            line = "%(route)s %(outcome)s in %(duration_ms)s ms" + (" for %(key)s" if key else "")
            log.info(line, details, extra=details | note.fields())


def _describe(traced: Span, method: str, details: dict[str, Any]) -> None:
    traced.update_name(f"{method} {details['route']}")
    attributes = {
        "http.request.method": method,
        "http.route": details["route"],
        "http.response.status_code": details["status"],
        **{f"dragoman.{name}": details.get(name) for name in ("request_id", "outcome", "key")},
    }
    traced.set_attributes({name: value for name, value in attributes.items() if value})
    if STATUSES.get(details["outcome"], 0) >= 500:
        traced.set_status(StatusCode.ERROR, details["outcome"])

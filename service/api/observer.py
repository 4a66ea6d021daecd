"""Gives each request an id, counts it and logs it."""

import logging
import re
import secrets
import time

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dragoman.service.coordinator.account import Account
from dragoman.service.coordinator.link import Link

log = logging.getLogger(__name__)

_USABLE_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
# Probes and pages, which would drown the rest.
UNLOGGED = {"other", "/", "/web/{name}", "/health", "/healthz", "/readyz", "/metrics"}
UNLOGGED |= {"/docs", "/openapi.json", "/static-offline-docs"}


class Observer:
    """Code further in may set scope["outcome"]: a stream can fail after its status was sent."""

    def __init__(self, app: ASGIApp, link: Link, access_log: bool) -> None:
        self._app = app
        self._link = link
        self._access_log = access_log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = time.monotonic(), None
        given = Headers(scope=scope).get("x-request-id", "")
        scope["request_id"] = given if _USABLE_ID.fullmatch(given) else secrets.token_hex(8)

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                own = (b"x-request-id", scope["request_id"].encode())
                message["headers"] = [*message["headers"], own]
            await send(message)

        await self._app(scope, receive, send_with_id)

        # The route's pattern, never the path or query: those are the client's own words.
        route, outcome = getattr(scope.get("route"), "path", "other"), scope.get("outcome", "ok")
        self._link.tell(Account.count_request, route, outcome)
        if self._access_log and route not in UNLOGGED:
            details = {
                "request_id": scope["request_id"],
                "route": route,
                "status": status,
                "outcome": outcome,
                "duration_ms": round((time.monotonic() - began) * 1000, 1),
            }
            log.info("%(route)s %(outcome)s in %(duration_ms)s ms", details, extra=details)

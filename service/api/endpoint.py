"""What every route of every protocol passes through: key, limits, cancellation and errors."""

import asyncio
from contextlib import ExitStack

from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from dragoman.service.api.admission import BodyAdmission
from dragoman.service.api.call import Call, Services
from dragoman.service.api.capacity import too_many_connections
from dragoman.service.api.decoding import is_multipart
from dragoman.service.api.origins import SiteGuard
from dragoman.service.api.problems import error_response
from dragoman.service.api.protocol import HttpRoute, Protocol
from dragoman.service.concurrency import Cancellation
from dragoman.service.tenants.account import Account
from dragoman.service.tenants.keys import name_of_tenant

SMALL_BODY = 2**14  # Bytes, which the system's buffer takes at once.


class Endpoint:
    """An ASGI application. FastAPI's own would read the body before the key is checked, and
    would not stop when the client leaves.
    """

    def __init__(self, protocol: Protocol, route: HttpRoute, services: Services) -> None:
        self._protocol = protocol
        self._route = route
        self._services = services
        self._guard = SiteGuard(services.pipeline.settings)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, sender = Request(scope, receive), _Sender(send)
        try:
            self._screen(request)
            with Cancellation() as cancellation, ExitStack() as held:
                call, fields = await self._take_in(request, cancellation, held)
                response = await self._route.handler(call, fields)
                await response(scope, receive, sender)
        except ClientDisconnect:
            scope["outcome"] = "cancelled"
        except Exception as error:
            response = error_response(error, scope, self._protocol.errors)
            if not sender.has_started:
                await response(scope, receive, send)

    def _screen(self, request: Request) -> None:
        """Refuses what no key is needed to judge."""
        if not self._services.keys.required:
            self._guard.check_host(request)
            if self._route.access != "open":  # Those change nothing, and CORS hides their replies.
                self._guard.check_origin(request)
        if not (request.scope["has_room"] or self._protocol.answers_when_full):
            raise too_many_connections()

    async def _take_in(
        self, request: Request, cancellation: Cancellation, held: ExitStack
    ) -> tuple[Call, object]:
        """Checks the key as early as it can be known, and reads the route's fields."""
        route, places, pipeline = self._route, self._protocol.key_places, self._services.pipeline
        sent = [] if route.access == "open" else places.find_before_body(request)
        if route.takes is None:
            return Call(request, self._services, await self._identify(request, sent)), None

        is_upload = route.takes.takes_file and is_multipart(request)
        admission = BodyAdmission(pipeline.link, pipeline.settings, cancellation, is_upload)
        held.callback(admission.close)
        if not sent and places.field and self._needs_key():
            content = await admission.read(request, None)
            tenant = await self._identify(request, places.find_in_body(request, content))
            await admission.prove(len(content), tenant)
        else:
            tenant = await self._identify(request, sent)
            content = await admission.read(request, tenant)
        watching = asyncio.create_task(_cancel_on_hang_up(request, cancellation))
        held.callback(watching.cancel)
        call = Call(request, self._services, tenant)
        return call, await route.takes.read(call, content)

    def _needs_key(self) -> bool:
        return self._route.access != "open" and self._services.keys.required

    async def _identify(self, request: Request, sent: list[str]) -> str:
        """The caller's tenant."""
        keys, pipeline = self._services.keys, self._services.pipeline
        tenant = ""
        if self._needs_key():
            tenant = keys.identify(sent, self._protocol.key_places.advice)
            request.scope["key"] = name_of_tenant(tenant)
        if self._route.access == "metered" and keys.limits_of(tenant).rate_limit:
            await pipeline.link.ask(Account.spend, tenant)
        return tenant


async def _cancel_on_hang_up(request: Request, cancellation: Cancellation) -> None:
    await request.receive()  # After the body, the only message left is that the client has gone.
    cancellation.cancel(ClientDisconnect())


class _Sender:
    """Ends a response only once most of it has left, so that it stays in flight until then."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self.has_started = False

    async def __call__(self, message: Message) -> None:
        self.has_started = True
        if not message.get("more_body") and len(message.get("body", b"")) > SMALL_BODY:
            await self._send({**message, "more_body": True})
            # The server makes this wait while its buffer for the client is full.
            await self._send({"type": "http.response.body"})
        else:
            await self._send(message)

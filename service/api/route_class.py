"""What every route passes through before FastAPI has it: key, limits, cancellation and errors.

FastAPI by itself would read a whole body before the key is checked, would take only JSON, and would
not stop when the client leaves.
"""

from collections.abc import Callable, Coroutine
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, get_type_hints

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.datastructures import Headers, QueryParams
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dragoman.service.api.bodies import KeyPlaces, Values, is_multipart, receive_body
from dragoman.service.api.connection import Connection, too_many_connections
from dragoman.service.api.errors import PROBLEMS, ErrorFormat, error_response
from dragoman.service.api.fields import read_fields, refuse_fields, takes_file
from dragoman.service.api.origins import SiteGuard
from dragoman.service.concurrency import Cancellation
from dragoman.service.core import SpendRate
from dragoman.service.errors import TranslationError
from dragoman.service.pipeline.pipeline import Pipeline
from dragoman.service.store.downloads import Downloads
from dragoman.service.store.store import Store
from dragoman.service.tenants.keys import Keys, name_of_tenant
from dragoman.service.tenants.limits import Caller, KeylessBodies, Permit

ALL_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]
SMALL_BODY = 2**14  # Bytes, which the system's buffer takes at once.
_NO_QUERY = QueryParams()


@dataclass
class Services:
    """What the routes of one HTTP process share."""

    pipeline: Pipeline
    keys: Keys
    keyless: KeylessBodies
    downloads: Downloads

    def __post_init__(self) -> None:
        self.guard = SiteGuard(self.pipeline.settings)


class OpenCall(Request):
    """A request that anyone may make. A route says who may call it by the class of its `call`."""

    def __init__(self, scope: Scope, receive: Receive) -> None:
        super().__init__(scope, receive)
        self.services: Services = scope["app"].state.services
        self.pipeline: Pipeline = self.services.pipeline
        self.store: Store = self.pipeline.store
        self._fields: Values = {}

    def present_as_json(self, fields: Values) -> None:
        """Gives FastAPI these fields to validate, wherever in the request they were."""
        self._fields = fields
        self._headers = Headers(raw=[one for one in self.headers.raw if one[0] != b"content-type"])

    async def body(self) -> bytes:
        return b"{}"  # FastAPI only looks whether there is one, and then asks for `json`.

    async def json(self) -> Values:
        return self._fields

    @property
    def query_params(self) -> QueryParams:
        return _NO_QUERY  # They are among the fields. FastAPI would parse a megabyte in one go.


class KeyedCall(OpenCall):
    """A request that needs a key, if the server has any."""

    tenant = ""


class MeteredCall(KeyedCall):
    """A request that also counts against its key's rate limit."""


class ProtocolRoute(APIRoute):
    """A route of Dragoman's own protocol. Another protocol's subclass changes these attributes."""

    key_places: ClassVar[KeyPlaces] = KeyPlaces(name="API key", schemes=("Bearer",))
    errors: ClassVar[ErrorFormat] = PROBLEMS
    omits_nulls: ClassVar[bool] = False
    answers_when_full: ClassVar[bool] = False  # Even while too many connections are busy.

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        parameters = get_type_hints(endpoint)
        self.call_class: type[OpenCall] = parameters["call"]
        self.model: type[BaseModel] | None = parameters.get("fields")  # Else no body is read.
        self.needs_key = issubclass(self.call_class, KeyedCall)
        self._takes_file = bool(self.model and takes_file(self.model))
        options["responses"] = self.errors.describe(self._statuses()) | options["responses"]
        options |= {"response_model_exclude_none": self.omits_nulls, "strict_content_type": False}
        super().__init__(path, endpoint, **options)
        self.app = partial(self._serve, self.app)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        """Returns FastAPI's handler, which gets our `call` and refuses fields in our words."""
        handle = super().get_route_handler()

        async def handle_call(request: Request) -> Response:
            try:
                return await handle(request.scope["call"])
            except RequestValidationError as error:
                assert self.model is not None  # All other parameters are strings in the path.
                raise refuse_fields(error, self.model) from None

        return handle_call

    async def _serve(self, run_route: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        """Takes the request in and runs the route. It stays in flight until its reply is sent."""
        call = scope["call"] = self.call_class(scope, receive)
        sender = _Sender(send)
        try:
            self._screen(call)
            sent_keys = self.key_places.find_before_body(call) if self.needs_key else []
            if self.model is None:
                await self._identify(call, sent_keys)
                await run_route(scope, receive, sender)
                return
            connection: Connection = scope["connection"]
            with connection.cancel_on_hang_up() as cancellation, ExitStack() as held:
                content = await self._receive_body(call, sent_keys, cancellation, held)
                call.present_as_json(await read_fields(call, content, self.model, call.pipeline))
                del content
                await run_route(scope, receive, sender)
        except ClientDisconnect:
            scope["outcome"] = "cancelled"
        except Exception as error:
            response = error_response(error, scope, self.errors)
            if not sender.has_started:
                await response(scope, receive, send)
        finally:
            del scope["call"]  # Or a cycle would keep the body until the next collection.

    def _screen(self, call: OpenCall) -> None:
        """Refuses what no key is needed to judge."""
        if not call.services.keys.required:
            call.services.guard.check_host(call)
            if self.needs_key:  # Open routes change nothing, and CORS hides their replies.
                call.services.guard.check_origin(call)
        if not (call.scope["has_room"] or self.answers_when_full):
            raise too_many_connections()

    async def _receive_body(
        self, call: OpenCall, sent_keys: list[str], cancellation: Cancellation, held: ExitStack
    ) -> bytearray:
        """Receives the body within the limits, checking the key as early as it can be known."""
        services, is_upload = call.services, self._takes_file and is_multipart(call)
        receive = partial(receive_body, call, call.pipeline.settings, is_upload, cancellation)
        content = None
        if not sent_keys and self.key_places.field and self.needs_key and services.keys.required:
            try:
                content = await receive(lambda size, _: services.keyless.hold(cancellation, size))
                tenant = await self._identify(call, self.key_places.find_in_body(call, content))
            finally:
                services.keyless.release(cancellation)
        else:
            tenant = await self._identify(call, sent_keys)
        permit = held.enter_context(Permit(call.pipeline.limits, Caller(tenant)))
        if content is None:
            return await receive(permit.take_body)
        permit.take_body(len(content))
        return content

    async def _identify(self, call: OpenCall, sent_keys: list[str]) -> str:
        """Returns the caller's tenant, or refuses its key or its rate."""
        if not isinstance(call, KeyedCall):
            return ""
        keys = call.services.keys
        if keys.required:
            call.tenant = keys.identify(sent_keys, self.key_places.advice)
            call.scope["key"] = name_of_tenant(call.tenant)
        if isinstance(call, MeteredCall) and keys.limits_of(call.tenant).rate_limit:
            await call.pipeline.core.ask(SpendRate(call.tenant))
        return call.tenant

    def _statuses(self) -> set[int]:
        """Returns those of the errors that /docs lists for this route."""
        statuses = {400, 403, 404, 500, 503}
        if self.needs_key:
            statuses.add(401)
        if self.model:
            statuses |= {413, 504}
        return statuses if self.answers_when_full else statuses | {429}


def refuse_routes(router: APIRouter, paths: list[str], message: str) -> None:
    """Refuses the parts of a protocol that are not offered, with 400: clients would retry a 501.

    Call it last, as a path may match whatever is left.
    """

    async def refuse(call: OpenCall) -> Response:
        raise TranslationError("invalid_request", message)

    for path in paths:
        router.add_api_route(path, refuse, methods=ALL_METHODS, include_in_schema=False)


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

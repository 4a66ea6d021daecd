"""What the routes of other servers' protocols share."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from dragoman.service.api.exchange import Exchange
from dragoman.service.api.fields import Fields
from dragoman.service.api.intake import Intake
from dragoman.service.api.parsing import Parser
from dragoman.service.api.problems import Problem
from dragoman.service.api.responses import warnings_header
from dragoman.service.schema import Notice

Answer: TypeAlias = Callable[[Request, Fields], Awaitable[Response]]
WriteError: TypeAlias = Callable[[Problem, Exception], tuple[int, dict[str, str]]]


@dataclass(frozen=True)
class Adapter:
    app: FastAPI
    intake: Intake
    parser: Parser
    write_error: WriteError

    def route(self, path: str, *methods: str) -> Callable[[Answer], Answer]:
        """The route gets our limits, metrics and cancellation, and its protocol's errors."""

        def add(answer: Answer) -> Answer:
            async def endpoint(request: Request) -> Response:
                async def handle(body: bytearray) -> Response:
                    return await answer(request, await self.parser.parse_fields(request, body))

                request.scope["write_error"] = self.write_error
                return Exchange(self.intake, handle)

            self.app.add_api_route(path, endpoint, methods=[*methods], include_in_schema=False)
            return answer

        return add


def reply(content: object, warnings: Iterable[Notice] = ()) -> Response:
    """These protocols have no place for warnings, so a header has the first of each kind."""
    firsts: dict[str, Notice] = {}
    for warning in warnings:
        firsts.setdefault(warning.code, warning)
    return JSONResponse(content, headers=warnings_header([*firsts.values()]) if firsts else None)

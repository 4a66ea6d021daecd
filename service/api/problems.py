"""Errors as RFC 9457 problem documents."""

import logging
from http import HTTPStatus
from typing import Any

from fastapi import Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.types import Scope

from dragoman.service.errors import STATUSES, Code, TranslationError
from dragoman.service.logs import stack_of

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    code: Code


def as_problem(error: Exception, scope: Scope) -> Problem:
    """Also notes the request's outcome, and logs an error that is our own fault."""
    if isinstance(error, HTTPException) and error.status_code == 405:
        error = TranslationError("method_not_allowed", "This route takes another method.")
    elif isinstance(error, HTTPException) and error.status_code == 404:
        error = TranslationError("not_found", "There is no such route; /docs lists them.")
    elif not isinstance(error, TranslationError):
        details = {"request_id": scope["request_id"], "stack": stack_of(error)}
        log.error("A request failed.", extra=details)
        error = TranslationError("internal_error", "The server failed; its log has the cause.")
    scope["outcome"], status = error.code, STATUSES[error.code]
    return Problem(
        title=HTTPStatus(status).phrase, status=status, detail=str(error), code=error.code
    )


def problem_response(error: Exception, scope: Scope) -> Response:
    """Another protocol's route puts its own way to write an error in scope["write_error"]."""
    problem = as_problem(error, scope)
    headers = dict(error.headers or {}) if isinstance(error, HTTPException) else {}
    if problem.status in (429, 503) and isinstance(error, TranslationError):
        headers["Retry-After"] = str(error.retry_after)
    if write_error := scope.get("write_error"):
        status, content = write_error(problem, error)
        return JSONResponse(content, status, headers)
    if problem.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return Response(problem.model_dump_json(), problem.status, headers, MEDIA_TYPE)


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """A route's error responses, for the OpenAPI schema."""
    content = {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}
    return {
        status: {
            "description": ", ".join(code for code in STATUSES if STATUSES[code] == status),
            "content": content,
        }
        for status in statuses
    }

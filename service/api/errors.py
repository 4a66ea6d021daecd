"""Errors as RFC 9457 problem documents, or in the shape of another protocol."""

import errno
import logging
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, Self

from fastapi import Response
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.types import Scope

from dragoman.service.errors import (
    STATUSES,
    Code,
    MissingKeyError,
    TranslationError,
    internal_error,
)
from dragoman.service.schema.results import Problem
from dragoman.service.telemetry.logs import stack_of

log = logging.getLogger(__name__)


class ErrorBody(BaseModel):
    """An error in another protocol's shape."""

    @classmethod
    @abstractmethod
    def of(cls, problem: Problem, status: int) -> Self:
        """Returns the body for a problem, to which the protocol gives this status."""


class ErrorFormat(NamedTuple):
    """How a protocol writes errors."""

    model: type[Problem | ErrorBody] = Problem
    statuses: Mapping[int, int] = {}  # Its own, in place of ours.
    missing_key_status: int | None = None  # If it is not that of a wrong key.
    code_statuses: Mapping[Code, int] = {}  # For codes that it tells from others of our status.
    # Headers that a code adds, as to stop a client from retrying.
    code_headers: Mapping[Code, Mapping[str, str]] = {}

    def status_of(self, code: Code) -> int:
        return self.code_statuses.get(code) or self.statuses.get(STATUSES[code], STATUSES[code])

    @property
    def media_type(self) -> str:
        return "application/problem+json" if self.model is Problem else "application/json"

    def describe(self, statuses: Collection[int]) -> dict[int | str, dict[str, Any]]:
        """Returns a route's error responses, for FastAPI's document."""
        codes = defaultdict[int | str, list[str]](list, {"default": ["Any other error"]})
        for code, status in STATUSES.items():
            if status in statuses:
                codes[self.status_of(code)].append(code)
        return {
            status: {"description": ", ".join(own), "model": self.model}
            for status, own in codes.items()
        }


PROBLEMS = ErrorFormat()


def as_problem(error: Exception, scope: Scope) -> Problem:
    """Returns what the client is told. It notes the outcome, and logs a fault of our own."""
    if isinstance(error, HTTPException) and error.status_code == 405:
        error = TranslationError("method_not_allowed", "This route takes another method.")
    elif isinstance(error, HTTPException) and error.status_code == 404:
        error = TranslationError("not_found", "There is no such route; /docs lists them.")
    elif isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE):
        log.error("A request failed for want of file descriptors; see ulimit -Hn.")
        error = TranslationError("overloaded", "The server has too many open files; try again.")
    elif not isinstance(error, TranslationError):
        details = {"request_id": scope["request_id"], "stack": stack_of(error)}
        log.error("A request failed.", extra=details)
        error = internal_error()
    scope["outcome"] = error.code
    return Problem.of(error)


def error_response(error: Exception, scope: Scope, errors: ErrorFormat) -> Response:
    problem = as_problem(error, scope)
    status = errors.status_of(problem.code)
    if isinstance(error, MissingKeyError):
        status = errors.missing_key_status or status
    headers = dict(error.headers or {}) if isinstance(error, HTTPException) else {}
    headers |= errors.code_headers.get(problem.code, {})
    # By the protocol's own status: Azure's client would sleep on any error that has this header.
    if status in (429, 503):
        seconds = error.retry_after if isinstance(error, TranslationError) else 1
        headers["Retry-After"] = str(seconds)
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    body = errors.model.of(problem, status) if issubclass(errors.model, ErrorBody) else problem
    return Response(body.model_dump_json(), status, headers, errors.media_type)

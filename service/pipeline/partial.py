"""For `partial`: sets aside the texts that would have their whole request refused."""

import asyncio
from dataclasses import replace

from dragoman.service.concurrency import Steps
from dragoman.service.errors import STATUSES, TranslationError
from dragoman.service.pipeline.parse import DocumentWorkers, parse
from dragoman.service.pipeline.request import Request
from dragoman.service.pipeline.route import RouteFinder


async def parse_partly(request: Request, routes: RouteFinder, workers: DocumentWorkers) -> None:
    """Parses the texts that can be parsed. A limit on all of them together still refuses all."""
    if await _refusal_of(request, routes, workers) is None:
        return
    for index, text in enumerate(request.inputs):
        if refusal := await _refusal_of(replace(request, inputs=[text]), routes, workers):
            request.refusals[index] = refusal
        await asyncio.sleep(0)  # Small texts are parsed without a pause.
    indexes = [index for index in range(len(request.inputs)) if index not in request.refusals]
    rest = replace(request, inputs=[request.inputs[index] for index in indexes])
    await parse(rest, routes, workers)
    for document, index in zip(rest.documents, indexes, strict=True):
        document.index = index
    request.documents = rest.documents


async def _refusal_of(
    request: Request, routes: RouteFinder, workers: DocumentWorkers
) -> TranslationError | None:
    """Parses a request, and returns what is wrong with its texts. A server's fault is raised."""
    try:
        await parse(request, routes, workers)
    except TranslationError as error:
        if STATUSES[error.code] not in (400, 413):
            raise
        return error.with_traceback(None)
    return None


def set_aside_overlong(request: Request) -> Steps[int]:
    """Sets aside the raw texts that their open models cannot take, and returns how many."""
    refusals = {}
    for document in request.documents:
        try:
            document.routing.route.directions[0].encode_whole(document.passages[0].text)
        except TranslationError as error:
            if error.code != "too_large":  # An option is at fault, and so the whole request.
                raise
            refusals[document.index] = error.with_traceback(None)
        yield
    request.set_aside(refusals)
    return len(refusals)

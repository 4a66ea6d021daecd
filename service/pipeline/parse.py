"""Parses a request's inputs into documents: small ones on the event loop, others in a worker."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from dragoman.model.backends.options import MEGABYTE
from dragoman.service.concurrency import Slices, Steps
from dragoman.service.errors import TranslationError
from dragoman.service.formats import documents
from dragoman.service.formats.documents import Draft, Parsed, Written
from dragoman.service.formats.format import Source
from dragoman.service.formats.skeleton import Limits, TooManyTokensError
from dragoman.service.formats.table import ZIPPED
from dragoman.service.formats.tables.glossary import parse_glossary
from dragoman.service.pipeline.document import Document
from dragoman.service.pipeline.request import Request
from dragoman.service.pipeline.route import RouteFinder
from dragoman.service.processes.pool import LimitError, WorkerPool
from dragoman.service.schema.requests import MAX_GLOSSARY_TERMS, build_options
from dragoman.service.settings import Settings

T = TypeVar("T")

# The costliest document of this many characters and tokens takes about a tenth of a second.
SMALL_DOCUMENT, SMALL_TOKENS = 4096, 5000
SMALL_REQUEST = 16 * SMALL_DOCUMENT
# Requests up to this size have workers of their own, so that they never wait for a book.
MEDIUM_REQUEST = 100_000
MEDIUM_WORKERS, LARGE_WORKERS = 2, 3
GROWTH = 4  # A source and its translation together, over the source alone.


class DocumentWorkers:
    """Chooses where documents are parsed and written. Tenants take turns for the workers."""

    def __init__(self, settings: Settings, slices: Slices) -> None:
        self._settings = settings
        self._slices = slices
        max_bytes = settings.max_parser_mb * MEGABYTE
        terms = TranslationError, max_bytes, settings.max_parser_seconds
        self._medium_pool = WorkerPool(MEDIUM_WORKERS, *terms)
        self._large_pool = WorkerPool(LARGE_WORKERS, *terms)

    async def parse(
        self, sources: Sequence[Source], language: str | None, target: str, tenant: str
    ) -> list[Parsed]:
        limits = Limits(
            max_depth=self._settings.max_markup_depth,
            max_passages=self._settings.max_sentences,
            max_tokens=self._settings.max_markup_tokens,
        )
        sizes = [_cost(source.format, source.size) for source in sources]
        if _are_small(sizes):
            small = replace(limits, max_tokens=min(limits.max_tokens, SMALL_TOKENS))
            with suppress(TooManyTokensError):
                steps = _each(documents.parse_document, sources, language, target, small)
                return await self._slices.run(steps)
        return await self._in_worker(
            tenant, sizes, documents.parse_documents, sources, language, target, limits
        )

    async def write(self, drafts: Sequence[Draft], tenant: str) -> list[Written]:
        sizes = [_cost(draft.template.format, draft.size // GROWTH) for draft in drafts]
        if _are_small(sizes):
            return await self._slices.run(_each(documents.write_document, drafts))
        return await self._in_worker(tenant, sizes, documents.write_documents, drafts)

    async def parse_glossary(
        self, content: bytes, target: str, source: str | None, tenant: str
    ) -> dict[str, str]:
        arguments = content, target, source, MAX_GLOSSARY_TERMS
        return await self.run(tenant, len(content), parse_glossary, *arguments)

    async def run(self, tenant: str, size: int, function: Callable[..., T], *arguments: Any) -> T:
        """Calls a function that parses `size` bytes: here if they are few, and else in a worker."""
        if _are_small([size]):
            return function(*arguments)
        return await self._in_worker(tenant, [size], function, *arguments)

    async def close(self) -> None:
        await self._medium_pool.close()
        await self._large_pool.close()

    async def _in_worker(
        self, tenant: str, sizes: Sequence[int], function: Callable[..., T], *arguments: Any
    ) -> T:
        pool = self._medium_pool if sum(sizes) <= MEDIUM_REQUEST else self._large_pool
        try:
            return await pool.run(function, *arguments, party=tenant)
        except LimitError as error:
            limits = {
                "memory": f"{self._settings.max_parser_mb} MB",
                "time": f"{self._settings.max_parser_seconds:g} seconds",
            }
            message = f"Parsing or writing may take at most {limits[error.limit]}; split the text."
            raise TranslationError("too_large", message) from None


def _cost(format: str, size: int) -> int:
    """Returns the size that counts. An archive of a few kB can unpack to a book."""
    return max(size, MEDIUM_REQUEST + 1) if format in ZIPPED else size


def _are_small(sizes: Sequence[int]) -> bool:
    return max(sizes, default=0) <= SMALL_DOCUMENT and sum(sizes) <= SMALL_REQUEST


def _each(function: Callable[..., T], items: Sequence[object], *arguments: Any) -> Steps[list[T]]:
    results = []
    for item in items:
        results.append(function(item, *arguments))
        yield
    return results


async def parse(request: Request, routes: RouteFinder, workers: DocumentWorkers) -> None:
    target, tenant = request.options.target, request.caller.tenant
    language = None if routes.detects else routes.default.source
    if request.glossary_file is not None:
        terms = await workers.parse_glossary(request.glossary_file, target, language, tenant)
        given = request.options.model_dump(exclude_unset=True)
        request.options = build_options(**given | {"glossary": terms})

    sources = [source for source in request.inputs if isinstance(source, Source)]
    parsed = iter(await workers.parse(sources, language, target, tenant) if sources else ())
    request.documents = [
        Document.of_text(index, source)
        if isinstance(source, str)
        else Document(index, source.size, next(parsed))
        for index, source in enumerate(request.inputs)
    ]

"""Parses a request's inputs into documents."""

from dragoman.service.formats.format import Source
from dragoman.service.pipeline.document import Document
from dragoman.service.pipeline.request import Request
from dragoman.service.pipeline.route import RouteFinder
from dragoman.service.pipeline.workers import DocumentWorkers
from dragoman.service.schema.requests import build_options


async def parse(request: Request, routes: RouteFinder, workers: DocumentWorkers) -> None:
    target = request.options.target
    language = None if routes.detects else routes.default.source
    if request.glossary_file is not None:
        terms = await workers.parse_glossary(request.glossary_file, target, language)
        given = request.options.model_dump(exclude_unset=True)
        request.options = build_options(**given | {"glossary": terms})

    sources = [source for source in request.inputs if isinstance(source, Source)]
    parsed = iter(await workers.parse(sources, language, target) if sources else ())
    request.documents = [
        Document.of_text(index, source)
        if isinstance(source, str)
        else Document(index, source.size, next(parsed))
        for index, source in enumerate(request.inputs)
    ]

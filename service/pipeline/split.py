"""Splits a request's passages into sentences. This is cheap, so limits are checked on it."""

from collections.abc import Iterator

from dragoman.service.concurrency import Steps
from dragoman.service.languages.tags import language_of
from dragoman.service.pipeline.limits import RequestLimits
from dragoman.service.pipeline.request import Request
from dragoman.service.pipeline.sentence import Sentence
from dragoman.service.registry.router import Route
from dragoman.service.schema.requests import Options
from dragoman.service.text.splitting import Span, bounded, find_sentences


def split(request: Request, max_sentences: int) -> Steps[RequestLimits]:
    size = sum(document.size for document in request.documents)
    limits = RequestLimits(request.options, size, max_sentences)
    for document in request.documents:
        for passage in document.passages:
            for spans in _spans(passage.text, document.routing.route, request.options):
                for start, end in spans:
                    limits.count_source(end - start)
                    passage.sentences.append(Sentence((start, end)))
                yield
            document.sentences += passage.sentences
            yield
        document.unfinished = len(document.sentences)
    return limits


def _spans(text: str, route: Route, options: Options) -> Iterator[list[Span]]:
    """Those that each small step finds."""
    if options.format == "raw":
        yield [(0, len(text))]
    elif route.legs:
        for found in find_sentences(text, language_of(route.source), options.split):
            yield []
            for sentence in found:
                for span in bounded(text, sentence, route.source):
                    yield [span]

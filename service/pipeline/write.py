"""Writes the documents whose sentences are all translated, and their alternatives."""

from collections.abc import Sequence
from typing import NamedTuple

from dragoman.service.concurrency import Slices, Steps
from dragoman.service.formats.documents import Draft, Written
from dragoman.service.formats.record import FormatWarning
from dragoman.service.pipeline.document import Document
from dragoman.service.pipeline.parse import DocumentWorkers
from dragoman.service.pipeline.passage import Mix, best_mixes
from dragoman.service.pipeline.request import Request
from dragoman.service.pipeline.warnings import warnings_to_record
from dragoman.service.schema.requests import Options
from dragoman.service.schema.results import Alignment, Alternative
from dragoman.service.text.traced import Traced


class _Version(NamedTuple):
    """A document's translation, or one of its alternatives."""

    document: Document
    score: float | None  # None for the translation itself, which comes first.
    passages: list[Traced]
    alignment: list[Alignment] | None  # An alternative's, if it is wanted.
    warnings: list[FormatWarning]  # For a message file's record.


async def write(
    documents: Sequence[Document], request: Request, workers: DocumentWorkers, slices: Slices
) -> None:
    finished = [document for document in documents if not document.unfinished]
    if not finished:
        return
    options = request.options
    versions = await slices.run(_versions(finished, options))
    drafts = [draft for version in versions if (draft := _draft(version))]
    written = await workers.write(drafts, request.caller.tenant) if drafts else []
    await slices.run(_keep(versions, written, options.alternatives))


def _versions(documents: Sequence[Document], options: Options) -> Steps[list[_Version]]:
    versions = []
    for document in documents:
        has_record = document.template is not None and document.template.takes_existing
        warnings = (yield from warnings_to_record(document)) if has_record else []
        mixes = [Mix({}, None)]
        if options.alternatives:  # One of the best may be the translation itself.
            mixes += yield from best_mixes(document.sentences, options.alternatives + 1)
        for mix in mixes:
            results = {sentence: variant.result for sentence, variant in mix.variants.items()}
            passages = []
            for passage in document.passages:
                passages.append(passage.result(document.routing.route, results))
                yield
            is_aligned = options.alignment == "words" and mix.score is not None
            alignment = _alignment(document, mix) if is_aligned else None
            versions.append(_Version(document, mix.score, passages, alignment, warnings))
    return versions


def _alignment(document: Document, mix: Mix) -> list[Alignment]:
    chosen = (mix.variants.get(sentence, sentence) for sentence in document.sentences)
    return [alignment for one in chosen for alignment in one.alignments]


def _draft(version: _Version) -> Draft | None:
    """Returns what the format is to write. Plain text needs nothing: it is its one passage."""
    document, route = version.document, version.document.routing.route
    if document.template is None:
        return None
    return Draft(document.template, version.passages, route.source, route.target, version.warnings)


def _keep(versions: Sequence[_Version], written: list[Written], alternatives: int) -> Steps[None]:
    results = iter(written)
    for document, score, passages, alignment, _ in versions:
        content: str | bytes
        if document.template is None:
            content = passages[0].text
        else:
            result = next(results)
            content = result.content if document.template.is_file else result.content.decode()
            if score is None:
                document.format_warnings += result.warnings
                document.record = result.record
        if score is None:
            document.content = content
            document.alternatives = [] if alternatives else None
        elif isinstance(content, str) and document.alternatives is not None:
            is_new = content not in [document.content, *(one.text for one in document.alternatives)]
            if is_new and len(document.alternatives) < alternatives:
                alternative = Alternative(text=content, score=score, alignment=alignment)
                document.alternatives.append(alternative)
        yield

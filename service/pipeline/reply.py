"""The reply that a request's written documents add up to."""

from dragoman.service.concurrency import Steps
from dragoman.service.pipeline.request import Request
from dragoman.service.pipeline.review import review_of
from dragoman.service.pipeline.sentence import worst_score
from dragoman.service.pipeline.warnings import warnings_of
from dragoman.service.schema.results import Counts, FileReply, Reply, Translation


def build_reply(request: Request) -> Steps[Reply]:
    """A file's content is bytes, and stays in its document."""
    options, translations = request.options, []
    for document in request.documents:
        warnings = yield from warnings_of(document, has_prefix=bool(options.target_prefix))
        is_cut = any(warning.code == "length" for warning in warnings)
        alignments = (one for sentence in document.sentences for one in sentence.alignments)
        translations.append(
            Translation(
                text=document.content if isinstance(document.content, str) else "",
                source=document.routing.route.source,
                models=document.models,
                finish_reason="length" if is_cut else "stop",
                warnings=warnings,
                score=worst_score(document.sentences),
                alignment=list(alignments) if options.alignment else None,
                alternatives=document.alternatives,
                source_confidence=document.routing.confidence,
            )
        )
        yield
    meter = request.meter
    return Reply(translations=translations, usage=meter.usage(), timing=meter.timing())


def build_file_reply(request: Request, reply: Reply) -> Steps[FileReply]:
    [document] = request.documents
    assert isinstance(document.content, bytes)
    assert document.update is not None
    return FileReply(
        content=document.content,
        warnings=reply.translations[0].warnings,
        record=document.record,
        counts=Counts.model_validate(document.update.counts),
        review=(yield from review_of(document, request.is_reviewed)),
    )

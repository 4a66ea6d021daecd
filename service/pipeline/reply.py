"""The reply that a request's written documents add up to, and a file's review."""

import re
from collections import defaultdict
from collections.abc import Iterator

from dragoman.service.concurrency import Steps
from dragoman.service.errors import TranslationError
from dragoman.service.pipeline.document import Document
from dragoman.service.pipeline.passage import SplitPassage
from dragoman.service.pipeline.request import Request
from dragoman.service.pipeline.sentence import Sentence, worst_score
from dragoman.service.pipeline.warnings import sentence_message, warnings_of
from dragoman.service.schema.results import (
    Counts,
    FileReply,
    Problem,
    Reply,
    ReviewItem,
    Translation,
)
from dragoman.service.text.traced import LineCounter


def build_reply(request: Request) -> Steps[Reply]:
    """Collects texts, warnings and usage. A file's content is bytes, and stays in its document."""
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
                model_versions=document.model_versions,
                finish_reason="length" if is_cut else "stop",
                warnings=warnings,
                score=worst_score(document.sentences),
                exact_match=_is_exact(document) if options.has_examples else None,
                alignment=list(alignments) if options.alignment else None,
                alternatives=document.alternatives,
                source_confidence=document.routing.confidence,
            )
        )
        yield
    for index, refusal in sorted(request.refusals.items()):
        translations.insert(index, _refused(refusal))
        yield
    meter = request.meter
    return Reply(translations=translations, usage=meter.usage(), timing=meter.timing())


def _refused(error: TranslationError) -> Translation:
    """Returns what stands in the place of a text that a partial request has set aside."""
    problem = Problem.of(error)
    return Translation(
        text="", source="und", models=[], finish_reason="error", warnings=[], error=problem
    )


def _is_exact(document: Document) -> bool:
    return bool(document.sentences) and all(one.approved for one in document.sentences)


def build_file_reply(request: Request, reply: Reply) -> Steps[FileReply]:
    [document] = request.documents
    assert isinstance(document.content, bytes)
    assert document.update is not None
    return FileReply(
        content=document.content,
        warnings=reply.translations[0].warnings,
        models=reply.translations[0].models,
        model_versions=reply.translations[0].model_versions,
        record=document.record,
        counts=Counts.model_validate(document.update.counts),
        review=(yield from review_of(document, request.is_reviewed)),
    )


_ATOM = re.compile("\t?[\U000f0000-\U0010ffff]\t?")  # Stands for code, an image or a line break.


def review_of(document: Document, lists_ours: bool) -> Steps[list[ReviewItem]]:
    """Lists what a person should look at in a translated file."""
    items = []
    for finding in document.update.findings if document.update else ():
        if finding.state in ("kept", "stale"):  # The others have now been translated.
            items.append(ReviewItem(**finding._asdict()))
        yield
    by_place = defaultdict(list)
    for warning in document.format_warnings:
        by_place[warning.where].append(warning.message)
    for passage in document.passages if lists_ours else ():
        for item in _items(passage, document):
            item.warnings += by_place.pop(item.where, [])
            items.append(item)
            yield
    for where, messages in by_place.items() if lists_ours else ():
        items.append(
            ReviewItem(where=where, source="", translation="", state="kept", warnings=messages)
        )
    return items


def _items(passage: SplitPassage, document: Document) -> Iterator[ReviewItem]:
    """Yields a passage's item or, for one that is the whole document, one for each sentence."""
    if passage.where is None:
        lines = LineCounter(passage.text)
        for sentence in passage.sentences:
            source = passage.text[slice(*sentence.span)]
            yield _item(lines.place_of(sentence.span[0]), source, sentence.text, [sentence])
    elif passage.sentences:
        translation = passage.result(document.routing.route, {}).text
        yield _item(passage.where, passage.text, translation, passage.sentences)


def _item(where: str, source: str, translation: str, sentences: list[Sentence]) -> ReviewItem:
    codes = {code for sentence in sentences for code in sentence.warnings}
    return ReviewItem(
        where=where,
        source=_ATOM.sub("[…]", source),
        translation=_ATOM.sub("[…]", translation),
        state="translated",
        score=worst_score(sentences),
        warnings=[sentence_message(code) for code in sorted(codes)],
    )

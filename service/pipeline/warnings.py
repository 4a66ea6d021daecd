"""A document's warnings: one for each kind and place."""

from collections import defaultdict
from collections.abc import Iterable

from dragoman.service.concurrency import Steps
from dragoman.service.formats.record import FormatWarning
from dragoman.service.pipeline.document import Document
from dragoman.service.schema.results import Notice
from dragoman.service.text.checks import MESSAGES
from dragoman.service.text.traced import LineCounter

MAX_PLACES = 20  # Listed for each kind. The last of them counts the rest.


def warnings_of(document: Document, has_prefix: bool) -> Steps[list[Notice]]:
    """Lists a document's warnings: its translation's, and a record's for the messages that stay."""
    affected = yield from _affected_sentences(document)
    if has_prefix and not document.sentences:
        affected["prefix_not_placed"][None] = [1]
    warnings = _doubts(document)
    for code in sorted(affected, key=list(MESSAGES).index):
        for where, (first, *others) in affected[code].items():
            more = f" (and {len(others)} more)" if others else ""
            warnings.append(
                FormatWarning(code, f"Sentence {first}{more} {MESSAGES[code]}.", where or "")
            )
    earlier = document.update.warnings if document.update else []
    return as_notices([*warnings, *document.format_warnings, *earlier])


def as_notices(warnings: Iterable[FormatWarning]) -> list[Notice]:
    """Groups warnings by their codes, and lists the first places of each."""
    by_code = defaultdict(list)
    for warning in dict.fromkeys(warnings):
        by_code[warning.code].append(warning)
    notices: list[Notice] = []
    for code, found in by_code.items():
        for _, message, where in found[:MAX_PLACES]:
            notices.append(Notice(code=code, message=message, where=where or None))
        if unlisted := len(found[MAX_PLACES:]):
            notices[-1].message += f" Further places with this warning: {unlisted}."
    return notices


def warnings_to_record(document: Document) -> Steps[list[FormatWarning]]:
    """Lists a message file's warnings at every place, for its record to keep by message."""
    warnings = [*_doubts(document), *document.format_warnings]
    for passage in document.passages:
        for sentence in passage.sentences:
            for code in sorted(sentence.warnings):
                warnings.append(FormatWarning(code, sentence_message(code), passage.where or ""))
            yield
    return warnings


def sentence_message(code: str) -> str:
    """Returns a warning's message for a sentence that has no number."""
    return f"A sentence {MESSAGES[code]}."


def _doubts(document: Document) -> list[FormatWarning]:
    """Returns the warning about the detected language, if there is one."""
    doubt = document.routing.doubt
    return [FormatWarning(doubt.code, doubt.message, doubt.where or "")] if doubt else []


def _affected_sentences(document: Document) -> Steps[dict[str, dict[str | None, list[int]]]]:
    """Returns the numbers of the sentences that have warnings, by code and place."""
    affected: dict[str, dict[str | None, list[int]]] = defaultdict(dict)
    number = 0
    for passage in document.passages:
        lines = LineCounter(passage.text)
        for sentence in passage.sentences:
            number += 1
            for code in sentence.warnings:
                where = lines.place_of(sentence.span[0]) if passage.where is None else passage.where
                affected[code].setdefault(where, []).append(number)
            yield
    return affected

"""A document's warnings: one for each kind and place."""

from collections import defaultdict

from dragoman.service.concurrency.slicing import Steps
from dragoman.service.pipeline.document import Document
from dragoman.service.schema.results import Notice
from dragoman.service.text.lines import LineCounter

# What a warning says after "Sentence N".
SENTENCE_WARNINGS = {
    "length": "reached max_new_tokens and may be incomplete",
    "sentence_split": "was too long for the model and was translated in parts",
    "translated_around": "was translated in pieces, around placeholders that the model lost",
    "plural_uncertain": "may have the wrong plural form, as the model lost that form's number",
    "repetition": "ran into a loop and was stopped",
    "unknown_characters": "has characters or words that the model cannot read or write",
    "empty_translation": "came back empty from the model",
    "prefix_not_placed": "does not start with target_prefix",
}
MAX_PLACES = 20  # Listed for each kind. The last of them counts the rest.


def warnings_of(document: Document, has_prefix: bool) -> Steps[list[Notice]]:
    by_code: dict[str, list[tuple[str | None, str]]] = defaultdict(list)  # Places and messages.
    affected = yield from _affected_sentences(document)
    if has_prefix and not document.sentences:
        affected["prefix_not_placed"][None] = [1]
    for code, predicate in SENTENCE_WARNINGS.items():
        for where, (first, *others) in affected.get(code, {}).items():
            more = f" (and {len(others)} more)" if others else ""
            by_code[code].append((where, f"Sentence {first}{more} {predicate}."))
    for code, message, where in dict.fromkeys(document.format_warnings):
        by_code[code].append((where, message))

    notices = [document.routing.doubt] if document.routing.doubt else []
    for code, found in by_code.items():
        notices += (Notice(code=code, message=text, where=at) for at, text in found[:MAX_PLACES])
        if unlisted := len(found[MAX_PLACES:]):
            notices[-1].message += f" Further places with this warning: {unlisted}."
    return notices


def _affected_sentences(document: Document) -> Steps[dict[str, dict[str | None, list[int]]]]:
    """Their numbers, by code and place."""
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

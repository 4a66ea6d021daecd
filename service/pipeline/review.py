"""What a person should look at in a translated file."""

import re
from collections import defaultdict
from collections.abc import Iterator

from dragoman.service.concurrency import Steps
from dragoman.service.pipeline.document import Document
from dragoman.service.pipeline.passage import SplitPassage
from dragoman.service.pipeline.sentence import Sentence, worst_score
from dragoman.service.pipeline.warnings import sentence_message
from dragoman.service.schema.results import ReviewItem
from dragoman.service.text.lines import LineCounter

_ATOM = re.compile("\t?[\U000f0000-\U0010ffff]\t?")  # Stands for code, an image or a line break.


def review_of(document: Document, lists_ours: bool) -> Steps[list[ReviewItem]]:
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
    """A passage that is the whole document is listed by sentences."""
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

"""Splits a request's passages into sentences. This is cheap, so limits are checked on it."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from dragoman.service.concurrency import Steps
from dragoman.service.errors import TranslationError, too_many_sentences
from dragoman.service.languages.tags import language_of
from dragoman.service.pipeline.passage import SplitPassage
from dragoman.service.pipeline.request import Request
from dragoman.service.pipeline.sentence import Sentence
from dragoman.service.registry.router import Route
from dragoman.service.schema.requests import Options
from dragoman.service.text.examples import LONGEST_SOUGHT, ExampleIndex, Examples
from dragoman.service.text.live import is_ended
from dragoman.service.text.splitting import Span, bounded, find_sentences

VERSIONS_PER_SENTENCE = 5  # Translations and alternatives, for each sentence that is allowed.
MAX_GROWTH = 12_000_000  # Characters by which a reply's texts may exceed the request's.
MAX_WEIGHTS = 6_000_000  # Of alignments.
# A low estimate of a sentence's weights, which refuses most such requests before any work.
USUAL_TOKEN_LENGTH, TOKENS_PER_PART = 5, 128


class RequestLimits:
    """Limits on what one request may ask for. Together they bound the memory of its reply."""

    def __init__(self, options: Options, source_size: int, max_sentences: int) -> None:
        self.sentences = 0
        self._max_sentences = max_sentences
        self._max_characters = source_size + MAX_GROWTH
        self._versions = options.alternatives + 1
        self._is_aligned = options.alignment
        self._aligned_versions = self._versions if options.alignment == "words" else 1
        self._expected_weights = self._weights = self._characters = 0
        self._check_characters(source_size)

    def count_source(self, characters: int) -> None:
        """Counts one sentence of this length, or refuses the request."""
        self.sentences += 1
        if self.sentences > self._max_sentences:
            raise too_many_sentences(self._max_sentences)
        if self.sentences * self._versions > (most := VERSIONS_PER_SENTENCE * self._max_sentences):
            raise _too_large(f"{most} translations of sentences, with their alternatives")
        if self._is_aligned:
            tokens = characters // USUAL_TOKEN_LENGTH
            self._expected_weights += tokens * min(tokens, TOKENS_PER_PART)
            self._check_weights(self._expected_weights)

    def count_result(self, sentence: Sentence) -> None:
        self._characters += len(sentence.text)
        self._check_characters(self._characters)
        for alignment in sentence.alignments:
            self._weights += len(alignment.source_tokens) * len(alignment.target_tokens)
            self._check_weights(self._weights)

    def _check_characters(self, characters: int) -> None:
        if characters * self._versions > self._max_characters:
            raise _too_large(f"{MAX_GROWTH} characters more than its request")

    def _check_weights(self, weights: int) -> None:
        if weights * self._aligned_versions > MAX_WEIGHTS:
            raise _too_large(f"{MAX_WEIGHTS} weights of alignment")


def _too_large(limit: str) -> TranslationError:
    return TranslationError("too_large", f"A reply holds at most {limit}; split the request.")


def split(request: Request, max_sentences: int) -> Steps[RequestLimits]:
    size = sum(document.size for document in request.documents)
    limits = RequestLimits(request.options, size, max_sentences)
    options = request.options
    request.examples = yield from _gather_examples(request)
    for document in request.documents:
        route = document.routing.route
        for passage in document.passages:
            for sentences in _sentences(passage, route, request):
                for sentence in sentences:
                    limits.count_source(sentence.length)
                passage.sentences += sentences
                yield
            document.sentences += passage.sentences
            yield
        if options.unfinished and document.sentences:
            _mark_growing(document.passages[0], language_of(route.source))
        document.unfinished = len(document.sentences)
    return limits


def _gather_examples(request: Request) -> Steps[Examples]:
    """Returns the request's own examples, then its memory's, and last its files' own entries."""
    given, entries = ExampleIndex(), defaultdict[str, ExampleIndex](ExampleIndex)
    yield from given.add((one.source, one.target) for one in request.options.examples)
    for document in request.documents:
        for source, target, context in document.update.examples if document.update else ():
            yield from entries[context].add([(source, target)])
    return Examples(given, request.memory, entries=entries)


def _sentences(passage: SplitPassage, route: Route, request: Request) -> Iterator[list[Sentence]]:
    """Yields the sentences that each small step finds, with what examples have for them."""
    options, text = request.options, passage.text
    if request.examples and route.legs and options.split != "lines" and not options.unfinished:
        whole = _sentence(passage, (len(text) - len(text.lstrip()), len(text.rstrip())), request)
        if whole.approved is not None and (matched := _matched(whole, passage, route, request)):
            yield matched
            return
    for spans in _spans(text, route, options):
        yield [_sentence(passage, span, request) for span in spans]


def _matched(
    whole: Sentence, passage: SplitPassage, route: Route, request: Request
) -> list[Sentence]:
    """Returns the sentences of a passage of which an example has all; none if it cannot serve.

    A file's own entry may yet be turned down, so it is taken sentence by sentence.
    """
    if whole.is_trusted:
        return [whole]
    target, split = whole.approved or "", request.options.split
    spans = [*chain(*_spans(passage.text, route, request.options))]
    parts = [*chain(*find_sentences(target, language_of(route.target), split))]
    if len(spans) != len(parts):
        return []
    own = (_sentence(passage, span, request) for span in spans)
    return [
        one if one.is_trusted else Sentence(one.span, target[slice(*part)], is_trusted=False)
        for one, part in zip(own, parts, strict=True)
    ]


def _sentence(passage: SplitPassage, span: Span, request: Request) -> Sentence:
    """Returns this part of a passage, with the translation of an example if that can stand."""
    sentence = Sentence(span)
    # An example tells neither where elements go nor which plural form it is.
    if not request.examples or passage.counter or request.options.target_prefix:
        return sentence
    marks = passage.marks or ()
    has_marks = bisect_right(marks, span[0]) < bisect_left(marks, span[1])
    if has_marks or sentence.length > LONGEST_SOUGHT:
        return sentence
    text, examples = passage.text[slice(*span)], request.examples.within(passage.context)
    if request.options.split == "paragraphs":
        text = " ".join(text.split())
    sentence.approved = examples.exact(text, request.glossary)
    sentence.is_trusted = sentence.approved is not None and examples.is_trusted(text)
    return sentence


def _mark_growing(passage: SplitPassage, language: str) -> None:
    """Marks the last sentence of an unfinished text, unless it has ended."""
    last = passage.sentences[-1]
    if not is_ended(passage.text[last.span[0] :], language):
        last.is_growing, last.approved = True, None


def _spans(text: str, route: Route, options: Options) -> Iterator[list[Span]]:
    """Yields the sentences that each small step finds."""
    if options.format == "raw":
        yield [(0, len(text))]
    elif route.legs:
        for found in find_sentences(text, language_of(route.source), options.split):
            yield []
            for sentence in found:
                for span in bounded(text, sentence, route.source):
                    yield [span]

"""One request to translate, as it passes from phase to phase."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from dragoman.service.engine.messages import Outcome
from dragoman.service.errors import TranslationError
from dragoman.service.formats.format import File, Source
from dragoman.service.formats.skeleton import TagRules
from dragoman.service.formats.table import MARKUP, source_of
from dragoman.service.pipeline.attempts import ModelCall
from dragoman.service.pipeline.document import Document
from dragoman.service.pipeline.stream import Stream
from dragoman.service.schema.requests import Options, TranslateRequest
from dragoman.service.schema.results import Progress, Timing, Usage
from dragoman.service.tenants.limits import Caller, Permit
from dragoman.service.text.examples import ExampleIndex, Examples
from dragoman.service.text.glossary import Glossary, TermIndex

USAGE_FIELDS = tuple(Usage.model_fields)


class UsageMeter:
    """What a request has used and how long it took: its reply's `usage` and `timing`."""

    def __init__(self) -> None:
        self.by_model: dict[str, dict[str, int]] = defaultdict(
            lambda: dict.fromkeys(USAGE_FIELDS, 0)
        )
        self.warnings: list[tuple[str, str]] = []  # A model and a code, for each sentence.
        self.sentences, self.sentences_warned = Counter[str](), Counter[str]()  # By model.
        self._arrived_at = time.monotonic()
        self._submitted_at = self._admitted_at = self._first_token_at = math.inf
        self._encode_seconds = 0.0

    def note_submission(self) -> None:
        self._submitted_at = min(self._submitted_at, time.monotonic())

    def add(self, call: ModelCall, output_tokens: int, outcome: Outcome) -> None:
        if not call.query.targets:  # Mending a capital, or a check, is no usage.
            usage = self.by_model[call.direction.model.name]
            usage["input_tokens"] += call.query.source_length
            usage["cached_input_tokens"] += call.query.source_length * outcome.cached
            usage["output_tokens"] += output_tokens
        self._encode_seconds += outcome.encode_seconds
        self._admitted_at = min(self._admitted_at, outcome.admitted_at)
        self._first_token_at = min(self._first_token_at, outcome.first_token_at)

    def count_sentence(self, model: str, warnings: Collection[str]) -> None:
        """Counts a finished sentence and its warnings towards the last model of its route."""
        self.sentences[model] += 1
        self.sentences_warned[model] += bool(warnings)
        self.warnings += [(model, code) for code in warnings]

    def usage(self) -> Usage:
        counts = self.by_model.values()
        return Usage(**{name: sum(one[name] for one in counts) for name in USAGE_FIELDS})

    def timing(self) -> Timing:
        return Timing(
            queue_ms=_milliseconds(self._admitted_at - self._submitted_at),
            encode_ms=_milliseconds(self._encode_seconds),
            first_token_ms=_milliseconds(self._first_token_at - self._arrived_at),
            total_ms=_milliseconds(time.monotonic() - self._arrived_at),
        )


def _milliseconds(seconds: float) -> float:
    """Rounds to milliseconds, and gives 0 for what never happened."""
    return round(seconds * 1000, 2) if math.isfinite(seconds) else 0.0


class Upload(NamedTuple):
    file: File
    options: Options
    glossary_file: bytes | None = None


@dataclass(eq=False)
class Request:
    inputs: Sequence[str | Source]  # Plain texts need no parsing.
    options: Options
    caller: Caller
    glossary_file: bytes | None = None
    stream: Stream | None = None
    on_progress: Callable[[Progress], None] | None = None
    is_partial: bool = False  # An input that is refused is set aside, and the others go on.
    whole: Permit | None = None  # That of a larger request, of which this is a part.

    documents: list[Document] = field(default_factory=list)  # One for each input that goes on.
    refusals: dict[int, TranslationError] = field(default_factory=dict)  # By the input's index.
    glossaries: list[TermIndex] = field(default_factory=list)  # Stored ones.
    memory: ExampleIndex | None = None  # Its translation memory.
    examples: Examples = field(default_factory=Examples)  # Those and all others; set by `split`.
    meter: UsageMeter = field(default_factory=UsageMeter)

    @cached_property
    def glossary(self) -> Glossary:
        """Its own terms and the stored ones, which are all known once it is parsed."""
        return Glossary(TermIndex(self.options.glossary), *self.glossaries)

    @property
    def size(self) -> int:
        return sum(len(one) if isinstance(one, str) else one.size for one in self.inputs)

    @property
    def characters(self) -> int:
        """What counts as usage: a text whole, with any markup, and of a file what is translated."""
        total = 0
        for document in self.documents:
            one = self.inputs[document.index]
            text = one if isinstance(one, str) else one.content
            if isinstance(text, str):
                total += len(text)
            else:
                total += sum(len(passage.text) for passage in document.passages)
        return total

    @property
    def is_reviewed(self) -> bool:
        return isinstance(first := self.inputs[0], Source) and first.rules.review

    @property
    def models(self) -> set[str]:
        """The names of those that have sentences to translate."""
        return {name for document in self.documents for name in document.models}

    def set_aside(self, refusals: Mapping[int, TranslationError]) -> None:
        """Takes the documents of these indexes out of the request, and keeps the causes."""
        if refusals:
            self.refusals.update(refusals)
            self.documents = [one for one in self.documents if one.index not in refusals]


def text_request(
    request: TranslateRequest,
    tenant: str,
    tag_rules: TagRules | None = None,
    stream: Stream | None = None,
) -> Request:
    caller = Caller(tenant, is_low=request.priority == "low")
    inputs = inputs_of(request, tag_rules)
    return Request(inputs, request, caller, stream=stream, is_partial=request.partial)


def inputs_of(request: TranslateRequest, tag_rules: TagRules | None) -> Sequence[str | Source]:
    if request.format not in MARKUP:
        return request.texts
    rules = tag_rules or TagRules()
    return [Source(request.format, text, tag_rules=rules) for text in request.texts]


def file_request(
    upload: Upload, caller: Caller, on_progress: Callable[[Progress], None] | None
) -> Request:
    file, options, glossary_file = upload
    return Request([source_of(file)], options, caller, glossary_file, on_progress=on_progress)

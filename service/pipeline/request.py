"""One request to translate, as it passes from phase to phase."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dragoman.service.formats.format import File, Source
from dragoman.service.formats.skeleton import TagRules
from dragoman.service.formats.table import MARKUP, source_of
from dragoman.service.pipeline.document import Document
from dragoman.service.pipeline.stream import Stream
from dragoman.service.pipeline.usage import UsageMeter
from dragoman.service.schema.requests import Options, TranslateRequest
from dragoman.service.schema.results import Progress
from dragoman.service.tenants.account import Caller
from dragoman.service.text.glossary import TermIndex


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

    documents: list[Document] = field(default_factory=list)  # One for each input, once parsed.
    glossaries: list[TermIndex] = field(default_factory=list)  # Stored ones.
    meter: UsageMeter = field(default_factory=UsageMeter)

    @property
    def size(self) -> int:
        return sum(len(one) if isinstance(one, str) else one.size for one in self.inputs)

    @property
    def characters(self) -> int:
        """What counts as usage: a text whole, with any markup, and of a file what is translated."""
        total = 0
        for one, document in zip(self.inputs, self.documents, strict=True):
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

"""One request to translate, as it passes from phase to phase."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from dragoman.service.formats.format import Source
from dragoman.service.formats.skeleton import TagRules
from dragoman.service.formats.table import MARKUP
from dragoman.service.pipeline.document import Document
from dragoman.service.pipeline.stream import Stream
from dragoman.service.pipeline.usage import UsageMeter
from dragoman.service.schema import Options, Progress, TranslateRequest


@dataclass(eq=False)
class Request:
    inputs: Sequence[str | Source]  # Plain texts need no parsing.
    options: Options
    tenant: str
    glossary_file: bytes | None = None
    stream: Stream | None = None
    on_progress: Callable[[Progress], None] | None = None

    documents: list[Document] = field(default_factory=list)  # One for each input, once parsed.
    meter: UsageMeter = field(default_factory=UsageMeter)

    @property
    def size(self) -> int:
        return sum(len(one) if isinstance(one, str) else one.size for one in self.inputs)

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

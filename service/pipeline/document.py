"""One text or file of a request. Each phase fills in more of it."""

from typing import NamedTuple, Self

from dragoman.service.formats.documents import Parsed, SourceHints, Template
from dragoman.service.formats.skeleton import Passage
from dragoman.service.pipeline.passage import SplitPassage
from dragoman.service.pipeline.sentence import Sentence
from dragoman.service.registry.router import Route
from dragoman.service.schema.results import Alternative, Notice


class Routing(NamedTuple):
    route: Route
    confidence: float | None = None  # Of the detection, if there was one.
    doubt: Notice | None = None


class Document:
    routing: Routing  # From `route`.

    def __init__(self, index: int, size: int, parsed: Parsed | None) -> None:
        self.index = index  # Within its request.
        self.size = size
        self.template: Template | None = parsed.template if parsed else None  # None for plain text.
        self.passages = [SplitPassage(passage) for passage in parsed.passages] if parsed else []
        self.required_source = parsed.required_source if parsed else None
        self.hints = parsed.hints if parsed else SourceHints()
        self.format_warnings = parsed.warnings if parsed else []
        self.update = parsed.update if parsed else None

        self.sentences: list[Sentence] = []  # From `split`; of all passages.
        self.unfinished = 0

        self.content: str | bytes | None = None  # From `write`; bytes for a file.
        self.record: str | None = None
        self.alternatives: list[Alternative] | None = None

    @classmethod
    def of_text(cls, index: int, text: str) -> Self:
        document = cls(index, len(text), None)
        document.passages.append(SplitPassage(Passage(text, where=None)))
        return document

    @property
    def models(self) -> list[str]:
        return [leg.model.name for leg in self.routing.route.legs if self.sentences]

    @property
    def model_versions(self) -> list[str]:
        return [leg.model.version for leg in self.routing.route.legs if self.sentences]

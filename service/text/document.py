"""One text of a request: its passages, and the translation that they add up to."""

from collections import defaultdict
from collections.abc import Sequence

from dragoman.service.errors import TranslationError
from dragoman.service.schema import Notice, Options, Translation
from dragoman.service.served import Direction
from dragoman.service.text.passage import Passage
from dragoman.service.text.rendering import Renderer, Rendering, Translate
from dragoman.service.text.traced import Traced, trace

# What a warning says after "Sentence N".
WARNINGS = {
    "length": "reached max_new_tokens and may be incomplete",
    "sentence_split": "was too long for the model and was translated in parts",
    "translated_around": "was translated in pieces, around placeholders that the model lost",
    "repetition": "ran into a loop and was stopped",
    "unknown_characters": "has characters that the model cannot read or write; they are missing",
    "empty_translation": "came back empty from the model",
}


def check_sentences(count: int, limit: int) -> None:
    if count > limit:
        raise TranslationError("too_large", f"A request holds at most {limit} sentences; split it.")


class Document:
    def __init__(
        self, text: str, renderer: Renderer | None, direction: Direction, options: Options
    ) -> None:
        """Plain text has no renderer: it is its one passage."""
        self.direction = direction
        self.passages = [] if renderer else [Passage(text, None, direction, options)]
        self.unfinished = 0
        self._renderer = renderer
        self._options = options
        self._rendered: str | None = None
        self._notices: list[Notice] = []

    @property
    def is_plain(self) -> bool:
        return self._renderer is None

    def collect(self, max_depth: int, max_passages: int) -> None:
        """A first rendering, with nothing translated, which finds the passages."""

        def note(text: str, marks: Sequence[int] | None = None) -> Traced:
            self.passages.append(Passage(text, marks, self.direction, self._options))
            check_sentences(len(self.passages), max_passages)
            return trace(text)

        if self._renderer:
            self._renderer(self._rendering(note, max_depth))

    def render(self, max_depth: int) -> None:
        """The second rendering asks for the same passages in the same order."""
        passages = iter(self.passages)
        if self._renderer:
            rendering = self._rendering(lambda *_: next(passages).result(), max_depth)
            self._rendered = self._renderer(rendering)
            self._notices = list({n.code: n for n in rendering.notices}.values())

    @property
    def text(self) -> str:
        return self.passages[0].result().text if self._rendered is None else self._rendered

    def translation(self) -> Translation:
        translators = [s.translator for passage in self.passages for s in passage.segments]
        affected = defaultdict(list)
        for number, translator in enumerate(translators, 1):
            for code in translator.warnings:
                affected[code].append(number)
        warnings = []
        for code in filter(affected.__contains__, WARNINGS):
            first, *others = affected[code]
            more = f" (and {len(others)} more)" if others else ""
            warnings.append(Notice(code=code, message=f"Sentence {first}{more} {WARNINGS[code]}."))
        alignments = [found for translator in translators for found in translator.alignments]
        return Translation(
            text=self.text,
            source=self.direction.source,
            models=[self.direction.model] if translators else [],
            finish_reason="length" if "length" in affected else "stop",
            warnings=warnings + self._notices,
            alignment=alignments if self._options.alignment else None,
        )

    def _rendering(self, translate: Translate, max_depth: int) -> Rendering:
        return Rendering(translate, self.direction.source, self.direction.target, max_depth)

"""One text of a request: its passages, and the translation that they add up to."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from dragoman.service.errors import TranslationError
from dragoman.service.planning import Plan
from dragoman.service.schema import Alternative, Notice, Translation
from dragoman.service.text.passage import Passage
from dragoman.service.text.rendering import Renderer, Rendering, Translate
from dragoman.service.text.segment import Brief, Segment
from dragoman.service.text.traced import Traced, trace

# What a warning says after "Sentence N".
WARNINGS = {
    "length": "reached max_new_tokens and may be incomplete",
    "sentence_split": "was too long for the model and was translated in parts",
    "translated_around": "was translated in pieces, around placeholders that the model lost",
    "repetition": "ran into a loop and was stopped",
    "unknown_characters": "has characters or words that the model cannot read or write",
    "empty_translation": "came back empty from the model",
    "prefix_not_placed": "does not start with target_prefix",
}


def check_sentences(count: int, limit: int) -> None:
    if count > limit:
        raise TranslationError("too_large", f"A request holds at most {limit} sentences; split it.")


class _Enough(Exception):
    pass


def sample_of(renderer: Renderer, target: str, max_depth: int, length: int) -> str:
    """The start of a document's prose, from a rendering that does not know its language."""
    prose = ""

    def note(text: str, marks: Sequence[int] | None) -> Traced:
        nonlocal prose
        prose += f"{text[:length]}\n"
        if len(prose) > length:
            raise _Enough
        return trace(text)

    with suppress(_Enough):
        renderer(Rendering(note, None, target, max_depth))
    return prose


class Document:
    def __init__(self, text: str | Renderer, brief: Brief, plan: Plan) -> None:
        """Plain text has no renderer: it is its one passage."""
        self.brief = brief
        self.passages = [Passage(text, None, brief)] if isinstance(text, str) else []
        self.segments: list[Segment] = []  # Of all passages, as they are started.
        self.unfinished = 0
        self._renderer = None if isinstance(text, str) else text
        self._plan = plan
        self._rendered: str | None = None
        self._alternatives: list[Alternative] | None = None
        self._notices: list[Notice] = []
        self._next = 0  # The first segment whose tokens are not all sent,
        self._sent = 0  # and how many of them are.

    @property
    def is_plain(self) -> bool:
        return self._renderer is None

    def collect(self, max_depth: int, max_passages: int) -> None:
        """A first rendering, with nothing translated, which finds the passages."""

        def note(text: str, marks: Sequence[int] | None = None) -> Traced:
            self.passages.append(Passage(text, marks, self.brief))
            check_sentences(len(self.passages), max_passages)
            return trace(text)

        if self._renderer:
            self._renderer(self._rendering(note, max_depth))

    def render(self, max_depth: int) -> None:
        self._rendered, self._notices = self._render({}, max_depth)
        if wanted := self.brief.options.alternatives:
            found: dict[str, float] = {}
            for instead, score in _best_mixes(self.segments, wanted + 1):
                found.setdefault(self._render(instead, max_depth)[0], score)
            found.pop(self._rendered, None)
            self._alternatives = [Alternative(text=t, score=s) for t, s in found.items()][:wanted]

    @property
    def text(self) -> str:
        return self.passages[0].result({}).text if self._rendered is None else self._rendered

    def take_tokens(self) -> Iterator[tuple[int, str, float]]:
        """Those that have settled since the last call, in the order of the sentences."""
        while self._next < len(self.segments):
            segment, tokenizer = (
                self.segments[self._next],
                self.brief.route.directions[-1].tokenizer,
            )
            tokens = segment.settled_tokens()
            yield from ((id_, tokenizer.piece(id_), score) for id_, score in tokens[self._sent :])
            self._sent = max(self._sent, len(tokens))
            if not segment.finished:
                return
            self._next, self._sent = self._next + 1, 0

    def translation(self) -> Translation:
        route, options = self.brief.route, self.brief.options
        affected = defaultdict(list)
        for number, segment in enumerate(self.segments, 1):
            for code in {code for asker in segment.askers for code in asker.warnings}:
                affected[code].append(number)
        if options.target_prefix and not self.segments:
            affected["prefix_not_placed"].append(1)
        warnings = [self._plan.doubt] if self._plan.doubt else []
        for code in filter(affected.__contains__, WARNINGS):
            first, *others = affected[code]
            more = f" (and {len(others)} more)" if others else ""
            warnings.append(Notice(code=code, message=f"Sentence {first}{more} {WARNINGS[code]}."))
        askers = (asker for segment in self.segments for asker in segment.askers)
        return Translation(
            text=self.text,
            source=route.source,
            models=[direction.model.name for direction in route.directions if self.segments],
            finish_reason="length" if "length" in affected else "stop",
            warnings=warnings + self._notices,
            alignment=[a for asker in askers for a in asker.alignments]
            if options.alignment
            else None,
            alternatives=self._alternatives,
            source_confidence=self._plan.confidence,
        )

    def _render(
        self, instead: Mapping[Segment, Traced], max_depth: int
    ) -> tuple[str, list[Notice]]:
        """Each later rendering asks for the same passages in the same order."""
        if not self._renderer:
            return self.passages[0].result(instead).text, []
        passages = iter(self.passages)
        rendering = self._rendering(lambda *_: next(passages).result(instead), max_depth)
        return self._renderer(rendering), list({n.code: n for n in rendering.notices}.values())

    def _rendering(self, translate: Translate, max_depth: int) -> Rendering:
        return Rendering(translate, self.brief.route.source, self.brief.route.target, max_depth)


def _best_mixes(
    segments: Sequence[Segment], count: int
) -> Iterator[tuple[dict[Segment, Traced], float]]:
    """The ways to pick a variant of each sentence that have the highest mean scores."""
    varied = [segment for segment in segments if segment.variants]
    # A mix is its sum and a linked list of picks, last first, so that none is ever copied.
    mixes: list[tuple[float, Any]] = [(0.0, None)]
    for segment in varied:
        grown = (
            (total + variant.score, (variant.result, picks))
            for rank, (total, picks) in enumerate(mixes, 1)
            for variant in segment.variants[: count // rank]
        )
        mixes = heapq.nlargest(count, grown, key=lambda mix: mix[0])
    for total, picks in mixes if varied else ():
        instead = {}
        for segment in reversed(varied):
            instead[segment], picks = picks
        yield instead, round(total / len(varied), 5)

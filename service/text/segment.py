"""One sentence on its route: through each model in turn, and then in search of alternatives."""

from collections.abc import Generator
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from dragoman.service.routing import Route
from dragoman.service.schema import Options
from dragoman.service.text import output
from dragoman.service.text.asking import Answer, Ask, Asker, Rankings, Steps
from dragoman.service.text.protection import Glossary
from dragoman.service.text.sentence import SentenceTranslator
from dragoman.service.text.sentences import Span
from dragoman.service.text.traced import Traced

# An alternative is dropped if it has one of these warnings and the translation itself has not.
FLAWS = {"length", "repetition", "empty_translation", "translated_around"}


class Brief(NamedTuple):
    """What all sentences of a text are translated by."""

    route: Route
    options: Options
    glossary: Glossary
    max_beams: int
    live: bool


class Variant(NamedTuple):
    result: Traced
    score: float


@dataclass(slots=True, eq=False)
class Segment:
    """It holds only its place until it is started."""

    span: Span
    ask: Ask | None = None  # The question under way, and its answer so far.
    tokens: list[int] = field(default_factory=list)
    log_probabilities: list[float] = field(default_factory=list)

    text: str = ""  # The settled part of its translation.
    origins: list[int] = field(default_factory=list)
    finished: bool = False
    askers: tuple[Asker, ...] = ()  # One for each model.
    variants: tuple[Variant, ...] = ()  # Best first.
    _steps: Generator[Ask, Answer, None] = field(init=False)
    _is_raw: bool = False

    def start(self, source: Traced, brief: Brief, prefix: str, marked: bool | None) -> None:
        """`marked` says whether markup lies within it, and is None where origins are of no use."""
        self._is_raw = brief.options.format == "raw"
        self._steps = self._run(source, brief, prefix, marked)
        self.advance(None)

    def advance(self, answer: Answer | None) -> None:
        """Leaves the next question in `ask`, or None when the sentence is done."""
        self.tokens, self.log_probabilities = [], []
        try:
            self.ask = next(self._steps) if answer is None else self._steps.send(answer)
        except StopIteration:
            self.ask = None

    def settle(self) -> None:
        assert self.ask is not None
        direction, prefix = self.ask.direction, self.ask.prefix
        tokens = [*prefix.ids, *self.tokens]
        if self._is_raw:
            self.text = prefix.lead(direction.tokenizer.decode(tokens).rstrip("\ufffd").rstrip())
            return
        text = prefix.lead(output.settled(direction, tokens))
        if output.runaway(text, f"{self.ask.live}{prefix.text}") is None:
            self.text = text

    def settled_tokens(self) -> list[tuple[int, float]]:
        """The last model's, with their log-probabilities. Once there is text, no retry can come."""
        if self.finished:
            used = self.askers[-1].used
            return [pair for f in used for pair in zip(f.tokens, f.log_probabilities, strict=True)]
        return [*zip(self.tokens, self.log_probabilities, strict=False)] if self.text else []

    def _run(
        self, source: Traced, brief: Brief, prefix: str, marked: bool | None
    ) -> Generator[Ask, Answer, None]:
        options, glossary = brief.options, brief.glossary
        *pivots, last = brief.route.directions
        aligned = options.alignment or bool(marked)
        for direction in pivots:
            self.askers += (Asker(direction, aligned),)
            source = yield from self._translate(self.askers[-1], source, glossary, False)
            glossary = glossary.onward
        rankings: Rankings | None = {} if options.alternatives else None
        asker = Asker(last, aligned, prefix, options.tokens, rankings)
        self.askers += (asker,)
        result = yield from self._translate(asker, source, glossary, brief.live)
        self.text, self.finished = result.text, True
        self.origins = [] if marked is None else result.origins
        if not result.text.startswith(prefix):
            asker.warnings.add("prefix_not_placed")
        if rankings is None:
            return

        # Hypotheses can differ in their tokens alone, so a second, wider search may be needed.
        first = max(last.search.beam_size, options.alternatives + 1)
        found: dict[str, Variant] = {}
        for beams in dict.fromkeys([first, min(2 * first, brief.max_beams)]):
            for rank in range(beams):
                other = Asker(last, bool(marked), prefix, False, rankings, (rank, beams))
                variant = yield from self._translate(other, source, glossary, False)
                if other.used and (self._is_raw or not (other.warnings - asker.warnings) & FLAWS):
                    score = fmean(used.score for used in other.used)
                    found.setdefault(variant.text, Variant(variant, score))
            if len(found.keys() - {result.text}) >= options.alternatives:
                break
        self.variants = tuple(sorted(found.values(), key=lambda variant: -variant.score))
        rankings.clear()

    def _translate(self, asker: Asker, source: Traced, glossary: Glossary, live: bool) -> Steps:
        if self._is_raw:
            return asker.raw(source, live)
        return SentenceTranslator(asker, glossary).translate(source, live)

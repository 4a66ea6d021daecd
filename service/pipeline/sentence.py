"""One sentence on its route: through each model in turn, and then in search of alternatives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from dragoman.service.engine.messages import Outcome
from dragoman.service.languages.detection import Detector
from dragoman.service.languages.tags import language_of
from dragoman.service.pipeline.alignment import across_pivot
from dragoman.service.pipeline.attempts import (
    Answer,
    Attempts,
    Calls,
    HypothesisChoice,
    ModelCall,
    Rankings,
)
from dragoman.service.pipeline.entries import is_translation
from dragoman.service.pipeline.guiding import Guidance, bias_of
from dragoman.service.pipeline.protecting import ProtectingTranslator
from dragoman.service.registry.router import Route
from dragoman.service.schema.requests import Options
from dragoman.service.schema.results import UNFINISHED, Alignment, Notice
from dragoman.service.text.checks import DOUBTS, MESSAGES
from dragoman.service.text.examples import Examples, NearExample, with_stand_ins
from dragoman.service.text.glossary import Glossary
from dragoman.service.text.live import shown_length
from dragoman.service.text.plurals import Count
from dragoman.service.text.splitting import Beginning, Span
from dragoman.service.text.syntaxes import Syntaxes
from dragoman.service.text.traced import Traced, trace

# An alternative is dropped if it has one of these warnings and the translation itself has not.
FLAWS = {*UNFINISHED, "translated_around", *DOUBTS}


class SentenceSettings(NamedTuple):
    """What all sentences of a passage are translated by."""

    route: Route
    options: Options
    glossary: Glossary
    syntaxes: Syntaxes
    counter: Count | None
    detector: Detector
    max_beams: int
    is_live: bool  # Text is wanted as it settles.
    examples: Examples


class Variant(NamedTuple):
    """One of a sentence's alternatives."""

    result: Traced
    score: float
    alignments: list[Alignment]  # Only between words.


@dataclass(slots=True, eq=False)
class Sentence:
    """A sentence's span and, once it is started, its calls of the model and its translation."""

    span: Span
    approved: str | None = None  # Its translation, if an example has this very source.
    is_trusted: bool = False  # That example was given as one. A file's own entry needs evidence.
    is_growing: bool = False  # It is the last of an unfinished text, and has not ended.
    previous: str = ""  # What was last shown of its translation.
    call: ModelCall | None = None  # The one under way,
    tokens: list[int] = field(default_factory=list)  # and its answer so far.
    log_probabilities: list[float] = field(default_factory=list)

    text: str = ""  # The settled part of its translation.
    origins: Sequence[int] = ()
    finished: bool = False  # It may still be looking for alternatives.
    variants: tuple[Variant, ...] = ()  # Best first.
    _attempts: tuple[Attempts, ...] = ()  # For each model.
    _calls: Calls[None] | None = None
    _is_raw: bool = False
    _keeps_origins: bool = False

    @property
    def length(self) -> int:
        return self.span[1] - self.span[0]

    @property
    def warnings(self) -> set[str]:
        return {code for attempts in self._attempts for code in attempts.warnings}

    @property
    def alignments(self) -> list[Alignment]:
        """Its attention. Each part has its warnings, so that a client can show their place."""
        found = self._with_pivot(self._attempts[-1].alignments) if self._attempts else []
        if not found or not (codes := sorted(self.warnings)):
            return found
        own = [Notice(code=code, message=f"This sentence {MESSAGES[code]}.") for code in codes]
        return [one.model_copy(update={"warnings": own}) for one in found]

    @property
    def score(self) -> float | None:
        """The last model's mean log-probability of a token, if it needed a model."""
        return self._attempts[-1].score if self._attempts else None

    def start(
        self,
        source: Traced,
        settings: SentenceSettings,
        beginning: Beginning,
        marks: Sequence[int],
        keeps_origins: bool,
    ) -> None:
        """Runs it up to its first `call`, which is None if it needs no model."""
        self._is_raw, self._keeps_origins = settings.options.format == "raw", keeps_origins
        self._calls = self._run(source, settings, beginning, marks)
        self.call = next(self._calls, None)

    def answer(self, outcome: Outcome) -> None:
        """Ends `call`, and leaves the next one there, or None when the sentence is done."""
        assert self._calls is not None
        answer = Answer(self.tokens, self.log_probabilities, outcome)
        self.tokens, self.log_probabilities = [], []
        try:
            self.call = self._calls.send(answer)
        except StopIteration:
            self.call = self._calls = None

    def settle(self) -> None:
        """Brings `text` up to `tokens`, as far as no retry or repair can change it."""
        assert self.call is not None
        if self._is_raw:
            prefix = self.call.prefix
            text = self.call.direction.tokenizer.decode([*prefix.ids, *self.tokens])
            self.text = prefix.lead(text.rstrip("\ufffd").rstrip())
        else:
            self.text = self.call.streamable_text(self.tokens) or self.text

    def settled_tokens(self) -> Iterator[tuple[int, float]]:
        """Yields the last model's tokens that no retry can change, with their log-probabilities."""
        if self.finished:
            for output in self._attempts[-1].used:
                yield from zip(output.tokens, output.token_scores, strict=True)
        elif self.text:
            yield from zip(self.tokens, self.log_probabilities, strict=False)

    def _run(
        self, source: Traced, settings: SentenceSettings, beginning: Beginning, marks: Sequence[int]
    ) -> Calls[None]:
        """Translates it with each model of its route, and then looks for alternatives."""
        options, prefix = settings.options, beginning.text
        common = settings.detector, settings.max_beams, marks, options.alignment
        *pivots, last = settings.route.directions
        bias = bias_of(options.logit_bias, last)
        if self.approved is not None and not self.is_trusted:
            pair = with_stand_ins(source.text, self.approved, settings.syntaxes)
            entries = [NearExample(*pair, 1, is_trusted=False)] if pair else []
            if not (yield from _usable(entries, settings)):
                self.approved = None
        if self.approved is not None:
            self._attempts = (Attempts(last, *common),)
            self.text, self.origins = self._stored(source.gives(self.approved))
            self.finished = True
            return
        examples = (yield from _near_examples(source, settings)) if settings.examples else []
        for direction in pivots:
            attempts = Attempts(direction, *common, is_growing=self.is_growing)
            self._attempts += (attempts,)
            source = yield from self._translate(attempts, source, settings, is_live=False)
            settings = settings._replace(glossary=settings.glossary.onward)
        rankings: Rankings | None = {} if options.alternatives else None
        attempts = Attempts(last, *common, prefix, rankings, is_growing=self.is_growing)
        if bias or examples or self.previous:
            attempts.steering = Guidance(last, bias, examples, self.previous)
        self._attempts += (attempts,)
        is_live = settings.is_live and not (beginning.is_whole or self.is_growing or examples)
        result = yield from self._translate(attempts, source, settings, is_live)
        if beginning.is_whole:
            result = result.part(0, len(prefix)) if result.text.startswith(prefix) else result
            attempts.warnings -= DOUBTS  # A person wrote all of it.
        if self.is_growing:
            result = result.part(0, shown_length(result.text, self.previous))
        self.text, self.origins = self._stored(result)
        self.finished = True
        if not result.text.startswith(prefix):
            attempts.warnings.add("prefix_not_placed")
        if rankings is not None and not beginning.is_whole:
            yield from self._find_variants(source, settings, prefix)
            rankings.clear()

    def _find_variants(
        self, source: Traced, settings: SentenceSettings, prefix: str
    ) -> Calls[None]:
        """Fills `variants` from beam search's hypotheses."""
        own, wanted = self._attempts[-1], settings.options.alternatives
        # Hypotheses can differ in their tokens alone, so a second, wider search may be needed.
        first = max(own.direction.search.beam_size, wanted + 1)
        found: dict[str, Variant] = {}
        reports_words = own.reports_alignment == "words"
        for beams in dict.fromkeys([first, min(2 * first, settings.max_beams)]):
            for index in range(beams):
                other = own.trial(own.marks)
                other.prefix, other.rank = prefix, HypothesisChoice(index, beams)
                other.reports_alignment = "words" if reports_words else False
                result = yield from self._translate(other, source, settings, is_live=False)
                is_flawed = not self._is_raw and (other.warnings - own.warnings) & FLAWS
                if other.used and not is_flawed:
                    score = fmean(output.score for output in other.used)
                    alignments = self._with_pivot(other.alignments) if reports_words else []
                    found.setdefault(result.text, Variant(self._stored(result), score, alignments))
            if len(found.keys() - {self.text}) >= wanted:
                break
        self.variants = tuple(sorted(found.values(), key=lambda variant: -variant.score))

    def _translate(
        self, attempts: Attempts, source: Traced, settings: SentenceSettings, is_live: bool
    ) -> Calls[Traced]:
        if self._is_raw:
            return attempts.translate_raw(source, is_live)
        translator = ProtectingTranslator(
            attempts, settings.glossary, settings.syntaxes, settings.counter
        )
        return translator.translate(source, is_live)

    def _with_pivot(self, last_alignments: list[Alignment]) -> list[Alignment]:
        """Returns the whole route's alignments, given those of its last model."""
        first = self._attempts[0]
        if len(self._attempts) == 1:
            return last_alignments
        if first.reports_alignment == "words":
            return across_pivot(first.alignments, last_alignments)
        return [*first.alignments, *last_alignments]

    def _stored(self, result: Traced) -> Traced:
        """Returns a result without its origins, unless they are needed."""
        return result if self._keeps_origins else Traced(result.text, ())


def _near_examples(source: Traced, settings: SentenceSettings) -> Calls[list[NearExample]]:
    """Returns the examples for a sentence's search to follow."""
    language = language_of(settings.route.source)
    return _usable(settings.examples.nearest(source.text, language, settings.syntaxes), settings)


def _usable(examples: list[NearExample], settings: SentenceSettings) -> Calls[list[NearExample]]:
    """Returns those that can be relied on, with their sources as the last model would get them."""
    *pivots, last = settings.route.directions
    usable = []
    for example in examples:
        source = example.source
        for direction in pivots:
            attempts = Attempts(direction, settings.detector, settings.max_beams, ())
            source = (yield from attempts.attempt(trace(source), False, "")).result.text
        if example.is_trusted or (
            yield from is_translation(source, example.target, last, settings.detector)
        ):
            usable.append(example._replace(source=source))
    return usable


def worst_score(sentences: Sequence[Sentence]) -> float | None:
    """Returns the lowest of the sentences' scores; None if none needed a model."""
    scores = [score for sentence in sentences if (score := sentence.score) is not None]
    return round(min(scores), 3) if scores else None

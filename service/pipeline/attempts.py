"""Puts one input to the model, and turns its answer into text.

Code that needs the model is a generator, which yields a `ModelCall` and is sent the `Answer`. That
keeps retries readable without a task for each of thousands of sentences.
"""

from bisect import bisect_left
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol, TypeAlias, TypeVar

from dragoman.model.search.query import Guide, Query
from dragoman.model.spec import Floats, SearchOptions
from dragoman.model.tokenizer import Tokenizer
from dragoman.service.engine.messages import Outcome
from dragoman.service.errors import TranslationError
from dragoman.service.languages.detection import Detector
from dragoman.service.pipeline.alignment import Aligned, align
from dragoman.service.registry.served import Direction
from dragoman.service.schema.requests import AlignmentKind
from dragoman.service.schema.results import Alignment
from dragoman.service.text.checks import find_loop
from dragoman.service.text.traced import Traced

T = TypeVar("T")

MAX_CAPITALS = 8  # Mended in one sentence.


class Prefix(NamedTuple):
    """What a translation starts with. The model is given as much of it as it can spell."""

    text: str = ""
    ids: tuple[int, ...] = ()
    spelt: int = 0  # The characters that `ids` decode to.

    @classmethod
    def of(cls, text: str, direction: Direction) -> "Prefix":
        """Tokenizes a prefix, and refuses one that takes over half of the model's length."""
        if not text:
            return cls()
        tokenizer, limit = direction.tokenizer, direction.max_length // 2
        ids = [i for i in tokenizer.encode_target(text.rstrip()) if i != tokenizer.target_unknown]
        if len(ids) > limit:
            raise TranslationError("too_large", f"target_prefix is at most {limit} tokens.")
        return cls(text, tuple(ids), len(tokenizer.decode(ids)))

    def lead(self, decoded: str) -> str:
        """Returns a translation, decoded with the prefix's ids, with the prefix as it was typed."""
        rest = decoded[self.spelt :]
        if self.text[-1:].isspace() and rest[:1].isspace():
            return self.text + rest.lstrip()
        return self.text.rstrip() + rest  # A word that the model goes on with is not cut in two.


class ModelCall(NamedTuple):
    """A query, and the direction whose model is to answer it."""

    direction: Direction
    query: Query  # All that the engine is told.
    # These two make text of a streamed query's tokens.
    prefix: Prefix = Prefix()
    source_text: str = ""

    def streamable_text(self, tokens: Sequence[int]) -> str | None:
        """Returns the text that these first tokens settle; None if they have run into a loop."""
        text = self.prefix.lead(
            _settled_text(self.direction.tokenizer, [*self.prefix.ids, *tokens])
        )
        return text if find_loop(text, self.source_text + self.prefix.text) is None else None


class Answer(NamedTuple):
    """All that the engine has reported for one query."""

    tokens: list[int]
    log_probabilities: list[float]
    outcome: Outcome


Calls: TypeAlias = Generator[ModelCall, Answer, T]


def _settled_text(tokenizer: Tokenizer, tokens: list[int]) -> str:
    """Decodes the start of the text that neither further tokens nor a repair can change."""
    if tokenizer.target_unknown in tokens:
        tokens = tokens[: tokens.index(tokenizer.target_unknown)]
    # Byte tokens decode to U+FFFD until their character is complete.
    return tokenizer.decode(tokens).rstrip("\ufffd").rstrip()


class Input(NamedTuple):
    """What the model is given: a source, its token ids, and the translation's start."""

    text: str
    ids: list[int]
    prefix: Prefix
    stand_ins: Mapping[str, str] = {}  # The word in `text` for each protected span's translation.


class Steering(Protocol):
    """Gives a sentence's searches their guides."""

    def guide(self, given: Input) -> Calls[Guide]:
        """Returns the guide for one input."""

    def adapted(self, search: SearchOptions) -> SearchOptions:
        """Returns a search's options as its guides need them."""

    def has_misled(self, given: Input, tokens: Sequence[int]) -> Calls[bool]:
        """Whether a search's tokens show a fault that its guide is known to cause."""

    def for_second_attempts(self) -> "Steering":
        """Returns what steers the attempts to mend a translation."""


class Output(NamedTuple):
    """One of an answer's translations."""

    tokens: list[int]
    reached_limit: bool
    attention: Floats | None
    log_probabilities: Sequence[float] = ()
    score: float = 0  # Beam search's, for a ranked hypothesis.

    @property
    def token_scores(self) -> Sequence[float]:
        """Each token's log-probability. Of a ranked hypothesis only their mean is known."""
        return self.log_probabilities or [self.score] * len(self.tokens)


class Rendering(NamedTuple):
    """An output as text, with its warnings. It counts once `Attempts.accept` has it."""

    result: Traced
    warnings: set[str]
    aligned: Aligned | None = None  # If it is to be reported.
    output: Output | None = None


class HypothesisChoice(NamedTuple):
    """Picks one hypothesis of a search with so many beams."""

    hypothesis: int
    beams: int


# Beam search's finished hypotheses, by source, prefix and beams.
Rankings: TypeAlias = dict[tuple[tuple[int, ...], str, int], list[Output]]


@dataclass(slots=True)
class Attempts:
    """Makes the attempts at one sentence in one direction, and records those that are accepted."""

    direction: Direction
    detector: Detector  # For the checks,
    max_beams: int  # and their second attempts.
    # The origins at which elements start and end. With any, words are traced to their source
    # words, and not only to their sentence.
    marks: Sequence[int]
    reports_alignment: AlignmentKind = False
    prefix: str = ""  # Until an attempt has used it.
    rankings: Rankings | None = None  # Shared with the attempts at the sentence's alternatives,
    rank: HypothesisChoice | None = None  # each of which takes one of the hypotheses.
    # What the checks found before any mending. Alternatives start with those of the translation.
    first_faults: frozenset[str] = frozenset()
    steering: Steering | None = None
    is_growing: bool = False  # The sentence is not whole yet, so it is not checked.

    warnings: set[str] = field(default_factory=set)
    alignments: list[Alignment] = field(default_factory=list)
    used: list[Output] = field(default_factory=list)

    def trial(self, marks: Sequence[int]) -> "Attempts":
        """Returns attempts like these with an empty record, which counts only if it is adopted."""
        return Attempts(
            self.direction,
            self.detector,
            self.max_beams,
            marks,
            self.reports_alignment,
            self.prefix,
            self.rankings,
            self.rank,
            self.first_faults,
            self.steering,
            self.is_growing,
        )

    def adopt(self, trial: "Attempts") -> None:
        """Adds a trial's record to this one."""
        self.warnings |= trial.warnings
        self.alignments += trial.alignments
        self.used += trial.used
        self.first_faults |= trial.first_faults
        self.prefix = trial.prefix

    @property
    def score(self) -> float | None:
        """The mean log-probability of a token, in the outputs that were accepted."""
        values = [value for output in self.used for value in output.token_scores]
        return sum(values) / len(values) if values else None

    def translate_raw(self, source: Traced, is_live: bool) -> Calls[Traced]:
        """Translates a text as one model input, and repairs nothing."""
        direction, tokenizer = self.direction, self.direction.tokenizer
        ids, prefix = direction.encode_whole(source.text), Prefix.of(self.prefix, direction)
        output = yield from self._search(Input(source.text, ids, prefix), is_live)
        lost = tokenizer.target_unknown in output.tokens or tokenizer.loses(source.text, ids)
        warnings = {"unknown_characters"} if lost else set()
        tokens = [*prefix.ids, *output.tokens]
        text = prefix.lead(tokenizer.decode(tokens))
        return self.accept(self._rendering(source, ids, output, tokens, text, warnings))

    def attempt(
        self, source: Traced, is_live: bool, start: str, stand_ins: Mapping[str, str] | None = None
    ) -> Calls[Rendering]:
        """Translates one input, and repairs a loop or a letter that the model cannot write.

        `start` is the prefix as the model is to see it.
        """
        direction, tokenizer = self.direction, self.direction.tokenizer
        ids, prefix = direction.encode(source.text), Prefix.of(start, direction)
        if len(ids) > direction.max_length:  # Only by characters that normalise into many.
            return Rendering(Traced("", []), {"empty_translation"})
        given = Input(source.text, ids, prefix, stand_ins or {})
        output = yield from self._search(given, is_live)
        if self.steering and (yield from self.steering.has_misled(given, output.tokens)):
            self.steering = self.steering.for_second_attempts()
            output = yield from self._search(given, is_live=False)
        tokens = [*prefix.ids, *output.tokens]
        decoded = tokenizer.decode(tokens)
        has_looped = find_loop(decoded, source.text + start) is not None
        sent = self._sent_before_loop(given, output) if has_looped and is_live else ""
        if has_looped and not sent and self.rank is None:
            strict = replace(direction.search, no_repeat_ngram_size=3, repetition_penalty=1.3)
            [output] = yield from self._call(given, strict)
            tokens = [*prefix.ids, *output.tokens]
        if has_looped or tokenizer.target_unknown in tokens:
            letters = _mend_ligatures(direction, tokens)
            letters |= yield from self._mend_capitals(ids, tokens)
            decoded = _decode_with_letters(tokenizer, tokens, letters)
        text = prefix.lead(decoded)
        warnings = set()
        if has_looped and (loop := find_loop(text, source.text + start)) is not None:
            warnings.add("repetition")
            kept = max(len(sent), len(start.rstrip()))
            text = text[:kept] + text[kept : max(loop, kept)].rstrip()
        if tokenizer.target_unknown in tokens or tokenizer.loses(source.text, ids):
            warnings.add("unknown_characters")
        return self._rendering(source, ids, output, tokens, text, warnings)

    def accept(self, rendering: Rendering) -> Traced:
        """Records a rendering as part of the translation, and returns its text."""
        self.warnings |= rendering.warnings
        self.prefix = ""
        if aligned := rendering.aligned:
            self.alignments.append(aligned.report(self.reports_alignment, self.direction.tokenizer))
        if rendering.output:
            self.used.append(rendering.output)
        return rendering.result

    def _sent_before_loop(self, given: Input, output: Output) -> str:
        """Returns the most text that a stream can have sent, however its tokens were grouped."""
        query = self.direction.query(given.ids, given.prefix.ids)
        call = ModelCall(self.direction, query, given.prefix, given.text)
        # Once there is a loop, further tokens do not undo it.
        counts = range(len(output.tokens) + 1)
        looping = bisect_left(
            counts, True, key=lambda n: call.streamable_text(output.tokens[:n]) is None
        )
        return call.streamable_text(output.tokens[: looping - 1]) or ""

    def _search(self, given: Input, is_live: bool) -> Calls[Output]:
        """Returns the search's best output, or the one that `rank` picks."""
        search = self.direction.search
        if self.rankings is None:
            return (yield from self._call(given, search, is_live))[0]
        if self.rank:
            search = replace(search, beam_size=self.rank.beams, temperature=0)
        key = tuple(given.ids), given.prefix.text, search.beam_size
        if not (self.rank and key in self.rankings):
            ranked = search.beam_size > 1
            best, *hypotheses = yield from self._call(given, search, is_live, ranked)
            if ranked:
                self.rankings[key] = hypotheses or [best]
            if not self.rank:
                return best
        outputs = self.rankings[key]
        return outputs[min(self.rank.hypothesis, len(outputs) - 1)]

    def _call(
        self, given: Input, search: SearchOptions, is_live: bool = False, ranked: bool = False
    ) -> Calls[list[Output]]:
        """Calls the model once, and returns its result followed by any ranked hypotheses."""
        steering = self.steering
        guide = (yield from steering.guide(given)) if steering else None
        query = self.direction.query(given.ids, given.prefix.ids)._replace(
            options=steering.adapted(search) if steering and guide else search,
            streamed=is_live,
            scored=True,
            ranked=ranked,
            aligned=bool(self.marks or self.reports_alignment),
            guide=guide,
        )
        answer = yield ModelCall(self.direction, query, given.prefix, given.text)
        attention = iter(answer.outcome.alignments)
        is_cut = answer.outcome.finish_reason == "length"
        outputs = [Output(answer.tokens, is_cut, next(attention, None), answer.log_probabilities)]
        for tokens, reason, score in answer.outcome.hypotheses:
            outputs.append(Output(tokens, reason == "length", next(attention, None), score=score))
        return outputs

    def _mend_capitals(self, ids: list[int], tokens: list[int]) -> Calls[dict[int, str]]:
        """Replaces each unknown token that starts a word, in place. Returns the capitals by index.

        For Öffnen, t5-small writes an unknown token and "ffnen". That token becomes the small
        letter that the model finds likeliest there.
        """
        direction, tokenizer = self.direction, self.direction.tokenizer
        words = _words_without_initial(tokenizer, tokens)[:MAX_CAPITALS]
        if not words or not (letters := direction.alphabet.missing_capitals(direction.target)):
            return {}
        for index, end in words:
            spellings = ([tokens[index - 1], x, *tokens[index + 1 : end]] for x in letters)
            targets = [_respell(tokenizer, word) for word in spellings]
            query = direction.query(ids, tokens[: index - 1])._replace(targets=targets)
            answer = yield ModelCall(direction, query)
            scores = [*map(sum, answer.outcome.scores)]
            tokens[index] = letters[scores.index(max(scores))]
        return {index: tokenizer.piece(tokens[index]).upper() for index, _ in words}

    def _rendering(
        self,
        source: Traced,
        ids: list[int],
        output: Output,
        tokens: list[int],
        text: str,
        warnings: set[str],
    ) -> Rendering:
        """Traces an output's text to its source, and adds the warnings for a cut or empty one."""
        if output.reached_limit:
            warnings.add("length")
        if not text:
            warnings.add("empty_translation")
        if output.attention is None:
            return Rendering(source.gives(text), warnings, None, output)
        aligned = align(self.direction, source, ids, tokens, text, output.attention, self.marks)
        reported = aligned if self.reports_alignment else None
        # The attention is large, and the output is kept until the request ends.
        return Rendering(aligned.result, warnings, reported, output._replace(attention=None))


def _mend_ligatures(direction: Direction, tokens: list[int]) -> dict[int, str]:
    """Replaces each unknown token that spelling shows to be a ligature, as in "c?ur", in place.

    The token becomes the ligature's first half. Returns the ligatures by index.
    """
    tokenizer, letters = direction.tokenizer, {}
    for index in [i for i, token in enumerate(tokens) if token == tokenizer.target_unknown]:
        rest = "".join(map(tokenizer.piece, tokens[index + 1 : index + 3]))
        for ligature, half in direction.alphabet.missing_ligatures(direction.target):
            if rest.startswith(ligature.followers):
                is_first = not tokenizer.decode(tokens[:index])
                letters[index] = ligature.letter.upper() if is_first else ligature.letter
                tokens[index] = half
    return letters


def _words_without_initial(tokenizer: Tokenizer, tokens: list[int]) -> list[tuple[int, int]]:
    """Finds the words that start with an unknown token: its index, and the word's end.

    Beside another unknown token, it is no capital but part of something that the model has garbled.
    """
    found = []
    pieces = ["", *map(tokenizer.piece, tokens), "▁"]
    for index, token in enumerate(tokens):
        if token == tokenizer.target_unknown and pieces[index] == "▁":
            # The next word is taken too when the letter is a word of its own, as in "À Paris".
            later = range(index + 2, len(tokens))
            end = next((i for i in later if pieces[i + 1].startswith("▁")), len(tokens))
            if tokens[max(0, index - 2) : end].count(token) == 1:
                found.append((index, end))
    return found


def _respell(tokenizer: Tokenizer, tokens: list[int]) -> list[int]:
    """Returns the same text in the tokens that the model would have learnt it in."""
    text = tokenizer.decode(tokens)
    usual = tokenizer.encode_target(text)
    return usual if len(usual) <= len(tokens) and tokenizer.decode(usual) == text else tokens


def _decode_with_letters(
    tokenizer: Tokenizer, tokens: list[int], letters: Mapping[int, str]
) -> str:
    """Decodes the tokens, with these letters for the one-letter tokens at their indices."""
    text = tokenizer.decode(tokens)
    for index, letter in letters.items():
        end = len(tokenizer.decode(tokens[: index + 1]))
        text = text[: end - 1] + letter + text[end:]
    return text

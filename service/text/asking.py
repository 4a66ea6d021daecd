"""Puts one input to the model, and turns its answer into text.

Each step is a generator that yields an `Ask` for the model and is sent the `Answer`. That keeps
retries readable without a task for each of thousands of sentences.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

from dragoman.model.spec import Floats, Opening, SearchOptions
from dragoman.service.direction import Direction
from dragoman.service.engine.messages import Outcome
from dragoman.service.errors import TranslationError
from dragoman.service.schema import Alignment
from dragoman.service.text import output
from dragoman.service.text.traced import Traced

MAX_CAPITALS = 8  # Mended in one sentence.


class Prefix(NamedTuple):
    """What a translation starts with. The model is given as much of it as it can spell."""

    text: str = ""
    ids: tuple[int, ...] = ()
    spelt: int = 0  # The characters that `ids` decode to.

    @classmethod
    def of(cls, text: str, direction: Direction) -> "Prefix":
        if not text:
            return cls()
        tokenizer, limit = direction.tokenizer, direction.max_length // 2
        ids = [i for i in tokenizer.encode_target(text.rstrip()) if i != tokenizer.target_unknown]
        if len(ids) > limit:
            raise TranslationError("too_large", f"target_prefix is at most {limit} tokens.")
        return cls(text, tuple(ids), len(tokenizer.decode(ids)))

    def lead(self, decoded: str) -> str:
        """`decoded` includes the prefix's ids; the result has the prefix as it was typed."""
        rest = decoded[self.spelt :]
        if self.text[-1:].isspace() and rest[:1].isspace():
            return self.text + rest.lstrip()
        return self.text.rstrip() + rest  # A word that the model goes on with is not cut in two.


class Ask(NamedTuple):
    direction: Direction
    ids: list[int]
    search: SearchOptions
    prefix: Prefix = Prefix()
    live: str | None = None  # The source, if the answer's tokens may be sent as they settle.
    aligned: bool = False
    scored: bool = False
    ranked: bool = False
    targets: Sequence[list[int]] = ()  # Score these after the prefix, instead of translating.

    @property
    def opening(self) -> Opening:
        tokens = (*self.direction.task.opening, *self.prefix.ids)
        return Opening(tokens, len(tokens) if self.prefix.ids else 1)


class Answer(NamedTuple):
    tokens: list[int]
    log_probabilities: list[float]
    outcome: Outcome
    sent: str  # What was streamed of it, which cannot be taken back.


class Found(NamedTuple):
    """One of an answer's translations."""

    tokens: list[int]
    reached_limit: bool
    attention: Floats | None
    log_probabilities: Sequence[float] = ()
    score: float = 0
    sent: str = ""


class Attempt(NamedTuple):
    result: Traced
    warnings: set[str]
    alignment: Alignment | None = None
    found: Found | None = None


Steps: TypeAlias = Generator[Ask, Answer, Traced]
# Beam search's finished hypotheses, by source, prefix and beams.
Rankings: TypeAlias = dict[tuple[tuple[int, ...], str, int], list[Found]]


@dataclass(slots=True)
class Asker:
    """Asks for one sentence in one direction, and keeps account of the attempts that are used."""

    direction: Direction
    aligned: bool  # Trace each word to its source word, not only to its sentence.
    prefix: str = ""  # Until an attempt has used it.
    scored: bool = False
    rankings: Rankings | None = None  # Shared with those who ask for the sentence's alternatives,
    place: tuple[int, int] | None = None  # who take the hypothesis of this rank of so many beams.

    warnings: set[str] = field(default_factory=set)
    alignments: list[Alignment] = field(default_factory=list)
    used: list[Found] = field(default_factory=list)

    def raw(self, source: Traced, live: bool) -> Steps:
        ids, tokenizer = self.direction.encode_whole(source.text), self.direction.tokenizer
        prefix = Prefix.of(self.prefix, self.direction)
        search = self.direction.search
        found = yield from self._search(ids, prefix, search, source.text if live else None)
        lost = tokenizer.target_unknown in found.tokens or tokenizer.loses(source.text, ids)
        tokens = [*prefix.ids, *found.tokens]
        text = prefix.lead(tokenizer.decode(tokens))
        return self.accept(self._attempt(source, found, tokens, text, {"unknown_characters": lost}))

    def ask(self, source: Traced, live: bool, start: str) -> Generator[Ask, Answer, Attempt]:
        """`start` is the prefix as the model is to see it."""
        direction, search = self.direction, self.direction.search
        ids, prefix = direction.encode(source.text), Prefix.of(start, direction)
        if len(ids) > direction.max_length:  # Only by characters that normalise into many.
            return Attempt(Traced("", []), {"empty_translation"})
        found = yield from self._search(ids, prefix, search, source.text if live else None)
        tokens = [*prefix.ids, *found.tokens]
        loops = output.runaway(output.decode(direction, tokens), source.text + start)
        if loops is not None and not found.sent and self.place is None:
            strict = replace(search, no_repeat_ngram_size=3, repetition_penalty=1.3)
            found = yield from self._search(ids, prefix, strict, None)
            tokens = [*prefix.ids, *found.tokens]
        capitals = yield from self._mend_capitals(ids, tokens)
        text = prefix.lead(output.decode(direction, tokens, capitals))
        loop = loops and output.runaway(text, source.text + start)
        if loop is not None:
            kept = max(len(found.sent), len(start.rstrip()))
            text = text[:kept] + text[kept : max(loop, kept)].rstrip()
        tokenizer = direction.tokenizer
        lost = tokenizer.target_unknown in tokens or tokenizer.loses(source.text, ids)
        faults = {"unknown_characters": lost, "repetition": loop is not None}
        return self._attempt(source, found, tokens, text, faults)

    def accept(self, attempt: Attempt) -> Traced:
        self.warnings |= attempt.warnings
        self.prefix = ""
        if attempt.alignment:
            self.alignments.append(attempt.alignment)
        if attempt.found and (self.scored or self.place):
            self.used.append(attempt.found)
        return attempt.result

    def _search(
        self, ids: list[int], prefix: Prefix, search: SearchOptions, live: str | None
    ) -> Generator[Ask, Answer, Found]:
        if self.rankings is None or search is not self.direction.search:
            return (yield from self._put(ids, prefix, search, live, ranked=False))[0]
        if self.place:
            search = replace(search, beam_size=self.place[1], temperature=0)
        key = tuple(ids), prefix.text, search.beam_size
        if not (self.place and key in self.rankings):
            ranked = search.beam_size > 1
            best, *hypotheses = yield from self._put(ids, prefix, search, live, ranked)
            if ranked:
                self.rankings[key] = hypotheses or [best]
            if not self.place:
                return best
        return self.rankings[key][: self.place[0] + 1][-1]

    def _put(
        self, ids: list[int], prefix: Prefix, search: SearchOptions, live: str | None, ranked: bool
    ) -> Generator[Ask, Answer, list[Found]]:
        """The result, and after it any ranked hypotheses."""
        ask = Ask(self.direction, ids, search, prefix, live, self.aligned, self.scored, ranked)
        tokens, scores, outcome, sent = yield ask
        attention = iter(outcome.alignments)
        is_cut = outcome.finish_reason == "length"
        return [
            Found(tokens, is_cut, next(attention, None), scores, sent=sent),
            *(
                Found(own, reason == "length", next(attention, None), score=score)
                for own, reason, score in outcome.hypotheses
            ),
        ]

    def _mend_capitals(
        self, ids: list[int], tokens: list[int]
    ) -> Generator[Ask, Answer, list[int]]:
        """For Öffnen, t5-small writes an unknown token and "ffnen". The small letter that it finds
        likeliest there replaces that token, in place; the indices of those are returned.
        """
        direction = self.direction
        gaps = output.gaps(direction, tokens)[:MAX_CAPITALS]
        letters = direction.alphabet.missing_capitals(direction.target) if gaps else []
        for index, end in gaps if letters else ():
            words = ([tokens[index - 1], x, *tokens[index + 1 : end]] for x in letters)
            rivals = [output.respell(direction, word) for word in words]
            before = Prefix(ids=tuple(tokens[: index - 1]))
            answer = yield Ask(direction, ids, direction.search, before, targets=rivals)
            scores = [*map(sum, answer.outcome.scores)]
            tokens[index] = letters[scores.index(max(scores))]
        return [index for index, _ in gaps if letters]

    def _attempt(
        self, source: Traced, found: Found, tokens: list[int], text: str, faults: dict[str, bool]
    ) -> Attempt:
        faults |= {"length": found.reached_limit, "empty_translation": not text}
        warnings = {code for code, is_there in faults.items() if is_there}
        if found.attention is None:
            return Attempt(source.gives(text), warnings, None, found)
        result, alignment = output.align(self.direction, source, tokens, text, found.attention)
        return Attempt(result, warnings, alignment, found)

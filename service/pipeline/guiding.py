"""Makes the guide that steers a search: by `logit_bias`, examples, and what was shown before.

Examples are followed as in Zhang and others, "Guiding neural machine translation with retrieved
translation pieces" (2018): each short run of their targets' tokens earns a bonus.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import TypeAlias

from dragoman.model.search.query import BAN, Context, Guide
from dragoman.model.spec import SearchOptions
from dragoman.service.errors import TranslationError
from dragoman.service.languages.tags import language_of
from dragoman.service.pipeline.attempts import Calls, Input
from dragoman.service.pipeline.weighing import Weighing, scores_of, tokens_by_word
from dragoman.service.registry.served import Direction
from dragoman.service.schema.requests import MAX_BIAS
from dragoman.service.text.examples import NearExample, own_spans
from dragoman.service.text.marks import QUOTES
from dragoman.service.text.misleading import Followed, easily_lost, is_misled

LONGEST_PIECE = 4  # Tokens.
# For each piece that a token completes, times its length and its example's similarity. Short pieces
# fit anywhere, so as much for them would make the model loop.
EXAMPLE_WEIGHT = 2.0
# A word of an example is its own if the new sentence lowers its log-probability by more than this.
LARGEST_DROP = 1.5
# Few beams come this near to one that follows an example, and the others would only cost time.
BEAM_MARGIN = 1.5
PREVIOUS_BONUS = 2.0
PREVIOUS_CONTEXT = 5  # Tokens.

_MARKS = re.compile(rf"[{QUOTES}()\[\]（）]")

Pieces: TypeAlias = dict[Context, dict[int, float]]
Continuation: TypeAlias = tuple[Context, list[int]]  # Tokens so far, and those to favour next.


def bias_of(logit_bias: Mapping[int, float], direction: Direction) -> dict[int, float]:
    """Returns the bonuses for `logit_bias`, and refuses a token that the model does not have."""
    model = direction.model
    if logit_bias and max(logit_bias) >= (size := model.checkpoint.spec.target_vocabulary):
        message = f"logit_bias: the token ids of {model.name} are from 0 to {size - 1}."
        raise TranslationError("invalid_request", message)
    return {token: BAN if bias == -MAX_BIAS else bias for token, bias in logit_bias.items()}


@dataclass(slots=True)
class Guidance:
    """The `Steering` of one sentence's searches, in its route's last direction."""

    direction: Direction
    bias: Mapping[int, float]
    examples: Sequence[NearExample]
    previous: str

    def for_second_attempts(self) -> "Guidance":
        return replace(self, examples=(), previous="")  # They may have caused the fault.

    def adapted(self, search: SearchOptions) -> SearchOptions:
        if not self.examples:
            return search
        # Other beams skip to an example's end, and would stop the search before the best has ended.
        return replace(search, early_stopping=False, beam_margin=BEAM_MARGIN)

    def has_misled(self, given: Input, tokens: Sequence[int]) -> Calls[bool]:
        if not self.examples:
            return False
        tokens = [*given.prefix.ids, *tokens]
        translation = self.direction.tokenizer.decode(tokens)
        languages = language_of(self.direction.source), language_of(self.direction.target)
        followed = Followed(given.text, self.examples, translation, languages)
        weighing = Weighing(self.direction, given.text, tokens)
        if is_misled(followed) or not weighing.fits:
            return True
        if (yield from weighing.ends_early()) or (yield from weighing.has_stray_word()):
            return True
        for span in easily_lost(followed):
            if (yield from weighing.ignores(span)):
                return True
        return False

    def guide(self, given: Input) -> Calls[Guide]:
        parts = [(yield from self._example_pieces(given)), self._previous_pieces(given)]
        guide: Pieces = defaultdict(dict, {(): dict(self.bias)})
        for part in parts:
            for context, bonuses in part.items():
                for token, bonus in bonuses.items():
                    guide[context][token] = guide[context].get(token, 0) + bonus
        return {context: bonuses for context, bonuses in guide.items() if bonuses}

    def _previous_pieces(self, given: Input) -> Pieces:
        """Favours the next token of what was shown, for a row that has just written the last."""
        previous, pieces = self.previous, defaultdict[Context, dict[int, float]](dict)
        for text, word in given.stand_ins.items():
            previous = previous.replace(text, word)
        # A sentence may reach the model in parts, cut at its quotation marks and brackets.
        texts = [part.lstrip(",.;: ") for part in _MARKS.split(previous)]
        if _MARKS.search(given.text):
            texts = [previous, previous.lstrip(QUOTES)]
        is_recased = self.previous.isupper() and not given.text.isupper()
        spell = _in_any_case if is_recased else _as_written
        for text in filter(str.strip, texts):
            for known, favoured in spell(text, self.direction):
                path = (*known, *favoured)[: self.direction.max_length]
                for place in range(len(known), len(path)):
                    context = path[max(0, place - PREVIOUS_CONTEXT) : place]
                    pieces[context][path[place]] = PREVIOUS_BONUS
        return pieces

    def _example_pieces(self, given: Input) -> Calls[Pieces]:
        """Favours the runs of the examples' targets that also suit this input."""
        direction, tokenizer = self.direction, self.direction.tokenizer
        opening, end = direction.task.opening, direction.model.checkpoint.rules.end
        # A target far longer than the input is of no use, and its guide would be large.
        longest = min(3 * len(given.ids) + 16, direction.max_length - len(opening))
        targets = {
            example: target
            for example in self.examples
            if len(target := [*tokenizer.encode_target(example.target), end]) <= longest
            and len(direction.encode(example.source)) <= direction.max_length
        }
        pieces: Pieces = defaultdict(dict)
        scores = (
            (yield from scores_of(direction, given.ids, [*targets.values()])) if targets else ()
        )
        for (example, target), new in zip(targets.items(), scores, strict=True):
            barred = yield from self._own_tokens(example, given.text, target, new)
            path = [
                opening[-1],
                *(None if i in barred else token for i, token in enumerate(target)),
            ]
            for context, token in _runs(path):
                if context or token != end:  # Or it would end every translation early.
                    bonus = EXAMPLE_WEIGHT * (len(context) + 1) * example.similarity
                    pieces[context][token] = max(pieces[context].get(token, 0), bonus)
        return pieces

    def _own_tokens(
        self, example: NearExample, sentence: str, target: list[int], new: Sequence[float]
    ) -> Calls[set[int]]:
        """Returns the places in an example's target that must not be followed.

        Those are its numbers and names, and any word or token that is much likelier after the
        example's source than after the sentence, where it scores `new`. Such a word translates
        something which the sentence does not say.
        """
        tokenizer = self.direction.tokenizer
        text = tokenizer.decode(target)
        words = tokens_by_word(tokenizer, target, text)
        barred = {i for i, token in enumerate(target) if token == tokenizer.target_unknown}
        for span in own_spans(example._replace(target=text), sentence):
            barred.update(words[span])
        # What is likely even now cannot have dropped much, so the pass ends after the last other.
        doubtful = [
            places
            for places in (*words.values(), *([i] for i in range(len(target))))
            if not barred.issuperset(places) and sum(new[i] for i in places) < -LARGEST_DROP
        ]
        if doubtful:
            needed = target[: max(map(max, doubtful)) + 1]
            ids = self.direction.encode(example.source)
            [old] = yield from scores_of(self.direction, ids, [needed])
            for places in doubtful:
                if not sum(old[i] - new[i] for i in places) <= LARGEST_DROP:  # Or it is NaN.
                    barred.update(places)
        return barred


def _as_written(text: str, direction: Direction) -> Iterator[Continuation]:
    """Yields a whole translation, after the opening."""
    yield direction.task.opening, direction.tokenizer.encode_target(text.strip())


def _in_any_case(capitals: str, direction: Direction) -> Iterator[Continuation]:
    """Yields each word of a text in capitals as a model may have written it, after the one before.

    Capitals are translated in sentence case, so which words had one is lost.
    """
    encode = direction.tokenizer.encode_target
    spellings = [
        [*map(encode, {word.lower(), word.capitalize(), word})] for word in ["", *capitals.split()]
    ]
    for index, (earlier, later) in enumerate(pairwise(spellings)):
        opening = direction.task.opening if index < 2 else ()  # The two words start the text.
        for before, word in product(earlier, later):
            yield (*opening, *before), word


def _runs(path: Sequence[int | None]) -> Iterator[tuple[Context, int]]:
    """Yields each short run without a gap, as a context and its last token. The first is given."""
    run: Context = ()
    for place, token in enumerate(path):
        run = () if token is None else (*run, token)[-LONGEST_PIECE:]
        for start in range(len(run) if place else 0):
            yield run[start:-1], run[-1]

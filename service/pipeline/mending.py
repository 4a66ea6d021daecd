"""Checks a sentence's translation, and makes second attempts at one that fails.

The checks are in `text/checks.py`. Their evidence is gathered here, and the model is asked for some
only where there is cause for doubt.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple, TypeAlias

from dragoman.service.languages.tags import language_of, uses_spaces
from dragoman.service.pipeline.attempts import (
    Attempts,
    Calls,
    HypothesisChoice,
    ModelCall,
    Rankings,
)
from dragoman.service.registry.served import Direction
from dragoman.service.schema.results import UNFINISHED
from dragoman.service.text import checks
from dragoman.service.text.checks import CLAUSE_BREAK, DOUBTFUL_SCORE, DOUBTS, LONG_SOURCE, Evidence
from dragoman.service.text.comparison import Comparison, compare
from dragoman.service.text.glossary import (
    Glossary,
    InflectedTerm,
    find_inflected,
    has_term,
    inflected_forms,
)
from dragoman.service.text.marks import QUOTES, has_marks, missing_partner
from dragoman.service.text.negation import adds_negation
from dragoman.service.text.protection import NAMES, Kept, blanked, carried, section
from dragoman.service.text.quantities import read_quantities
from dragoman.service.text.traced import Replacement, Traced, join
from dragoman.service.text.words import LETTER, STOPS, count_letters, words_of

# Translates a source once, with its protected spans, and records that in the attempts.
TranslateOnce: TypeAlias = Callable[[Attempts, Traced, list[Kept], bool], Calls[Traced]]

HYPOTHESES = 4
MOST_CLAUSES = 8
LONGEST_ENDING = 5  # Letters that inflection adds to a term.
# A model that is told who speaks translates what is said, where it would otherwise copy the
# sentence, or write the hotel review that it resembles.
SPEAKERS = {"en": "She said"}
ANY_SPEAKER = "Anna"

_SPEECH = re.compile(rf"[^{QUOTES}]{{1,30}}[{QUOTES}]\s*(.+?)\s*(?:[{QUOTES}](\.?))?", re.DOTALL)

EDITABLE = frozenset({"quantity_changed", "mark_left_open"})
# A model repeats words where it knows none of the right ones, so a retry would only hide that.
MENDABLE = DOUBTS - {"words_repeated"}

BLANK = "*"  # For each character of a protected span.
NO_SOURCE = "."
MOST_LEFT_OUT = 4  # Clauses, one at a time; each takes a pass of the model.
SHORTEST_CLAUSE = 10  # Letters. "Well," and "However," are often rightly dropped.

_BARE_NUMBER = re.compile(r"[-–\d.,:\s]+")
_BLANKS = re.compile(rf"{re.escape(BLANK)}+")


class Contender(NamedTuple):
    """One of the translations that `Mender` chooses among."""

    result: Traced
    record: Attempts  # Of the model's calls that gave it.
    faults: frozenset[str] = frozenset()

    @property
    def badness(self) -> tuple[bool, int]:
        """Sorts an invented translation last, and others by their number of faults."""
        return "invented" in self.faults, len(self.faults)


# An attempt that has not been started. It gives None if its result is of no use.
Retry: TypeAlias = Calls[Contender | None]


@dataclass(slots=True)
class Mender:
    """Translates one model input, mends it if it can, and warns of what remains."""

    attempts: Attempts
    translate: TranslateOnce
    source: Traced
    kept: list[Kept]
    _blanked: str = ""  # The source, without its protected spans.
    _terms: list[InflectedTerm] = field(default_factory=list)
    _rankings: Rankings = field(default_factory=dict)

    def run(self, glossary: Glossary, is_live: bool) -> Calls[Traced]:
        """Returns the best translation, and records its attempts and its faults."""
        attempts, source, kept = self.attempts, self.source, self.kept
        self._blanked = blanked(source.text, self._unread, BLANK)
        if glossary:
            self._terms = find_inflected(self._blanked, language_of(self._languages[0]), glossary)
        # What a person began, or asked to be drawn at random, is not replaced by something else.
        may_mend = not (attempts.prefix or attempts.direction.search.temperature)
        is_live = is_live and not (may_mend and self._is_risky())

        record = attempts.trial(attempts.marks)
        result = yield from self.translate(record, source, kept, is_live)
        if record.warnings & UNFINISHED or attempts.is_growing:
            attempts.adopt(record)
            return result
        may_mend = may_mend and not is_live
        replaces = attempts.first_faults if attempts.rank else frozenset()
        best = yield from self._judged(result, record, may_mend, replaces)
        attempts.first_faults |= best.faults
        if best.faults and may_mend and not attempts.rank:  # An alternative is only edited.
            best = yield from self._mended(best)
        attempts.adopt(best.record)
        attempts.warnings |= best.faults
        return best.result

    @property
    def _languages(self) -> tuple[str, str]:
        return self.attempts.direction.source, self.attempts.direction.target

    @property
    def _unread(self) -> list[Kept]:
        """The protected spans that the checks skip. A sum is read, as its currency may change."""
        return [item for item in self.kept if item.kind != "sum"]

    def _is_risky(self) -> bool:
        """Whether a stream should wait for the checks, as it can take nothing back."""
        has_quantities = read_quantities(self._blanked, self._languages[0])
        return bool(self.kept or self._terms or has_quantities or has_marks(self._blanked))

    def _mended(self, first: Contender) -> Calls[Contender]:
        """Returns the first attempt that passes, or else the least bad."""
        best, seen = first, {first.result.text}
        proven = self._proven(first)
        for codes, remedy in REMEDIES:
            for retry in remedy(self, first) if codes & proven & best.faults else ():
                other = yield from retry
                if other is None or other.result.text in seen or not _is_sound(other, first):
                    continue
                seen.add(other.result.text)
                if self._negates(other) and not self._negates(first):
                    continue  # A fault that is warned of is better than the opposite sense.
                other = yield from self._judged(other.result, other.record, True, first.faults)
                if not other.faults:
                    return other
                if not proven <= other.faults:  # To settle a mere doubt is no gain.
                    best = min(best, other, key=lambda contender: contender.badness)
        return best

    def _negates(self, contender: Contender) -> bool:
        return adds_negation(self._blanked, self._blank(contender.result), self._languages)

    def _proven(self, contender: Contender) -> frozenset[str]:
        """Returns a translation's faults, less those that a right one may have too."""
        faults, comparison = contender.faults, self._comparison(contender.result)
        if not (comparison and comparison.changed()):
            faults -= {"quantity_changed"}
        if not self._missing_terms(contender.result):
            faults -= {"term_not_used"}
        return faults

    def _missing_terms(self, result: Traced) -> list[InflectedTerm]:
        """Returns the terms that the source surely has and the translation lacks."""
        text = self._blank(result)
        return [term for term in self._terms if term.is_sure and not has_term(text, term.text)]

    def _judged(
        self, result: Traced, record: Attempts, may_edit: bool, replaces: frozenset[str]
    ) -> Calls[Contender]:
        """Finds a translation's faults, and edits away those that need no model.

        `replaces` has the faults of the first translation, if this is another.
        """
        translation, terms = self._blank(result), [term.text for term in self._terms]
        evidence = Evidence(
            self._blanked, translation, self._languages, terms, replaces, record.score or 0
        )
        faults = yield from _judge(evidence, record)
        if may_edit and faults & EDITABLE and (edits := _edits(evidence)):
            return (yield from self._judged(result.edited(edits), record, False, replaces))
        return Contender(result, record, frozenset(faults))

    def _blank(self, result: Traced) -> str:
        """Returns a translation with its protected spans blanked out."""
        text = result.text
        for item in sorted(self._unread, key=lambda item: -len(item.text)):
            text = text.replace(item.text, BLANK * len(item.text), 1)
        return text

    def _comparison(self, result: Traced) -> Comparison | None:
        return compare(self._blanked, self._blank(result), self._languages)

    def _attempt(
        self, source: Traced, kept: list[Kept], rank: HypothesisChoice | None = None
    ) -> Calls[Contender]:
        """Translates a source again, in a record of its own."""
        record = self.attempts.trial(self.attempts.marks)
        if record.steering:
            record.steering = record.steering.for_second_attempts()
        record.rank, record.rankings = rank, self._rankings if rank else None
        return Contender((yield from self.translate(record, source, kept, False)), record)

    def _rewritten(self, edits: Iterable[Replacement]) -> tuple[Traced, list[Kept]]:
        """Returns the source with these edits, and its protected spans in their new places."""
        edits, kept = list(edits), []
        for item in self.kept:
            shift = sum(
                len(text) - (end - start) for start, end, text in edits if end <= item.start
            )
            kept.append(item._replace(start=item.start + shift, end=item.end + shift))
        return self.source.edited(edits), kept

    def with_plain_quantities(self, first: Contender) -> Iterator[Retry]:
        """Gives the model times out of 24 hours; failing that, hides what it got wrong."""
        comparison = self._comparison(first.result)
        if not (comparison and (changed := comparison.changed())):
            return
        every = read_quantities(self._blanked, self._languages[0])
        if any(one.clock for one in changed):
            times = ((one.start, one.end, comparison.written(one)) for one in every if one.clock)
            yield self._attempt(*self._rewritten(times))
        # Beside a number as a stand-in, a model would write a unit of its own.
        hidden = [
            Kept(start, end, text, "number" if _BARE_NUMBER.fullmatch(text) else "pattern")
            for start, end, text in comparison.hidden()
            if not any(item.start < end and start < item.end for item in self.kept)
        ]
        if hidden:
            yield self._attempt(self.source, sorted([*self.kept, *hidden]))

    def with_terms(self, first: Contender) -> Iterator[Retry]:
        """Puts the target's terms into the source, where the model may copy and inflect them."""
        yield self._with_inflected_terms(first)

    def _with_inflected_terms(self, first: Contender) -> Retry:
        terms = self._missing_terms(first.result)
        given = {
            term: term.text + "s" if term.text.isalpha() and term.text[-1] != "s" else term.text
            for term in terms
        }
        edits = ((term.start, term.end, word) for term, word in given.items())
        contender = yield from self._attempt(*self._rewritten(edits))
        result = contender.result
        # A word that was only copied may have a wrong ending, so the model picks the target's.
        for term, word in given.items():
            forms = inflected_forms(term.text, language_of(self._languages[1]))
            any_form = "|".join(map(re.escape, [word, *forms]))
            found = re.search(rf"\b(?:{any_form})\b", self._blank(result))
            if found and term.text.isalpha():
                versions = [result.edited([(*found.span(), form)]) for form in forms]
                texts = [self._blank(version) for version in versions]
                best = yield from _likeliest(self.attempts.direction, self._blanked, texts)
                result = versions[best]
        # The model may have made another word of it: "Arbeitsplätze" of "Arbeits".
        own = {word[:4] for term in terms for word in words_of(term.text)}
        longest = LONGEST_ENDING + max(len(term.text) for term in terms)
        added = set(words_of(result.text)).difference(words_of(first.result.text))
        if any(word[:4] in own and len(word) > longest for word in added):
            return None
        return contender._replace(result=result)

    def as_speech(self, _: Contender) -> Iterator[Retry]:
        """Gives the model the sentence as a quotation of a speaker's."""
        if not set(QUOTES).intersection(self._blanked):
            yield self._spoken(self.source, self.kept)

    def _spoken(self, source: Traced, kept: list[Kept]) -> Retry:
        """Translates a source as a quotation, and takes what is said out of the result."""
        opening = f'{SPEAKERS.get(language_of(self._languages[0]), ANY_SPEAKER)}: "'
        framed = join([source.gives(opening), source, source.part(-1).gives('"')])
        shift = len(opening)
        moved = [item._replace(start=item.start + shift, end=item.end + shift) for item in kept]
        contender = yield from self._attempt(framed, moved)
        if not (found := _SPEECH.fullmatch(contender.result.text)):
            return None
        said = contender.result.part(*found.span(1))
        if not all(item.text in said.text for item in kept):
            return None
        if found[2] and said.text[-1] not in STOPS:
            said = join([said, contender.result.part(*found.span(2))])
        return contender._replace(result=_ending_like(source.text, said))

    def other_hypotheses(self, _: Contender) -> Iterator[Retry]:
        """Tries each hypothesis of a beam search. One search finds them all."""
        beams = min(HYPOTHESES, self.attempts.max_beams)
        if beams > 1 and len(self._blanked) <= LONG_SOURCE:  # A long one's differ in a word or two.
            for index in range(beams):
                yield self._attempt(self.source, self.kept, HypothesisChoice(index, beams))

    def by_clauses(self, first: Contender) -> Iterator[Retry]:
        """Translates the sentence clause by clause.

        A long one reads badly in pieces, so it is cut only if its content is at stake.
        """
        is_short = len(self._blanked) <= LONG_SOURCE
        breaks = [found.span() for found in CLAUSE_BREAK.finditer(self._blanked)]
        if 0 < len(breaks) < MOST_CLAUSES and (is_short or first.faults & {"invented", "omitted"}):
            yield self._clauses(breaks, is_spoken=False)
            if is_short and not set(QUOTES).intersection(self._blanked):
                yield self._clauses(breaks, is_spoken=True)

    def _clauses(self, breaks: list[tuple[int, int]], is_spoken: bool) -> Retry:
        text, record, parts = self._blanked, self.attempts.trial(self.attempts.marks), []
        closing = re.search(r"\)[.!?]?\Z", text) if "(" in text[slice(*breaks[-1])] else None
        position = 0
        for start, end in [*breaks, (closing.start() if closing else len(text), len(text))]:
            clause, kept = section(self.source, self.kept, position, start)
            if LETTER.search(text, position, start):
                one = yield from (self._spoken if is_spoken else self._attempt)(clause, kept)
                if one is None:
                    return None
                record.adopt(one.record)
                parts.append(_ending_like(clause.text, one.result))
            else:
                parts.append(carried(clause, kept))
            gap = self.source.part(start, end)
            parts.append(gap.replaced(_punctuated(gap.text, self._languages[1])))
            position = end
        return Contender(join(parts), record)


class Remedy(NamedTuple):
    """A kind of second attempt, and the faults for which it is tried."""

    codes: frozenset[str]
    retries: Callable[[Mender, Contender], Iterator[Retry]]


# Cheapest first.
REMEDIES = (
    Remedy(frozenset({"invented", "untranslated", "wrong_language"}), Mender.as_speech),
    Remedy(frozenset({"quantity_changed"}), Mender.with_plain_quantities),
    Remedy(frozenset({"term_not_used"}), Mender.with_terms),
    # The others of an invented translation are invented too.
    Remedy(MENDABLE - {"invented"}, Mender.other_hypotheses),
    Remedy(MENDABLE - {"term_not_used"}, Mender.by_clauses),
)


def _is_sound(other: Contender, first: Contender) -> bool:
    """Whether a second attempt is worth checking. Among many, a poor one would pass by chance."""
    # Some models score nearly everything as doubtful.
    is_doubtful = (other.record.score or 0) < min(DOUBTFUL_SCORE, first.record.score or 0)
    return not is_doubtful and other.record.warnings <= first.record.warnings


def _edits(evidence: Evidence) -> list[Replacement]:
    """Returns what can be put right without the model: a unit, a sign, a closing mark."""
    comparison = compare(evidence.source, evidence.translation, evidence.languages)
    edits = list(comparison.corrections()) if comparison else []
    if partner := missing_partner(evidence.source, evidence.translation):
        edits.append((partner[0], *partner))
    return edits


def _ending_like(source: str, result: Traced) -> Traced:
    """Takes off a full stop that the source does not have."""
    return result if source[-1] in STOPS else result.without_full_stop()


def _punctuated(gap: str, language: str) -> str:
    """Returns what stands between two clauses, in the marks of the target's script."""
    pairs = [(", ", "，"), ("; ", "；"), (": ", "：")]
    return dict(pair[::-1] if uses_spaces(language) else pair for pair in pairs).get(gap, gap)


def _judge(evidence: Evidence, record: Attempts) -> Calls[set[str]]:
    """Gathers any further evidence that is called for, and returns the failed checks' codes."""
    if checks.may_be_foreign(evidence):
        detected = record.detector.check(evidence.translation, *evidence.languages)
        evidence = evidence._replace(detected=detected)
    if checks.may_be_invented(evidence):
        blind = yield from _score(record.direction, NO_SOURCE, evidence.translation)
        evidence = evidence._replace(gain=None if blind is None else evidence.score - blind)
    if checks.may_lack_clause(evidence) and not checks.is_invented(evidence):
        is_idle = yield from _has_idle_clause(record.direction, evidence)
        evidence = evidence._replace(has_idle_clause=is_idle)
    return checks.find_faults(evidence)


def _has_idle_clause(direction: Direction, evidence: Evidence) -> Calls[bool]:
    """Whether the translation is as likely if the source lacks one of its clauses."""
    whole = yield from _score(direction, evidence.source, evidence.translation)
    for rest in _without_each_clause(evidence.source):
        without = yield from _score(direction, rest, evidence.translation)
        if whole is not None and without is not None and without >= whole:
            return True
    return False


def _likeliest(direction: Direction, source: str, translations: Sequence[str]) -> Calls[int]:
    """Returns the index of the translation that the model finds likeliest."""
    sums = [*map(sum, (yield from _log_probabilities(direction, source, translations)))]
    return sums.index(max(sums)) if sums else 0


def _score(direction: Direction, source: str, translation: str) -> Calls[float | None]:
    """Returns the mean log-probability of the tokens that the model can write."""
    found = yield from _log_probabilities(direction, source, [translation])
    values = [value for own in found for value in own if math.isfinite(value)]
    return fmean(values) if values else None


def _log_probabilities(
    direction: Direction, source: str, translations: Sequence[str]
) -> Calls[Sequence[Sequence[float]]]:
    """Scores each translation's tokens in one pass; returns none if a text is too long."""
    ids, end = direction.encode(_readable(source)), direction.model.checkpoint.rules.end
    targets = [[*direction.tokenizer.encode_target(_readable(one)), end] for one in translations]
    if max(len(ids), len(direction.task.opening) + max(map(len, targets))) > direction.max_length:
        return []
    answer = yield ModelCall(direction, direction.query(ids)._replace(targets=targets))
    return answer.outcome.scores


def _readable(text: str) -> str:
    """Returns a text as the model would have had it: in sentence case, and with stand-ins."""
    return _BLANKS.sub(NAMES[0], text.capitalize() if text.isupper() else text)


def _without_each_clause(source: str) -> Iterator[str]:
    """Yields the source without each of its longest clauses in turn."""
    starts = [0, *(found.end() for found in CLAUSE_BREAK.finditer(source))]
    spans = list(zip(starts, [*starts[1:], len(source.rstrip(".!?"))], strict=True))
    spans.sort(key=lambda span: span[0] - span[1])
    for start, end in spans[:MOST_LEFT_OUT]:
        if count_letters(source[start:end]) >= SHORTEST_CLAUSE:
            rest = source[:start].rstrip(",;: ") if start == starts[-1] else source[:start]
            rest += source[end:]
            yield rest[:1].upper() + rest[1:]

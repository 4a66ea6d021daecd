"""Translates one sentence so that what must not change comes back, whatever the model does."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from dragoman.service.languages.tags import language_of
from dragoman.service.pipeline.alignment import StandIn
from dragoman.service.pipeline.attempts import Attempts, Calls, Rendering
from dragoman.service.pipeline.enclosed import put_back, take_out, translate_enclosed
from dragoman.service.pipeline.mending import Mender
from dragoman.service.registry.served import CHARACTERS_PER_TOKEN, Direction
from dragoman.service.text.glossary import Glossary
from dragoman.service.text.marks import TagPair, find_tag_pairs
from dragoman.service.text.plurals import Count, is_plural, source_branches, target_branches
from dragoman.service.text.protection import (
    Kept,
    blanked,
    carried,
    find_kept,
    find_long_numbers,
    find_stand_ins,
    has_numbers,
    is_ornament,
    restore,
    section,
    set_apart,
    stand_ins,
    substitute,
    with_count,
    with_numbers,
    with_sums,
)
from dragoman.service.text.splitting import Span, cut_run_on, find_sentences, shorten
from dragoman.service.text.syntaxes import Syntaxes, branches, find_patterns
from dragoman.service.text.traced import Traced, join, join_words, trace
from dragoman.service.text.words import LETTER, has_digit

MAX_CHOICE_DEPTH = 8
MAX_PLURAL_DEPTH = 2  # Deeper ones keep the source's forms, as each level multiplies them.
MAX_PAIRS = 100  # In one sentence; more are carried like placeholders.
FRAME_TOKENS = 4  # At most: a first word's mark, the end token and language tags.
STAND_IN_TOKENS = 3

_CORE = re.compile(r"[^\W_](?s:.*[^\W_])?")
_ODD_SPACE = re.compile(r"[^\S ]")


@dataclass(slots=True)
class ProtectingTranslator:
    """Takes a sentence apart, step by step, until a model can be trusted with it.

    The steps are its tags, its lone marks, its protected spans, its length and its letter case.
    `Mender` then checks each model input that is left.
    """

    attempts: Attempts
    glossary: Glossary
    syntaxes: Syntaxes
    counter: Count | None  # If the sentence is part of a plural form.

    def translate(self, source: Traced, is_live: bool = False, choices: str = "") -> Calls[Traced]:
        """Translates a sentence. `choices` has a letter for each ICU choice around it."""
        # A format's own elements need the origins that paired marks would use.
        if not (self.attempts.marks or self.attempts.prefix):
            pairs = find_tag_pairs(source.text, self.syntaxes)
            if 0 < len(pairs) <= MAX_PAIRS and (
                text := (yield from self._around(source, pairs, choices))
            ):
                return source.gives(text)
        translate_part = partial(self._part, choices)
        enclosed = translate_enclosed(source, self.syntaxes, self.attempts, translate_part)
        return (yield from enclosed or self._without_pairs(source, is_live, choices))

    @property
    def _languages(self) -> tuple[str, str]:
        return self.attempts.direction.source, self.attempts.direction.target

    def _recording_in(self, attempts: Attempts) -> "ProtectingTranslator":
        return ProtectingTranslator(attempts, self.glossary, self.syntaxes, self.counter)

    def _part(self, choices: str, attempts: Attempts, part: Traced) -> Calls[Traced]:
        """Translates one part of a sentence that is cut at its quotation marks or brackets."""
        return self._recording_in(attempts)._without_pairs(part, False, choices)

    def _around(self, source: Traced, pairs: list[TagPair], choices: str) -> Calls[str | None]:
        """Translates a sentence without its tags, and puts them back around their words.

        Returns None if they find too few words; they are then carried like placeholders.
        """
        paragraph, attempts = take_out(source.text, pairs), self.attempts
        edges = [edge for one in paragraph.elements for edge in (one.start, one.end)]
        trial = attempts.trial(edges)
        translator = self._recording_in(trial)
        result = yield from translator.translate(trace(paragraph.text), choices=choices)
        if (text := put_back(paragraph, result)) is not None:
            attempts.adopt(trial)
        return text

    def _without_pairs(self, source: Traced, is_live: bool, choices: str) -> Calls[Traced]:
        """Makes the sentence's characters plain, finds its kept spans, and translates it."""
        alphabet = self.attempts.direction.alphabet
        if not unicodedata.is_normalized("NFC", source.text):
            source = source.composed(but=list(find_patterns(source.text, self.syntaxes)))
        is_plain = source.text.isascii() and "\\" not in source.text
        if not is_plain and (silent := alphabet.silent_places(source.text)):
            protected = list(find_patterns(source.text, self.syntaxes))
            source = source.without(
                [i for i in silent if not any(a <= i < b for a, b in protected)]
            )
        folded = _ODD_SPACE.sub(" ", source.text)
        if not folded.isascii():
            folded = folded.translate(alphabet.folding)
        in_plural = "p" in choices
        kept = find_kept(
            source.text, folded, alphabet.unreadable, self.glossary, in_plural, self.syntaxes
        )
        kept = with_sums(folded, kept, self._languages)
        if self.counter:
            kept = with_count(kept, self.counter)
        # A prefix is not for a choice's messages.
        prefix, self.attempts.prefix = self.attempts.prefix, ""
        for index, item in enumerate(kept):
            if len(choices) < MAX_CHOICE_DEPTH and branches(item.text):
                kept[index] = item._replace(text=(yield from self._choice(source, item, choices)))
        self.attempts.prefix = prefix
        return (yield from self._divide(source.replaced(folded), kept, is_live))

    def _choice(self, source: Traced, item: Kept, choices: str) -> Calls[str]:
        """Translates the messages inside an ICU plural or select."""
        direction = self.attempts.direction
        source_language = language_of(direction.source)
        choices += "p" if is_plural(item.text) else "s"
        if choices.count("p") <= MAX_PLURAL_DEPTH:
            wanted, ending = target_branches(item.text, source_language, direction.target)
        else:
            wanted, ending = source_branches(item.text)
        whole, parts = source.part(item.start, item.end), []
        for before, first, last, counter in wanted:
            translator = replace(self, counter=counter or self.counter)
            parts.append(before)
            position = first
            for found in find_sentences(item.text[first:last], source_language):
                for start, end in found:
                    sentence = whole.part(first + start, first + end)
                    inner = yield from translator.translate(sentence, choices=choices)
                    parts += [item.text[position : first + start], inner.text]
                    position = first + end
            parts.append(item.text[position:last])
        return "".join([*parts, ending])

    def _divide(self, source: Traced, kept: list[Kept], is_live: bool) -> Calls[Traced]:
        """Takes off ornaments, and cuts what is too long, never inside a kept span."""
        text, direction = source.text, self.attempts.direction
        hidden = blanked(text, kept, "0")
        if not LETTER.search(hidden):
            return carried(source, kept)

        start, end = 0, len(text)
        if kept and kept[0].start == 0 and is_ornament(kept[0]) and not self.attempts.prefix:
            start = len(text) - len(text[kept[0].end :].lstrip())
        if kept and kept[-1].end == end and is_ornament(kept[-1]):
            end = len(text[: kept[-1].start].rstrip())
        pieces = cut_run_on(hidden[start:end], direction.source)
        is_run_on, fits = len(pieces) > 1, partial(_fits, direction, hidden, kept)
        if not is_run_on and end - start == len(text) and fits((start, end)):
            return (yield from self._in_case(source, kept, hidden, is_live))
        spans = [part for a, b in pieces for part in shorten(hidden, (start + a, start + b), fits)]
        if len(spans) > 1:
            self.attempts.warnings.add("sentence_split")

        parts, position = [], 0
        for start, end in spans:
            # A cut that fell inside a kept span moves to its end.
            start = max(start, position)
            end = max([end, *(item.end for item in kept if item.start < end)])
            if start >= end:
                continue
            parts.append(carried(*section(source, kept, position, start)))
            part, inside = section(source, kept, start, end)
            translate = self._as_sentence if is_run_on else self._in_case
            parts.append((yield from translate(part, inside, hidden[start:end])))
            position = end
        parts.append(carried(*section(source, kept, position, len(text))))
        return join_words(parts, direction.target)

    def _as_sentence(self, source: Traced, kept: list[Kept], hidden: str) -> Calls[Traced]:
        """Translates a piece of a run-on with a capital and a full stop, which helps a model."""
        first = source.part(0, 1)
        has_stop = source.text[-1] in ".!?"
        stop = Traced("", []) if has_stop else source.part(-1).replaced(".")
        whole = join([first.replaced(first.text.upper()[0]), source.part(1), stop])
        result = yield from self._in_case(whole, kept, hidden)
        return result if has_stop else result.without_full_stop()

    def _in_case(
        self, source: Traced, kept: list[Kept], hidden: str, is_live: bool = False
    ) -> Calls[Traced]:
        """Translates and checks one model input. Capitals are translated in sentence case."""
        if not LETTER.search(hidden):
            return carried(source, kept)
        if shouting := _is_shouted(hidden):
            lowered = "".join(character.lower()[0] for character in source.text)
            source = source.replaced(LETTER.sub(lambda m: m[0].upper()[0], lowered, count=1))
            # A prefix sets the tone.
            shouting = self.attempts.prefix == self.attempts.prefix.upper()
        mender = Mender(self.attempts, partial(self._once, shouting), source, kept)
        return (yield from mender.run(self.glossary, is_live and not shouting))

    def _once(
        self, shouting: bool, record: Attempts, source: Traced, kept: list[Kept], is_live: bool
    ) -> Calls[Traced]:
        """Translates one model input so that its kept spans come back, and checks nothing else."""
        translator, all_kept, numbers = self._recording_in(record), kept, []
        # A long number is left to the model, which knows the target's separators, unless it errs.
        if has_digit(source.text):
            all_kept = with_numbers(source.text, kept, self._languages)
            free = {item.start for item in all_kept} - {item.start for item in kept}
            numbers = [source.text[a:b] for a, b in find_long_numbers(source.text) if a in free]
        rendering = yield from translator._whole(source, kept, shouting, is_live and not numbers)
        if numbers and not (rendering and has_numbers(rendering.result.text, numbers)):
            kept = all_kept
            rendering = yield from translator._whole(source, kept, shouting, is_live=False)
        if rendering is None:
            return (yield from translator._in_pieces(source, kept, shouting))
        result = record.accept(rendering)
        return result if result.text else source.upper() if shouting else source

    def _whole(
        self, source: Traced, kept: list[Kept], shouting: bool, is_live: bool
    ) -> Calls[Rendering | None]:
        """Translates an input with stand-ins; None if the model loses them, however written."""
        if not kept:
            prefix = self.attempts.prefix
            rendering = yield from self.attempts.attempt(source, is_live and not shouting, prefix)
            return rendering._replace(result=rendering.result.upper()) if shouting else rendering
        unreadable = self.attempts.direction.alphabet.unreadable
        for words in stand_ins(source.text, kept, unreadable, self.counter):
            masked = substitute(source, kept, set_apart(source.text, kept, words))
            by_text = {item.text: word for item, word in zip(kept, words, strict=True)}
            for start in self._starts(kept, words):
                rendering = yield from self.attempts.attempt(masked, False, start, by_text)
                result = rendering.result.upper() if shouting else rendering.result
                if (restored := restore(result, source, kept, words)) is not None:
                    if not self._shows_count(kept, words):
                        rendering.warnings.add("plural_uncertain")
                    aligned = rendering.aligned and rendering.aligned.with_stand_ins(
                        _stand_ins_read(source.text, kept, words),
                        _stand_ins_written(rendering.result.text, kept, words),
                    )
                    return rendering._replace(result=restored, aligned=aligned)
        return None

    def _starts(self, kept: list[Kept], words: list[str]) -> list[str]:
        """Returns what the translation must begin with, for each attempt with these stand-ins."""
        prefix = self.attempts.prefix
        for item, word in zip(kept, words, strict=True) if prefix else ():
            prefix = prefix.replace(item.text, word, 1)
        # A model may spell a number out, as in "one month", unless it has already written it.
        begins_with_count = kept[0].kind == "count" and kept[0].start == 0
        if begins_with_count and self._shows_count(kept, words) and not prefix:
            return ["", words[0]]
        return [prefix]

    def _shows_count(self, kept: list[Kept], words: list[str]) -> bool:
        """Whether a plural form's count has a number of that form's category."""
        shown = {word for item, word in zip(kept, words, strict=True) if item.kind == "count"}
        return self.counter is None or shown.issubset(self.counter.numbers)

    def _in_pieces(self, source: Traced, kept: list[Kept], shouting: bool) -> Calls[Traced]:
        """Translates around the kept spans. This last resort cannot lose one."""
        self.attempts.warnings.add("translated_around")
        parts = []
        edges = [0, *(edge for item in kept for edge in (item.start, item.end)), len(source.text)]
        for index, (start, end) in enumerate(pairwise(edges)):
            part = source.part(start, end)
            core = _CORE.search(part.text)
            if index % 2:
                parts.append(part.replaced(kept[index // 2].text))
            elif core and LETTER.search(core[0]):
                result = yield from self._plain(part.part(*core.span()))
                result = result.without_full_stop()  # The source's own punctuation follows.
                parts += [part.part(0, core.start()), result.upper() if shouting else result]
                parts.append(part.part(core.end()))
            else:
                parts.append(part)
        return join_words(parts, self.attempts.direction.target)

    def _plain(self, source: Traced) -> Calls[Traced]:
        """Translates words that have no kept span. If nothing comes back, they stay."""
        rendering = yield from self.attempts.attempt(source, False, self.attempts.prefix)
        result = self.attempts.accept(rendering)
        return result if result.text else source


def _fits(direction: Direction, hidden: str, kept: list[Kept], span: Span) -> bool:
    """Whether a part of a sentence is short enough for the model, with its stand-ins."""
    # Half the model's length leaves room for a translation longer than its source.
    limit = direction.max_length // 2
    start, end = span
    if end - start < limit // 4:
        return True
    text, inside = hidden[start:end], [item for item in kept if start <= item.start < end]
    room = limit - STAND_IN_TOKENS * len(inside)
    # A token has at least a byte, so most sentences need no counting.
    if len(text) < limit and len(f"{direction.prefix}{text}".encode()) + FRAME_TOKENS <= room:
        return True
    if len(text) - sum(item.end - item.start for item in inside) > limit * CHARACTERS_PER_TOKEN:
        return False
    return len(direction.encode(re.sub("0{8,}", "00000000", text) if inside else text)) <= room


def _is_shouted(text: str) -> bool:
    """Whether a text is in capitals. A lone short word may be an acronym."""
    if not text.isupper():
        return False
    words = re.findall(r"[^\W\d_]{2,}", text)
    return len(words) > 1 or any(len(word) > 5 for word in words)


def _stand_ins_read(source: str, kept: list[Kept], words: list[str]) -> list[StandIn]:
    """Returns the stand-ins' places in the text that the model was given."""
    found, growth = [], 0  # By how much the earlier stand-ins have lengthened the source.
    for item, word, spaced in zip(kept, words, set_apart(source, kept, words), strict=True):
        start = item.start + growth + spaced.index(word)
        found.append(StandIn(start, start + len(word), source[item.start : item.end]))
        growth += len(spaced) - (item.end - item.start)
    return found


def _stand_ins_written(translation: str, kept: list[Kept], words: list[str]) -> list[StandIn]:
    """Returns the stand-ins' places in the text that the model wrote."""
    places = find_stand_ins(translation, kept, words) or []
    return [StandIn(start, end, item.text) for start, end, item in places]

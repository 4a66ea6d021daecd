"""Stored glossaries: what may be stored as one, and which of them a request uses."""

import asyncio
import re
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from dragoman.service.errors import TranslationError, quoted
from dragoman.service.languages.tags import code_of, language_of, named_language, regional_code
from dragoman.service.schema.requests import Options, listed
from dragoman.service.store.records import (
    Dictionary,
    DictionaryInfo,
    GlossaryInfo,
    check_term_count,
)
from dragoman.service.store.store import Store
from dragoman.service.text.glossary import TermIndex

MAX_CACHED_TERMS = 300_000  # About 150 MB.
MAX_CACHED = 256  # No process hears of a deletion, so deleted ones leave only by these limits.
MOST_PAIRS_LISTED = 5


class Chosen(NamedTuple):
    glossary: str
    dictionary: DictionaryInfo


class StoredGlossaries:
    """Compiles each once, and keeps it while it is in use."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._compiled: OrderedDict[Chosen, asyncio.Task[TermIndex]] = OrderedDict()

    async def choose(self, options: Options, tenant: str) -> tuple[Options, list[Chosen]]:
        """Finds the request's glossaries. Options without a source get the first one's.

        The database is asked each time, since another replica may have changed or deleted one.
        """
        if not (ids := listed(options.glossary_id or [])):
            return options, []
        infos = await self._store.read(lambda db: [db.glossaries.find(tenant, one) for one in ids])
        if not (source := named_language(options.source)):
            source = _only_source(infos[0], options.target)
            options = options.model_copy(update={"source": source})
        return options, [
            Chosen(one.id, dictionary_for(one, source, options.target)) for one in infos
        ]

    async def compile(self, chosen: Chosen, is_pivoted: bool) -> TermIndex:
        if chosen not in self._compiled:
            task = self._compiled[chosen] = asyncio.create_task(self._compile(chosen))
            task.add_done_callback(partial(self._forget_if_failed, chosen))
        self._compiled.move_to_end(chosen)
        task = self._compiled[chosen]
        while self._is_overfull():
            self._compiled.popitem(last=False)
        index = await asyncio.shield(task)  # Other requests may wait for it too.
        if is_pivoted:
            await asyncio.to_thread(lambda: index.onward)
        return index

    def _is_overfull(self) -> bool:
        terms = sum(one.dictionary.term_count for one in self._compiled)
        return len(self._compiled) > MAX_CACHED or terms > MAX_CACHED_TERMS

    async def _compile(self, chosen: Chosen) -> TermIndex:
        glossary, (source, target, _, _) = chosen
        terms = await self._store.read(lambda db: db.glossaries.terms(glossary, source, target))
        return await asyncio.to_thread(TermIndex, terms)

    def _forget_if_failed(self, chosen: Chosen, task: asyncio.Task[TermIndex]) -> None:
        if task.cancelled() or task.exception():
            self._compiled.pop(chosen, None)


def dictionary_for(glossary: GlossaryInfo, source: str, target: str) -> DictionaryInfo:
    """Returns the dictionary that fits the pair most closely. One for `pt` serves `pt-BR` too."""
    for level in (regional_code, code_of, language_of):
        for one in glossary.dictionaries:
            if level(one.target) == level(target) and language_of(one.source) == language_of(
                source
            ):
                return one
    raise _unfit(glossary, f"not {regional_code(source)} to {regional_code(target)}")


def _only_source(glossary: GlossaryInfo, target: str) -> str:
    language = language_of(target)
    sources = {one.source for one in glossary.dictionaries if language_of(one.target) == language}
    if len(sources) != 1:
        raise _unfit(glossary, "so give source" if sources else f"and none to {language}")
    return sources.pop()


def _unfit(glossary: GlossaryInfo, why: str) -> TranslationError:
    pairs = [f"{one.source} to {one.target}" for one in glossary.dictionaries]
    if len(pairs) > MOST_PAIRS_LISTED:
        pairs[MOST_PAIRS_LISTED:] = ["others"]
    message = f"The glossary has terms for {', '.join(pairs) or 'no pair'}, {why}."
    return TranslationError("invalid_request", message)


LONGEST_NAME = LONGEST_TERM = 1024
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def checked_name(name: str, kind: str = "glossary") -> str:
    """Returns the name of a glossary, or of another `kind` of thing, or refuses it."""
    if not name.strip() or len(name) > LONGEST_NAME or _CONTROL.search(name):
        raise _wrong(f"A {kind}'s name is one line of up to {LONGEST_NAME} characters.")
    return name


def checked_pair(source: str, target: str, kind: str = "glossary") -> tuple[str, str]:
    """Returns the regional codes of two named and different languages, or refuses them."""
    if not (named_language(source) and named_language(target)):
        raise _wrong(f"A {kind} needs its two languages by name, not auto.")
    if code_of(source) == code_of(target):
        raise _wrong(f"A {kind}'s source and target must be different languages.")
    return regional_code(source), regional_code(target)


def checked_dictionary(source: str, target: str, entries: Iterable[Sequence[str]]) -> Dictionary:
    """Returns a dictionary of entries, each a term and its translation, or refuses them."""
    source, target = checked_pair(source, target)
    terms: dict[str, str] = {}
    for number, entry in enumerate(entries, 1):
        pair = [part.strip() for part in entry]
        if len(pair) != 2 or not all(pair):
            raise _wrong(f"Entry {number} must have a term and its translation, and no more.")
        if any(len(part) > LONGEST_TERM or _CONTROL.search(part) for part in pair):
            message = f"a term is one line of up to {LONGEST_TERM} characters, without tabs"
            raise _wrong(f"Entry {number}: {message}.")
        if terms.setdefault(pair[0], pair[1]) != pair[1]:
            raise _wrong(f"Entry {number}: {quoted(pair[0])} has two translations.")
        check_term_count(len(terms))
    if not terms:
        raise _wrong("A glossary needs at least one entry.")
    return Dictionary(source, target, terms)


def _wrong(message: str) -> TranslationError:
    return TranslationError("invalid_request", message)

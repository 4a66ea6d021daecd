"""A request's stored glossaries. Each is compiled once, and kept while it is in use."""

import asyncio
from collections import OrderedDict
from functools import partial
from typing import NamedTuple

from dragoman.service.errors import TranslationError
from dragoman.service.languages.tags import code_of, language_of, named_language, regional_code
from dragoman.service.schema.requests import Options, listed
from dragoman.service.store.records import DictionaryInfo, GlossaryInfo
from dragoman.service.store.store import Store
from dragoman.service.text.glossary import TermIndex

MAX_CACHED_TERMS = 300_000  # About 150 MB.
MAX_CACHED = 256  # No process hears of a deletion, so deleted ones leave only by these limits.
MOST_PAIRS_LISTED = 5


class Chosen(NamedTuple):
    glossary: str
    dictionary: DictionaryInfo


class StoredGlossaries:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._compiled: OrderedDict[Chosen, asyncio.Task[TermIndex]] = OrderedDict()

    async def choose(self, options: Options, tenant: str) -> tuple[Options, list[Chosen]]:
        """Options without a source get the glossary's. The database is asked each time, since
        another replica may have changed or deleted it.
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
    """One for the very region or script comes first, but one for `pt` also serves `pt-BR`."""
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

"""DeepL's protocol for glossaries. Version 2 knows those of one pair, and version 3 all."""

import asyncio
from typing import TYPE_CHECKING

from fastapi import Response
from pydantic import BaseModel

from dragoman.service.api.call import Call
from dragoman.service.api.fields import FieldsAnywhere, Text
from dragoman.service.api.protocols import deepl
from dragoman.service.api.protocols.deepl_entries import (
    DictionariesFields,
    DictionaryFields,
    PairFields,
    as_tsv,
)
from dragoman.service.api.responses import NOTHING, as_json
from dragoman.service.api.terms import checked_name
from dragoman.service.errors import TranslationError
from dragoman.service.languages.tags import language_of, regional_code
from dragoman.service.pipeline.glossaries import dictionary_for
from dragoman.service.store.records import DictionaryInfo, GlossaryInfo, check_id

if TYPE_CHECKING:
    from dragoman.service.store.database import Transaction

TSV = "text/tab-separated-values"
UNKNOWN = (400, 404)

protocol = deepl.protocol.sibling()


class SingleFields(DictionaryFields):
    name: Text


class MultilingualFields(DictionariesFields):
    name: Text


class ChangeFields(DictionariesFields):
    name: Text = ""


class LanguagePair(BaseModel):
    source_lang: str
    target_lang: str


class LanguagePairs(BaseModel):
    supported_languages: list[LanguagePair]


class DictionarySummary(LanguagePair):
    entry_count: int


class DictionaryEntries(LanguagePair):
    entries: str
    entries_format: str = "tsv"


class Entries(BaseModel):
    dictionaries: list[DictionaryEntries]


class Heading(BaseModel):
    glossary_id: str
    name: str
    creation_time: str


class SingleGlossary(Heading, DictionarySummary):
    ready: bool = True


class MultilingualGlossary(Heading):
    dictionaries: list[DictionarySummary]


class SingleGlossaries(BaseModel):
    glossaries: list[SingleGlossary]


class MultilingualGlossaries(BaseModel):
    glossaries: list[MultilingualGlossary]


def _summary(one: DictionaryInfo) -> DictionarySummary:
    source, target = language_of(one.source), language_of(one.target)
    return DictionarySummary(source_lang=source, target_lang=target, entry_count=one.term_count)


def _heading(info: GlossaryInfo) -> dict[str, str]:
    # The client for Python insists on a fraction of a second.
    time = info.created.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return {"glossary_id": info.id, "name": info.name, "creation_time": time}


def _only_dictionary(info: GlossaryInfo) -> DictionaryInfo:
    if len(info.dictionaries) != 1:
        message = f"This glossary has {len(info.dictionaries)} language pairs; use /v3/glossaries."
        raise TranslationError("invalid_request", message)
    return info.dictionaries[0]


def _single(info: GlossaryInfo) -> SingleGlossary:
    return SingleGlossary.model_validate(_heading(info) | dict(_summary(_only_dictionary(info))))


def _multilingual(info: GlossaryInfo) -> MultilingualGlossary:
    return MultilingualGlossary(**_heading(info), dictionaries=[*map(_summary, info.dictionaries)])


def _id_of(call: Call) -> str:
    """The protocol tells a malformed id from an unknown one."""
    check_id(call.path_id, TranslationError("invalid_request", "A glossary's id is a UUID."))
    return call.path_id


async def _find(call: Call) -> GlossaryInfo:
    return await call.store.read(lambda db: db.glossaries.find(call.tenant, _id_of(call)))


async def _find_pair(call: Call, fields: PairFields) -> DictionaryInfo:
    info = await _find(call)
    source, target = regional_code(fields.source_lang), regional_code(fields.target_lang)
    try:
        return dictionary_for(info, source, target)
    except TranslationError as error:
        raise TranslationError("not_found", str(error)) from None


async def _entries(call: Call, one: DictionaryInfo) -> str:
    return await call.store.read(
        lambda db: as_tsv(db.glossaries.terms(_id_of(call), one.source, one.target))
    )


@protocol.route("/v2/glossary-language-pairs", "GET", access="key", gives=LanguagePairs)
async def glossary_language_pairs(call: Call, _: None) -> Response:
    served = call.pipeline.router.targets
    pairs = {(language_of(one), language_of(other)) for one in served for other in served[one]}
    found = [LanguagePair(source_lang=a, target_lang=b) for a, b in sorted(pairs) if a != b]
    return as_json(LanguagePairs(supported_languages=found))


@protocol.route(
    "/v2/glossaries",
    "POST",
    access="key",
    takes=FieldsAnywhere(SingleFields),
    gives=SingleGlossary,
    status=201,
)
async def create_single(call: Call, fields: SingleFields) -> Response:
    name, own = checked_name(fields.name), await asyncio.to_thread(fields.read)
    info = await call.store.add(lambda db: db.glossaries.add(call.tenant, name, [own]))
    return as_json(_single(info), 201)


@protocol.route("/v2/glossaries", "GET", access="key", gives=SingleGlossaries)
async def list_single(call: Call, _: None) -> Response:
    infos = await call.store.read(lambda db: db.glossaries.all(call.tenant))
    found = [_single(info) for info in infos if len(info.dictionaries) == 1]
    return as_json(SingleGlossaries(glossaries=found))


@protocol.route("/v2/glossaries/{id}", "GET", access="key", gives=SingleGlossary, refusals=UNKNOWN)
async def get_single(call: Call, _: None) -> Response:
    return as_json(_single(await _find(call)))


@protocol.route(
    "/v2/glossaries/{id}/entries",
    "GET",
    access="key",
    gives={TSV: {"type": "string"}},
    refusals=UNKNOWN,
)
async def get_single_entries(call: Call, _: None) -> Response:
    entries = await _entries(call, _only_dictionary(await _find(call)))
    return Response(entries, headers={"X-Content-Type-Options": "nosniff"}, media_type=TSV)


@protocol.route(
    "/v2/glossaries/{id}", "DELETE", access="key", gives=NOTHING, status=204, refusals=UNKNOWN
)
@protocol.route(
    "/v3/glossaries/{id}", "DELETE", access="key", gives=NOTHING, status=204, refusals=UNKNOWN
)
async def delete_glossary(call: Call, _: None) -> Response:
    await call.store.remove(lambda db: db.glossaries.remove(call.tenant, _id_of(call)))
    return Response(status_code=204)


@protocol.route(
    "/v3/glossaries",
    "POST",
    access="key",
    takes=FieldsAnywhere(MultilingualFields),
    gives=MultilingualGlossary,
    status=201,
)
async def create_multilingual(call: Call, fields: MultilingualFields) -> Response:
    name, own = checked_name(fields.name), await asyncio.to_thread(fields.read)
    if not own:
        raise TranslationError("invalid_request", "The field dictionaries is missing or empty.")
    info = await call.store.add(lambda db: db.glossaries.add(call.tenant, name, own))
    return as_json(_multilingual(info), 201)


@protocol.route("/v3/glossaries", "GET", access="key", gives=MultilingualGlossaries)
async def list_multilingual(call: Call, _: None) -> Response:
    infos = await call.store.read(lambda db: db.glossaries.all(call.tenant))
    return as_json(MultilingualGlossaries(glossaries=[*map(_multilingual, infos)]))


@protocol.route(
    "/v3/glossaries/{id}", "GET", access="key", gives=MultilingualGlossary, refusals=UNKNOWN
)
async def get_multilingual(call: Call, _: None) -> Response:
    return as_json(_multilingual(await _find(call)))


@protocol.route(
    "/v3/glossaries/{id}",
    "PATCH",
    access="key",
    takes=FieldsAnywhere(ChangeFields),
    gives=MultilingualGlossary,
)
async def change_multilingual(call: Call, fields: ChangeFields) -> Response:
    """Renames it, or adds entries to its dictionaries."""
    name = checked_name(fields.name) if fields.name else None
    own = await asyncio.to_thread(fields.read)

    def change(db: "Transaction") -> GlossaryInfo:
        if name:
            db.glossaries.rename(call.tenant, _id_of(call), name)
        return db.glossaries.put(call.tenant, _id_of(call), own, merges=True)

    return as_json(_multilingual(await call.store.change(change)))


@protocol.route(
    "/v3/glossaries/{id}/entries",
    "GET",
    access="key",
    takes=FieldsAnywhere(PairFields),
    gives=Entries,
)
async def get_dictionary(call: Call, fields: PairFields) -> Response:
    one = await _find_pair(call, fields)
    source, target = language_of(one.source), language_of(one.target)
    entries = await _entries(call, one)
    found = DictionaryEntries(source_lang=source, target_lang=target, entries=entries)
    return as_json(Entries(dictionaries=[found]))


@protocol.route(
    "/v3/glossaries/{id}/dictionaries",
    "PUT",
    access="key",
    takes=FieldsAnywhere(DictionaryFields),
    gives=DictionarySummary,
)
async def replace_dictionary(call: Call, fields: DictionaryFields) -> Response:
    own = await asyncio.to_thread(fields.read)
    info = await call.store.change(lambda db: db.glossaries.put(call.tenant, _id_of(call), [own]))
    return as_json(_summary(dictionary_for(info, own.source, own.target)))


@protocol.route(
    "/v3/glossaries/{id}/dictionaries",
    "DELETE",
    access="key",
    takes=FieldsAnywhere(PairFields),
    gives=NOTHING,
    status=204,
)
async def delete_dictionary(call: Call, fields: PairFields) -> Response:
    one = await _find_pair(call, fields)
    await call.store.remove(
        lambda db: db.glossaries.remove_pair(call.tenant, _id_of(call), one.source, one.target)
    )
    return Response(status_code=204)

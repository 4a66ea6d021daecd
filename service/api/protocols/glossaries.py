"""Stored glossaries, under /v1."""

import asyncio
from datetime import datetime

from fastapi import Response
from pydantic import BaseModel, ConfigDict, Field, JsonValue

from dragoman.service.api.bodies import Json
from dragoman.service.api.call import Call
from dragoman.service.api.protocols import native
from dragoman.service.api.responses import NOTHING, as_json
from dragoman.service.api.terms import checked_dictionary, checked_name
from dragoman.service.schema.requests import Strict
from dragoman.service.store.records import MAX_STORED_TERMS, GlossaryInfo

protocol = native.protocol.sibling()
EXAMPLE: JsonValue = {"name": "Help", "source": "en", "target": "de", "entries": {"ticket": "Fall"}}


class NewGlossary(Strict):
    model_config = ConfigDict(json_schema_extra={"examples": [EXAMPLE]})

    name: str
    source: str = Field(max_length=64)
    target: str = Field(max_length=64)
    entries: dict[str, str] = Field(description="Source terms and their translations.")


class GlossaryPair(BaseModel):
    source: str
    target: str
    entry_count: int


class Glossary(BaseModel):
    id: str
    name: str
    source: str | None = Field(description="This and the next two are those of the first pair.")
    target: str | None
    entry_count: int
    pairs: list[GlossaryPair] = Field(description="Through DeepL's v3 there can be any number.")
    created: datetime


class WholeGlossary(Glossary):
    entries: dict[str, str] = Field(description="Of the first pair.")


class Glossaries(BaseModel):
    glossaries: list[Glossary]


def _described(info: GlossaryInfo) -> Glossary:
    pairs = [
        GlossaryPair(source=one.source, target=one.target, entry_count=one.term_count)
        for one in info.dictionaries
    ]
    first = pairs[0].model_dump() if pairs else {"source": None, "target": None, "entry_count": 0}
    return Glossary(id=info.id, name=info.name, pairs=pairs, created=info.created, **first)


@protocol.route(
    "/v1/glossaries",
    "POST",
    access="key",
    takes=Json(NewGlossary, max_items=MAX_STORED_TERMS),
    gives=Glossary,
    status=201,
)
async def create_glossary(call: Call, new: NewGlossary) -> Response:
    """A request names it as `glossary_id`. Only this key can see or use it."""
    name = checked_name(new.name)
    own = await asyncio.to_thread(checked_dictionary, new.source, new.target, new.entries.items())
    info = await call.store.add(lambda db: db.glossaries.add(call.tenant, name, [own]))
    return as_json(_described(info), 201)


@protocol.route("/v1/glossaries", "GET", access="key", gives=Glossaries)
async def list_glossaries(call: Call, _: None) -> Response:
    infos = await call.store.read(lambda db: db.glossaries.all(call.tenant))
    return as_json(Glossaries(glossaries=[*map(_described, infos)]))


@protocol.route("/v1/glossaries/{id}", "GET", access="key", gives=WholeGlossary, refusals=(404,))
async def get_glossary(call: Call, _: None) -> Response:
    info = await call.store.read(lambda db: db.glossaries.find(call.tenant, call.path_id))
    entries = {}
    if info.dictionaries:
        source, target, *_others = info.dictionaries[0]
        entries = await call.store.read(lambda db: db.glossaries.terms(info.id, source, target))
    return as_json(WholeGlossary(**dict(_described(info)), entries=entries))


@protocol.route(
    "/v1/glossaries/{id}", "DELETE", access="key", gives=NOTHING, status=204, refusals=(404,)
)
async def delete_glossary(call: Call, _: None) -> Response:
    await call.store.remove(lambda db: db.glossaries.remove(call.tenant, call.path_id))
    return Response(status_code=204)

"""Dragoman's own routes, under /v1: translations, stored glossaries and jobs."""

import asyncio
from datetime import datetime
from functools import partial
from typing import ClassVar, Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, Field, JsonValue

from dragoman.service.api.fields import UploadForm
from dragoman.service.api.protocols.openai import ChatModel, list_chat_models
from dragoman.service.api.responses import (
    GIVES_EVENTS,
    GIVES_FILE,
    EventStream,
    JobFile,
    download_headers,
    find_done_job,
    find_job,
    result_of,
    warnings_header,
)
from dragoman.service.api.route_class import KeyedCall, MeteredCall, ProtocolRoute
from dragoman.service.core import ReadUsage, WhyJobsWait
from dragoman.service.jobs import storing
from dragoman.service.pipeline.glossaries import checked_dictionary, checked_name, dictionary_for
from dragoman.service.pipeline.stream import file_events
from dragoman.service.schema.requests import (
    DetectRequest,
    ScoreRequest,
    Strict,
    TranslateRequest,
    listed,
)
from dragoman.service.schema.results import (
    Detections,
    FileReport,
    Job,
    KeyUsage,
    Language,
    ModelInfo,
    Reply,
    Scores,
)
from dragoman.service.store.records import MAX_STORED_TERMS, GlossaryInfo

UNLESS_DONE = ProtocolRoute.errors.describe({409})

router = APIRouter(route_class=ProtocolRoute, tags=["Dragoman"])


class Models(BaseModel):
    """The server's models."""

    models: list[ModelInfo] = Field(
        description="Every model that the server offers, loaded or not."
    )
    object: Literal["list"] = Field(default="list", description="A constant for OpenAI's clients.")
    data: list[ChatModel] = Field(
        description="The models and pairs that OpenAI's clients can name as their model."
    )


class Languages(BaseModel):
    """The server's languages."""

    languages: list[Language] = Field(
        description="Each language, with the languages that it can be translated into."
    )


@router.post("/v1/translate")
async def translate(call: MeteredCall, fields: TranslateRequest) -> Reply:
    """Translates one text or a list of them."""
    return await call.pipeline.translate(fields, call.tenant)


@router.post("/v1/translate/stream", **GIVES_EVENTS)
async def stream(call: MeteredCall, fields: TranslateRequest) -> Response:
    """Sends `delta` events, then `done` with the whole reply, or `error` with a problem."""
    return EventStream(call.pipeline.stream(fields, call.tenant))


@router.post("/v1/translate/file", **GIVES_FILE)
async def translate_file(call: MeteredCall, fields: UploadForm) -> Response:
    """Answers with the translated file; `X-Translation-Warnings` holds its warnings as JSON."""
    file, options, glossary_file = fields.as_upload()
    reply = await call.pipeline.translate_file(file, options, call.tenant, glossary_file)
    headers = download_headers(file.name) | warnings_header(reply.warnings)
    return Response(reply.content, headers=headers)


@router.post("/v1/translate/file/stream", **GIVES_EVENTS)
async def stream_file(call: MeteredCall, fields: UploadForm) -> Response:
    """Sends `progress` events, then `done` with the file and its record, or `error`."""
    file, options, glossary_file = fields.as_upload()
    translate = partial(call.pipeline.translate_file, file, options, call.tenant, glossary_file)
    return EventStream(file_events(translate))


@router.post("/v1/detect")
async def detect(call: MeteredCall, fields: DetectRequest) -> Detections:
    """Detects the language of each text."""
    found = await call.pipeline.detect_languages(listed(fields.text), tenant=call.tenant)
    return Detections(detections=[ranked[0] for ranked in found])


@router.post("/v1/score")
async def score(call: MeteredCall, fields: ScoreRequest) -> Scores:
    """Returns the log-probability of each given translation, and of each of its tokens."""
    return Scores(scores=await call.pipeline.score(fields, call.tenant))


@router.get("/v1/models")
async def models(call: KeyedCall) -> Models:
    """Lists the models that the server offers."""
    described = await call.pipeline.describe_models()
    return Models(models=described, data=list_chat_models(call.pipeline.router))


@router.get("/v1/languages")
async def languages(call: KeyedCall) -> Languages:
    """Lists the languages, each with those that it can be translated into."""
    return Languages(languages=call.pipeline.router.languages)


@router.get("/v1/usage")
async def usage(call: KeyedCall) -> KeyUsage:
    """Returns the key's usage this month, on all routes and replicas."""
    return await call.pipeline.core.ask(ReadUsage(call.tenant))


EXAMPLE: JsonValue = {"name": "Help", "source": "en", "target": "de", "entries": {"ticket": "Fall"}}


class NewGlossary(Strict):
    """A glossary to store."""

    model_config = ConfigDict(json_schema_extra={"examples": [EXAMPLE]})
    max_items: ClassVar[int] = MAX_STORED_TERMS  # In the JSON, in place of --max-texts.

    name: str = Field(description="A name for the glossary: one line of up to 1,024 characters.")
    source: str = Field(max_length=64, description="The language of the terms.")
    target: str = Field(max_length=64, description="The language of their translations.")
    entries: dict[str, str] = Field(
        description="Source terms and their translations: up to 100,000, of up to 1,024 "
        "characters each."
    )


class ChangedGlossary(Strict):
    """A stored glossary's new name, and new entries for one of its language pairs."""

    model_config = ConfigDict(json_schema_extra={"examples": [EXAMPLE]})
    max_items: ClassVar[int] = MAX_STORED_TERMS

    name: str = Field(description="The glossary's new name.")
    source: str | None = Field(
        default=None,
        max_length=64,
        description="The source language of the pair to change. The default is that of the first "
        "pair.",
    )
    target: str | None = Field(
        default=None,
        max_length=64,
        description="The target language of the pair to change. The default is that of the first "
        "pair.",
    )
    entries: dict[str, str] = Field(
        description="Source terms and their translations. They replace all of that pair's entries."
    )


class GlossaryPair(BaseModel):
    """One language pair of a stored glossary."""

    source: str = Field(description="The language of the terms.")
    target: str = Field(description="The language of their translations.")
    entry_count: int = Field(description="The number of terms.")


class StoredGlossary(BaseModel):
    """A stored glossary, without its entries."""

    id: str = Field(description="The id that a request gives as `glossary_id`.")
    name: str = Field(description="The glossary's name.")
    source: str | None = Field(description="The source language of the first pair.")
    target: str | None = Field(description="The target language of the first pair.")
    entry_count: int = Field(description="The number of terms in the first pair.")
    pairs: list[GlossaryPair] = Field(
        description="All language pairs. A glossary made through DeepL's v3 routes can have any "
        "number."
    )
    created: datetime = Field(description="When the glossary was stored.")


class WholeGlossary(StoredGlossary):
    """A stored glossary with its entries."""

    entries: dict[str, str] = Field(
        description="The terms of the first pair, and their translations."
    )


class GlossaryList(BaseModel):
    """The glossaries of the caller's key."""

    glossaries: list[StoredGlossary] = Field(description="Each glossary, without its entries.")


def _described(info: GlossaryInfo) -> StoredGlossary:
    pairs = [
        GlossaryPair(source=one.source, target=one.target, entry_count=one.term_count)
        for one in info.dictionaries
    ]
    first = pairs[0].model_dump() if pairs else {"source": None, "target": None, "entry_count": 0}
    return StoredGlossary(id=info.id, name=info.name, pairs=pairs, created=info.created, **first)


@router.post("/v1/glossaries", status_code=201)
async def create_glossary(call: KeyedCall, fields: NewGlossary) -> StoredGlossary:
    """Stores a glossary for requests to name as `glossary_id`. Only this key can see or use it."""
    name = checked_name(fields.name)
    own = await asyncio.to_thread(
        checked_dictionary, fields.source, fields.target, fields.entries.items()
    )
    info = await call.store.add(lambda db: db.glossaries.add(call.tenant, name, [own]))
    return _described(info)


@router.get("/v1/glossaries")
async def list_glossaries(call: KeyedCall) -> GlossaryList:
    """Lists the key's glossaries, without their entries."""
    infos = await call.store.read(lambda db: db.glossaries.all(call.tenant))
    return GlossaryList(glossaries=[*map(_described, infos)])


@router.get("/v1/glossaries/{id}")
async def get_glossary(call: KeyedCall, id: str) -> WholeGlossary:
    """Returns a glossary with the entries of its first pair."""
    info = await call.store.read(lambda db: db.glossaries.find(call.tenant, id))
    entries = {}
    if info.dictionaries:
        source, target, *_others = info.dictionaries[0]
        entries = await call.store.read(lambda db: db.glossaries.terms(info.id, source, target))
    return WholeGlossary(**dict(_described(info)), entries=entries)


@router.put("/v1/glossaries/{id}")
async def replace_glossary(call: KeyedCall, id: str, fields: ChangedGlossary) -> StoredGlossary:
    """Replaces a glossary's name, and the entries of one of its pairs. Its id stays."""
    name = checked_name(fields.name)
    info = await call.store.read(lambda db: db.glossaries.find(call.tenant, id))
    first = _described(info)
    source, target = fields.source or first.source or "", fields.target or first.target or ""
    if info.dictionaries:
        source, target, *_others = dictionary_for(info, source, target)
    own = await asyncio.to_thread(checked_dictionary, source, target, fields.entries.items())
    info = await call.store.change(lambda db: db.glossaries.replace(call.tenant, id, name, own))
    return _described(info)


@router.delete("/v1/glossaries/{id}", status_code=204)
async def delete_glossary(call: KeyedCall, id: str) -> None:
    """Deletes a glossary."""
    await call.store.remove(lambda db: db.glossaries.remove(call.tenant, id))


@router.post("/v1/jobs", status_code=202)
async def create_job(call: MeteredCall, fields: UploadForm) -> Job:
    """Queues a file for translation, and answers once the file is stored."""
    return await storing.accept(call.pipeline, fields.as_upload(), call.tenant)


@router.get("/v1/jobs/{id}")
async def get_job(call: KeyedCall, id: str) -> Job:
    """Returns a job's state and progress."""
    job = await find_job(call, id)
    if job.state == "queued" and not job.error:
        job.error = await call.pipeline.core.ask(WhyJobsWait())
    return job


@router.get(
    "/v1/jobs/{id}/result", response_class=Response, responses=GIVES_FILE["responses"] | UNLESS_DONE
)
async def get_result(call: KeyedCall, id: str) -> Response:
    """Returns the translated file."""
    return result_of(await find_done_job(call, id), call.store)


@router.get("/v1/jobs/{id}/report", response_model=FileReport, responses=UNLESS_DONE)
async def get_report(call: KeyedCall, id: str) -> Response:
    """Returns the record and the counts, for keeping the translation up to date."""
    job = await find_done_job(call, id)
    return JobFile(call.store, job.id, storing.REPORT, {"Content-Type": "application/json"})


@router.delete("/v1/jobs/{id}", status_code=204)
async def delete_job(call: KeyedCall, id: str) -> None:
    """Stops the work, and deletes the job with its files."""
    await storing.delete_job(call.store, call.tenant, id)

"""Dragoman's own routes, under /v1."""

from functools import partial

from fastapi import Response
from pydantic import BaseModel

from dragoman.service.api.bodies import Json, UploadForm
from dragoman.service.api.call import Call
from dragoman.service.api.key_places import KeyPlaces
from dragoman.service.api.protocol import Protocol
from dragoman.service.api.responses import (
    EVENTS,
    FILES,
    EventStream,
    as_json,
    download_headers,
    warnings_header,
)
from dragoman.service.pipeline.file_stream import file_events
from dragoman.service.pipeline.request import Upload
from dragoman.service.schema.requests import DetectRequest, ScoreRequest, TranslateRequest, listed
from dragoman.service.schema.results import Detections, KeyUsage, Language, ModelInfo, Reply, Scores
from dragoman.service.tenants.account import Account

protocol = Protocol("Dragoman", KeyPlaces(scheme="Bearer"))


class Models(BaseModel):
    models: list[ModelInfo]


class Languages(BaseModel):
    languages: list[Language]


@protocol.route(
    "/v1/translate", "POST", access="metered", takes=Json(TranslateRequest), gives=Reply
)
async def translate(call: Call, request: TranslateRequest) -> Response:
    """Translates one text or a list of them."""
    return as_json(await call.pipeline.translate(request, call.tenant))


@protocol.route(
    "/v1/translate/stream", "POST", access="metered", takes=Json(TranslateRequest), gives=EVENTS
)
async def stream(call: Call, request: TranslateRequest) -> Response:
    """Sends `delta` events, then `done` with the whole reply, or `error` with a problem."""
    return EventStream(call.pipeline.stream(request, call.tenant))


@protocol.route("/v1/translate/file", "POST", access="metered", takes=UploadForm(), gives=FILES)
async def translate_file(call: Call, upload: Upload) -> Response:
    """Answers with the translated file; `X-Translation-Warnings` holds its warnings as JSON."""
    file, options, glossary_file = upload
    reply = await call.pipeline.translate_file(file, options, call.tenant, glossary_file)
    headers = download_headers(file.name) | warnings_header(reply.warnings)
    return Response(reply.content, headers=headers)


@protocol.route(
    "/v1/translate/file/stream", "POST", access="metered", takes=UploadForm(), gives=EVENTS
)
async def stream_file(call: Call, upload: Upload) -> Response:
    """Sends `progress` events, then `done` with the file and its record, or `error`."""
    file, options, glossary_file = upload
    translate = partial(call.pipeline.translate_file, file, options, call.tenant, glossary_file)
    return EventStream(file_events(translate))


@protocol.route("/v1/detect", "POST", access="metered", takes=Json(DetectRequest), gives=Detections)
async def detect(call: Call, request: DetectRequest) -> Response:
    """Each text's language; `und` for one without words."""
    found = await call.pipeline.detect(listed(request.text), tenant=call.tenant)
    return as_json(Detections(detections=[ranked[0] for ranked in found]))


@protocol.route("/v1/score", "POST", access="metered", takes=Json(ScoreRequest), gives=Scores)
async def score(call: Call, request: ScoreRequest) -> Response:
    """The log-probability of each given translation, and of each of its tokens."""
    return as_json(Scores(scores=await call.pipeline.score(request, call.tenant)))


@protocol.route("/v1/models", "GET", access="key", gives=Models)
async def models(call: Call, _: None) -> Response:
    return as_json(Models(models=await call.pipeline.describe_models()))


@protocol.route("/v1/languages", "GET", access="key", gives=Languages)
async def languages(call: Call, _: None) -> Response:
    return as_json(Languages(languages=call.pipeline.router.languages))


@protocol.route("/v1/usage", "GET", access="key", gives=KeyUsage)
async def usage(call: Call, _: None) -> Response:
    """The key's characters and answered requests this month, on all routes and replicas."""
    return as_json(await call.pipeline.link.wait_for(Account.usage_of, call.tenant))

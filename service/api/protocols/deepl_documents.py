"""DeepL's protocol for documents, which are jobs."""

import hashlib
from contextlib import suppress
from typing import Literal

from fastapi import Response
from pydantic import BaseModel

from dragoman.service.api.call import Call
from dragoman.service.api.fields import Fields, FieldsAnywhere, Text, UploadedFile
from dragoman.service.api.job_files import find_done_job, find_job, result_of
from dragoman.service.api.protocols import deepl
from dragoman.service.api.responses import FILES, as_foreign_json
from dragoman.service.errors import TranslationError, quoted
from dragoman.service.formats.table import SUFFIXES, suffix_of
from dragoman.service.jobs.accepting import accept
from dragoman.service.pipeline.request import Upload
from dragoman.service.schema.requests import build_options
from dragoman.service.schema.results import JobState
from dragoman.service.store.failures import StoreFullError

Status = Literal["queued", "translating", "done", "error"]
STATUSES: dict[JobState, Status] = {
    "queued": "queued",
    "running": "translating",
    "done": "done",
    "failed": "error",
}
# These clients never delete a job, as DeepL does that at the download. This leaves time to retry.
KEPT_AFTER_DOWNLOAD_SECONDS = 600

protocol = deepl.protocol.sibling()


class DocumentFields(deepl.OptionFields):
    file: UploadedFile
    filename: Text = ""
    output_format: Text = ""


class HandleFields(Fields):
    document_key: Text


class DocumentHandle(BaseModel):
    document_id: str
    document_key: str


class DocumentStatus(BaseModel):
    document_id: str
    status: Status
    billed_characters: int | None
    error_message: str | None


def _key_of(job: str) -> str:
    """The protocol wants one. What protects a job is its random id and its owner's API key."""
    return hashlib.sha256(job.encode(errors="replace")).hexdigest().upper()


def _check_key(call: Call, fields: HandleFields) -> None:
    if fields.document_key != _key_of(call.path_id):
        raise TranslationError("not_found", "There is no document of that id and document_key.")


@protocol.route(
    "/v2/document",
    "POST",
    access="metered",
    takes=FieldsAnywhere(DocumentFields),
    gives=DocumentHandle,
)
async def upload_document(call: Call, fields: DocumentFields) -> Response:
    file = fields.file._replace(name=fields.filename[-200:] or fields.file.name)
    wanted = f".{fields.output_format.lower()}"
    if fields.output_format and SUFFIXES.get(wanted) != SUFFIXES.get(suffix_of(file.name)):
        message = f"A file keeps its format, and cannot become {quoted(wanted)}."
        raise TranslationError("unsupported_format", message)
    upload = Upload(file, build_options(**deepl.options_of(fields)))
    job = await accept(call.pipeline, upload, call.tenant)
    return as_foreign_json(DocumentHandle(document_id=job.id, document_key=_key_of(job.id)))


@protocol.route(
    "/v2/document/{id}",
    "GET",
    "POST",
    access="key",
    takes=FieldsAnywhere(HandleFields),
    gives=DocumentStatus,
)
async def document_status(call: Call, fields: HandleFields) -> Response:
    _check_key(call, fields)
    job = await find_job(call)
    status = DocumentStatus(
        document_id=job.id,
        status=STATUSES[job.state],
        billed_characters=job.characters if job.state == "done" else None,
        error_message=job.error.message if job.state == "failed" and job.error else None,
    )
    return as_foreign_json(status, job.warnings)


@protocol.route(
    "/v2/document/{id}/result",
    "GET",
    "POST",
    access="key",
    takes=FieldsAnywhere(HandleFields),
    gives=FILES,
)
async def download_document(call: Call, fields: HandleFields) -> Response:
    _check_key(call, fields)
    job = await find_done_job(call)
    with suppress(StoreFullError):  # Then it is kept until it expires as usual.
        await call.store.change(
            lambda db: db.jobs.expire_within(call.tenant, job.id, KEPT_AFTER_DOWNLOAD_SECONDS)
        )
    return result_of(job, call.store)

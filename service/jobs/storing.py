"""Stores and deletes jobs. Later releases must read the files that a job is packed into."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from dragoman.model.backends.options import MEGABYTE
from dragoman.service.core import AnnounceJob
from dragoman.service.formats.format import File
from dragoman.service.formats.updating import UpdateRules
from dragoman.service.languages.tags import standard_tag
from dragoman.service.pipeline.pipeline import Pipeline
from dragoman.service.pipeline.request import Upload
from dragoman.service.schema.requests import build_options
from dragoman.service.schema.results import FileReply, Job
from dragoman.service.store.failures import StoreFullError
from dragoman.service.store.records import NewJob
from dragoman.service.store.store import Store
from dragoman.service.telemetry.tracing import trace_headers

RESULT, REPORT = "result", "report"


class Unpacked(NamedTuple):
    upload: Upload
    trace: dict[str, str]  # The headers that continue the trace of the request that brought it.


def pack_upload(upload: Upload, trace: Mapping[str, str]) -> dict[str, bytes]:
    file, options, glossary_file = upload
    rules = file.rules._asdict()
    files = {
        "file": file.content,
        "existing": file.existing,
        "record": rules.pop("record"),
        "glossary": glossary_file,
    }
    given = options.model_dump(exclude_defaults=True)
    fields = {"name": file.name, "options": given, "rules": rules, "trace": trace}
    files["request"] = json.dumps(fields).encode()
    return {name: content for name, content in files.items() if content is not None}


def unpack_upload(files: Mapping[str, bytes]) -> Unpacked:
    fields = json.loads(files["request"])
    rules = UpdateRules(files.get("record"), **fields["rules"])
    file = File(fields["name"], files["file"], files.get("existing"), rules)
    upload = Upload(file, build_options(**fields["options"]), files.get("glossary"))
    return Unpacked(upload, fields["trace"])


def pack_reply(reply: FileReply) -> dict[str, bytes]:
    return {RESULT: reply.content, REPORT: reply.model_dump_json(exclude={"content"}).encode()}


async def accept(pipeline: Pipeline, upload: Upload, tenant: str) -> Job:
    """Stores an upload as a job, and returns it once it has been committed."""
    await pipeline.check_job(upload, tenant)
    new = NewJob(
        owner=tenant,
        name=upload.file.name,
        target=standard_tag(upload.options.target),
        models=models_digest(pipeline),
        files=pack_upload(upload, trace_headers()),
    )
    max_bytes = pipeline.settings.max_jobs_mb * MEGABYTE
    job = await pipeline.store.add(lambda db: db.jobs.add(new, max_bytes))
    await pipeline.core.ask(AnnounceJob())
    return job


def models_digest(pipeline: Pipeline) -> str:
    """Returns what a job is marked with, so that it goes to a server with the same models."""
    models = [(model.name, model.offer.identity()) for model in pipeline.router.models]
    return hashlib.sha256(ascii(models).encode()).hexdigest()


async def delete_job(store: Store, owner: str, job: str) -> None:
    """Deletes a job. On a full disk it goes a chunk at a time, as deleting needs room too."""
    try:
        await store.remove(lambda db: db.jobs.remove(owner, job))
    except StoreFullError:
        await store.remove(lambda db: db.jobs.expire_now(owner, job))
        await delete_expired_files(store)


async def delete_expired_files(store: Store) -> None:
    """Deletes as much as there is room for. The runner's upkeep comes back for the rest."""
    with suppress(StoreFullError):
        while await store.remove(lambda db: db.queue.delete_expired_chunk()):
            pass

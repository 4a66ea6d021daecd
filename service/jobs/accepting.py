"""Takes an upload as a job."""

import hashlib

from dragoman.model.backends.options import MEGABYTE
from dragoman.service.jobs.packing import pack_upload
from dragoman.service.languages.tags import standard_tag
from dragoman.service.pipeline.pipeline import Pipeline
from dragoman.service.pipeline.request import Upload
from dragoman.service.schema.results import Job
from dragoman.service.store.records import NewJob
from dragoman.service.telemetry.tracing import trace_headers
from dragoman.service.tenants.account import Account


async def accept(pipeline: Pipeline, upload: Upload, tenant: str) -> Job:
    """Once this returns, the job has been committed."""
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
    pipeline.link.tell(Account.announce_job)
    return job


def models_digest(pipeline: Pipeline) -> str:
    """Returns what a job is marked with, so that it goes to a server with the same models."""
    models = [(model.name, model.offer.identity()) for model in pipeline.router.models]
    return hashlib.sha256(ascii(models).encode()).hexdigest()

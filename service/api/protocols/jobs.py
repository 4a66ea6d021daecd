"""Files that are translated in the background, under /v1."""

from fastapi import Response

from dragoman.service.api.bodies import UploadForm
from dragoman.service.api.call import Call
from dragoman.service.api.job_files import JobFile, find_done_job, find_job, result_of
from dragoman.service.api.protocols import native
from dragoman.service.api.responses import FILES, NOTHING, as_json
from dragoman.service.jobs import deleting
from dragoman.service.jobs.accepting import accept
from dragoman.service.jobs.packing import REPORT
from dragoman.service.pipeline.request import Upload
from dragoman.service.schema.results import FileReport, Job
from dragoman.service.tenants.account import Account

protocol = native.protocol.sibling()
UNLESS_DONE = (400, 404, 409)


@protocol.route("/v1/jobs", "POST", access="metered", takes=UploadForm(), gives=Job, status=202)
async def create_job(call: Call, upload: Upload) -> Response:
    """Takes the form of `/v1/translate/file`, and answers once the file is stored."""
    return as_json(await accept(call.pipeline, upload, call.tenant), 202)


@protocol.route("/v1/jobs/{id}", "GET", access="key", gives=Job, refusals=(404,))
async def get_job(call: Call, _: None) -> Response:
    job = await find_job(call)
    if job.state == "queued" and not job.error:
        job.error = await call.pipeline.link.ask(Account.why_jobs_wait)
    return as_json(job)


@protocol.route("/v1/jobs/{id}/result", "GET", access="key", gives=FILES, refusals=UNLESS_DONE)
async def get_result(call: Call, _: None) -> Response:
    """The translated file."""
    return result_of(await find_done_job(call), call.store)


@protocol.route("/v1/jobs/{id}/report", "GET", access="key", gives=FileReport, refusals=UNLESS_DONE)
async def get_report(call: Call, _: None) -> Response:
    """The record and the counts, for keeping the translation up to date."""
    job = await find_done_job(call)
    return JobFile(call.store, job.id, REPORT, {"Content-Type": "application/json"})


@protocol.route("/v1/jobs/{id}", "DELETE", access="key", gives=NOTHING, status=204, refusals=(404,))
async def delete_job(call: Call, _: None) -> Response:
    """Stops the work, and deletes the job with its files."""
    await deleting.delete_job(call.store, call.tenant, call.path_id)
    return Response(status_code=204)

"""A finished job's files, sent from the store a chunk at a time."""

from collections.abc import Mapping

from fastapi import Response
from starlette.types import Receive, Scope, Send

from dragoman.service.api.call import Call
from dragoman.service.api.responses import download_headers, warnings_header
from dragoman.service.errors import TranslationError
from dragoman.service.formats.table import translated_name
from dragoman.service.jobs.packing import RESULT
from dragoman.service.schema.results import Job
from dragoman.service.store.store import Store


async def find_job(call: Call) -> Job:
    return await call.store.read(lambda db: db.jobs.find(call.tenant, call.path_id))


async def find_done_job(call: Call) -> Job:
    job = await find_job(call)
    if job.state == "failed" and job.error:
        raise TranslationError("invalid_request", f"The job has failed: {job.error.message}")
    if job.state != "done":
        raise TranslationError("not_finished", f"The job is {job.state}; ask once it is done.")
    return job


def result_of(job: Job, store: Store) -> Response:
    headers = download_headers(translated_name(job.name, job.target))
    return JobFile(store, job.id, RESULT, headers | warnings_header(job.warnings))


class JobFile(Response):
    def __init__(self, store: Store, job: str, name: str, headers: Mapping[str, str]) -> None:
        super().__init__(headers=headers)
        self._store, self._job, self._name = store, job, name

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        sizes = await self._store.read(lambda db: db.jobs.chunk_sizes(self._job, self._name))
        # By this a client sees that a download was cut off, as when the job is deleted meanwhile.
        self.headers["Content-Length"] = str(sum(sizes))
        for position in range(len(sizes)):
            body = await self._chunk(position)
            if position == 0:
                start = {"type": "http.response.start", "status": 200, "headers": self.raw_headers}
                await send(start)
            await send({"type": "http.response.body", "body": body, "more_body": True})
        await send({"type": "http.response.body"})

    async def _chunk(self, position: int) -> bytes:
        return await self._store.read(lambda db: db.jobs.chunk(self._job, self._name, position))

"""One attempt at a job that this replica has claimed."""

import asyncio
import logging
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Literal, TypeAlias

from dragoman.service.errors import Code, TranslationError, internal_error
from dragoman.service.jobs.packing import pack_reply, unpack_upload
from dragoman.service.pipeline.pipeline import Pipeline
from dragoman.service.pipeline.request import file_request
from dragoman.service.schema.results import FileReply, JobError, Progress
from dragoman.service.store.failures import StoreFullError
from dragoman.service.store.records import Claim, this_month
from dragoman.service.store.store import Work
from dragoman.service.telemetry.logs import stack_of
from dragoman.service.telemetry.tracing import span
from dragoman.service.tenants.account import Caller
from dragoman.service.tenants.coordinator import Coordinator
from dragoman.service.tenants.keys import name_of_tenant

if TYPE_CHECKING:
    from dragoman.service.store.database import Transaction

log = logging.getLogger(__name__)

Outcome: TypeAlias = Literal["done", "failed", "retried", "cancelled"]
RENEW_SECONDS = 0.5  # Progress is saved with each renewal.
MAX_FAILURES = 5
# A job whose result has found no room pauses this many times as long as it has run.
FULL_PAUSE_FACTOR = 4
OWNER_GONE_PAUSE_SECONDS = 60
# Errors that say nothing about the job, and errors that it may have caused.
PASSING: set[Code] = {"not_ready", "overloaded", "store_unavailable"}
CRASHES: set[Code] = {"internal_error", "out_of_memory"}
KEEPS_FAILING = JobError(
    code="internal_error",
    message=f"The server stopped or failed each of the {MAX_FAILURES} times that it worked on this "
    "file. Try it in smaller parts; the server's log may have the cause.",
)


class Attempt:
    def __init__(self, claim: Claim, pipeline: Pipeline, coordinator: Coordinator) -> None:
        self._claim = claim
        self._pipeline = pipeline
        self._coordinator = coordinator
        self._store = pipeline.store
        self._expiry = pipeline.settings.job_expiry
        self._progress: Progress | None = None
        self._characters = 0
        self._started = time.monotonic()

    async def run(self) -> None:
        claim = self._claim
        if claim.failures >= MAX_FAILURES:
            outcome = await self._fail(KEEPS_FAILING)
        else:
            outcome = await self._translate_and_store()
        self._coordinator.metrics.jobs.labels(outcome).inc()
        # The whole id would let a reader of the log fetch the file.
        details = {"job": claim.job[:8], "key": name_of_tenant(claim.owner), "outcome": outcome}
        log.info("Job %(job)s of %(key)s: %(outcome)s", details, extra=details)

    async def _translate_and_store(self) -> Outcome:
        translating = asyncio.create_task(self._translate())
        try:
            while not (await asyncio.wait([translating], timeout=RENEW_SECONDS))[0]:
                if not await self._renew():
                    return "cancelled"
            return await self._finish(translating.result())
        except TranslationError as error:
            return await self._after_error(error)
        except Exception as error:
            log.error("A job failed.", extra={"stack": stack_of(error)})
            return await self._after_error(internal_error())
        finally:
            translating.cancel()

    async def _translate(self) -> FileReply:
        def note(progress: Progress) -> None:
            self._progress = progress

        # It would run without a quota. Nor may it fail, as the name can come back.
        if (keys := self._coordinator.keys) and keys.has_left(self._claim.owner):
            message = "Its key's name is not in the server's file of keys."
            raise TranslationError("not_ready", message, OWNER_GONE_PAUSE_SECONDS)
        if not (files := await self._store.read(lambda db: db.queue.files(self._claim))):
            raise TranslationError("not_found", "The job has been deleted.")
        upload, trace = unpack_upload(files)
        with span("job", trace):
            request = file_request(upload, Caller(self._claim.owner, is_job=True), note)
            reply = await self._pipeline.run_file(request)
        self._characters = request.characters
        return reply

    async def _renew(self) -> bool:
        """While the database is down nobody else can claim the job, so the work goes on."""
        with suppress(TranslationError):
            return await self._store.change(lambda db: db.queue.renew(self._claim, self._progress))
        return True

    async def _finish(self, reply: FileReply) -> Outcome:
        claim, characters, files = self._claim, self._characters, pack_reply(reply)
        sentences = self._progress.sentences if self._progress else 0
        ledger = self._coordinator.ledger

        def finish(db: "Transaction") -> bool:
            counts = sentences, characters
            is_ours = db.queue.finish(claim, files, reply.warnings, *counts, self._expiry)
            if is_ours and ledger.is_stored:  # In the same transaction, so it counts exactly once.
                db.usage.add_job(this_month(), claim.owner, characters)
            return is_ours

        ledger.hold(claim.owner, characters)  # The quota allows for it until it has been counted.
        try:
            if not await self._commit(finish, waits_for_room=False):
                return "cancelled"
            self._coordinator.count_usage(claim.owner, characters, is_in_store=ledger.is_stored)
            await ledger.sync_briefly()
        finally:
            ledger.release(claim.owner, characters)
        return "done"

    async def _after_error(self, error: TranslationError) -> Outcome:
        claim, has_crashed = self._claim, error.code in CRASHES
        may_pass = error.code in PASSING and time.time() < claim.created + self._expiry
        why, pause = JobError(code=error.code, message=str(error)), error.retry_after
        if isinstance(error, StoreFullError):
            pause = max(pause, round(FULL_PAUSE_FACTOR * (time.monotonic() - self._started)))
        if not (has_crashed or may_pass):
            return await self._fail(why)
        await self._commit(lambda db: db.queue.give_back(claim, pause, has_crashed, why))
        return "retried"

    async def _fail(self, error: JobError) -> Outcome:
        is_ours = await self._commit(lambda db: db.queue.fail(self._claim, error, self._expiry))
        return "failed" if is_ours else "cancelled"

    async def _commit(self, work: Work[bool], waits_for_room: bool = True) -> bool:
        """Makes a change, and waits for a database that is down.

        A result must not wait for room: it would keep smaller jobs, which fit, from their turn.
        """
        while True:
            try:
                return await self._store.change(work)
            except TranslationError as error:
                if isinstance(error, StoreFullError) and not waits_for_room:
                    raise
            await asyncio.sleep(RENEW_SECONDS)

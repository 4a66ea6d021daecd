"""Claims jobs and runs them. A server has one, in its main process."""

import asyncio
import logging
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Literal, TypeAlias

from dragoman.service.core import Core
from dragoman.service.errors import Code, TranslationError, internal_error
from dragoman.service.jobs.storing import (
    delete_expired_files,
    models_digest,
    pack_reply,
    unpack_upload,
)
from dragoman.service.pipeline.pipeline import Pipeline
from dragoman.service.pipeline.request import file_request
from dragoman.service.schema.results import FileReply, JobError, Progress
from dragoman.service.store.failures import HeldElsewhereError, StoreFullError
from dragoman.service.store.records import Claim, this_month
from dragoman.service.store.store import Work
from dragoman.service.telemetry import metrics
from dragoman.service.telemetry.logs import stack_of
from dragoman.service.telemetry.tracing import span
from dragoman.service.tenants.keys import name_of_tenant
from dragoman.service.tenants.limits import Caller

if TYPE_CHECKING:
    from dragoman.service.store.database import Transaction

log = logging.getLogger(__name__)

POLL_SECONDS = 1  # For other replicas' jobs.
JOBS_AT_ONCE, JOBS_OF_ONE_OWNER = 4, 2
# After this many failures a job runs alone, so that it takes no other one down with it.
SUSPECT_FAILURES = 2
GIVE_BACK_SECONDS = 2
# For so long after its start, a server waits to take the default database and its jobs from the one
# that it replaces. Later only a need of its own takes it, lest it slip in while the other restarts.
TAKE_OVER_SECONDS = 600

JobOutcome: TypeAlias = Literal["done", "failed", "retried", "cancelled"]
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


class JobRunner:
    def __init__(self, pipeline: Pipeline, core: Core) -> None:
        self._pipeline = pipeline
        self._core = core
        self._store = pipeline.store
        self._started = time.monotonic()
        self._running: dict[asyncio.Task[None], Claim] = {}

    async def run(self) -> None:
        """Runs jobs until it is cancelled, and then gives them back for another server."""
        jobs_changed = self._core.jobs_changed
        try:
            while True:
                jobs_changed.clear()
                try:
                    await self._take_turn(models_digest(self._pipeline))  # SIGHUP changes it.
                except TranslationError:
                    pass  # The store has logged why it is down.
                except Exception as error:
                    log.error("Jobs could not be claimed.", extra={"stack": stack_of(error)})
                with suppress(TimeoutError):
                    async with asyncio.timeout(POLL_SECONDS):
                        await jobs_changed.wait()
        finally:
            await self._give_back()

    async def _take_turn(self, models: str) -> None:
        store = self._store
        is_held_elsewhere = isinstance(store.health.fault, HeldElsewhereError)
        may_take_over = time.monotonic() < self._started + TAKE_OVER_SECONDS
        if not store.exists or (is_held_elsewhere and not may_take_over):
            return
        if await store.read(lambda db: db.queue.needs_upkeep(models)):
            try:
                await store.change(lambda db: db.queue.keep_up(models))
            except StoreFullError:
                await delete_expired_files(store)
        while self._has_room() and await self._claim_next(models):
            pass
        if store.health.awaits_write:  # So that an idle server also learns that it has recovered.
            await store.change(lambda db: db.usage.try_writing())

    def _has_room(self) -> bool:
        has_suspect = any(claim.failures >= SUSPECT_FAILURES for claim in self._running.values())
        is_full = has_suspect or len(self._running) >= JOBS_AT_ONCE
        return self._core.engine.is_running and not is_full

    async def _claim_next(self, models: str) -> bool:
        """Tries to claim and start a job. Returns False if there is none to be had."""
        claims = list(self._running.values())
        owners = [claim.owner for claim in claims]
        busy = {owner for owner in owners if owners.count(owner) >= JOBS_OF_ONE_OWNER}
        # After the database has been down, our own claims have lapsed until their next renewal.
        own = [claim.job for claim in claims]
        candidate = await self._store.read(lambda db: db.queue.next(models, busy, own))
        if candidate is None or (candidate.failures >= SUSPECT_FAILURES and self._running):
            return False
        if claim := await self._store.change(lambda db: db.queue.claim(candidate)):
            task = asyncio.create_task(JobAttempt(claim, self._pipeline, self._core).run())
            self._running[task] = claim
            metrics.JOBS_RUNNING.set(self._core.counters, len(self._running))
            task.add_done_callback(self._note_end)
        return True

    def _note_end(self, task: asyncio.Task[None]) -> None:
        del self._running[task]
        metrics.JOBS_RUNNING.set(self._core.counters, len(self._running))
        self._core.jobs_changed.set()

    async def _give_back(self) -> None:
        claims = list(self._running.values())
        for task in self._running:
            task.cancel()

        def give_back(db: "Transaction") -> None:
            for claim in claims:
                db.queue.give_back(claim)

        if claims:
            with suppress(TranslationError, TimeoutError):  # Then the claims lapse by themselves.
                await asyncio.wait_for(self._store.change(give_back), GIVE_BACK_SECONDS)


class JobAttempt:
    """One attempt at a job that this replica has claimed."""

    def __init__(self, claim: Claim, pipeline: Pipeline, core: Core) -> None:
        self._claim = claim
        self._pipeline = pipeline
        self._core = core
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
        metrics.JOBS.add(self._core.counters, outcome)
        # The whole id would let a reader of the log fetch the file.
        details = {"job": claim.job[:8], "key": name_of_tenant(claim.owner), "outcome": outcome}
        log.info("Job %(job)s of %(key)s: %(outcome)s", details, extra=details)

    async def _translate_and_store(self) -> JobOutcome:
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
        if (keys := self._core.keys) and keys.has_left(self._claim.owner):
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
        """Renews the claim, and returns whether it holds. Without a database nobody can take it."""
        with suppress(TranslationError):
            return await self._store.change(lambda db: db.queue.renew(self._claim, self._progress))
        return True

    async def _finish(self, reply: FileReply) -> JobOutcome:
        claim, characters, files = self._claim, self._characters, pack_reply(reply)
        sentences = self._progress.sentences if self._progress else 0
        ledger = self._core.ledger

        def finish(db: "Transaction") -> bool:
            counts = sentences, characters
            is_ours = db.queue.finish(claim, files, reply.warnings, *counts, self._expiry)
            if is_ours and ledger.is_stored:  # In the same transaction, so it counts exactly once.
                db.usage.add_job(this_month(), claim.owner, characters)
            return is_ours

        ledger.quotas.hold(claim.owner, characters)  # Until it has been counted.
        try:
            if not await self._commit(finish, waits_for_room=False):
                return "cancelled"
            ledger.quotas.count(claim.owner, characters, is_in_store=ledger.is_stored)
            await ledger.sync_briefly()
        finally:
            ledger.quotas.give_back(claim.owner, characters)
        return "done"

    async def _after_error(self, error: TranslationError) -> JobOutcome:
        claim, has_crashed = self._claim, error.code in CRASHES
        may_pass = error.code in PASSING and time.time() < claim.created + self._expiry
        why, pause = JobError(code=error.code, message=str(error)), error.retry_after
        if isinstance(error, StoreFullError):
            pause = max(pause, round(FULL_PAUSE_FACTOR * (time.monotonic() - self._started)))
        if not (has_crashed or may_pass):
            return await self._fail(why)
        await self._commit(lambda db: db.queue.give_back(claim, pause, has_crashed, why))
        return "retried"

    async def _fail(self, error: JobError) -> JobOutcome:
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

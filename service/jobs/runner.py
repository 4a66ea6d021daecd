"""Claims jobs and runs them. A server has one, in its main process."""

import asyncio
import logging
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from dragoman.service.errors import TranslationError
from dragoman.service.jobs.accepting import models_digest
from dragoman.service.jobs.attempt import Attempt
from dragoman.service.jobs.deleting import delete_expired_files
from dragoman.service.pipeline.pipeline import Pipeline
from dragoman.service.store.failures import HeldElsewhereError, StoreFullError
from dragoman.service.store.records import Claim
from dragoman.service.telemetry.logs import stack_of
from dragoman.service.tenants.coordinator import Coordinator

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


class JobRunner:
    def __init__(self, pipeline: Pipeline, coordinator: Coordinator) -> None:
        self._pipeline = pipeline
        self._coordinator = coordinator
        self._store = pipeline.store
        self._started = time.monotonic()
        self._running: dict[asyncio.Task[None], Claim] = {}
        coordinator.metrics.jobs_running.set_function(self._running.__len__)

    async def run(self) -> None:
        """Cancelling it gives its jobs back, for another replica or the next start."""
        models, jobs_changed = models_digest(self._pipeline), self._coordinator.jobs_changed
        try:
            while True:
                jobs_changed.clear()
                try:
                    await self._take_turn(models)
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
        return self._coordinator.engine.is_running and not is_full

    async def _claim_next(self, models: str) -> bool:
        """False if there is none to be had."""
        claims = list(self._running.values())
        owners = [claim.owner for claim in claims]
        busy = {owner for owner in owners if owners.count(owner) >= JOBS_OF_ONE_OWNER}
        # After the database has been down, our own claims have lapsed until their next renewal.
        own = [claim.job for claim in claims]
        candidate = await self._store.read(lambda db: db.queue.next(models, busy, own))
        if candidate is None or (candidate.failures >= SUSPECT_FAILURES and self._running):
            return False
        if claim := await self._store.change(lambda db: db.queue.claim(candidate)):
            task = asyncio.create_task(Attempt(claim, self._pipeline, self._coordinator).run())
            self._running[task] = claim
            task.add_done_callback(self._note_end)
        return True

    def _note_end(self, task: asyncio.Task[None]) -> None:
        del self._running[task]
        self._coordinator.jobs_changed.set()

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

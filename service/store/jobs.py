"""Stored jobs and their files: as their owners see them, and as a queue for the replicas.

A job's files are what was uploaded until it has finished, and then its result.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json
from sqlalchemy import ColumnElement, Connection, delete, exists, func, insert, select, update

from dragoman.service.errors import TranslationError
from dragoman.service.fairness import has_room
from dragoman.service.schema.results import Job, JobError, Notice, Progress
from dragoman.service.store.records import Claim, NewJob, as_datetime, check_id, new_id
from dragoman.service.store.tables import job_files, jobs

FULL_RETRY_SECONDS = 60
CLAIM_SECONDS = 15
# Servers with different models may share a database. A job goes to one with other models only when
# none with its own has run for this long, as after an upgrade of the models.
MODELS_GONE_SECONDS = 60
_IS_UNFINISHED = jobs.c.state.in_(["queued", "running"])
CHUNK_BYTES = 2**20
SMALLEST_JOB = 2**14  # Each counts as at least this many bytes, which bounds their number too.


class JobStore:
    """Jobs as their owners see them."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def add(self, job: NewJob, max_bytes: int) -> Job:
        """Queues a job, unless its files exceed its owner's share of `max_bytes`."""
        now, size = time.time(), _size_of(job.files)
        sizes = select(jobs.c.owner, func.sum(jobs.c.size)).group_by(jobs.c.owner)
        held = {owner: int(total) for owner, total in self._connection.execute(sizes)}
        if not has_room(held, job.owner, size, max_bytes):
            message = "Jobs fill the room for their files; delete finished ones, or try later."
            raise TranslationError("overloaded", message, FULL_RETRY_SECONDS)
        zeros = ("held_until", "failures", "sentences_done", "sentences", "characters")
        statement = insert(jobs).values(
            id=(job_id := new_id()),
            owner=job.owner,
            state="queued",
            name=job.name.encode(errors="replace"),
            target=job.target,
            size=size,
            created=now,
            models=job.models,
            models_seen=now,
            **dict.fromkeys(zeros, 0),
        )
        self._connection.execute(statement)
        _replace_files(self._connection, job_id, job.files)
        return self.find(job.owner, job_id)

    def find(self, owner: str, job: str) -> Job:
        """Returns the owner's job. One whose claim has lapsed shows as queued."""
        row = self._connection.execute(select(jobs).where(_owned(owner, job))).first()
        if row is None:
            raise _unknown()
        is_abandoned = row.state == "running" and row.held_until < time.time()
        return Job(
            id=row.id,
            state="queued" if is_abandoned else row.state,
            name=row.name.decode(),
            target=row.target,
            sentences_done=0 if is_abandoned else row.sentences_done,
            sentences=row.sentences,
            characters=row.characters,
            warnings=from_json(row.warnings or b"[]"),
            error=from_json(row.error or b"null"),
            created=as_datetime(row.created),
            expires=row.expires and as_datetime(row.expires),
        )

    def chunk_sizes(self, job: str, name: str) -> list[int]:
        """Returns the sizes of a file's chunks. The caller has found the job for its owner."""
        query = select(func.length(job_files.c.content)).where(_of_file(job, name))
        if not (sizes := list(self._connection.scalars(query.order_by(job_files.c.position)))):
            raise _unknown()
        return sizes

    def chunk(self, job: str, name: str, position: int) -> bytes:
        """Returns one chunk of a file. The caller has found the job for its owner."""
        query = select(job_files.c.content).where(_of_file(job, name))
        content: bytes | None = self._connection.scalar(
            query.where(job_files.c.position == position)
        )
        if content is None:
            raise _unknown()
        return content

    def expire_within(self, owner: str, job: str, seconds: float) -> None:
        """Brings a finished job's expiry forward to at most `seconds` from now."""
        latest = time.time() + seconds
        statement = update(jobs).where(_owned(owner, job), jobs.c.expires > latest)
        self._connection.execute(statement.values(expires=latest))

    def expire_now(self, owner: str, job: str) -> None:
        """Ends the job and hides it from its owner, which takes far less room than deleting it."""
        statement = update(jobs).values(state="failed", token=None, expires=0)
        if not self._connection.execute(statement.where(_owned(owner, job))).rowcount:
            raise _unknown()

    def remove(self, owner: str, job: str) -> None:
        if not self._connection.execute(delete(jobs).where(_owned(owner, job))).rowcount:
            raise _unknown()


def _owned(owner: str, job: str) -> ColumnElement[bool]:
    check_id(job, _unknown())
    is_kept = jobs.c.expires.is_(None) | (jobs.c.expires > time.time())
    return (jobs.c.id == job) & (jobs.c.owner == owner) & is_kept


def _of_file(job: str, name: str) -> ColumnElement[bool]:
    return (job_files.c.job == job) & (job_files.c.name == name)


def _unknown() -> TranslationError:
    return TranslationError("not_found", "No job of that id was found; it may have expired.")


class ClaimableJob(NamedTuple):
    """An unfinished job that nobody held when it was read."""

    job: str
    owner: str
    created: float
    failures: int
    token: str | None  # Of a claim that has lapsed.


class JobQueue:
    """Jobs as the replicas that run them see them.

    A replica claims a job and renews the claim while it works. Once a claim has lapsed, any replica
    may make a new one. Every change names its claim, so only the latest one can finish the job: a
    method that returns a bool for a claim returns False if the job has been deleted or claimed
    again.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def next(
        self, models: str, busy_owners: Collection[str], own: Collection[str]
    ) -> ClaimableJob | None:
        """Returns the oldest job of the owner that has the fewest running.

        It passes over the jobs of `busy_owners`, and those that the caller runs, its `own`.
        """
        now, other = time.time(), jobs.alias()
        running = select(func.count()).where(
            other.c.owner == jobs.c.owner, other.c.state == "running", other.c.held_until > now
        )
        query = (
            select(jobs.c.id, jobs.c.owner, jobs.c.created, jobs.c.failures, jobs.c.token)
            .where(_IS_UNFINISHED, jobs.c.held_until < now, jobs.c.owner.not_in(busy_owners))
            .where(jobs.c.id.not_in(own))
            .where((jobs.c.models == models) | (jobs.c.models_seen < now - MODELS_GONE_SECONDS))
            .order_by(running.scalar_subquery(), jobs.c.created)
        )
        if (row := self._connection.execute(query.limit(1)).first()) is None:
            return None
        failures = row.failures + (row.token is not None)
        return ClaimableJob(row.id, row.owner, row.created, failures, row.token)

    def claim(self, candidate: ClaimableJob) -> Claim | None:
        """Claims the job, or returns None if another replica was quicker."""
        job, owner, created, failures, lapsed = candidate
        now, token = time.time(), new_id()
        statement = (
            update(jobs)
            .where(jobs.c.id == job, _IS_UNFINISHED, jobs.c.held_until < now)
            .where(jobs.c.token == lapsed)
            .values(state="running", token=token, held_until=now + CLAIM_SECONDS)
            .values(failures=failures, sentences_done=0)
        )
        is_ours = self._connection.execute(statement).rowcount
        return Claim(job, token, owner, created, failures) if is_ours else None

    def files(self, claim: Claim) -> dict[str, bytes]:
        """Returns the job's uploaded files by name."""
        query = select(job_files).where(job_files.c.job == claim.job).order_by(job_files.c.position)
        chunks = defaultdict(list)
        for row in self._connection.execute(query):
            chunks[row.name].append(row.content)
        return {name: b"".join(own) for name, own in chunks.items()}

    def renew(self, claim: Claim, progress: Progress | None) -> bool:
        """Extends the claim, and saves any progress."""
        counts = progress.model_dump() | {"error": None} if progress else {}
        return self._change(claim, held_until=time.time() + CLAIM_SECONDS, **counts)

    def give_back(
        self, claim: Claim, pause: float = 0, has_failed: bool = False, why: JobError | None = None
    ) -> bool:
        """Queues the job again, to be claimed after `pause` seconds. Its owner sees `why`."""
        return self._change(
            claim,
            state="queued",
            token=None,
            held_until=time.time() + pause,
            failures=claim.failures + has_failed,
            error=to_json(why),
            sentences_done=0,
        )

    def finish(
        self,
        claim: Claim,
        files: Mapping[str, bytes],
        warnings: list[Notice],
        sentences: int,
        characters: int,
        expiry: float,
    ) -> bool:
        """Marks the job as done, and keeps these files in place of its own for `expiry` seconds."""
        counts = {"sentences": sentences, "sentences_done": sentences, "characters": characters}
        notices = {"warnings": to_json(warnings), "error": None}
        return self._end(claim, files, expiry, state="done", **notices, **counts)

    def fail(self, claim: Claim, error: JobError, expiry: float) -> bool:
        """Marks the job as failed, deletes its files, and keeps the error for `expiry` seconds."""
        return self._end(claim, {}, expiry, state="failed", error=to_json(error))

    def needs_upkeep(self, models: str) -> bool:
        """Whether `keep_up` has work. This only reads, so that an idle server writes nothing."""
        condition = _has_expired() | _is_due_for_mark(models)
        return bool(self._connection.scalar(select(exists().where(condition))))

    def keep_up(self, models: str) -> None:
        """Deletes what has expired, and notes that a server with these models runs."""

        def unlocked(condition: ColumnElement[bool]) -> ColumnElement[bool]:
            # Two replicas that waited for each other's rows could deadlock.
            query = select(jobs.c.id).where(condition).with_for_update(skip_locked=True)
            return jobs.c.id.in_(query.correlate(None))

        self._connection.execute(delete(jobs).where(unlocked(_has_expired())))
        marking = update(jobs).where(unlocked(_is_due_for_mark(models)))
        self._connection.execute(marking.values(models_seen=time.time()))

    def delete_expired_chunk(self) -> bool:
        """Deletes one chunk of an expired job's files. False if none is left."""
        key = job_files.primary_key.columns
        query = select(*key).join(jobs).where(_has_expired()).limit(1)
        if chunk := self._connection.execute(query).first():
            self._connection.execute(delete(job_files).filter_by(**chunk._asdict()))
        return chunk is not None

    def _end(self, claim: Claim, files: Mapping[str, bytes], expiry: float, **values: Any) -> bool:
        values |= {"token": None, "size": _size_of(files), "expires": time.time() + expiry}
        if is_ours := self._change(claim, **values):
            _replace_files(self._connection, claim.job, files)
        return is_ours

    def _change(self, claim: Claim, **values: Any) -> bool:
        statement = update(jobs).where(jobs.c.id == claim.job, jobs.c.token == claim.token)
        return bool(self._connection.execute(statement.values(values)).rowcount)


def _has_expired() -> ColumnElement[bool]:
    return jobs.c.expires < time.time()


def _is_due_for_mark(models: str) -> ColumnElement[bool]:
    is_due = jobs.c.models_seen < time.time() - MODELS_GONE_SECONDS / 4
    return _IS_UNFINISHED & (jobs.c.models == models) & is_due


def _size_of(files: Mapping[str, bytes]) -> int:
    return max(SMALLEST_JOB, sum(map(len, files.values())))


def _replace_files(connection: Connection, job: str, files: Mapping[str, bytes]) -> None:
    connection.execute(delete(job_files).where(job_files.c.job == job))
    for name, content in files.items():
        for position, start in enumerate(range(0, max(len(content), 1), CHUNK_BYTES)):
            row = {"job": job, "name": name, "position": position}
            connection.execute(
                insert(job_files), row | {"content": content[start : start + CHUNK_BYTES]}
            )

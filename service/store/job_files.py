"""A job's files: what was uploaded until it has finished, and then its result."""

from collections import defaultdict
from collections.abc import Mapping

from sqlalchemy import Connection, delete, insert, select

from dragoman.service.store.tables import job_files

CHUNK = 2**20
SMALLEST_JOB = 2**14  # Each counts as at least this many bytes, which bounds their number too.


def size_of(files: Mapping[str, bytes]) -> int:
    return max(SMALLEST_JOB, sum(map(len, files.values())))


def replace_files(connection: Connection, job: str, files: Mapping[str, bytes]) -> None:
    connection.execute(delete(job_files).where(job_files.c.job == job))
    for name, content in files.items():
        for position, start in enumerate(range(0, max(len(content), 1), CHUNK)):
            row = {"job": job, "name": name, "position": position}
            connection.execute(insert(job_files), row | {"content": content[start : start + CHUNK]})


def read_files(connection: Connection, job: str) -> dict[str, bytes]:
    query = select(job_files).where(job_files.c.job == job).order_by(job_files.c.position)
    chunks = defaultdict(list)
    for row in connection.execute(query):
        chunks[row.name].append(row.content)
    return {name: b"".join(own) for name, own in chunks.items()}

"""The schema as it is today. A change needs a file in `migrations/versions` and a new VERSION."""

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

VERSION = "3"
VERSION_TABLE = "dragoman_schema"

# Times are seconds since 1970, by the replicas' own clocks. An owner is a tenant.
metadata = MetaData()

glossaries = Table(
    "dragoman_glossaries",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False, index=True),
    Column("name", Text, nullable=False),
    Column("created", Double, nullable=False),
)

dictionaries = Table(
    "dragoman_dictionaries",
    metadata,
    Column("glossary", ForeignKey(glossaries.c.id, ondelete="CASCADE"), primary_key=True),
    Column("source", Text, primary_key=True),
    Column("target", Text, primary_key=True),
    Column("position", Integer, nullable=False),
    Column("revision", Text, nullable=False),
    Column("term_count", Integer, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("terms", LargeBinary, nullable=False),  # A JSON object.
)

memories = Table(
    "dragoman_memories",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False, index=True),
    Column("name", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("target", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("example_count", Integer, nullable=False),  # Of different sources.
    Column("batch_count", Integer, nullable=False),
    Column("size", BigInteger, nullable=False),  # Of all its batches.
)

example_batches = Table(
    "dragoman_example_batches",
    metadata,
    Column("memory", ForeignKey(memories.c.id, ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),  # From 0, without gaps.
    Column("examples", LargeBinary, nullable=False),  # A JSON array of [source, target].
)

jobs = Table(
    "dragoman_jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("state", Text, nullable=False, index=True),
    Column("name", LargeBinary, nullable=False),  # In UTF-8; it may hold what Text cannot.
    Column("target", Text, nullable=False),
    Column("size", BigInteger, nullable=False),  # Its part of --max-jobs-mb.
    Column("created", Double, nullable=False),
    Column("expires", Double, index=True),
    Column("models", Text, nullable=False),
    Column("models_seen", Double, nullable=False),  # When a server with those last ran.
    Column("token", Text),  # Of the claim on it.
    Column("held_until", Double, nullable=False),  # Nobody claims it before then.
    Column("failures", Integer, nullable=False),
    Column("sentences_done", Integer, nullable=False),
    Column("sentences", Integer, nullable=False),
    Column("characters", BigInteger, nullable=False),
    Column("error", LargeBinary),  # JSON, as is the next.
    Column("warnings", LargeBinary),
)

# In chunks, so that neither a statement nor a download holds a whole file.
job_files = Table(
    "dragoman_job_files",
    metadata,
    Column("job", ForeignKey(jobs.c.id, ondelete="CASCADE"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

# Each server process has rows of its own, with its totals. Writing one again therefore does no
# harm, as adding to it would where a commit's answer was lost.
usage = Table(
    "dragoman_usage",
    metadata,
    Column("month", Text, primary_key=True),
    Column("owner", Text, primary_key=True),
    Column("counter", Text, primary_key=True),
    Column("characters", BigInteger, nullable=False),
    Column("requests", BigInteger, nullable=False),
)

# The names that each key has had in a month, by which its usage follows it to a new one.
key_names = Table(
    "dragoman_key_names",
    metadata,
    Column("month", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("owner", Text, primary_key=True),
)

# What each server process holds against an owner's rate limit, for the process that follows it.
rate_windows = Table(
    "dragoman_rate_windows",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("counter", Text, primary_key=True),
    Column("seconds", Double, nullable=False),
    Column("expires", Double, nullable=False),
    Column("requests", LargeBinary, nullable=False),  # JSON: pairs of a time and a count.
)

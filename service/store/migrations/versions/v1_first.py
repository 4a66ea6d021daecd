"""Glossaries, jobs and usage."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, ForeignKey, Integer, LargeBinary, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "dragoman_glossaries",
        Column("id", Text, primary_key=True),
        Column("owner", Text, nullable=False, index=True),
        Column("name", Text, nullable=False),
        Column("created", Double, nullable=False),
    )
    glossary = ForeignKey("dragoman_glossaries.id", ondelete="CASCADE")
    op.create_table(
        "dragoman_dictionaries",
        Column("glossary", Text, glossary, primary_key=True),
        Column("source", Text, primary_key=True),
        Column("target", Text, primary_key=True),
        Column("position", Integer, nullable=False),
        Column("revision", Text, nullable=False),
        Column("term_count", Integer, nullable=False),
        Column("size", BigInteger, nullable=False),
        Column("terms", LargeBinary, nullable=False),
    )
    op.create_table(
        "dragoman_jobs",
        Column("id", Text, primary_key=True),
        Column("owner", Text, nullable=False),
        Column("state", Text, nullable=False, index=True),
        Column("name", LargeBinary, nullable=False),
        Column("target", Text, nullable=False),
        Column("size", BigInteger, nullable=False),
        Column("created", Double, nullable=False),
        Column("expires", Double, index=True),
        Column("models", Text, nullable=False),
        Column("models_seen", Double, nullable=False),
        Column("token", Text),
        Column("held_until", Double, nullable=False),
        Column("failures", Integer, nullable=False),
        Column("sentences_done", Integer, nullable=False),
        Column("sentences", Integer, nullable=False),
        Column("characters", BigInteger, nullable=False),
        Column("error", LargeBinary),
        Column("warnings", LargeBinary),
    )
    op.create_table(
        "dragoman_job_files",
        Column("job", Text, ForeignKey("dragoman_jobs.id", ondelete="CASCADE"), primary_key=True),
        Column("name", Text, primary_key=True),
        Column("position", Integer, primary_key=True),
        Column("content", LargeBinary, nullable=False),
    )
    op.create_table(
        "dragoman_usage",
        Column("month", Text, primary_key=True),
        Column("owner", Text, primary_key=True),
        Column("counter", Text, primary_key=True),
        Column("characters", BigInteger, nullable=False),
        Column("requests", BigInteger, nullable=False),
    )

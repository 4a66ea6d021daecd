"""Translation memories."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, ForeignKey, Integer, LargeBinary, Text

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.create_table(
        "dragoman_memories",
        Column("id", Text, primary_key=True),
        Column("owner", Text, nullable=False, index=True),
        Column("name", Text, nullable=False),
        Column("source", Text, nullable=False),
        Column("target", Text, nullable=False),
        Column("created", Double, nullable=False),
        Column("example_count", Integer, nullable=False),
        Column("batch_count", Integer, nullable=False),
        Column("size", BigInteger, nullable=False),
    )
    op.create_table(
        "dragoman_example_batches",
        Column(
            "memory", Text, ForeignKey("dragoman_memories.id", ondelete="CASCADE"), primary_key=True
        ),
        Column("position", Integer, primary_key=True),
        Column("examples", LargeBinary, nullable=False),
    )

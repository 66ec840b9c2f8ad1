"""Segments for the ledger and the kept rows, and counts of the rows that were not new."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "segment_pages",
        sa.Column("model_id", sa.Integer(), nullable=False),
        sa.Column("segment", sa.String(length=32), nullable=False),
        sa.Column("page", sa.Integer(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("model_id", "segment", "page"),
    )
    op.create_table(
        "segment_uses",
        sa.Column("model_id", sa.Integer(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("segment", sa.String(length=32), nullable=False),
        sa.Column("bytes", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("model_id", "version", "segment"),
    )
    for what in ("changed", "removed", "repeated", "unlabelled"):
        op.add_column(
            "versions",
            sa.Column(f"rows_{what}", sa.BigInteger(), nullable=False, server_default="0"),
        )
    # An unfinished run starts again: its checkpoint, and what it had under version 0, go.
    op.execute("DELETE FROM checkpoints")
    op.execute("DELETE FROM rejects WHERE version = 0")
    op.execute("DELETE FROM seen_ids WHERE version = 0")
    op.drop_column("checkpoints", "position")

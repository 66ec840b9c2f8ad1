"""The schema. A change here needs a migration, and a test holds the two together."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
)
from sqlalchemy.schema import SchemaItem

# The newest migration. Knowing it here spares every command the import of Alembic.
REVISION = "0002"
# The version number that stands for the model's own position, which is the next run's start.
HEAD = 0

metadata = MetaData()


def _model_key() -> Column[int]:
    return Column("model_id", ForeignKey("models.id", ondelete="CASCADE"), primary_key=True)


def _numbered_row(table: str) -> tuple[SchemaItem, ...]:
    """The keys of a table that has many rows for each version."""
    return (
        Column("id", Integer, primary_key=True),
        Column("model_id", ForeignKey("models.id", ondelete="CASCADE"), nullable=False),
        Column("version", Integer, nullable=False),
        Index(f"{table}_by_version", "model_id", "version"),
    )


models = Table(
    "models",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", String(200), nullable=False, unique=True),
    Column("kind", String(40), nullable=False),
    # Every write compares and raises this, so of two racing runs only one can commit.
    Column("revision", Integer, nullable=False),
    Column("newest_version", Integer, nullable=False),
    Column("live_version", Integer),
    Column("position", LargeBinary),
)

versions = Table(
    "versions",
    metadata,
    _model_key(),
    Column("version", Integer, primary_key=True),
    Column("parent", Integer),
    Column("created_at", DateTime, nullable=False),
    Column("source", Text, nullable=False),
    Column("settings", JSON, nullable=False),
    Column("rows_learned", BigInteger, nullable=False),
    Column("rows_rejected", BigInteger, nullable=False),
    Column("rows_total", BigInteger, nullable=False),
    Column("seconds", JSON, nullable=False),
    Column("notes", JSON, nullable=False),
    Column("metrics", JSON, nullable=False),
    Column("held", JSON(none_as_null=True)),
    Column("accepted", Text),
    Column("includes", JSON, nullable=False),
    Column("model", JSON, nullable=False),
    *(
        Column(f"rows_{what}", BigInteger, nullable=False, server_default="0")
        for what in ("changed", "removed", "repeated", "unlabelled")
    ),
)

# Apart from `versions`, so that listing history never reads a large value.
states = Table(
    "states",
    metadata,
    _model_key(),
    Column("version", Integer, primary_key=True),
    Column("format", Integer, nullable=False),
    Column("pinned", Boolean, nullable=False),
    # With its artifacts, which go when it does.
    Column("bytes", BigInteger, nullable=False),
    Column("schema", JSON, nullable=False),
    Column("position", LargeBinary, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

# A batch is the rows that one run brought. It is "learned" by the live version, "held" outside
# it, "mended" in the source while it was held, "skipped" for good, or "undone" by a rollback or
# refit that reads its rows again.
batches = Table(
    "batches",
    metadata,
    _model_key(),
    Column("version", Integer, primary_key=True),
    Column("status", String(20), nullable=False),
    Column("rows", BigInteger, nullable=False),
)

# A segment is a part of a ledger, or some typed rows. It never changes, so versions share it.
segment_pages = Table(
    "segment_pages",
    metadata,
    _model_key(),
    Column("segment", String(32), primary_key=True),
    Column("page", Integer, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

# A segment stays for as long as the position of a kept version, or the model's own, names it.
segment_uses = Table(
    "segment_uses",
    metadata,
    _model_key(),
    Column("version", Integer, primary_key=True),
    Column("segment", String(32), primary_key=True),
    Column("bytes", BigInteger, nullable=False),
)

# Format 1 only: the encoded rows of a batch that was held, or that H2O will need again.
batch_files = Table(
    "batch_files",
    metadata,
    *_numbered_row("batch_files"),
    Column("name", String(60), nullable=False),
    Column("data", LargeBinary, nullable=False),
)

artifacts = Table(
    "artifacts",
    metadata,
    _model_key(),
    Column("version", Integer, primary_key=True),
    Column("key", String(60), primary_key=True),
    Column("markdown", Text, nullable=False),
)

rejects = Table(
    "rejects",
    metadata,
    *_numbered_row("rejects"),
    Column("file", Text, nullable=False),
    Column("line", BigInteger, nullable=False),
    Column("reason", Text, nullable=False),
)

# Format 1 only: sorted 64-bit hashes of the ids that each slice of a run learned.
seen_ids = Table(
    "seen_ids",
    metadata,
    *_numbered_row("seen_ids"),
    Column("hashes", LargeBinary, nullable=False),
)

# What people call a topic or cluster. An id is never used twice, so a name holds in all versions.
names = Table(
    "names",
    metadata,
    _model_key(),
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False),
)

checkpoints = Table(
    "checkpoints",
    metadata,
    _model_key(),
    Column("run", JSON, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

# Where downloading a feed has got to, which may be ahead of learning.
feed_cursors = Table(
    "feed_cursors",
    metadata,
    _model_key(),
    Column("feed", String(64), primary_key=True),
    Column("pages", Integer, nullable=False),
    Column("cursor", LargeBinary, nullable=False),
)

feed_pages = Table(
    "feed_pages",
    metadata,
    _model_key(),
    Column("feed", String(64), primary_key=True),
    Column("page", Integer, primary_key=True),
    Column("created_at", DateTime, nullable=False),
    Column("lines", LargeBinary, nullable=False),
)

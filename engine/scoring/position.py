"""All that a predict pipeline knows of what it has delivered."""

from dataclasses import dataclass, field

from pydantic import TypeAdapter

from ...core.types import Json
from ...storage import Store
from ...storage.pipelines import commit_pipeline
from ...storage.records import Head, StoredPosition
from ..ledger.ledger import BUCKETS
from ..position import Census
from ..rows.segments import Segment, Segments
from .cell_types import CellType


@dataclass(frozen=True)
class Month:
    """The log of one month's deliveries."""

    entries: tuple[Segment, ...] = ()
    # Only the keys in this many of the ledger's buckets are logged: an even sample of a long log.
    buckets: int = BUCKETS
    # By label column, how the scores have proved so far. They outlast the entries.
    figures: dict[str, Json] = field(default_factory=dict)


@dataclass(frozen=True)
class Log:
    # By "2027-01".
    months: dict[str, Month] = field(default_factory=dict)
    # The names that entries refer to by number.
    labels: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    # For a label with two classes, their numbers, the rarer first.
    pairs: dict[str, list[int]] = field(default_factory=dict)
    # The model's segments of kept rows whose labels the entries have.
    read: tuple[str, ...] = ()


@dataclass(frozen=True)
class Position:
    model: str = ""
    # Where to look next, as the source wrote it.
    source: Json = field(default_factory=dict)
    # Of the version and settings that the rows were scored with. Empty while a write is under way,
    # since the output may then hold what the ledger does not.
    stamp: str = ""
    # It is in every form in the ledger. With another, every row has changed.
    salt: int = 0
    ids: tuple[str, ...] | None = None
    ledger: tuple[Segment, ...] = ()
    census: Census = field(default_factory=Census)
    types: dict[str, CellType] = field(default_factory=dict)
    # The output's columns, as an empty Arrow file in Base64.
    schema: str = ""
    receipt: Json = field(default_factory=dict)
    log: Log = field(default_factory=Log)


_POSITION = TypeAdapter(Position)


def read_position(stored: Json) -> Position:
    return _POSITION.validate_python(stored)


def commit(store: Store, head: Head, position: Position, segments: Segments) -> Head:
    logged = (part for month in position.log.months.values() for part in month.entries)
    named = {segment.id: segment.stored_bytes for segment in (*position.ledger, *logged)}
    stored = StoredPosition(
        _POSITION.dump_python(position, mode="json"), named, position.source.get("feeds", {})
    )
    return commit_pipeline(store, head, stored, segments.staged_pages(named))

"""A position: all that a model knows of its rows. It commits with the model."""

from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import TypeAdapter

from ..core.types import Json
from ..storage.records import StoredPosition
from .rows.segments import Segment


@dataclass(frozen=True)
class Identity:
    """The columns by which a model knows a row, as its first run recorded them."""

    key: tuple[str, ...] = ()
    # Whether the key is from --id, and not a table's primary key.
    is_named: bool = False
    # Whether ids are compared as they are written, so that 007 is not 7.
    is_verbatim: bool = False
    # The columns that the model does not use. With no key, they too tell rows apart.
    unused: tuple[str, ...] = ()
    # For each column of the key that holds dates, one of them, to show how they are written.
    dates: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Census:
    """How many rows the ledger counts as learned, and how often they are equal."""

    rows: int = 0
    distinct: int = 0
    # Rows that are there exactly twice.
    doubles: int = 0


class Export(NamedTuple):
    """The rows of a file, in whatever order and format."""

    digest: int
    rows: int
    origin: int


class Edges(NamedTuple):
    """The keys of an export's first and last few rows, and how many rows it has."""

    head: tuple[int, ...]
    tail: tuple[int, ...]
    rows: int


@dataclass(frozen=True)
class KeptIndex:
    """Where the kept rows are. Each has a serial number, from which its random draw follows."""

    recent: tuple[Segment, ...] = ()
    # Whether `recent` has all the model's rows.
    is_complete: bool = True
    next_serial: int = 0
    # The rows from `sample_start` on that drew no more than `highest_draw`, and some of rare classes.
    sample: tuple[Segment, ...] = ()
    sample_start: int = 0
    highest_draw: float = 1.0
    # A sample of encoded rows from format 1, whose typed rows the source no longer had.
    encoded: tuple[Segment, ...] = ()


@dataclass(frozen=True)
class Position:
    # Where to look next, as the source wrote it, and which source that was.
    source: Json = field(default_factory=dict)
    address: str = ""
    identity: Identity | None = None
    # Oldest first.
    ledger: tuple[Segment, ...] = ()
    census: Census = Census()
    # By the digest of a file's bytes.
    exports: dict[str, Export] = field(default_factory=dict)
    # Of the latest exports.
    edges: tuple[Edges, ...] = ()
    kept: KeptIndex = KeptIndex()
    # Rows whose old form is still in the model, as it could not be taken out.
    stale_rows: int = 0
    # In a held version's own position, the rows of its batch.
    held: tuple[Segment, ...] = ()
    # Until the ledger has been filled from it, a position of format 1.
    format_1: Json | None = None
    # A later one, whose rows are to be set aside once it has been.
    skipped: Position | None = None

    def stored(self) -> StoredPosition:
        kept = self.kept
        named = (*self.ledger, *kept.recent, *kept.sample, *kept.encoded, *self.held)
        named += self.skipped.ledger if self.skipped else ()
        return StoredPosition(
            _POSITION.dump_python(self, mode="json"),
            {segment.id: segment.stored_bytes for segment in named},
            self.source.get("feeds", {}),
        )


_POSITION = TypeAdapter(Position)


def stored_position(stored: Json) -> Position:
    if not stored or "ledger" in stored:
        return _POSITION.validate_python(stored)
    # Format 1 had only the source's part, and did not number its files.
    files = enumerate(stored.get("files", {}).items(), 1)
    numbered = {label: entry | {"origin": origin} for origin, (label, entry) in files}
    source = {key: stored[key] for key in ("stats", "feeds") if key in stored}
    return Position(source | {"files": numbered, "origins": len(numbered)}, format_1=stored)

"""What goes into the store and comes out of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import ColumnElement, Table

from ..core.types import Json


@dataclass(frozen=True)
class Head:
    """A model as a run found it. The run's writes succeed only while `revision` still holds."""

    id: int
    name: str
    kind: str
    revision: int
    newest_version: int
    live_version: int | None

    def owns(self, table: Table, version: int | None = None) -> ColumnElement[bool]:
        owned = table.c.model_id == self.id
        return owned if version is None else owned & (table.c.version == version)


@dataclass(frozen=True)
class NewVersion:
    parent: int | None
    source: str
    settings: Json
    rows_learned: int
    rows_rejected: int
    rows_total: int
    seconds: dict[str, float]
    notes: list[str]
    metrics: Json
    model: Json
    # The gate's objection, as {"cause", "reason"}. A version that has one does not go live.
    held: Json | None = None
    # The cause of an objection that was overruled, because it persisted or by hand.
    accepted: str | None = None
    # The versions whose waiting batches this one learned.
    includes: list[int] = field(default_factory=list)


class Snapshot(NamedTuple):
    """All that is needed to carry on from a version."""

    format: int
    schema: Json
    position: Json
    data: bytes


class Leavings(NamedTuple):
    """What a run leaves beside the model: bad rows, ids, and if it is held, its batch's files."""

    rejects: Sequence[Json] = ()
    id_hashes: bytes = b""
    batch_files: Iterable[tuple[str, bytes]] = ()


class Retention(NamedTuple):
    megabytes: float
    feed_days: float


def groups_of(version: Json) -> list[Json]:
    return [*version["model"].get("topics", []), *version["model"].get("clusters", [])]

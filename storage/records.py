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
class RowCounts:
    """What became of the rows that a run read."""

    rows_learned: int = 0
    rows_changed: int = 0
    rows_removed: int = 0
    rows_repeated: int = 0
    rows_unlabelled: int = 0
    rows_rejected: int = 0

    @property
    def change_the_model(self) -> bool:
        return changes_model(vars(self))


def changes_model(result: Json) -> bool:
    """Whether the run with this result made a version."""
    return any(result[key] for key in ("rows_learned", "rows_changed", "rows_removed"))


@dataclass(frozen=True, kw_only=True)
class NewVersion(RowCounts):
    parent: int | None
    source: str
    settings: Json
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


class StoredPosition(NamedTuple):
    """A position, with what the store must know of it."""

    json: Json
    # The bytes of each segment that it names.
    segments: dict[str, int]
    # The last page learned of each feed.
    feeds: dict[str, int]


class Additions(NamedTuple):
    """What a run adds beside the model: bad rows, and the pages of its new segments."""

    rejects: Sequence[Json] = ()
    pages: Iterable[tuple[str, int, bytes]] = ()
    # The held versions whose batches wait no more.
    mended: Sequence[int] = ()


class Retention(NamedTuple):
    megabytes: float
    feed_days: float


def groups_of(version: Json) -> list[Json]:
    return [*version["model"].get("topics", []), *version["model"].get("clusters", [])]

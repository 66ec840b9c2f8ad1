"""Keeps a store small. A version's row, with its metrics, always stays."""

from collections import Counter, defaultdict
from datetime import timedelta

from sqlalchemy import Connection, delete, select

from ..core.types import Json
from . import tables
from .database import now
from .records import Head, Retention
from .segments import RELEASED, drop_unused, release

_NEWEST_KEPT = 3
_MOST_KEPT = 200
_DAYS_OF_REJECTS = 90


def prune(
    connection: Connection, head: Head, live: int | None, feeds: Json, retention: Retention
) -> None:
    _prune_states(connection, head, live, retention.megabytes * 1e6)
    drop_unused(connection, head)
    pages, expiry = tables.feed_pages, now() - timedelta(days=retention.feed_days)
    for feed, learned in feeds.items():
        done = (pages.c.feed == feed) & (pages.c.page <= learned) & (pages.c.created_at < expiry)
        connection.execute(delete(pages).where(head.owns(pages), done))
    versions, rejects = tables.versions, tables.rejects
    made = select(versions.c.created_at).where(
        head.owns(versions), versions.c.version == rejects.c.version
    )
    is_old = made.scalar_subquery() < now() - timedelta(days=_DAYS_OF_REJECTS)
    connection.execute(delete(rejects).where(head.owns(rejects), is_old))


def _prune_states(connection: Connection, head: Head, live: int | None, budget: float) -> None:
    """Oldest first, sparing each day's last version for as long as there are others to drop."""
    states, versions, batches = tables.states, tables.versions, tables.batches
    query = (
        select(states.c.version, states.c.bytes, versions.c.created_at)
        .join(versions, head.owns(versions) & (versions.c.version == states.c.version))
        .join(batches, head.owns(batches) & (batches.c.version == states.c.version))
        # A batch that waits is the only copy of its rows.
        .where(head.owns(states), ~states.c.pinned, batches.c.status != "held")
        .order_by(states.c.version)
    )
    kept = connection.execute(query).all()
    last_of_day = set({row.created_at.date(): row.version for row in kept}.values())
    spare = [row for row in kept[:-_NEWEST_KEPT] if row.version != live]
    spare.sort(key=lambda row: (row.version in last_of_day, row.version))
    own = _own_segments(connection, head, [row.version for row in spare])
    users = Counter(segment for segments in own.values() for segment in segments)
    size = sum(row.bytes for row in kept) + sum(size for _, size in users)
    count, dropped = len(kept), []
    for row in spare:
        if size > budget or count > _MOST_KEPT:
            users.subtract(own[row.version])
            freed = sum(segment[1] for segment in own[row.version] if not users[segment])
            size, count = size - row.bytes - freed, count - 1
            dropped.append(row.version)
    if dropped:
        for table in (states, tables.artifacts):
            connection.execute(delete(table).where(head.owns(table), table.c.version.in_(dropped)))
        release(connection, head, dropped)
        _prune_rows(connection, head)


def _own_segments(
    connection: Connection, head: Head, versions: list[int]
) -> dict[int, list[tuple[str, int]]]:
    """For each of these versions, the segments that no others use, with their bytes."""
    uses, found = tables.segment_uses, defaultdict(list)
    others = select(uses.c.segment).where(
        head.owns(uses), uses.c.version.not_in([*versions, RELEASED])
    )
    query = select(uses).where(
        head.owns(uses), uses.c.version.in_(versions), uses.c.segment.not_in(others)
    )
    for row in connection.execute(query):
        found[row.version].append((row.segment, row.bytes))
    return found


def _prune_rows(connection: Connection, head: Head) -> None:
    """A format 1 batch's rows go with its state, unless H2O needs them to carry on from a kept version."""
    states, versions, files = tables.states, tables.versions, tables.batch_files
    kept = select(states.c.version).where(head.owns(states))
    spare = select(files.c.version).where(head.owns(files), files.c.version.not_in(kept))
    if unowned := set(connection.scalars(spare.distinct())):
        query = select(versions.c.version, versions.c.settings).where(
            head.owns(versions), versions.c.version.in_(kept)
        )
        refitted = [
            row.version for row in connection.execute(query) if row.settings.get("engine") == "h2o"
        ]
        unneeded = unowned - ancestry(connection, head, refitted)
        connection.execute(delete(files).where(head.owns(files), files.c.version.in_(unneeded)))


def ancestry(connection: Connection, head: Head, heirs: list[int]) -> set[int]:
    """The versions whose batches any of these has learned, themselves included."""
    versions = tables.versions
    query = select(versions.c.version, versions.c.parent, versions.c.includes)
    known = {row.version: row for row in connection.execute(query.where(head.owns(versions)))}
    found: set[int] = set()
    for step in heirs:
        while step:
            found |= {step, *known[step].includes}
            step = known[step].parent
    return found

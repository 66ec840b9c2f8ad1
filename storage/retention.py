"""Keeps a store small. A version's row, with its metrics, always stays."""

from datetime import timedelta

from sqlalchemy import Connection, delete, select

from ..core.types import Json
from . import tables
from .database import now
from .records import Head, Retention

_NEWEST_KEPT = 3
_MOST_KEPT = 200
_DAYS_OF_REJECTS = 90


def prune(
    connection: Connection, head: Head, live: int | None, position: Json, retention: Retention
) -> None:
    _prune_states(connection, head, live, retention.megabytes * 1e6)
    pages, expiry = tables.feed_pages, now() - timedelta(days=retention.feed_days)
    for feed, learned in position.get("feeds", {}).items():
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
    states, versions = tables.states, tables.versions
    query = (
        select(
            states.c.version,
            states.c.bytes,
            states.c.pinned,
            versions.c.created_at,
            versions.c.parent,
        )
        .join(versions, head.owns(versions) & (versions.c.version == states.c.version))
        .where(head.owns(states))
        .order_by(states.c.version)
    )
    kept = [row for row in connection.execute(query) if not row.pinned]
    last_of_day = set({row.created_at.date(): row.version for row in kept}.values())
    # Held versions that are children of the live one may yet be promoted.
    spare = [row for row in kept[:-_NEWEST_KEPT] if row.version != live]
    spare.sort(key=lambda row: (row.parent == live, row.version in last_of_day, row.version))
    size, count, dropped = sum(row.bytes for row in kept), len(kept), []
    for row in spare:
        if size > budget or count > _MOST_KEPT:
            size, count = size - row.bytes, count - 1
            dropped.append(row.version)
    if dropped:
        for table in (states, tables.artifacts):
            connection.execute(delete(table).where(head.owns(table), table.c.version.in_(dropped)))
        _prune_rows(connection, head)


def _prune_rows(connection: Connection, head: Head) -> None:
    """A batch's rows go with its state, unless H2O needs them to carry on from a kept version."""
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

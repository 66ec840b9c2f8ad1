"""What a run writes: checkpoints, and at its end one transaction."""

from typing import Any

from sqlalchemy import Connection, Table, delete, insert, select, update

from ..core.errors import ConflictError
from ..core.types import Json
from . import tables
from .database import Database, now, pack_json, unpack_json
from .records import Head, Leavings, NewVersion, Retention, Snapshot
from .retention import prune
from .tables import PENDING


def read_checkpoint(database: Database, head: Head) -> tuple[Json, Json, bytes] | None:
    """The run, position and state that an unfinished run saved."""
    with database.transaction() as connection:
        row = connection.execute(
            select(tables.checkpoints).where(head.owns(tables.checkpoints))
        ).first()
    return (row.run, unpack_json(row.position), row.data) if row else None


def save_checkpoint(
    database: Database, head: Head, run: Json, position: Json, data: bytes, leavings: Leavings
) -> None:
    with database.transaction(write=True) as connection:
        advance(connection, head)
        connection.execute(delete(tables.checkpoints).where(head.owns(tables.checkpoints)))
        values = {"run": run, "position": pack_json(position), "data": data}
        connection.execute(insert(tables.checkpoints).values(model_id=head.id, **values))
        _add_pending(connection, head, leavings)


def discard_checkpoint(database: Database, head: Head) -> None:
    with database.transaction(write=True) as connection:
        clear_pending(connection, head)


def commit_position(database: Database, head: Head, position: Json, leavings: Leavings) -> None:
    """Move past input that held nothing to learn. Its bad rows join the newest version's."""
    with database.transaction(write=True) as connection:
        advance(connection, head, position=pack_json(position))
        _settle_pending(connection, head, leavings, head.newest_version)


def commit_version(
    database: Database,
    head: Head,
    version: NewVersion,
    snapshot: Snapshot,
    leavings: Leavings,
    artifacts: dict[str, str],
    retention: Retention,
) -> None:
    """Add a version, and unless it is held, make it live. The position moves on either way."""
    number, position = head.newest_version + 1, pack_json(snapshot.position)
    key, batches = {"model_id": head.id, "version": number}, tables.batches
    live = head.live_version if version.held else number
    size = len(snapshot.data) + len(position) + sum(map(len, artifacts.values()))
    with database.transaction(write=True) as connection:
        advance(connection, head, newest_version=number, live_version=live, position=position)
        if version.parent is None:  # a refit reads everything again
            connection.execute(update(batches).where(head.owns(batches)).values(status="undone"))
        included = head.owns(batches) & batches.c.version.in_(version.includes)
        connection.execute(update(batches).where(included).values(status="learned"))
        for name, data in leavings.batch_files:
            connection.execute(insert(tables.batch_files), key | {"name": name, "data": data})
            size += len(data) if version.held else 0  # learned rows outlive their state
        rows: list[tuple[Table, Json]] = [
            (tables.versions, {"created_at": now(), **vars(version)}),
            (
                tables.states,
                {**snapshot._asdict(), "position": position, "bytes": size, "pinned": False},
            ),
            (
                batches,
                {"status": "held" if version.held else "learned", "rows": version.rows_learned},
            ),
            *((tables.artifacts, {"key": k, "markdown": v}) for k, v in artifacts.items()),
        ]
        for table, values in rows:
            connection.execute(insert(table), key | values)
        _settle_pending(connection, head, leavings, number)
        prune(connection, head, live, snapshot.position, retention)


def advance(connection: Connection, head: Head, **changes: Any) -> None:
    models = tables.models.c
    moved = connection.execute(
        update(tables.models)
        .where(models.id == head.id, models.revision == head.revision)
        .values(revision=head.revision + 1, **changes)
    )
    if not moved.rowcount:
        raise ConflictError(
            f'Another run changed "{head.name}" first, so this one stored nothing. Run it again.'
        )


def clear_pending(connection: Connection, head: Head) -> None:
    connection.execute(delete(tables.checkpoints).where(head.owns(tables.checkpoints)))
    for table in (tables.rejects, tables.seen_ids):
        connection.execute(delete(table).where(head.owns(table, PENDING)))


def _add_pending(connection: Connection, head: Head, leavings: Leavings) -> None:
    key = {"model_id": head.id, "version": PENDING}
    if leavings.rejects:
        connection.execute(insert(tables.rejects), [key | row for row in leavings.rejects])
    if leavings.id_hashes:
        connection.execute(insert(tables.seen_ids), key | {"hashes": leavings.id_hashes})


def _settle_pending(connection: Connection, head: Head, leavings: Leavings, version: int) -> None:
    _add_pending(connection, head, leavings)
    for table in (tables.rejects, tables.seen_ids):
        connection.execute(update(table).where(head.owns(table, PENDING)).values(version=version))
    clear_pending(connection, head)

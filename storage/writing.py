"""What a run writes: checkpoints, and at its end one transaction."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, Table, delete, insert, select, update

from ..core.errors import ConflictError
from ..core.types import Json
from . import tables
from .database import Database, now, pack_json
from .records import Additions, Head, NewVersion, Retention, Snapshot, StoredPosition
from .retention import prune
from .segments import add_pages, drop_unused, release, use


def read_checkpoint(database: Database, head: Head) -> tuple[Json, bytes] | None:
    """What an unfinished run had learned, and the state that it had reached."""
    with database.transaction() as connection:
        row = connection.execute(
            select(tables.checkpoints).where(head.owns(tables.checkpoints))
        ).first()
    return (row.run, row.data) if row else None


def save_checkpoint(database: Database, head: Head, run: Json, data: bytes) -> None:
    with database.transaction(write=True) as connection:
        connection.execute(delete(tables.checkpoints).where(head.owns(tables.checkpoints)))
        connection.execute(insert(tables.checkpoints).values(model_id=head.id, run=run, data=data))


def commit_position(
    database: Database, head: Head, position: StoredPosition, additions: Additions
) -> None:
    """Move past input that held nothing to learn. Its bad rows join the newest version's."""
    with database.transaction(write=True) as connection:
        move_position(connection, head, position, additions.pages)
        drop_unused(connection, head)
        _add(connection, head, additions, head.newest_version)


def commit_version(
    database: Database,
    head: Head,
    version: NewVersion,
    snapshot: Snapshot,
    segments: dict[str, int],
    position: StoredPosition,
    additions: Additions,
    artifacts: dict[str, str],
    retention: Retention,
) -> None:
    """Add a version, and unless it is held, make it live. The position moves on either way.

    `segments` are those that the snapshot's own position names.
    """
    number, own_position = head.newest_version + 1, pack_json(snapshot.position)
    key, batches = {"model_id": head.id, "version": number}, tables.batches
    live = head.live_version if version.held else number
    size = len(snapshot.data) + len(own_position) + sum(map(len, artifacts.values()))
    with database.transaction(write=True) as connection:
        move_position(
            connection, head, position, additions.pages, newest_version=number, live_version=live
        )
        use(connection, head, number, segments)
        if version.parent is None and not version.held:  # a refit reads everything again
            connection.execute(update(batches).where(head.owns(batches)).values(status="undone"))
        elif version.parent is None:  # and takes the place of an earlier refit that was held
            versions = tables.versions
            refits = select(versions.c.version).where(
                head.owns(versions), versions.c.parent.is_(None)
            )
            waiting = (batches.c.status == "held") & batches.c.version.in_(refits)
            undo = update(batches).where(head.owns(batches), waiting)
            connection.execute(undo.values(status="undone"))
        included = head.owns(batches) & batches.c.version.in_(version.includes)
        connection.execute(update(batches).where(included).values(status="learned"))
        rows: list[tuple[Table, Json]] = [
            (tables.versions, {"created_at": now(), **vars(version)}),
            (
                tables.states,
                {**snapshot._asdict(), "position": own_position, "bytes": size, "pinned": False},
            ),
            (
                batches,
                {"status": "held" if version.held else "learned", "rows": version.rows_learned},
            ),
            *((tables.artifacts, {"key": k, "markdown": v}) for k, v in artifacts.items()),
        ]
        for table, values in rows:
            connection.execute(insert(table), key | values)
        _add(connection, head, additions, number)
        prune(connection, head, live, position.feeds, retention)


def move_position(
    connection: Connection,
    head: Head,
    position: StoredPosition,
    pages: Iterable[tuple[str, int, bytes]],
    **changes: Any,
) -> None:
    """Every commit starts so, and fails here if another came first. `drop_unused` must follow."""
    models = tables.models.c
    moved = connection.execute(
        update(tables.models)
        .where(models.id == head.id, models.revision == head.revision)
        .values(revision=head.revision + 1, position=pack_json(position.json), **changes)
    )
    if not moved.rowcount:
        raise ConflictError(
            f'Another run changed "{head.name}" first, so this one stored nothing. Run it again.'
        )
    connection.execute(delete(tables.checkpoints).where(head.owns(tables.checkpoints)))
    add_pages(connection, head, pages)
    release(connection, head, [tables.HEAD])
    use(connection, head, tables.HEAD, position.segments)


def _add(connection: Connection, head: Head, additions: Additions, version: int) -> None:
    _add_rejects(connection, head, additions.rejects, version)
    if additions.mended:
        mended = head.owns(tables.batches) & tables.batches.c.version.in_(additions.mended)
        connection.execute(update(tables.batches).where(mended).values(status="mended"))


def _add_rejects(connection: Connection, head: Head, rejects: Sequence[Json], version: int) -> None:
    """A bad row that is read again is listed once, under the last run that met it."""
    table = tables.rejects
    if rejects:
        again = {(row["file"], row["line"], row["reason"]) for row in rejects}
        query = select(table.c.id, table.c.file, table.c.line, table.c.reason)
        earlier = connection.execute(query.where(head.owns(table)))
        for number in [row.id for row in earlier if row[1:] in again]:
            connection.execute(delete(table).where(table.c.id == number))
        key = {"model_id": head.id, "version": version}
        connection.execute(insert(table), [key | row for row in rejects])

"""Reading models from the store, and committing runs to it."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, Table, delete, insert, select, update

from ..core.errors import ConflictError, InputError, choices
from ..core.types import Json
from . import tables
from .database import Database, now, pack_json, unpack_json
from .tables import PENDING
from .workspace import Workspace, locate_store


@dataclass(frozen=True)
class Head:
    """A model as a run found it. The run's writes succeed only while `revision` still holds."""

    id: int
    name: str
    kind: str
    revision: int
    newest_version: int
    live_version: int | None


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


class Snapshot(NamedTuple):
    """All that is needed to carry on from a version or a checkpoint."""

    format: int
    schema: Json
    position: Json
    data: bytes


class Leavings(NamedTuple):
    """What a slice of a run leaves beside the model: its bad rows and its ids."""

    rejects: Sequence[Json] = ()
    id_hashes: bytes = b""


class Store:
    """The models in one database. `create=False` refuses to make a new one."""

    def __init__(self, store: str | os.PathLike[str] | None = None, create: bool = True) -> None:
        self.location = locate_store(store)
        if not create and not Path(self.location).exists():
            raise InputError(
                f"There is no store at {self.location}. Learn a model first, try `headrace demo`, "
                "or name another store with --store."
            )
        self.workspace = Workspace(self.location)
        self.database = Database(self.location)

    def names(self) -> list[str]:
        models = tables.models.c
        query = select(models.name).where(models.newest_version > 0).order_by(models.name)
        with self.database.transaction() as connection:
            return list(connection.scalars(query))

    def find(self, name: str) -> Head:
        """The model of that name, which must have a version."""
        with self.database.transaction() as connection:
            head = _head(connection, name)
        if head is None or not head.newest_version:
            hint = choices(name, self.names(), "models")
            raise InputError(f'There is no model "{name}" in {self.location}. {hint}')
        return head

    def claim(self, name: str, kind: str) -> Head:
        """The model of that name, made if it is new."""
        with self.database.transaction(write=True) as connection:
            head = _head(connection, name)
            if head and head.kind != kind and head.newest_version:
                raise InputError(
                    f'"{name}" is a model of kind {head.kind}, not {kind}. Choose another --name.'
                )
            if head is None:
                values = {"name": name, "kind": kind, "revision": 0, "newest_version": 0}
                connection.execute(insert(tables.models).values(values))
            elif head.kind != kind:
                connection.execute(
                    update(tables.models).where(tables.models.c.id == head.id).values(kind=kind)
                )
            claimed = _head(connection, name)
        assert claimed is not None
        return claimed

    def history(self, name: str, last: int | None = None) -> list[Json]:
        """The model's versions, oldest first, as `--json` prints them."""
        head = self.find(name)
        query = select(tables.versions).where(_of(tables.versions, head))
        with self.database.transaction() as connection:
            rows = connection.execute(query.order_by(tables.versions.c.version.desc()).limit(last))
            versions = [_describe(head, row) for row in rows][::-1]
        return self.named(head, versions)

    def version(self, name: str, version: int | None = None) -> Json:
        """One version, by default the newest."""
        head = self.find(name)
        number = head.newest_version if version is None else version
        return self.named(head, [_describe(head, self._row(tables.versions, head, number))])[0]

    def named(self, head: Head, versions: list[Json]) -> list[Json]:
        """The versions, with the names that people gave to their topics or clusters."""
        query = select(tables.names.c.id, tables.names.c.name).where(_of(tables.names, head))
        with self.database.transaction() as connection:
            names = {row.id: row.name for row in connection.execute(query)}
        for version in versions if names else ():
            for group in groups_of(version):
                group["name"] = names.get(group["id"], group["name"])
        return versions

    def give_name(self, model: str, group_id: int, name: str) -> None:
        """Name a topic or cluster of the live version. An empty name takes it away again."""
        head = self.find(model)
        ids = [group["id"] for group in groups_of(self.version(model, head.live_version))]
        if group_id not in ids:
            hint = choices("", map(str, ids), "ids")
            raise InputError(f'"{model}" has no topic or cluster {group_id}. {hint}')
        with self.database.transaction(write=True) as connection:
            connection.execute(
                delete(tables.names).where(_of(tables.names, head), tables.names.c.id == group_id)
            )
            if name.strip():
                connection.execute(
                    insert(tables.names).values(model_id=head.id, id=group_id, name=name.strip())
                )

    def snapshot(self, head: Head, version: int) -> Snapshot:
        row = self._row(tables.states, head, version)
        return Snapshot(row.format, row.schema, unpack_json(row.position), row.data)

    def schema(self, head: Head, version: int) -> Json:
        query = select(tables.states.c.schema).where(_of(tables.states, head, version))
        with self.database.transaction() as connection:
            return dict(connection.execute(query).scalar_one())

    def position(self, head: Head) -> Json:
        """How far the model's sources have been read."""
        query = select(tables.models.c.position).where(tables.models.c.id == head.id)
        with self.database.transaction() as connection:
            return unpack_json(connection.scalar(query))

    def artifacts(self, head: Head, version: int) -> dict[str, str]:
        query = select(tables.artifacts).where(_of(tables.artifacts, head, version))
        with self.database.transaction() as connection:
            return {row.key: row.markdown for row in connection.execute(query)}

    def rejects(self, name: str, version: int | None = None) -> list[Json]:
        """The rows that were set aside, by one version's run or by all."""
        table = tables.rejects
        query = (
            select(table.c.version, table.c.file, table.c.line, table.c.reason)
            .where(_of(table, self.find(name), version), table.c.version != PENDING)
            .order_by(table.c.id)
        )
        with self.database.transaction() as connection:
            return [row._asdict() for row in connection.execute(query)]

    def id_hashes(self, head: Head, pending_only: bool) -> Iterator[bytes]:
        """The id index, a part at a time: this run's checkpoints, and each batch not skipped."""
        ids, batches = tables.seen_ids, tables.batches
        counted = ids.c.version == PENDING
        if not pending_only:
            kept = select(batches.c.version).where(
                _of(batches, head), batches.c.status != "skipped"
            )
            counted |= ids.c.version.in_(kept)
        query = select(ids.c.hashes).where(_of(ids, head), counted)
        with self.database.transaction() as connection:
            yield from connection.execution_options(yield_per=1).scalars(query)

    def checkpoint(self, head: Head) -> tuple[Json, Json, bytes] | None:
        """The run, position and state that an unfinished run saved."""
        with self.database.transaction() as connection:
            query = select(tables.checkpoints).where(_of(tables.checkpoints, head))
            row = connection.execute(query).first()
        return (row.run, unpack_json(row.position), row.data) if row else None

    def save_checkpoint(
        self, head: Head, run: Json, position: Json, data: bytes, leavings: Leavings
    ) -> None:
        with self.database.transaction(write=True) as connection:
            _advance(connection, head)
            connection.execute(delete(tables.checkpoints).where(_of(tables.checkpoints, head)))
            values = {"run": run, "position": pack_json(position), "data": data}
            connection.execute(insert(tables.checkpoints).values(model_id=head.id, **values))
            _add_pending(connection, head, leavings)

    def discard_checkpoint(self, head: Head) -> None:
        with self.database.transaction(write=True) as connection:
            _clear_pending(connection, head)

    def commit_position(self, head: Head, position: Json, leavings: Leavings) -> None:
        """Move past input that held nothing to learn. Its bad rows join the newest version's."""
        with self.database.transaction(write=True) as connection:
            _advance(connection, head, position=pack_json(position))
            _settle_pending(connection, head, leavings, head.newest_version)

    def commit(
        self,
        head: Head,
        version: NewVersion,
        snapshot: Snapshot,
        leavings: Leavings,
        artifacts: dict[str, str],
    ) -> int:
        """Add a version and make it live, all in one transaction. Returns its number."""
        number = head.newest_version + 1
        key = {"model_id": head.id, "version": number}
        position = pack_json(snapshot.position)
        with self.database.transaction(write=True) as connection:
            _advance(
                connection, head, newest_version=number, live_version=number, position=position
            )
            if version.parent is None:
                # A refit starts again, so no earlier batch is in the live model.
                connection.execute(
                    update(tables.batches).where(_of(tables.batches, head)).values(status="skipped")
                )
            rows: list[tuple[Table, Json]] = [
                (tables.versions, {"created_at": now(), **asdict(version)}),
                (tables.states, {**snapshot._asdict(), "position": position}),
                (tables.batches, {"status": "learned", "rows": version.rows_learned}),
                *((tables.artifacts, {"key": k, "markdown": v}) for k, v in artifacts.items()),
            ]
            for table, values in rows:
                connection.execute(insert(table), key | values)
            _settle_pending(connection, head, leavings, number)
        return number

    def _row(self, table: Table, head: Head, version: int) -> Row[Any]:
        with self.database.transaction() as connection:
            row = connection.execute(select(table).where(_of(table, head, version))).first()
        if row is None:
            raise InputError(
                f'"{head.name}" has no version {version}. `headrace history {head.name}` lists them.'
            )
        return row


def groups_of(version: Json) -> list[Json]:
    return [*version["model"].get("topics", []), *version["model"].get("clusters", [])]


def newest_versions(store: str | None) -> list[Json]:
    """Each model's newest version. A default store that does not exist yet has none."""
    if store is None and not Path(locate_store(None)).exists():
        return []
    opened = Store(store, create=False)
    return [opened.version(name) for name in opened.names()]


def _of(table: Table, head: Head, version: int | None = None) -> ColumnElement[bool]:
    owned = table.c.model_id == head.id
    return owned if version is None else owned & (table.c.version == version)


def _head(connection: Connection, name: str) -> Head | None:
    columns = [column for column in tables.models.c if column.name != "position"]
    row = connection.execute(select(*columns).where(tables.models.c.name == name)).first()
    return Head(**row._asdict()) if row else None


def _describe(head: Head, row: Row[Any]) -> Json:
    values = row._asdict()
    del values["model_id"]
    return {
        "name": head.name,
        "kind": head.kind,
        "version": row.version,
        "live_version": head.live_version,
        **values,
        "created_at": row.created_at.isoformat(timespec="seconds") + "Z",
    }


def _advance(connection: Connection, head: Head, **changes: Any) -> None:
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


def _add_pending(connection: Connection, head: Head, leavings: Leavings) -> None:
    key = {"model_id": head.id, "version": PENDING}
    if leavings.rejects:
        connection.execute(insert(tables.rejects), [key | row for row in leavings.rejects])
    if leavings.id_hashes:
        connection.execute(insert(tables.seen_ids), key | {"hashes": leavings.id_hashes})


def _settle_pending(connection: Connection, head: Head, leavings: Leavings, version: int) -> None:
    _add_pending(connection, head, leavings)
    for table in (tables.rejects, tables.seen_ids):
        connection.execute(update(table).where(_of(table, head, PENDING)).values(version=version))
    _clear_pending(connection, head)


def _clear_pending(connection: Connection, head: Head) -> None:
    connection.execute(delete(tables.checkpoints).where(_of(tables.checkpoints, head)))
    for table in (tables.rejects, tables.seen_ids):
        connection.execute(delete(table).where(_of(table, head, PENDING)))

"""Reading models from the store."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Row, insert, select, update

from ..core.errors import InputError, choices
from ..core.secrets import identity
from ..core.types import Json
from . import tables
from .database import Database, unpack_json
from .records import Head, Snapshot, groups_of
from .workspace import Workspace, is_shared, locate_store


class Store:
    """The models in one database. `create=False` refuses to make a new one."""

    def __init__(self, store: str | os.PathLike[str] | None = None, create: bool = True) -> None:
        self.location = locate_store(store)
        if not (create or _exists(self.location)):
            raise InputError(
                f"There is no store at {self.location}. Learn a model first, try `headrace demo`, "
                "or name another store with --store."
            )
        self.workspace = Workspace(self.location)
        self.database = Database(self.location)

    @contextmanager
    def turn(self, model: str) -> Iterator[Path]:
        """Wait for the model's other runs, on any machine, and lend a scratch folder."""
        with (
            self.workspace.turn(model) as scratch,
            self.database.lock(model),
            self.database.connected(),
        ):
            yield scratch

    def names(self) -> list[str]:
        models = tables.models.c
        query = select(models.name).where(models.newest_version > 0).order_by(models.name)
        with self.database.transaction() as connection:
            return list(connection.scalars(query))

    def find(self, name: str, with_versions: bool = True) -> Head:
        with self.database.transaction() as connection:
            head = _head(connection, name)
        if head is None or (with_versions and not head.newest_version):
            hint = choices(name, self.names(), "models")
            raise InputError(f'There is no model "{name}" in {identity(self.location)}. {hint}')
        return head

    def claim(self, name: str, kind: str) -> Head:
        """The model of that name, made if it is new."""
        with self.database.transaction(write=True) as connection:
            head = _head(connection, name)
            if head and head.kind != kind and head.revision:
                what = "a model" if head.newest_version else "a pipeline"
                raise InputError(
                    f'"{name}" is {what} of kind {head.kind}, not {kind}. Choose another --name.'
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
        query = select(tables.versions).where(head.owns(tables.versions))
        with self.database.transaction() as connection:
            rows = connection.execute(query.order_by(tables.versions.c.version.desc()).limit(last))
            versions = [_describe(head, row) for row in rows][::-1]
        return self.named(head, versions)

    def version(self, name: str, version: int | None = None) -> Json:
        """One version, by default the newest."""
        head = self.find(name)
        number = head.newest_version if version is None else version
        return self.named(head, [_describe(head, self._row(head, number, *tables.versions.c))])[0]

    def given_names(self, head: Head) -> dict[int, str]:
        query = select(tables.names.c.id, tables.names.c.name).where(head.owns(tables.names))
        with self.database.transaction() as connection:
            return {row.id: row.name for row in connection.execute(query)}

    def named(self, head: Head, versions: list[Json]) -> list[Json]:
        """The versions, with the names that people gave to their topics or clusters."""
        names = self.given_names(head)
        for version in versions if names else ():
            for group in groups_of(version):
                group["name"] = names.get(group["id"], group["name"])
        return versions

    def snapshot(self, head: Head, version: int) -> Snapshot:
        row = self._row(head, version, *tables.states.c)
        return Snapshot(row.format, row.schema, unpack_json(row.position), row.data)

    def schema(self, head: Head, version: int) -> Json:
        return dict(self._row(head, version, tables.states.c.schema).schema)

    def kept_versions(self, head: Head) -> dict[int, bool]:
        """The versions that can be restored, and whether each is pinned."""
        query = select(tables.states.c.version, tables.states.c.pinned).where(
            head.owns(tables.states)
        )
        with self.database.transaction() as connection:
            return {row.version: row.pinned for row in connection.execute(query)}

    def position(self, head: Head, version: int | None = None) -> Json:
        """Where the next run starts, or where a run would that followed this version."""
        if version is not None:
            return unpack_json(self._row(head, version, tables.states.c.position).position)
        query = select(tables.models.c.position).where(tables.models.c.id == head.id)
        with self.database.transaction() as connection:
            return unpack_json(connection.scalar(query))

    def artifacts(self, head: Head, version: int) -> dict[str, str]:
        query = select(tables.artifacts).where(head.owns(tables.artifacts, version))
        with self.database.transaction() as connection:
            return {row.key: row.markdown for row in connection.execute(query)}

    def rejects(self, name: str, version: int | None = None) -> list[Json]:
        """The rows that were set aside, by one version's run or by all."""
        table = tables.rejects
        query = (
            select(table.c.version, table.c.file, table.c.line, table.c.reason)
            .where(self.find(name).owns(table, version))
            .order_by(table.c.id)
        )
        with self.database.transaction() as connection:
            return [row._asdict() for row in connection.execute(query)]

    def _row(self, head: Head, version: int, *columns: Any) -> Row[Any]:
        """Some columns of `versions`, or of `states`."""
        table = columns[0].table
        with self.database.transaction() as connection:
            row = connection.execute(select(*columns).where(head.owns(table, version))).first()
        if row is None and 0 < version <= head.newest_version:
            raise InputError(
                f'Version {version} of "{head.name}" is no longer kept, except for its metrics. To '
                "keep others, use `headrace pin` or raise --keep-mb."
            )
        if row is None:
            raise InputError(
                f'"{head.name}" has no version {version}. `headrace history {head.name}` lists them.'
            )
        return row


def newest_versions(store: str | None) -> list[Json]:
    """Each model's newest version. A default store that does not exist yet has none."""
    if store is None and not _exists(locate_store(None)):
        return []
    opened = Store(store, create=False)
    return [opened.version(name) for name in opened.names()]


def _exists(location: str) -> bool:
    return is_shared(location) or Path(location).exists()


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

"""Changes to a store that people ask for: names, pins, deletion and backups."""

import shutil
from pathlib import Path

from sqlalchemy import delete, func, insert, select, update

from ..core.errors import InputError, choices
from ..core.secrets import identity
from . import tables
from .database import Database
from .records import groups_of
from .store import Store
from .workspace import Workspace, is_shared, locate_store


def give_name(store: Store, model: str, group_id: int, name: str) -> None:
    """Name a topic or cluster of the live version. An empty name takes it away again."""
    head = store.find(model)
    ids = [group["id"] for group in groups_of(store.version(model, head.live_version))]
    if group_id not in ids:
        raise InputError(
            f'"{model}" has no topic or cluster {group_id}. {choices("", map(str, ids), "ids")}'
        )
    with store.database.transaction(write=True) as connection:
        connection.execute(
            delete(tables.names).where(head.owns(tables.names), tables.names.c.id == group_id)
        )
        if name.strip():
            connection.execute(
                insert(tables.names).values(model_id=head.id, id=group_id, name=name.strip())
            )


def pin(store: Store, model: str, version: int, pinned: bool) -> None:
    head = store.find(model)
    store.schema(head, version)  # refuses a version that is no longer kept
    with store.database.transaction(write=True) as connection:
        connection.execute(
            update(tables.states).where(head.owns(tables.states, version)).values(pinned=pinned)
        )


def delete_model(store: Store, model: str) -> None:
    with store.turn(model):
        head = store.find(model, with_versions=False)
        with store.database.transaction(write=True) as connection:
            connection.execute(delete(tables.models).where(tables.models.c.id == head.id))
        shutil.rmtree(store.workspace.folder("downloads") / str(head.id), ignore_errors=True)
    store.database.compact()


def back_up(store: Store, target: str | Path) -> None:
    """Copy the store, as of one moment, to a new file or an empty database. Runs may go on."""
    location = locate_store(target)
    is_new_file = not is_shared(location)
    if is_new_file and Path(location).exists():
        raise InputError(f"{target} exists. Name a new file.")
    # Opening a new store makes its working folder, which a backup has no use for.
    is_spare = is_new_file and not Workspace(location).root.exists()
    try:
        _copy_rows(store.database, Store(location).database)
    except BaseException:
        if is_new_file:
            Path(location).unlink(missing_ok=True)
        raise
    finally:
        if is_spare:
            shutil.rmtree(Workspace(location).root, ignore_errors=True)


def _copy_rows(source: Database, target: Database) -> None:
    with source.transaction() as reading, target.transaction(write=True) as writing:
        if writing.execute(select(tables.models.c.id)).first():
            raise InputError(
                f"{identity(target.location)} already has models. Name an empty database."
            )
        for table in tables.metadata.sorted_tables:
            step = 1 if "data" in table.c else 20 if "content" in table.c else 500
            for rows in (
                reading.execute(select(table).execution_options(yield_per=step))
                .mappings()
                .partitions()
            ):
                writing.execute(insert(table), [dict(row) for row in rows])
            if target.is_shared and (counter := table.autoincrement_column) is not None:
                sequence = func.pg_get_serial_sequence(table.name, counter.name)
                writing.execute(select(func.setval(sequence, func.max(counter))))

"""Changes to a store that people ask for: names, pins, deletion and backups."""

import shutil
from pathlib import Path

from sqlalchemy import delete, insert, update

from ..core.errors import InputError, choices
from . import tables
from .records import groups_of
from .store import Store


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
    with store.workspace.turn(model):
        head = store.find(model, with_versions=False)
        with store.database.transaction(write=True) as connection:
            connection.execute(delete(tables.models).where(tables.models.c.id == head.id))
        shutil.rmtree(store.workspace.folder("downloads") / str(head.id), ignore_errors=True)
    store.database.compact()


def back_up(store: Store, target: Path) -> None:
    """A whole copy as of one moment, even while runs go on."""
    try:
        target.touch(mode=0o600, exist_ok=False)
    except OSError as error:
        raise InputError(f"Cannot make {target}: {error.strerror}. Name a new file.") from None
    try:
        store.database.copy_to(target)
    except BaseException:
        target.unlink()
        raise

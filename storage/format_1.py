"""What format 1 stored beside its states. Nothing is added to it any more."""

from collections.abc import Iterator

from sqlalchemy import select

from . import tables
from .records import Head
from .store import Store


def batch_files(store: Store, head: Head, version: int) -> Iterator[tuple[str, bytes]]:
    files = tables.batch_files
    query = select(files.c.name, files.c.data).where(head.owns(files, version))
    with store.database.transaction() as connection:
        for row in connection.execution_options(yield_per=1).execute(query):
            yield row.name, row.data


def id_hashes(store: Store, head: Head) -> Iterator[tuple[int, bytes]]:
    """Each version, with hashes of the ids that its batch had."""
    ids = tables.seen_ids
    query = select(ids.c.version, ids.c.hashes).where(head.owns(ids)).order_by(ids.c.id)
    with store.database.transaction() as connection:
        for row in connection.execution_options(yield_per=1).execute(query):
            yield row.version, row.hashes

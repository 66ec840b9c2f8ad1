"""Segments: immutable runs of pages, which stay for as long as some position names them."""

from collections.abc import Iterable, Sequence
from itertools import batched

from sqlalchemy import Connection, delete, insert, literal, select

from ..core.errors import StoreError
from . import tables
from .database import Database
from .records import Head

# Within a transaction, the version under which segments wait that may have lost their last user.
RELEASED = -1
_BYTES_PER_INSERT = 4 << 20


def read_pages(database: Database, head: Head, segment: str, numbers: Sequence[int]) -> list[bytes]:
    """`numbers` are in rising order."""
    pages = tables.segment_pages
    query = select(pages.c.content).where(head.owns(pages), pages.c.segment == segment)
    with database.transaction() as connection:
        found = [
            content
            for some in batched(numbers, 500, strict=False)
            for content in connection.scalars(
                query.where(pages.c.page.in_(some)).order_by(pages.c.page)
            )
        ]
    if len(found) != len(numbers):
        raise StoreError(f'Some stored rows of "{head.name}" are missing. Restore a backup.')
    return found


def add_pages(connection: Connection, head: Head, pages: Iterable[tuple[str, int, bytes]]) -> None:
    waiting, size = [], 0
    for segment, page, content in pages:
        waiting.append({"model_id": head.id, "segment": segment, "page": page, "content": content})
        if (size := size + len(content)) > _BYTES_PER_INSERT:
            connection.execute(insert(tables.segment_pages), waiting)
            waiting, size = [], 0
    if waiting:
        connection.execute(insert(tables.segment_pages), waiting)


def use(connection: Connection, head: Head, version: int, segments: dict[str, int]) -> None:
    key = {"model_id": head.id, "version": version}
    if rows := [key | {"segment": name, "bytes": size} for name, size in segments.items()]:
        connection.execute(insert(tables.segment_uses), rows)


def release(connection: Connection, head: Head, versions: Sequence[int]) -> None:
    """`drop_unused` must follow in the same transaction."""
    uses = tables.segment_uses
    released = select(uses.c.segment).where(head.owns(uses, RELEASED))
    theirs = head.owns(uses) & uses.c.version.in_(versions)
    rows = select(uses.c.model_id, literal(RELEASED), uses.c.segment, uses.c.bytes).where(
        theirs, uses.c.segment.not_in(released)
    )
    connection.execute(insert(uses).from_select(list(uses.c), rows.distinct()))
    connection.execute(delete(uses).where(theirs))


def drop_unused(connection: Connection, head: Head) -> None:
    uses, pages = tables.segment_uses, tables.segment_pages
    used = select(uses.c.segment).where(head.owns(uses), uses.c.version != RELEASED)
    unused = select(uses.c.segment).where(head.owns(uses, RELEASED), uses.c.segment.not_in(used))
    connection.execute(delete(pages).where(head.owns(pages), pages.c.segment.in_(unused)))
    connection.execute(delete(uses).where(head.owns(uses, RELEASED)))

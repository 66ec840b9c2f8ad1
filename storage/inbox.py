"""Rows from a feed that expires, kept from the moment they are downloaded."""

import zlib
from collections.abc import Iterator
from hashlib import sha256

from sqlalchemy import ColumnElement, Table, delete, func, insert, select

from ..core.errors import ConflictError
from ..core.types import Json
from .database import now, pack_json, unpack_json
from .records import Head
from .store import Store
from .tables import feed_cursors, feed_pages


class Inbox:
    """One model's numbered pages of one feed, and the cursor to download on from."""

    def __init__(self, store: Store, head: Head, feed: str) -> None:
        self._database = store.database
        self.feed = sha256(feed.encode()).hexdigest()[:32]
        self._key = {"model_id": head.id, "feed": self.feed}
        with self._database.transaction() as connection:
            row = connection.execute(select(feed_cursors).where(self._mine(feed_cursors))).first()
        self.pages: int = row.pages if row else 0
        self.cursor: Json = unpack_json(row.cursor) if row else {}

    def add(self, lines: bytes, cursor: Json) -> None:
        """Keep a page of JSON lines, if any, together with the cursor that follows it."""
        pages = self.pages + bool(lines)
        with self._database.transaction(write=True) as connection:
            stored = connection.scalar(select(feed_cursors.c.pages).where(self._mine(feed_cursors)))
            if (stored or 0) != self.pages:
                raise ConflictError("Another run downloaded from this feed first. Run again.")
            connection.execute(delete(feed_cursors).where(self._mine(feed_cursors)))
            connection.execute(
                insert(feed_cursors), self._key | {"pages": pages, "cursor": pack_json(cursor)}
            )
            if lines:
                page = {"page": pages, "created_at": now(), "lines": zlib.compress(lines)}
                connection.execute(insert(feed_pages), self._key | page)
        self.pages, self.cursor = pages, cursor

    def oldest_page(self) -> int:
        query = select(func.min(feed_pages.c.page)).where(self._mine(feed_pages))
        with self._database.transaction() as connection:
            return connection.scalar(query) or self.pages + 1

    def between(self, after: int, last: int) -> Iterator[bytes]:
        """The lines of each page that is still kept, past one number and up to another."""
        query = (
            select(feed_pages.c.lines)
            .where(self._mine(feed_pages), feed_pages.c.page.between(after + 1, last))
            .order_by(feed_pages.c.page)
        )
        with self._database.transaction() as connection:
            yield from map(
                zlib.decompress, connection.execution_options(yield_per=16).scalars(query)
            )

    def _mine(self, table: Table) -> ColumnElement[bool]:
        return (table.c.model_id == self._key["model_id"]) & (table.c.feed == self.feed)

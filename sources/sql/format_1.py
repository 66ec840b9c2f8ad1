"""The rows of a table that a format 1 position proves were taken."""

import base64
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sa
import xxhash

from ...core.types import Json
from ..columns.column import find_name
from ..delivery import Delivery, Extent
from ..options import SourceOptions
from .connecting import open_table, plain
from .reading import CURSOR_TYPES


def deliver_taken(options: SourceOptions, positions: Sequence[Json], delivery: Delivery) -> None:
    """An extent for each position, with the rows that it was the first to take.

    A position took the rows below its floor, and those above it whose hashes it holds.
    """
    with open_table(options, delivery) as table:
        key = f"{Path(table.connection.engine.url.database or '').name}/{options.table or ''}"
        earlier: Json = {}
        for position in positions:
            tables = position.get("sql", {})
            # A model that has read one table is reading it still, under whatever name.
            known = tables.get(key) or (next(iter(tables.values())) if len(tables) == 1 else {})
            if known and known != earlier:
                column: sa.ColumnClause[Any] = sa.column(known["cursor"])
                places = [
                    table.names.index(find_name(name, table.names, table.label))
                    for name in known["identifying"]
                ]
                ours, theirs = _hashes(known), _hashes(earlier)
                query = table.all.order_by(column)
                query = query.where(column >= _floor(earlier)) if earlier else query
                for is_below in (True, False):
                    half = column < _floor(known) if is_below else column >= _floor(known)
                    for rows in table.fetch(query.where(half)):
                        taken = []
                        for row in rows:
                            mark = _hash(row, places)
                            if theirs[mark] <= 0 and (is_below or ours[mark] > 0):
                                taken.append(row)
                            theirs[mark] -= theirs[mark] > 0
                            ours[mark] -= not is_below and ours[mark] > 0
                        if taken:
                            table.deliver(taken)
                earlier = known
            delivery.end_extent(Extent(table.label, "taken", origin=0))


def _floor(known: Json) -> Any:
    return CURSOR_TYPES[known["type"]](known["floor"])


def _hashes(known: Json) -> Counter[int]:
    return Counter(np.frombuffer(base64.b64decode(known.get("seen", "")), "<u8").tolist())


def _hash(row: Sequence[Any], places: list[int]) -> int:
    cells = "\x1f".join([str(plain(row[place])) for place in places])
    return xxhash.xxh3_64_intdigest(cells.encode(errors="replace"))

"""The rows of a table or query that a run must look at: all, or those past a cursor."""

from collections import deque
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from ...core.errors import InputError
from ...core.types import Json
from ..columns.column import find_name
from ..delivery import Delivery, Extent, Look
from ..options import SourceOptions
from .connecting import Table, open_table

# So many of the last rows are read again, for those that tie with them or commit late.
OVERLAP_ROWS = 10_000
CURSOR_TYPES: dict[str, Callable[[str], Any]] = {
    "int": int,
    "float": float,
    "str": str,
    "Decimal": Decimal,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
}


def deliver_sql(options: SourceOptions, look: Look | None, delivery: Delivery) -> None:
    known: Json = look.position.get("table", {}) if look else {}
    # One origin for every table and query, so that moving between them changes nothing.
    entry: Json = {"origin": known.get("origin") or delivery.new_origin()}
    with open_table(options, delivery) as table:
        if look and options.cursor:
            cursor = find_name(options.cursor, table.names, table.label)
            entry["reads"] = [table.label, options.query, cursor]
            goes_on = known.get("reads") == entry["reads"] and not (look.everything or look.mirror)
            entry |= _read_past_floor(table, cursor, known if goes_on else {}, delivery)
            delivery.end_extent(Extent(table.label, "window", entry["origin"]))
        else:
            for rows in table.fetch(table.all):
                table.deliver(rows)
            delivery.is_everything = True
            delivery.end_extent(
                Extent(table.label, "whole", entry["origin"], digest="table", replaces="table")
            )
    delivery.position = delivery.position | {"table": entry}


def _read_past_floor(table: Table, cursor: str, known: Json, delivery: Delivery) -> Json:
    """Returns the next floor, and how many rows lie below it."""
    column: sa.ColumnClause[Any] = sa.column(cursor)
    query, below = table.all.order_by(column), 0
    delivery.is_everything = True
    if "floor" in known:
        floor = CURSOR_TYPES[known["type"]](known["floor"])
        count = sa.select(sa.func.count()).select_from(table.rows).where(column < floor)
        # If more lie below the floor than before, one came in there, and all must be read.
        if (found := table.connection.execute(count).scalar_one()) <= known["below"]:
            query, below = query.where((column >= floor) | column.is_(None)), found
            delivery.is_everything = not below
    at = table.names.index(cursor)
    window: deque[Any] = deque()
    for rows in table.fetch(query):
        table.deliver(rows)
        window.extend(row[at] for row in rows if row[at] is not None)
        edge = window[-min(OVERLAP_ROWS, len(window))] if window else None
        while window and window[0] != edge:
            window.popleft()
            below += 1
    if not window:
        return known
    if (kind := type(window[0]).__name__) not in CURSOR_TYPES:
        raise InputError(f'The cursor "{cursor}" must hold numbers, dates or text.')
    return {"type": kind, "floor": str(window[0]), "below": below}

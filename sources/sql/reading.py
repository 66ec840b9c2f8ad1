"""New rows of a database table or query, found by a cursor column.

Each run reads the last rows again, and skips those whose hashes it holds. So a row that shares
the last cursor value, or was committed a little late, is learned once.
"""

import base64
import json
from collections import Counter, deque
from collections.abc import Callable, Sequence
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa
import xxhash

from ...core.errors import InputError, SourceUnavailableError, choices
from ...core.progress import report_progress
from ...core.secrets import identity, reveal, scrub
from ...core.types import Json
from ..columns.column import find_name
from ..delivery import Delivery
from ..limits import check_columns
from ..options import SourceOptions

OVERLAP_ROWS = 10_000
_CELLS_PER_FETCH = 500_000
_CURSOR_TYPES: dict[str, Callable[[str], Any]] = {
    "int": int,
    "float": float,
    "str": str,
    "Decimal": Decimal,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
}


def deliver_sql(
    options: SourceOptions, position: Json | None, id_column: str | None, delivery: Delivery
) -> Json:
    """With no position, as for `predict`, every row is read and no cursor is needed."""
    shown = identity(options.source)
    if bool(options.table) == bool(options.query):
        raise InputError(f"{shown} is a database, so give either --table or --query.")
    connected = False
    try:
        url = sa.make_url(reveal(options.source))
        if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():
            raise InputError(f"There is no database file at {shown}.")
        with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
            connected = True
            return _Reader(connection, options, id_column, delivery).read(position)
    except ImportError as error:
        raise InputError(f"{shown} needs the package {error.name}. Install it with pip.") from None
    except sa.exc.SQLAlchemyError as error:
        reason = scrub(str(getattr(error, "orig", error)).strip().split("\n")[0], options.source)
        if isinstance(error, sa.exc.DBAPIError) and (error.connection_invalidated or not connected):
            raise SourceUnavailableError(f"Cannot reach {shown}: {reason}") from None
        raise InputError(f"Cannot read {shown}: {reason}. Check the address and query.") from None


class _Reader:
    def __init__(
        self,
        connection: sa.Connection,
        options: SourceOptions,
        id_column: str | None,
        delivery: Delivery,
    ) -> None:
        self._connection = connection
        self._options = options
        self._delivery = delivery
        self._file = f"{identity(options.source)} ({options.table or 'query'})"
        self._keys: list[str] = []
        self._integer_key = False
        # Columns are left untyped, so cursor values go back to the database just as they came.
        self._rows: Any
        if options.query:
            statement = options.query.strip().rstrip(";").replace(":", r"\:")
            self._rows = sa.text(statement + "\n").columns().subquery("rows_")
        else:
            self._rows = self._table(str(options.table))
        self._all = sa.select(sa.text("*")).select_from(self._rows)
        self._names = list(connection.execute(self._all.where(sa.false())).keys())
        check_columns(self._file, len(self._names))
        self._id = [find_name(id_column, self._names, self._file)] if id_column else []

    def _table(self, table: str) -> sa.TableClause:
        schema, _, name = table.rpartition(".")
        about = sa.inspect(self._connection)
        if not about.has_table(name, schema or None):
            hint = choices(name, about.get_table_names(schema or None), "tables")
            raise InputError(f'{identity(self._options.source)} has no table "{table}". {hint}')
        self._keys = about.get_pk_constraint(name, schema or None)["constrained_columns"]
        types = {
            column["name"]: column["type"] for column in about.get_columns(name, schema or None)
        }
        self._integer_key = len(self._keys) == 1 and isinstance(types[self._keys[0]], sa.Integer)
        return sa.table(name, schema=schema or None)

    def read(self, position: Json | None) -> Json:
        if position is None:
            for rows in self._fetch(self._all):
                self._add(rows, dict)
            return {}
        cursor = self._cursor_name()
        # Editing a query or moving the database must not make its old rows look new.
        key = f"{Path(self._connection.engine.url.database or '').name}/{self._options.table or ''}"
        known = position.get("sql", {}).get(key, {})
        if known.get("cursor", cursor) != cursor:
            raise InputError(
                f'This model follows {self._file} by "{known["cursor"]}", not "{cursor}". Use that '
                "--cursor, or start again with --refit."
            )
        identifying = known.get("identifying") or self._id or self._keys or self._names
        places = [self._names.index(find_name(n, self._names, self._file)) for n in identifying]
        at = self._names.index(cursor)
        floor = _CURSOR_TYPES[known["type"]](known["floor"]) if known else None
        unmet = Counter(np.frombuffer(base64.b64decode(known.get("seen", "")), "<u8").tolist())
        window: deque[tuple[Any, int]] = deque()

        def position_here() -> Json:
            if not window:
                return position
            low = window[0][0]
            if type(low).__name__ not in _CURSOR_TYPES:
                raise InputError(f'The cursor "{cursor}" must hold numbers, dates or text.')
            seen = np.array([*(mark for _, mark in window), *unmet.elements()], "<u8")
            entry = {
                "cursor": cursor,
                "identifying": identifying,
                "type": type(low).__name__,
                "floor": str(low),
                "seen": base64.b64encode(seen.tobytes()).decode(),
            }
            return position | {"sql": position.get("sql", {}) | {key: entry}}

        column: sa.ColumnClause[Any] = sa.column(cursor)
        self._refuse_empty_cursors(column)
        query = self._all.order_by(column)
        for rows in self._fetch(query if floor is None else query.where(column >= floor)):
            fresh = []
            for row in rows:
                mark = xxhash.xxh3_64_intdigest(
                    "\x1f".join([str(_plain(row[p])) for p in places]).encode(errors="replace")
                )
                window.append((row[at], mark))
                if unmet.get(mark):
                    unmet[mark] -= 1
                else:
                    fresh.append(row)
            if len(window) > OVERLAP_ROWS:
                edge = window[-OVERLAP_ROWS][0]
                while window[0][0] != edge:
                    window.popleft()
            if fresh:
                self._add(fresh, position_here)
        unmet.clear()
        return position_here()

    def _cursor_name(self) -> str:
        if self._options.cursor:
            return find_name(self._options.cursor, self._names, self._file)
        if self._integer_key:
            return self._keys[0]
        raise InputError(
            f"{self._file} needs --cursor: a column that rises with new rows, such as an id or a "
            f"time. {choices('', self._names, 'columns')}"
        )

    def _refuse_empty_cursors(self, column: sa.ColumnClause[Any]) -> None:
        if self._connection.execute(self._all.where(column.is_(None)).limit(1)).first():
            raise InputError(
                f'Some rows of {self._file} have no "{column.name}", so they cannot be followed. '
                "Choose another --cursor, or leave them out with --query."
            )

    def _fetch(self, query: sa.Select[Any]) -> Any:
        cells = min(_CELLS_PER_FETCH, self._delivery.piece_bytes // 8)
        size = max(1, min(20_000, cells // len(self._names)))
        self._count = 0
        return self._connection.execution_options(yield_per=size).execute(query).partitions(size)

    def _add(self, rows: Sequence[Any], position: Callable[[], Json]) -> None:
        columns = map(_series, self._names, zip(*rows, strict=True), strict=True)
        try:
            frame = pl.DataFrame(list(columns))
        except pl.exceptions.DuplicateError:
            raise InputError(f"{self._file} has two columns of one name. Rename one.") from None
        self._delivery.add(self._delivery.spool(frame, self._file, self._count + 1), position)
        self._count += len(rows)
        report_progress("Downloading", self._count)


def _series(name: str, values: Sequence[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if kinds in ({int}, {str}, {bool}):
        return pl.Series(name, values)
    if kinds <= {int, float}:
        return pl.Series(name, values, pl.Float64)
    return pl.Series(name, [None if v is None else str(_plain(v)) for v in values], pl.String)


def _plain(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value, default=str, ensure_ascii=False)
    return value.hex() if isinstance(value, bytes | memoryview) else value

"""Rows into a table, by each database's bulk path."""

from collections.abc import Iterable, Sequence
from itertools import batched
from typing import Any

import polars as pl
import sqlalchemy as sa

type Keys = Sequence[sa.Column[Any]]

# Below SQLite's limit of 32,766 parameters. Longer statements are no quicker.
_CELLS_PER_INSERT = 4000
_ROWS_AT_ONCE = 20_000


def load(
    connection: sa.Connection,
    table: sa.Table,
    blocks: Iterable[pl.DataFrame],
    keys: Keys,
    retired: Sequence[str],
) -> None:
    """With `keys`, a row updates the one that has its id, whose `retired` columns are emptied."""
    parts = (part for block in blocks for part in block.iter_slices(_ROWS_AT_ONCE) if part.height)
    dialect = connection.dialect
    if dialect.name == "sqlite":
        _insert_many(connection, table, parts, _on_conflict(dialect, table, keys, retired))
    elif dialect.name == "postgresql" and dialect.driver == "psycopg":
        _copy(connection, table, parts, _on_conflict(dialect, table, keys, retired))
    else:
        _delete_and_insert(connection, table, parts, keys)


def _names(dialect: sa.Dialect, columns: Iterable[sa.Column[Any]]) -> str:
    return ", ".join(dialect.identifier_preparer.quote(column.name) for column in columns)


def _on_conflict(dialect: sa.Dialect, table: sa.Table, keys: Keys, retired: Sequence[str]) -> str:
    """An update, unlike a delete, spares the columns that people have added for themselves."""
    if not keys:
        return ""
    quote, ids = dialect.identifier_preparer.quote, {key.name for key in keys}
    own = [quote(column.name) for column in table.c if column.name not in ids]
    changes = [f"{name} = excluded.{name}" for name in own]
    changes += [f"{quote(name)} = NULL" for name in retired]
    return f" ON CONFLICT ({_names(dialect, keys)}) DO UPDATE SET {', '.join(changes)}"


def _insert_many(
    connection: sa.Connection, table: sa.Table, parts: Iterable[pl.DataFrame], on_conflict: str
) -> None:
    dialect, width = connection.dialect, len(table.c)
    into = f"{dialect.identifier_preparer.format_table(table)} ({_names(dialect, table.c)})"
    row, cursor = f"({','.join('?' * width)})", connection.connection.cursor()
    for part in parts:
        cells: list[Any] = [None] * (part.height * width)
        for at, column in enumerate(part.iter_columns()):
            cells[at::width] = _for_sqlite(column)
        for some in batched(cells, max(1, _CELLS_PER_INSERT // width) * width, strict=False):
            rows = ",".join([row] * (len(some) // width))
            cursor.execute(f"INSERT INTO {into} VALUES {rows}{on_conflict}", some)


def _for_sqlite(column: pl.Series) -> list[Any]:
    """Times are text, in the form that SQLite's own functions give and compare."""
    if not column.dtype.is_temporal():
        return column.to_list()
    form = "%Y-%m-%d" if column.dtype == pl.Date else "%Y-%m-%d %H:%M:%S%.f"
    if column.n_unique() == 1:
        return column.head(1).dt.to_string(form).to_list() * len(column)
    return column.dt.to_string(form).to_list()


def _copy(
    connection: sa.Connection, table: sa.Table, parts: Iterable[pl.DataFrame], on_conflict: str
) -> None:
    dialect = connection.dialect
    name, columns = dialect.identifier_preparer.format_table(table), _names(dialect, table.c)
    target = "pg_temp.headrace_scores" if on_conflict else name
    if on_conflict:
        connection.exec_driver_sql(
            f"CREATE TEMPORARY TABLE {target} ON COMMIT DROP AS SELECT {columns} FROM {name} "
            "WITH NO DATA"
        )
    cursor: Any = connection.connection.cursor()
    # SQLAlchemy doubles each % in a name, and psycopg does not undo that in a COPY.
    statement = f"COPY {target} ({columns}) FROM STDIN (FORMAT csv, ENCODING 'UTF8')"
    with cursor.copy(statement.replace("%%", "%")) as copy:
        for part in parts:
            # PostgreSQL's text cannot hold a zero byte.
            clean = part.with_columns(
                pl.selectors.string().str.replace_all("\0", "\ufffd", literal=True)
            )
            copy.write(clean.write_csv(include_header=False).encode())
    if on_conflict:
        connection.exec_driver_sql(
            f"INSERT INTO {name} ({columns}) SELECT {columns} FROM {target}{on_conflict}"
        )


def _delete_and_insert(
    connection: sa.Connection, table: sa.Table, parts: Iterable[pl.DataFrame], keys: Keys
) -> None:
    delete = sa.delete(table).where(*(key == sa.bindparam(key.key) for key in keys))
    for part in parts:
        part = part.rename(dict(zip(part.columns, table.c.keys(), strict=True)))
        if keys:
            connection.execute(delete, part.select(key.key for key in keys).to_dicts())
        connection.execute(sa.insert(table), part.to_dicts())

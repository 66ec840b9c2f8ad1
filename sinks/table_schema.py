"""The columns of a table of scores, and how an existing table comes to have them."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any

import polars as pl
import sqlalchemy as sa
from sqlalchemy.engine.interfaces import ReflectedColumn

from .base import Change

# Most databases index only text of a stated length.
_LONGEST_ID = 255


def column_name(dialect: sa.Dialect, name: str) -> str:
    """A database would cut a long name, and two classes might then share one."""
    most = min(dialect.max_identifier_length, 64 if dialect.name in ("mysql", "mariadb") else 9999)
    if len(whole := name.encode()) <= most:
        return name
    return f"{whole[: most - 9].decode(errors='ignore')}_{sha256(whole).hexdigest()[:8]}"


def table_for(dialect: sa.Dialect, name: str, schema: str | None, change: Change) -> sa.Table:
    """Its columns have numbered keys, since a class's name may not do for a parameter."""
    columns = [
        sa.Column(
            column_name(dialect, column), _sql_type(dialect, column, change), key=f"cell_{at}_"
        )
        for at, column in enumerate(change.schema)
    ]
    return sa.Table(name, sa.MetaData(), *columns, schema=schema)


def _sql_type(dialect: sa.Dialect, name: str, change: Change) -> sa.types.TypeEngine[Any]:
    dtype = change.schema[name]
    if dtype.is_numeric():
        return sa.BigInteger() if dtype.is_integer() else sa.Double()
    if isinstance(dtype, pl.Datetime):
        return sa.DateTime(timezone=bool(dtype.time_zone))
    if dtype in (pl.Boolean, pl.Date):
        return sa.Boolean() if dtype == pl.Boolean else sa.Date()
    if name in change.uuids and dialect.name == "postgresql":
        return sa.Uuid(as_uuid=False)
    if name in change.ids and dialect.name not in ("sqlite", "postgresql"):
        return sa.Unicode(_LONGEST_ID)
    return sa.UnicodeText()


def bring_up_to_date(
    connection: sa.Connection, table: sa.Table, found: Sequence[ReflectedColumn]
) -> sa.Table:
    """Make the table, or add and widen columns. Returns it with the names that it really has."""
    if not found:
        table.create(connection)
        return table
    known = {column["name"].casefold(): column for column in found}
    columns, added, widened = [], [], []
    for column in table.c:
        old = known.get(column.name.casefold())
        columns.append(sa.Column(old["name"] if old else column.name, column.type, key=column.key))
        if old is None:
            added.append(columns[-1])
        elif _is_too_narrow(old["type"], column.type):
            widened.append(columns[-1])
    if added or widened:
        _alter(connection, table, added, widened)
    return sa.Table(table.name, sa.MetaData(), *columns, schema=table.schema)


def _is_too_narrow(old: sa.types.TypeEngine[Any], new: sa.types.TypeEngine[Any]) -> bool:
    if isinstance(new, sa.String):
        return not isinstance(old, sa.String)
    return isinstance(new, sa.Float) and isinstance(old, sa.Integer)


def _alter(
    connection: sa.Connection,
    table: sa.Table,
    added: Sequence[sa.Column[Any]],
    widened: Sequence[sa.Column[Any]],
) -> None:
    from alembic.migration import MigrationContext
    from alembic.operations import Operations

    triggers: Sequence[str] = ()
    if widened and connection.dialect.name == "sqlite":
        # SQLite changes a type by copying the table. Views on it must not stop that, and the
        # triggers on it go with the old one.
        connection.exec_driver_sql("PRAGMA legacy_alter_table = ON")
        query = "SELECT sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ?"
        triggers = connection.exec_driver_sql(query, (table.name,)).scalars().all()
    operations = Operations(MigrationContext.configure(connection))
    with operations.batch_alter_table(table.name, table.schema) as batch:
        for column in added:
            batch.add_column(sa.Column(column.name, column.type))
        for column in widened:
            batch.alter_column(column.name, type_=column.type)
    for trigger in triggers:
        connection.exec_driver_sql(trigger)

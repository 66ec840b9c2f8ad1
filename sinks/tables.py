"""A table of scores, in any database that SQLAlchemy knows. Each change is one transaction."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

import polars as pl
import sqlalchemy as sa

from ..core.errors import HeadraceError, InputError, SourceUnavailableError
from ..core.paths import explaining, need_writable_folder, temporary_folder
from ..core.secrets import identity, reveal, scrub
from ..core.types import Json
from .base import Change, RowTest, Sink
from .loaders import load
from .table_schema import bring_up_to_date, column_name, table_for

_BUSY_SECONDS = 120
_IDS_AT_ONCE = 50_000


class TableSink(Sink):
    """It knows its table by an index that is named after `owner`, so the mark goes with the table."""

    def __init__(self, address: str, table: str, owner: str) -> None:
        self.label = f"{identity(address)} ({table})"
        self._address = address
        schema, _, self._name = table.rpartition(".")
        self._schema = schema or None
        self._mark = f"headrace_{sha256(owner.encode()).hexdigest()[:12]}_"

    def is_intact(self, receipt: Json, ids: Sequence[str] | None = None) -> bool:
        with self._transaction(write=False) as connection:
            if not self._exists(connection, ids):
                return False
            names = {column["name"] for column in self._columns(connection)}
            is_whole = names >= set(receipt.get("columns", []))
            return is_whole and self._count(connection) == receipt.get("rows")

    def write(self, change: Change, receipt: Json, announce: Callable[[Json], None]) -> Json:
        with self._transaction(write=True) as connection:
            table = table_for(connection.dialect, self._name, self._schema, change)
            keys = [list(table.c)[change.schema.names().index(name)] for name in change.ids]
            is_new = not self._exists(connection, change.ids)
            found = [] if is_new else self._columns(connection)
            # Those that an earlier version filled, and that this one must leave empty.
            retired = [
                column["name"]
                for column in found
                if column["name"] in receipt.get("columns", [])
                and column["name"].casefold() not in {own.name.casefold() for own in table.c}
            ]
            own = bring_up_to_date(connection, table, found)
            receipt = {"columns": [column.name for column in own.c] + retired}
            announce(receipt)
            # A table that was renamed takes its index along, so the name must be a new one.
            name = self._mark + uuid4().hex[:8]
            index = (
                sa.Index(name, *keys or [list(table.c)[-1]], unique=bool(keys)) if is_new else None
            )
            # An index is quicker to build last, but some databases commit each change of schema.
            is_index_last = connection.dialect.name in ("sqlite", "postgresql")
            if index is not None and not is_index_last:
                index.create(connection)
            keys = [] if is_new else [own.c[key.key] for key in keys]
            if not is_new and not keys:
                connection.execute(sa.delete(own))
            elif keys and change.has_left:
                _delete(connection, own, keys, change.ids, change.has_left)
            load(connection, own, change.blocks, keys, retired)
            if index is not None and is_index_last:
                index.create(connection)
            return receipt | {"rows": self._count(connection)}

    def _exists(self, connection: sa.Connection, ids: Sequence[str] | None) -> bool:
        about = sa.inspect(connection)
        if not about.has_table(self._name, self._schema):
            return False
        indexes = about.get_indexes(self._name, self._schema)
        mark = next((each for each in indexes if str(each["name"]).startswith(self._mark)), None)
        if mark is None:
            raise InputError(
                f"{self.label} was made by someone else, or for other scores, so it was left as it "
                "is. Choose another output table."
            )
        found = [str(name).casefold() for name in mark["column_names"] if mark["unique"]]
        if ids is not None and found != [
            column_name(connection.dialect, n).casefold() for n in ids
        ]:
            raise InputError(
                f"{self.label} has a row for each {', '.join(found) or 'source row'}, and the id "
                "is now another. Drop the table, or choose another output table."
            )
        return True

    def _columns(self, connection: sa.Connection) -> list[sa.engine.interfaces.ReflectedColumn]:
        return sa.inspect(connection).get_columns(self._name, self._schema)

    def _count(self, connection: sa.Connection) -> int:
        table = sa.table(self._name, schema=self._schema)
        return connection.execute(sa.select(sa.func.count()).select_from(table)).scalar_one()

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[sa.Connection]:
        shown, is_connected = identity(self._address), False
        failures: tuple[type[Exception], ...] = (sa.exc.SQLAlchemyError,)
        try:
            engine = self._engine()
            # The bulk paths go straight to the driver.
            failures += (engine.dialect.loaded_dbapi.Error,)
            with engine.begin() as connection:
                is_connected = True
                if engine.name == "sqlite":
                    # Ids come in any order, and the usual 2 MB hold little of their index.
                    connection.exec_driver_sql("PRAGMA cache_size = -32000")
                    connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                yield connection
        except HeadraceError:
            raise
        except ImportError as error:
            raise InputError(
                f"{shown} needs the package {error.name}. Install it with pip."
            ) from None
        except failures as error:
            said = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            reason = scrub(said, self._address)
            if isinstance(error, sa.exc.DBAPIError) and (
                error.connection_invalidated or not is_connected
            ):
                raise SourceUnavailableError(f"Cannot reach {shown}: {reason}") from None
            raise InputError(
                f"Cannot write {self.label}: {reason}. It was left as it was. Check the address, "
                "the login's rights and the free space."
            ) from None

    def _engine(self) -> sa.Engine:
        try:
            url = sa.make_url(reveal(self._address))
        except InputError:
            raise
        except ValueError, sa.exc.ArgumentError:
            raise InputError(f"{identity(self._address)} is not a valid database URL.") from None
        if url.get_backend_name() != "sqlite":
            return sa.create_engine(url, poolclass=sa.NullPool)
        if url.database in (None, "", ":memory:"):
            raise InputError(f"{self.label} names no file. Write it as sqlite:///scores.db.")
        with explaining(f"write {url.database}", "choose another output"):
            need_writable_folder(folder := Path(str(url.database)).parent)
            folder.mkdir(parents=True, exist_ok=True)
        # The driver's own transactions leave out changes of schema, so we begin ours.
        options = {"timeout": _BUSY_SECONDS, "isolation_level": None}
        return sa.create_engine(url, poolclass=sa.NullPool, connect_args=options)


def _delete(
    connection: sa.Connection,
    table: sa.Table,
    keys: Sequence[sa.Column[object]],
    ids: Sequence[str],
    has_left: RowTest,
) -> None:
    # With no types, values go back to the database just as they came.
    bare = sa.table(table.name, *(sa.column(key.name) for key in keys), schema=table.schema)
    values: list[sa.BindParameter[object]] = [
        sa.bindparam(f"value_{at}_") for at in range(len(keys))
    ]
    statement = sa.delete(bare).where(
        *(c == value for c, value in zip(bare.c, values, strict=True))
    )
    query = sa.select(bare).execution_options(yield_per=_IDS_AT_ONCE)
    # Not every driver can delete while it reads, so the ids wait on disk.
    with temporary_folder() as folder, (folder / "left").open("w+b") as file:
        count = 0
        for rows in connection.execute(query).partitions():
            texts = [[None if cell is None else str(cell) for cell in row] for row in rows]
            block = pl.DataFrame(texts, dict.fromkeys(ids, pl.String), orient="row")
            if left := [tuple(rows[at]) for at in has_left(block).nonzero()[0].tolist()]:
                pickle.dump(left, file)
                count += 1
        file.seek(0)
        names = [value.key for value in values]
        for _ in range(count):
            connection.execute(
                statement, [dict(zip(names, row, strict=True)) for row in pickle.load(file)]
            )

"""A database table or query, opened to be read as pieces."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from ...core.errors import InputError, SourceUnavailableError, choices
from ...core.progress import report_progress
from ...core.secrets import identity, reveal, scrub
from ..delivery import Delivery
from ..limits import check_columns
from ..options import SourceOptions

_CELLS_PER_FETCH = 500_000


@contextmanager
def open_table(options: SourceOptions, delivery: Delivery) -> Iterator[Table]:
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
            yield Table(connection, options, delivery)
    except ImportError as error:
        raise InputError(f"{shown} needs the package {error.name}. Install it with pip.") from None
    except sa.exc.SQLAlchemyError as error:
        reason = scrub(str(getattr(error, "orig", error)).strip().split("\n")[0], options.source)
        if isinstance(error, sa.exc.DBAPIError) and (error.connection_invalidated or not connected):
            raise SourceUnavailableError(f"Cannot reach {shown}: {reason}") from None
        raise InputError(f"Cannot read {shown}: {reason}. Check the address and query.") from None


class Table:
    def __init__(
        self, connection: sa.Connection, options: SourceOptions, delivery: Delivery
    ) -> None:
        self.connection = connection
        self.label = f"{identity(options.source)} ({options.table or 'query'})"
        self._delivery = delivery
        self._added = 0
        # Columns are left untyped, so cursor values go back to the database just as they came.
        self.rows: Any
        if options.query:
            statement = options.query.strip().rstrip(";").replace(":", r"\:")
            self.rows = sa.text(statement + "\n").columns().subquery("rows_")
        else:
            schema, _, name = str(options.table).rpartition(".")
            about = sa.inspect(connection)
            if not about.has_table(name, schema or None):
                hint = choices(name, about.get_table_names(schema or None), "tables")
                raise InputError(
                    f'{identity(options.source)} has no table "{options.table}". {hint}'
                )
            primary_key = about.get_pk_constraint(name, schema or None)
            delivery.primary_key = primary_key["constrained_columns"]
            self.rows = sa.table(name, schema=schema or None)
        self.all = sa.select(sa.text("*")).select_from(self.rows)
        self.names = list(connection.execute(self.all.where(sa.false())).keys())
        check_columns(self.label, len(self.names))

    def fetch(self, query: sa.Select[Any]) -> Iterator[Sequence[Any]]:
        cells = min(_CELLS_PER_FETCH, self._delivery.piece_bytes // 8)
        size = max(1, min(20_000, cells // len(self.names)))
        result = self.connection.execute(query.execution_options(yield_per=size))
        return iter(result.partitions(size))

    def deliver(self, rows: Sequence[Any]) -> None:
        columns = map(_series, self.names, zip(*rows, strict=True), strict=True)
        try:
            frame = pl.DataFrame(list(columns))
        except pl.exceptions.DuplicateError:
            raise InputError(f"{self.label} has two columns of one name. Rename one.") from None
        for at, cells in enumerate(frame.iter_columns()):
            if (row := cells.is_not_null().arg_max()) is not None and cells[row] is not None:
                self._delivery.cell_types[cells.name] = type(rows[row][at]).__name__
        self._delivery.add(self._delivery.spool(frame, self.label, self._added + 1))
        self._added += len(rows)
        report_progress("Downloading", self._added)


def _series(name: str, values: Sequence[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if kinds in ({int}, {str}, {bool}):
        return pl.Series(name, values)
    if kinds <= {int, float}:
        return pl.Series(name, values, pl.Float64)
    return pl.Series(name, [None if v is None else str(plain(v)) for v in values], pl.String)


def plain(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value, default=str, ensure_ascii=False)
    return value.hex() if isinstance(value, bytes | memoryview) else value

"""A block of CSV with very many columns. Polars takes its time over each, so it gets the cells as one."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ...core.array import Array
from ..columns.column import Column, match_columns
from ..columns.values import convert, is_missing, to_numbers
from ..delivery import Layout
from ..limits import MAX_MAGNITUDE
from .parsed import Parsed
from .records import Quoting

_LEAST_COLUMNS = 500
_NEWLINE = ord("\n")


def parse_wide(
    block: bytes, layout: Layout, columns: Sequence[Column], file: str
) -> tuple[Parsed, Array] | None:
    """The other columns, and the numbers as a matrix. None unless the block is wide and regular."""
    if len(columns) < _LEAST_COLUMNS:
        return None
    quoting = Quoting(block, layout.separator)
    if (cells := _cells(block, layout, quoting)) is None:
        return None
    places, firsts = (
        match_columns(columns, layout.names, file),
        np.arange(0, len(cells), len(layout.names)),
    )
    wanted, rows = [column for column in columns if column.type == "number"], len(firsts)
    at = firsts[:, None] + np.array([places.pop(column.name) for column in wanted], int)
    texts = cells.gather(at.ravel())
    marks = [","] if layout.has_decimal_points else [",", "."]
    if not layout.decimal and texts.str.contains_any(marks).any():
        return None
    numbers, problems = _numbers(texts, wanted, rows, layout.decimal or "point")
    rest = cells.gather(np.add.outer(np.array(list(places.values()), int), firsts).ravel())
    others = [rest.slice(number * rows, rows).alias(name) for number, name in enumerate(places)]
    return Parsed(
        pl.DataFrame(others or None, height=rows), quoting.record_lines(), problems
    ), numbers


def _numbers(
    texts: pl.Series, columns: list[Column], rows: int, decimal: str
) -> tuple[Array, dict[int, str]]:
    numbers = to_numbers(texts, decimal).to_numpy(writable=True).reshape(rows, len(columns))
    doubtful = np.flatnonzero(~(np.abs(numbers) <= MAX_MAGNITUDE))
    numbers.flat[doubtful] = np.nan
    problems: dict[int, str] = {}
    odd = doubtful[~is_missing(texts.gather(doubtful)).to_numpy()]
    for place in np.unique(odd % max(1, len(columns))).tolist():
        values, found = convert(texts.gather_every(len(columns), place), columns[place], decimal)
        numbers[:, place], problems = values.to_numpy(), found | problems
    return numbers, problems


def _cells(block: bytes, layout: Layout, quoting: Quoting) -> pl.Series | None:
    """Row after row, if each has all its fields, and none is empty or the header again."""
    data, width = np.frombuffer(block, np.uint8).copy(), len(layout.names)
    ends = np.flatnonzero((data == ord(layout.separator)) | (data == _NEWLINE))
    ends = ends[~quoting.is_quoted(ends)] if b'"' in block else ends
    last_cells = np.flatnonzero(data[ends] == _NEWLINE)
    if quoting.is_odd or not np.array_equal(last_cells, np.arange(width - 1, len(ends), width)):
        return None
    data[ends] = _NEWLINE
    try:
        # After a header, since Polars passes over empty lines at the start.
        table = pl.read_csv(b"cell\n" + data.data, separator=layout.separator, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None
    cells = table.to_series().rechunk()
    if len(cells) != len(ends) or (cells.gather_every(width) == layout.names[0]).any():
        return None
    is_blank = cells.has_nulls() and cells.is_null().to_numpy().reshape(-1, width).all(axis=1).any()
    return None if is_blank else cells

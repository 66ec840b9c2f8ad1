"""The types of the ids and kept columns. Their cells travel as text, and are typed at the end."""

import json
from contextlib import suppress
from typing import Literal

import polars as pl

from ...sources.columns.arrays import as_text
from ...sources.delivery import Piece

type CellType = Literal["int", "float", "bool", "date", "time", "instant", "uuid", "text"]

# By the name of a database driver's Python type. A Decimal is judged by its digits.
_OF_PYTHON: dict[str, CellType] = {"date": "date", "datetime": "time", "UUID": "uuid"}
_TIME = "%Y-%m-%d %H:%M:%S%.f"
# With no leading zero, and no more digits than a float holds.
_PLAIN_NUMBER = r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?$"


def typed(cells: pl.Series, cell_type: CellType) -> pl.Series:
    """A cell that does not fit is empty."""
    text = as_text(cells)
    match cell_type:
        case "int" | "float":
            return text.cast(pl.Int64 if cell_type == "int" else pl.Float64, strict=False)
        case "bool":
            return text.str.to_lowercase().is_in(["true", "1"])
        case "date":
            return text.str.to_date("%Y-%m-%d", strict=False)
        case "time" | "instant":
            text = text.str.replace("T", " ", literal=True)
            times = text.str.to_datetime(_TIME, time_unit="us", strict=False)
            if cell_type == "time":
                return times
            zoned = text.str.to_datetime(f"{_TIME}%#z", time_unit="us", strict=False)
            return zoned.fill_null(times.dt.replace_time_zone("UTC"))
        case _:
            return text


def with_type(
    cells: pl.Series, piece: Piece, python_type: str | None, is_id: bool
) -> tuple[pl.Series, CellType | None]:
    """The cells as text that is the same for equal values, and their type, if any shows one."""
    text = as_text(cells)
    if text.null_count() == len(text):
        return text, None
    if cell_type := _stated_type(cells, piece, python_type):
        choices: list[CellType] = ["time", "instant"] if cell_type == "time" else [cell_type]
        for choice in choices:
            if (values := typed(text, choice)).null_count() == text.null_count():
                return as_text(values), choice
        return text, "text"
    # pandas saves whole numbers as 12.0 once their column has an empty cell.
    whole = text.str.strip_suffix(".0") if is_id and text.str.ends_with(".0").all() else text
    if as_text(typed(whole, "int")).equals(whole):
        return whole, "int"
    if is_id:
        return text, "text"
    return text, "float" if text.str.contains(_PLAIN_NUMBER).all() else "text"


def _stated_type(cells: pl.Series, piece: Piece, python_type: str | None) -> CellType | None:
    """None where the source has only digits to go by, as CSV does."""
    dtype = cells.dtype
    if piece.layout.format == "jsonl":
        with open(piece.path, "rb") as file, suppress(ValueError, AttributeError):
            file.seek(piece.start)
            first = json.loads(file.readline()).get(cells.name)
            return "text" if isinstance(first, str) else None
    if piece.layout.format != "arrow" or dtype.is_decimal() or python_type == "Decimal":
        return None
    if dtype.is_numeric():
        return "int" if dtype.is_integer() else "float"
    if isinstance(dtype, pl.Datetime):
        return "instant" if dtype.time_zone else "time"
    if dtype in (pl.Boolean, pl.Date):
        return "bool" if dtype == pl.Boolean else "date"
    return _OF_PYTHON.get(python_type or "", "text")


def wider(one: CellType | None, other: CellType | None) -> CellType | None:
    """The type that holds the cells of both."""
    if one is None or other is None or one == other:
        return one or other
    return "float" if {one, other} == {"int", "float"} else "text"

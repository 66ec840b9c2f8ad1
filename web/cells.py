"""A request's cells, as the values that the same cells of a file would have."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import polars as pl
from pydantic_core import to_json

from ..sources.columns.column import Column
from ..sources.columns.values import convert
from ..sources.limits import MAX_MAGNITUDE

# For a column's cells by their type and value: what each reads as, and why not if it does not.
type Known = dict[tuple[type, Any], tuple[Any, str | None]]

_MOST_KNOWN = 64
_LONGEST_KNOWN = 40


def read_cells(
    cells: Sequence[Any], column: Column, decimal: str, problems: dict[int, str], known: Known
) -> Sequence[Any]:
    """Adds to `problems` the cells that do not fit, and to `known` a few that may come again.

    Converting takes longer than scoring a row does, and most cells that need it are like "Yes".
    """
    kinds = set(map(type, cells)) - {type(None)}
    if column.type == "text" and kinds <= {str} and not column.digits:
        return cells
    is_numeric = column.type == "number" and kinds <= {int, float}
    if is_numeric and all(cell is None or abs(cell) <= MAX_MAGNITUDE for cell in cells):
        return cells
    keys = [(str, cell) for cell in cells] if kinds <= {str} else list(map(_key, cells))
    # Among decimal commas, a point's meaning depends on the column's other cells.
    known = known if decimal == "point" else {}
    found = {key: known.get(key) for key in keys}
    by_kind = defaultdict(list)
    for kind, cell in (key for key, value in found.items() if value is None):
        by_kind[kind].append(cell)
    for kind, raw in by_kind.items():
        values, reasons = convert(
            pl.Series(column.name, raw, pl.String if kind is str else None), column, decimal
        )
        for at, (cell, value) in enumerate(zip(raw, values, strict=True)):
            found[kind, cell] = read = value, reasons.get(at)
            if len(known) < _MOST_KNOWN and len(str(cell)) <= _LONGEST_KNOWN:
                known[kind, cell] = read
    result = []
    for at, key in enumerate(keys):
        value, reason = found[key] or (None, None)
        result.append(value)
        if reason:
            problems.setdefault(at, reason)
    return result


def _key(cell: Any) -> tuple[type, Any]:
    kind = type(cell)
    if kind in (str, bool) or (kind is int and abs(cell) < 1 << 63):
        return kind, cell
    if cell is None or cell != cell:
        return str, None
    # Neither a list nor a huge integer has a type in Polars, so they are read as their JSON.
    return (kind, cell) if kind is float else (str, to_json(cell).decode())

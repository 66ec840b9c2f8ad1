"""A block of CSV records as columns. Polars parses; Python's csv module sorts out odd blocks."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ..columns.column import Column, match_columns
from ..delivery import Layout
from .dialect import split_records
from .parsed import NOT_UTF8, POLARS_TYPES, Parsed
from .records import Quoting


def parse_csv(
    block: bytes, lines: int, layout: Layout, columns: Sequence[Column], file: str
) -> Parsed:
    places = match_columns(columns, layout.names, file)
    as_text = dict.fromkeys(map(str, range(len(layout.names))), POLARS_TYPES["text"])
    # Polars takes a point for a decimal one, even when it is told of decimal commas.
    parses_numbers = layout.has_decimal_points or b"." not in block
    typed = as_text | {
        str(places[column.name]): POLARS_TYPES[column.type]
        for column in columns
        if column.name in places and (parses_numbers or column.type != "number")
    }
    small = {str(places[c.name]): pl.Int16 for c in columns if c.is_small and c.name in places}
    schemas = [typed | small, typed, as_text] if small and parses_numbers else [typed, as_text]
    quoting = Quoting(block, layout.separator)
    for schema in () if quoting.is_odd else schemas:
        if parsed := _parse_regular(block, lines, layout, schema, quoting):
            break
    else:
        parsed = _parse_irregular(block, layout)
    frame = parsed.frame[list(map(str, places.values()))]
    frame.columns = list(places)
    return parsed._replace(frame=frame)


def _parse_regular(
    block: bytes, lines: int, layout: Layout, schema: dict[str, type[pl.DataType]], quoting: Quoting
) -> Parsed | None:
    """None unless every record has all its fields and every field has its type."""
    try:
        frame = pl.read_csv(
            block,
            has_header=False,
            separator=layout.separator,
            schema=schema,
            decimal_comma=layout.decimal == "comma",
            truncate_ragged_lines=False,
        )
    except pl.exceptions.PolarsError:
        return None

    starts = np.arange(lines) if frame.height == lines else quoting.record_lines()
    keep = np.ones(frame.height, bool)
    if frame.to_series(-1).has_nulls() and not layout.keeps_blanks:
        # Polars fills a short record with nulls, so count the separators to see if one was short.
        if quoting.count_unquoted(layout.separator) != frame.height * (frame.width - 1):
            return None
        keep &= ~frame.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
    if frame.dtypes[0] == pl.String and (frame.to_series() == layout.names[0]).any():
        return None  # perhaps the header again, from exports that were joined
    return Parsed(frame, starts, {}) if keep.all() else Parsed(frame.filter(keep), starts[keep], {})


def _parse_irregular(block: bytes, layout: Layout) -> Parsed:
    width = len(layout.names)
    rows: list[list[str]] = []
    starts: list[int] = []
    problems: dict[int, str] = {}
    records = split_records(block.decode(errors="surrogateescape"), layout.separator)
    line = 0
    for cells in records:
        start, line = line, records.line_num
        cells, joined = cells or [""], "".join(cells)
        if not (joined.strip() or layout.keeps_blanks) or tuple(cells) == layout.names:
            continue
        if len(cells) < width or "".join(cells[width:]).strip():
            problems[len(rows)] = f"the row has {len(cells)} fields, and the header has {width}"
        elif not joined.isascii() and any("\udc80" <= char <= "\udcff" for char in joined):
            problems[len(rows)] = NOT_UTF8
        rows.append([""] * width if len(rows) in problems else cells[:width])
        starts.append(start)
    frame = pl.DataFrame(rows, dict.fromkeys(map(str, range(width)), pl.String), orient="row")
    return Parsed(frame.select(pl.all().replace("", None)), np.array(starts, np.int64), problems)

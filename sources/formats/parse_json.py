"""A block of JSON lines as columns. A nested key is named by its path, as in "length.new"."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from ...core.errors import InputError, shorten
from ..columns.column import Column, fold_name, missing_column
from ..delivery import Layout
from ..limits import MAX_NESTING, check_columns
from .parsed import NOT_UTF8, POLARS_TYPES, Parsed

_SAMPLE_LINES = 100
_NOT_DATA = re.compile(rb"^(?:data: ?|.*$)", re.MULTILINE)
BARE_FLAG = re.compile(rb'("(?:bot|minor|new)": ?)""')


def event_data(block: bytes) -> bytes:
    """Server-sent events as JSON lines, each on the line where it was."""
    return _NOT_DATA.sub(b"", block)


def sniff_keys(block: bytes, file: str) -> tuple[str, ...]:
    names: dict[str, None] = {}
    for number, line in enumerate(block.split(b"\n", _SAMPLE_LINES)[:_SAMPLE_LINES], 1):
        try:
            names |= dict.fromkeys(name for name, _ in _flatten(json.loads(line)))
        except ValueError:
            continue
        except RecursionError:
            raise InputError(f"{file} line {number}: {_TOO_DEEP}. Flatten the records.") from None
    check_columns(file, len(names))
    return tuple(names)


def parse_json(
    block: bytes, lines: int, layout: Layout, columns: Sequence[Column], file: str
) -> Parsed:
    spellings = {fold_name(name): name for name in layout.names}
    known = set(layout.names)
    keys = {
        column: column.name
        if column.name in known
        else spellings.get(fold_name(column.name), column.name)
        for column in columns
    }
    block = BARE_FLAG.sub(rb"\1true", block) if layout.has_bare_flags else block
    parsed = _parse_regular(block, lines, keys) or _parse_irregular(block, keys)
    # A key may be absent from some lines, so only a column that is nowhere counts as missing.
    present = []
    for (column, key), values in zip(keys.items(), parsed.frame.get_columns(), strict=True):
        if key in known or values.null_count() < len(values):
            present.append(values)
        elif not column.optional and len(values) > len(parsed.problems):
            raise missing_column(column.name, layout.names, file)
        elif not column.optional:
            present.append(values)
    return parsed._replace(frame=pl.DataFrame(present or None, height=parsed.frame.height))


def _parse_regular(block: bytes, lines: int, keys: dict[Column, str]) -> Parsed | None:
    """None unless every line is blank, or an object whose values have their types."""
    schema: dict[str, Any] = {}
    picks = []
    for column, key in keys.items():
        *parents, leaf = key.split(".")
        if parents and f'"{key}"'.encode() in block[: 1 << 16]:
            parents, leaf = [], key  # the dot is part of the key
        level = schema
        for parent in parents:
            if not isinstance(level := level.setdefault(parent, {}), dict):
                return None
        level[leaf] = POLARS_TYPES[column.type]
        picks.append((column.name, [*parents, leaf]))
    try:
        nested = pl.read_ndjson(block, schema={k: _struct(v) for k, v in schema.items()})
    except pl.exceptions.PolarsError:
        return None
    starts = np.arange(lines)
    if nested.height != lines:
        starts = np.flatnonzero([bool(line.strip()) for line in block.split(b"\n")])
    series = []
    for name, (top, *path) in picks:
        values = nested[top]
        for step in path:
            values = values.struct.field(step)
        series.append(values.alias(name))
    return Parsed(pl.DataFrame(series), starts, {})


def _struct(level: Any) -> Any:
    return (
        pl.Struct({k: _struct(v) for k, v in level.items()}) if isinstance(level, dict) else level
    )


def _parse_irregular(block: bytes, keys: dict[Column, str]) -> Parsed:
    rows: list[list[str | None]] = []
    starts: list[int] = []
    problems: dict[int, str] = {}
    for number, line in enumerate(block.split(b"\n")):
        if not line.strip():
            continue
        record: dict[str, Any] = {}
        try:
            record = dict(_flatten(json.loads(line.decode())))
        except UnicodeDecodeError:
            problems[len(rows)] = NOT_UTF8
        except ValueError:
            shown = shorten(line.decode())
            problems[len(rows)] = f"the line is not a whole JSON object: {shown}"
        except RecursionError:
            problems[len(rows)] = _TOO_DEEP
        rows.append([_cell(record.get(key)) for key in keys.values()])
        starts.append(number)
    frame = pl.DataFrame(rows, {column.name: pl.String for column in keys}, orient="row")
    return Parsed(frame, np.array(starts, np.int64), problems)


_TOO_DEEP = f"the record nests deeper than the limit of {MAX_NESTING}"


def _flatten(record: Any, prefix: str = "", depth: int = 1) -> Iterator[tuple[str, Any]]:
    if not isinstance(record, dict):
        raise ValueError("not an object")
    if depth > MAX_NESTING:
        raise RecursionError
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.", depth + 1)
        else:
            yield prefix + key, value


def _cell(value: Any) -> str | None:
    if value is None or value != value:
        return None
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="replace").decode()  # JSON can spell half a character

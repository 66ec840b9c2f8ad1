"""Columns as the plain arrays that kernels take."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.jit import read_only
from ...learners.hashing import hash_strings

_ODD = np.uint64(0x9E3779B97F4A7C15)


def utf8_buffers(column: pl.Series) -> tuple[Array, Array]:
    """Offsets and bytes of a text column; a missing value is empty."""
    column = column.fill_null("") if column.has_nulls() else column
    strings = column.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    _, offsets, data = strings.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(strings) + 1, strings.offset * 8)
    return read_only(bounds), read_only(np.frombuffer(data or b"", np.uint8))


def lower_case_buffers(columns: Sequence[pl.Series]) -> tuple[Array, Array]:
    """`utf8_buffers` of the columns, one after another, in lower case."""
    offsets, parts = [np.zeros(1, np.int64)], [np.empty(0, np.uint8)]
    for column in columns:
        bounds, data = utf8_buffers(column)
        if data.max(initial=0) < 128:  # many times as fast as Polars is on short strings
            data = data | (data - np.uint8(ord("A")) < 26).view(np.uint8) * np.uint8(32)
        else:
            # An accent can be spelled in two ways. In long texts that is too slow to be worth it.
            column = column.str.normalize("NFKC") if len(data) < 64 * len(column) else column
            bounds, data = utf8_buffers(column.str.to_lowercase())
        offsets.append(bounds[1:] - bounds[0] + sum(map(len, parts)))
        parts.append(data[bounds[0] : bounds[-1]])
    return read_only(np.concatenate(offsets)), read_only(
        parts[1] if len(parts) == 2 else np.concatenate(parts)
    )


def list_column(name: str, indptr: Array, values: Array) -> pl.Series:
    """Row i holds values[indptr[i]:indptr[i + 1]]."""
    import pyarrow as pa

    def wrap(array: Array) -> pa.Array:
        # pa.array() would import pandas, to see whether it was given a Series.
        buffers = [None, pa.py_buffer(np.ascontiguousarray(array))]
        return pa.Array.from_buffers(pa.from_numpy_dtype(array.dtype), len(array), buffers)

    items = wrap(values[: indptr[-1]])
    buffers = [None, pa.py_buffer(indptr.astype(np.int64))]
    kind = pa.large_list(items.type)
    return pl.Series(name, pa.Array.from_buffers(kind, len(indptr) - 1, buffers, children=[items]))


def list_buffers(column: pl.Series) -> tuple[Array, Array]:
    """The reverse of `list_column`."""
    lists = column.rechunk().to_arrow()
    # Through DLPack, since to_numpy() would import pandas.
    indptr, items = (np.from_dlpack(each) for each in (lists.offsets, lists.values))
    return indptr - indptr[0], read_only(items[indptr[0] : indptr[-1]])


def matrix_columns(matrix: Array, names: Sequence[str]) -> list[pl.Series]:
    return [pl.Series(name, values) for name, values in zip(names, matrix.T, strict=True)]


def as_text(column: pl.Series) -> pl.Series:
    """Any column as text. A whole number has no ".0", and a list is written as in JSON."""
    if column.dtype == pl.String:
        return column
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype.is_nested():
        wrapped = column.alias("v").to_frame().to_struct().struct.json_encode()
        text = wrapped.str.strip_prefix('{"v":').str.strip_suffix("}").alias(column.name)
        return text.set(column.is_null(), None)
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype == pl.Duration:
        return column.dt.to_string("iso")
    return column.cast(pl.String)


def row_hashes(frame: pl.DataFrame) -> Array:
    """A 64-bit hash of each row, which unlike Polars' own holds across releases."""
    hashes = np.zeros(frame.height, np.uint64)
    for column in frame.iter_columns():
        if column.dtype.is_numeric():
            hashes += column.cast(pl.Float64).fill_null(np.nan).to_numpy().view(np.uint64)
            hashes ^= hashes >> np.uint64(32)
            hashes *= _ODD
        else:
            hash_strings(*utf8_buffers(as_text(column)), hashes)
    return hashes

"""Tables that are not text: Parquet and .npy files, and data frames and arrays in memory."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ...core.errors import InputError
from ..files.unpack import damaged
from ..limits import BLOCK_BYTES, check_columns, check_expansion


def to_frame(data: Any) -> pl.DataFrame:
    """A pandas or Polars frame, Arrow table, array, dict of columns or list of records."""
    first = data[0] if isinstance(data, list) and data else None
    try:
        if type(data).__module__.startswith("pandas"):
            frame = _from_pandas(data if data.ndim == 2 else data.to_frame())
        elif isinstance(data, np.ndarray):
            frame = _from_array(data)
        elif isinstance(data, pl.DataFrame | pl.LazyFrame):
            frame = data if isinstance(data, pl.DataFrame) else data.collect()
        elif isinstance(data, str) or isinstance(first, str):
            frame = pl.DataFrame({"text": [data] if isinstance(data, str) else data})
        elif isinstance(first, list | tuple):
            frame = _from_array(np.array(data, object))
        elif isinstance(first, dict):
            frame = pl.DataFrame(
                list(map(_without_nan, data)), strict=False, infer_schema_length=None
            )
        else:
            frame = pl.DataFrame(data, strict=False, infer_schema_length=None)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"This {type(data).__name__} cannot be read as a table ({error}). Give a data frame, a "
            "2-D array or a list of records."
        ) from None
    return _flat(frame)


def _without_nan(record: dict[str, Any]) -> dict[str, Any]:
    """Among strings, Polars would make a word of it."""
    return {k: None if isinstance(v, float) and v != v else v for k, v in record.items()}


def _from_pandas(data: Any) -> pl.DataFrame:
    import pyarrow as pa

    columns = []
    for name, values in data.items():
        try:
            converted = pa.array(values, from_pandas=True)
        except pa.ArrowException, OverflowError:  # mixed types, or huge integers
            converted = pa.array(values.astype("string"))
        columns.append(pl.Series(str(name), converted))
    return pl.DataFrame(columns)


def _from_array(array: np.ndarray) -> pl.DataFrame:
    if array.dtype.names:
        return pl.DataFrame({name: array[name] for name in array.dtype.names})
    table = array.reshape(len(array), int(np.prod(array.shape[1:])))
    names = [f"column{number + 1}" for number in range(table.shape[1])]
    native = np.asfortranarray(table, table.dtype.newbyteorder("="))
    rows = native.tolist() if native.dtype == object else native
    return pl.DataFrame(rows, names, orient="row", strict=False, infer_schema_length=None)


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    """Struct fields as columns named by their path, as in JSON."""
    while nested := [
        frame.columns[at] for at, dtype in enumerate(frame.dtypes) if type(dtype) is pl.Struct
    ]:
        frame = frame.unnest(nested, separator=".")
    return frame


def read_frames(path: Path, format: str, file: str, block_bytes: int) -> Iterator[pl.DataFrame]:
    """A Parquet or .npy file, a block of rows at a time."""
    import pyarrow as pa

    read = _read_npy if format == "npy" else _read_parquet
    try:
        yield from read(path, file, block_bytes)
    except InputError:
        raise
    except (pa.ArrowException, ValueError, OSError, EOFError) as error:
        raise damaged(file, error) from None


def _block_rows(row_bytes: int, most_bytes: int) -> int:
    """A wide table gets larger blocks, since each column of each block has its cost."""
    wanted = np.clip(1000 * row_bytes, 2 * BLOCK_BYTES, 8 * BLOCK_BYTES)
    return max(1, int(min(most_bytes, wanted)) // max(1, row_bytes))


def _read_npy(path: Path, file: str, block_bytes: int) -> Iterator[pl.DataFrame]:
    array = np.atleast_1d(np.load(path, mmap_mode="r", allow_pickle=False))
    check_columns(file, array[:1].size)
    step = _block_rows(array[:1].nbytes, block_bytes)
    for start in range(0, len(array), step):
        # Mapped afresh each time, so that the pages already read leave this process's memory.
        yield _from_array(np.array(np.load(path, mmap_mode="r")[start : start + step]))


def _read_parquet(path: Path, file: str, block_bytes: int) -> Iterator[pl.DataFrame]:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as parquet:
        about = parquet.metadata
        check_columns(file, about.num_columns)
        size = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
        check_expansion(file, path.stat().st_size, size)
        row_bytes = max(size // max(1, about.num_rows), 8 * about.num_columns, 1)
        for batch in parquet.iter_batches(_block_rows(row_bytes, block_bytes)):
            yield _flat(pl.DataFrame(batch))

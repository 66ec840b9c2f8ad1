"""Typed rows in a run's scratch folder, so that memory holds one file of them at a time."""

import io
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

import numpy as np
import polars as pl
import pyarrow as pa

# The columns that go with typed rows: their hashes, those of their unused cells, and once they are
# kept, their serial numbers.
KEY, FORM, UNUSED, SERIAL = _HASHES = "#key", "#form", "#unused", "#serial"


@dataclass(frozen=True)
class RowFile:
    """The hashes lie in a file apart, so that a learner can be given the typed rows as they are."""

    path: str
    rows: int
    bytes: int

    def typed(self) -> pl.DataFrame:
        return read_frame(self.path)

    def hashes(self) -> pl.DataFrame:
        return read_frame(f"{self.path}.hashes")

    def read(self) -> pl.DataFrame:
        return pl.DataFrame([*self.typed(), *self.hashes()])


def write_rows(rows: pl.DataFrame, folder: str | Path) -> RowFile:
    path = Path(folder, f"rows-{uuid4().hex}")
    hashes, typed = split(rows, _HASHES)
    write_frame(typed, path)
    write_frame(hashes, f"{path}.hashes")
    return RowFile(str(path), rows.height, int(rows.estimated_size()))


def write_frame(frame: pl.DataFrame, target: str | Path | BinaryIO, is_dense: bool = False) -> None:
    """If `is_dense`, text holds only these rows' cells, and none of the others of its source."""
    table = frame.to_arrow(
        compat_level=pl.CompatLevel.oldest() if is_dense else pl.CompatLevel.newest()
    )
    with pa.ipc.new_file(str(target) if isinstance(target, Path) else target, table.schema) as file:
        file.write_table(table)


def dense_bytes(frame: pl.DataFrame) -> bytes:
    write_frame(frame, buffer := io.BytesIO(), is_dense=True)
    return buffer.getvalue()


def copied(rows: pl.DataFrame) -> pl.DataFrame:
    """A few rows that no longer hold on to the whole file that they were picked from."""
    return read_frame(dense_bytes(rows))


def read_frame(source: str | bytes) -> pl.DataFrame:
    # Through Arrow, which maps a file and does not check our own text again.
    opened = pa.memory_map(source) if isinstance(source, str) else pa.BufferReader(source)
    return pl.DataFrame(pa.ipc.open_file(opened).read_all())


def split(rows: pl.DataFrame, names: Container[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The columns of these names, and the others."""
    columns = rows.get_columns()
    return (
        pl.DataFrame([column for column in columns if column.name in names]),
        pl.DataFrame([column for column in columns if column.name not in names]),
    )


def typed_only(rows: pl.DataFrame) -> pl.DataFrame:
    return split(rows, _HASHES)[1]


def joined(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    filled = [frame for frame in frames if frame.height]
    if len(filled) <= 1:
        return filled[0] if filled else pl.DataFrame()
    is_alike = all(frame.schema == filled[0].schema for frame in filled)
    return pl.concat(filled, how="vertical" if is_alike else "diagonal_relaxed")


def count_rows(files: Iterable[RowFile]) -> int:
    return sum(file.rows for file in files)


def even_sample(files: Sequence[RowFile], size: int, seed: int) -> pl.DataFrame:
    """In random order."""
    total = count_rows(files)
    picks = np.random.default_rng(seed).choice(total, min(size, total), replace=False)
    order, found, start = np.argsort(picks), [], 0
    rising = picks[order]
    for file in files:
        own = rising[slice(*np.searchsorted(rising, [start, start + file.rows]))]
        found += [copied(file.read()[own - start])] if len(own) else []
        start += file.rows
    return joined(found)[np.argsort(order)] if found else pl.DataFrame()

"""Typed rows in a run's scratch folder, so that memory holds one file of them at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import numpy as np
import polars as pl
import pyarrow as pa

# The columns that go with typed rows: their hashes, those of their unused cells, and once they are
# kept, their serial numbers.
KEY, FORM, UNUSED, SERIAL = "#key", "#form", "#unused", "#serial"


@dataclass(frozen=True)
class RowFile:
    """The hashes lie in a file apart, so that a learner can be given the typed rows as they are."""

    path: str
    rows: int
    bytes: int

    def typed(self) -> pl.DataFrame:
        return _read(self.path)

    def hashes(self) -> pl.DataFrame:
        return _read(f"{self.path}.hashes")

    def read(self) -> pl.DataFrame:
        return self.typed().hstack(self.hashes())


def write_rows(rows: pl.DataFrame, folder: str | Path) -> RowFile:
    path, typed = Path(folder, f"rows-{uuid4().hex}"), typed_only(rows)
    typed.write_ipc(path)
    rows.drop(typed.columns).write_ipc(f"{path}.hashes")
    return RowFile(str(path), rows.height, int(rows.estimated_size()))


def typed_only(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.drop(KEY, FORM, UNUSED, SERIAL, strict=False)


def joined(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    filled = [frame for frame in frames if frame.height]
    return pl.concat(filled, how="diagonal_relaxed") if filled else pl.DataFrame()


def count_rows(files: Iterable[RowFile]) -> int:
    return sum(file.rows for file in files)


def even_sample(files: Sequence[RowFile], size: int, seed: int) -> pl.DataFrame:
    """In random order."""
    total = count_rows(files)
    picks = np.random.default_rng(seed).choice(total, min(size, total), replace=False)
    order, found, start = np.argsort(picks), [], 0
    for file in files:
        own = picks[order][slice(*np.searchsorted(picks[order], [start, start + file.rows]))]
        found += [file.read()[own - start]] if len(own) else []
        start += file.rows
    return joined(found)[np.argsort(order)] if found else pl.DataFrame()


def _read(path: str) -> pl.DataFrame:
    # Through Arrow, which maps the file and does not check our own text again.
    return pl.DataFrame(pa.ipc.open_file(pa.memory_map(path)).read_all())

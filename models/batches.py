"""Preprocessed rows, kept on disk so that memory holds one batch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ..core.progress import report_progress


@dataclass(frozen=True)
class Batches:
    """Arrow files named 0, 1, 2 and so on in a folder, and the rows in each."""

    folder: str
    sizes: tuple[int, ...]

    @property
    def rows(self) -> int:
        return sum(self.sizes)

    def path(self, number: int) -> Path:
        return Path(self.folder, str(number))

    def read(self, number: int, columns: list[str] | None = None) -> pl.DataFrame:
        # Polars would take brackets in the folder's name for a glob.
        with self.path(number).open("rb") as file:
            return pl.read_ipc(file, columns=columns)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        done = 0
        for number, size in enumerate(self.sizes):
            if size:
                yield self.read(number)
                done += size
                report_progress("Learning", done, self.rows)

"""Preprocessed rows, kept on disk so that memory holds one batch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from ..core.array import Array
from ..core.progress import report_progress

_ROUND_BYTES = 32 << 20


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
        # Through Arrow, which maps the file and does not check our own text again.
        table = pa.ipc.open_file(pa.memory_map(str(self.path(number)))).read_all()
        return pl.DataFrame(table if columns is None else table.select(columns))

    def with_sides(self) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        for number in np.flatnonzero(self.sizes).tolist():
            yield (
                self.read(number),
                pl.read_ipc(self.path(number).with_suffix(".side").read_bytes()),
            )

    def shuffled(self, random: np.random.Generator, columns: list[str]) -> Iterator[pl.DataFrame]:
        """The batches in random order."""
        for number in random.permutation(np.flatnonzero(self.sizes)):
            yield self.read(number, columns)

    def mixed(
        self, random: np.random.Generator, columns: list[str], rounds: int | None = None
    ) -> Iterator[pl.DataFrame]:
        """Every row once, in rounds that each draw evenly from all the batches.

        So a sorted source reads like a shuffled one. Within a round, rows keep their order.
        """
        numbers = [number for number, size in enumerate(self.sizes) if size]
        total = sum(self.path(number).stat().st_size for number in numbers)
        rounds = min(rounds or -(-total // _ROUND_BYTES), self.rows)
        seed = random.integers(2**32)
        for turn in range(rounds):
            parts = []
            for number in numbers:
                batch = self.read(number, columns)
                parts.append(
                    batch[_dealt(batch.height, rounds, turn, [seed, number])]
                    if rounds > 1
                    else batch
                )
            if (mixed := pl.concat(parts, rechunk=True)).height:
                yield mixed

    def __iter__(self) -> Iterator[pl.DataFrame]:
        done = 0
        for number, size in enumerate(self.sizes):
            if size:
                yield self.read(number)
                done += size
                report_progress("Learning", done, self.rows)


def _dealt(rows: int, rounds: int, turn: int, seed: list[Any]) -> Array:
    """One row from each stretch of `rounds` rows. A random offset in each defeats any pattern."""
    starts = np.arange(0, rows, rounds)
    picks = (
        starts + (np.random.default_rng(seed).integers(rounds, size=len(starts)) + turn) % rounds
    )
    dealt: Array = picks[picks < rows]
    return dealt

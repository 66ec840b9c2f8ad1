"""Encoded rows, kept on disk so that memory holds one block at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from ..core.array import Array
from ..core.progress import report_progress

_ROUND_BYTES = 32 << 20


@dataclass(frozen=True)
class Blocks:
    """Arrow files named 0, 1, 2 and so on in a folder, and the rows in each.

    A column that encoding left as it was is not written twice. It has the type Null, and lies in
    the file of typed rows to which the block's `typed_path` links.
    """

    folder: str
    sizes: tuple[int, ...]
    # In a part, the rows of the parts before it.
    first_row: int = 0

    @property
    def rows(self) -> int:
        return sum(self.sizes)

    def path(self, number: int) -> Path:
        return Path(self.folder, str(number))

    def typed_path(self, number: int) -> Path:
        return self.path(number).with_suffix(".typed")

    def _paths(self, number: int) -> list[Path]:
        return [path for path in (self.path(number), self.typed_path(number)) if path.exists()]

    def parts(self, most: int) -> list[Blocks]:
        """Runs of blocks with about as many bytes each. None is empty."""
        if not self.rows:
            return []
        sizes, ends = np.array(self.sizes), np.cumsum(weights := self._bytes())
        places = (ends - weights // 2 - 1) * most // ends[-1]
        return [
            Blocks(
                self.folder, tuple((sizes * is_own).tolist()), int(sizes[: is_own.argmax()].sum())
            )
            for is_own in places == np.unique(places[sizes > 0])[:, None]
        ]

    def _bytes(self) -> Array:
        return np.array(
            [
                size and sum(path.stat().st_size for path in self._paths(at))
                for at, size in enumerate(self.sizes)
            ]
        )

    def read(self, number: int, columns: list[str] | None = None) -> pl.DataFrame:
        # Through Arrow, which maps the file and does not check our own text again.
        own, *typed = (
            pa.ipc.open_file(pa.memory_map(str(path))).read_all() for path in self._paths(number)
        )
        tables = {
            name: typed[0] if typed and own[name].type == pa.null() else own
            for name in (own.column_names if columns is None else columns)
        }
        return pl.DataFrame(pa.table({name: table[name] for name, table in tables.items()}))

    def with_sides(self) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        for number in np.flatnonzero(self.sizes).tolist():
            yield (
                self.read(number),
                pl.read_ipc(self.path(number).with_suffix(".side").read_bytes()),
            )

    def shuffled(self, random: np.random.Generator, columns: list[str]) -> Iterator[pl.DataFrame]:
        """The blocks in random order."""
        for number in random.permutation(np.flatnonzero(self.sizes)):
            yield self.read(number, columns)

    def mixed(self, random: np.random.Generator, columns: list[str]) -> Iterator[pl.DataFrame]:
        """Every row once, in rounds that each draw evenly from all the blocks.

        So a sorted source reads like a shuffled one. Within a round, rows keep their order.
        """
        rounds = min(-(-int(self._bytes().sum()) // _ROUND_BYTES), self.rows)
        sampler = RoundSampler(columns, rounds, int(random.integers(2**32)))
        return filter(len, (sampler.rows(range(turn, turn + 1), self) for turn in range(rounds)))

    def __iter__(self) -> Iterator[pl.DataFrame]:
        done = 0
        for number, size in enumerate(self.sizes):
            if size:
                yield self.read(number)
                done += size
                report_progress("Learning", done, self.rows)


@dataclass(frozen=True)
class RoundSampler:
    """Gives each round one row from each stretch of `rounds` rows."""

    columns: list[str]
    rounds: int
    seed: int

    def rows(self, turns: range, blocks: Blocks) -> pl.DataFrame:
        picked = []
        for number in np.flatnonzero(blocks.sizes).tolist():
            block = blocks.read(number, self.columns)
            if len(turns) < self.rounds:
                starts = np.arange(0, block.height, self.rounds)[:, None]
                # A random offset in each stretch defeats any pattern.
                random = np.random.default_rng([self.seed, number])
                offsets = random.integers(self.rounds, size=starts.shape) + np.array(turns)
                picks = starts + offsets % self.rounds
                block = block[picks[picks < block.height]]
            picked.append(block)
        return pl.concat(picked, rechunk=True)

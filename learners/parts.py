"""Rows that can be read many times, in parts that may each be read somewhere else."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..core.array import Array
from ..core.workers import HERE, Workers


class Part(NamedTuple):
    blocks: Callable[[], Iterable[Array]]
    n_rows: int
    first_row: int = 0

    def numbered(self) -> Iterator[tuple[int, Array]]:
        """Each block, after the number of its first row among all parts' rows."""
        start = self.first_row
        for block in self.blocks():
            yield start, block
            start += len(block)


@dataclass(frozen=True)
class Parts:
    parts: Sequence[Part]
    workers: Workers = HERE

    @property
    def n_rows(self) -> int:
        return sum(part.n_rows for part in self.parts)

    def map[Output](self, work: Callable[[Part], Output]) -> Iterator[Output]:
        return self.workers.map(work, self.parts)

    def blocks(self) -> Iterator[Array]:
        """All rows, read here."""
        return (block for part in self.parts for block in part.blocks())

    def gather(self, rows: Array) -> Array:
        order, found = np.argsort(rows), None
        done = 0
        for blocks in self.map(partial(_picked, rows[order])):
            for block in blocks:
                found = np.empty((len(rows), block.shape[1])) if found is None else found
                found[order[done : (done := done + len(block))]] = block
        assert found is not None
        return found


def _picked(order: Array, part: Part) -> list[Array]:
    picked = []
    for start, block in part.numbered():
        first, end = np.searchsorted(order, [start, start + len(block)])
        picked.append(block[order[first:end] - start])
    return picked

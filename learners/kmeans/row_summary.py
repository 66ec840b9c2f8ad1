"""Every row ever seen, as a bounded number of small weighted cells and a sample."""

from dataclasses import dataclass
from typing import NamedTuple, TypedDict

import numpy as np

from ...core.array import Array
from ..hashing import row_draws
from ..linear.scaler import RunningScaler, usable_scale
from ..parts import Part, Parts
from .cell_tree import CellTree
from .cells import Cells, joined

_ROWS_PER_LEAF = 12
_MOST_DRAWN_CELLS = 10_000_000
_DRAWS_AT_ONCE = 1 << 16
_MOST_FAR_CELLS = 4_000_000
_FAR_LEAVES = 256


class RowSummaryState(TypedDict):
    n_rows: int
    # The fields of `Cells`.
    cells: list[Array]
    sample: Array
    sample_cells: Array
    keys: Array


class RowSummary:
    """Cells hold exact weights and means. Each sampled row knows the cell that holds it."""

    def __init__(
        self,
        width: int,
        is_scaled: bool,
        half_life: float | None,
        seed: int,
        state: RowSummaryState | None,
    ) -> None:
        self._is_scaled, self._seed = is_scaled, seed
        self._decay = np.log(2) / half_life if half_life else 0.0
        self._most_cells = int(np.clip(2_000_000 // width, 256, 2048))
        self._most_sampled = int(np.clip(2_000_000 // width, 256, 8000))
        state = state or {
            "n_rows": 0,
            "cells": [np.zeros(0), np.zeros((0, width)), np.zeros(width)],
            "sample": np.zeros((0, width)),
            "sample_cells": np.zeros(0, np.int64),
            "keys": np.zeros(0),
        }
        self.n_rows, self.cells, self._keys = state["n_rows"], Cells(*state["cells"]), state["keys"]
        self.sample, self.sample_cells = state["sample"], state["sample_cells"]

    def mean_and_deviations(self) -> tuple[Array, Array]:
        return self.cells.mean_and_deviations()

    def scale(self) -> Array:
        mean, deviations = self.mean_and_deviations()
        return usable_scale(deviations, mean) if self._is_scaled else np.ones(len(mean))

    def add(self, parts: Parts) -> None:
        """The rows are read twice: to sample them, and to sort them all into cells."""
        n_rows = parts.n_rows
        random = np.random.default_rng([self._seed, self.n_rows])
        n_leaves = self._most_cells // (1 + (n_rows > 200_000))
        # Few enough rows are cells as they are. Otherwise the tree grows on rows of its own:
        # sampled rows would sit in untypical cells if they had shaped them.
        is_few = n_rows <= self._most_cells
        rows, keys = self._draw(n_rows, n_rows if is_few else self._most_sampled)
        per_leaf = int(
            np.clip(_MOST_DRAWN_CELLS // self.sample.shape[1] // n_leaves, 3, _ROWS_PER_LEAF)
        )
        others = random.choice(
            n_rows, 0 if is_few else min(n_rows, per_leaf * n_leaves), replace=False
        )
        drawn = parts.gather(np.concatenate([rows, others]))
        old = self.cells._replace(
            weights=self.cells.weights * np.exp(-self._decay * n_rows),
            within=self.cells.within * np.exp(-self._decay * n_rows),
        )
        centre, scale = self._frame(old, drawn, n_rows)
        np.copyto(drawn, centre, where=np.isnan(drawn))
        if is_few:
            new = Cells(_weights(rows, n_rows, self._decay), drawn, np.zeros(len(centre)))
            homes = np.arange(n_rows)
        else:
            tree = CellTree(drawn[len(rows) :], n_leaves, centre, scale, random)
            seed = int(random.integers(2**32))
            new, homes = _Sorter(tree, centre, scale, rows, n_rows, self._decay, seed).sort(parts)
        if not np.isfinite(new.within).all():
            raise ValueError("Input X contains infinity or a value too large.")
        self.cells, places = joined([old, new]).reduced(self._most_cells, centre, scale)
        keys = np.concatenate([self._keys, keys])
        homes = places[np.concatenate([self.sample_cells, homes + len(old.weights)])]
        kept = np.argsort(np.where(homes < 0, np.inf, keys))[
            : min(self._most_sampled, (homes >= 0).sum())
        ]
        self.sample = np.concatenate([self.sample, drawn[: len(rows)]])[kept]
        self.sample_cells, self._keys = homes[kept], keys[kept]
        self.n_rows += n_rows

    def _draw(self, n_rows: int, count: int) -> tuple[Array, Array]:
        """The rows with the lowest keys, lowest first. Under forgetting, later rows draw lower."""
        rows, keys = np.zeros(0, np.int64), np.zeros(0)
        for start in range(0, n_rows, _DRAWS_AT_ONCE):
            some = np.arange(start, min(n_rows, start + _DRAWS_AT_ONCE))
            drawn = row_draws(self._seed, self.n_rows + start, len(some)) / 2.0**64
            if self._decay:
                drawn = np.log(-np.log1p(-drawn)) - self._decay * (self.n_rows + some)
            is_low = drawn < (keys[-1] if len(keys) == count else np.inf)
            rows, keys = np.append(rows, some[is_low]), np.append(keys, drawn[is_low])
            lowest = np.argsort(keys)[:count]
            rows, keys = rows[lowest], keys[lowest]
        return rows, keys

    def _frame(self, old: Cells, drawn: Array, n_rows: int) -> tuple[Array, Array]:
        """About the mean and scale that all rows will have. The mean fills empty cells."""
        (columns := RunningScaler(drawn.shape[1])).record(drawn)
        means = np.where(columns.counts > 0, columns.means, old.mean_and_deviations()[0])
        squares = columns.squares * n_rows / len(drawn)
        both = Cells(
            np.append(old.weights, n_rows), np.vstack([old.means, means]), old.within + squares
        )
        mean, deviations = both.mean_and_deviations()
        return mean, usable_scale(deviations, mean) if self._is_scaled else np.full(
            len(mean), deviations.max() or 1
        )

    def to_state(self) -> RowSummaryState:
        return {
            "n_rows": self.n_rows,
            "cells": list(self.cells),
            "sample": self.sample,
            "sample_cells": self.sample_cells,
            "keys": self._keys,
        }


def _weights(rows: Array, n_rows: int, decay: float) -> Array:
    weights: Array = np.exp(-decay * (n_rows - 1 - rows))
    return weights


class _Sorted(NamedTuple):
    """One part's rows in the tree's leaves, and those that lie far out in cells of their own."""

    leaves: Cells
    far: list[Cells]
    # Each sampled row's cell, counting the leaves first; -1 for a row of another part.
    homes: Array


@dataclass(frozen=True)
class _Sorter:
    tree: CellTree
    centre: Array
    scale: Array
    sampled: Array
    n_rows: int
    decay: float
    seed: int

    def sort(self, parts: Parts) -> tuple[Cells, Array]:
        """The cells, and the cell of each sampled row."""
        found = parts.map(self._sort_part)
        leaves, far, homes = next(found)
        n_leaves = len(leaves.weights)
        for later in found:
            earlier_far = sum(len(cells.weights) for cells in far)
            homes = np.maximum(homes, later.homes + earlier_far * (later.homes >= n_leaves))
            both = joined([leaves, later.leaves])
            leaves, far = both.merged(np.tile(np.arange(n_leaves), 2), self.centre), far + later.far
        return joined([leaves, *far]), homes

    def _sort_part(self, part: Part) -> _Sorted:
        sampled, sums = self.sampled, self.tree.new_sums()
        random = np.random.default_rng([self.seed, part.first_row])
        homes, order = np.full(len(sampled), -1), np.argsort(sampled)
        far_cells: list[Cells] = []
        waiting: list[tuple[Array, Array]] = []

        def note_homes(rows: Array, cells: Array) -> None:
            span = order[slice(*np.searchsorted(sampled, [rows[0], rows[-1] + 1], sorter=order))]
            at = np.searchsorted(rows, sampled[span])
            found = rows[at] == sampled[span]
            homes[span[found]] = cells[at[found]]

        def place_far_rows() -> None:
            rows, values = map(np.concatenate, zip(*waiting, strict=True))
            waiting.clear()
            some = values[random.permutation(len(values))[:4096]]
            tree = CellTree(some, _FAR_LEAVES, self.centre, self.scale, random)
            weights, own = _weights(rows, self.n_rows, self.decay), tree.new_sums()
            before = sums[0].shape[1] + sum(len(cells.weights) for cells in far_cells)
            note_homes(rows, before + tree.sort(values, weights, own, may_refuse=False)[0])
            far_cells.append(tree.cells(own))

        for start, block in part.numbered():
            rows = np.arange(start, start + len(block))
            weights = _weights(rows, self.n_rows, self.decay) if self.decay else np.empty(0)
            note_homes(rows, leaves := self.tree.sort(block, weights, sums)[0])
            if len(far := np.flatnonzero(leaves < 0)):
                waiting.append((rows[far], block[far]))
            if sum(values.size for _, values in waiting) > _MOST_FAR_CELLS:
                place_far_rows()
        if waiting:
            place_far_rows()
        return _Sorted(self.tree.cells(sums), far_cells, homes)

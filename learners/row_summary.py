"""Every row ever seen, as a bounded number of small weighted cells and a sample."""

from collections.abc import Callable, Iterable

import numpy as np

from ..core.array import Array
from ..core.types import State
from .cell_tree import Cells, CellTree
from .hashing import row_draws
from .moments import present_means
from .scaler import usable_scale
from .weighted_kmeans import group_means

Blocks = Callable[[], Iterable[Array]]

_ROWS_PER_LEAF = 12
_MOST_FAR_CELLS = 4_000_000
_FAR_LEAVES = 256
_BULK = 3


class RowSummary:
    """Cells hold exact weights and means. Each sampled row knows the cell that holds it."""

    def __init__(
        self, width: int, is_scaled: bool, half_life: float | None, seed: int, state: State | None
    ) -> None:
        self._is_scaled, self._seed = is_scaled, seed
        self._decay = np.log(2) / half_life if half_life else 0.0
        self._most_cells = int(np.clip(2_000_000 // width, 256, 2048))
        self._most_sampled = int(np.clip(2_000_000 // width, 256, 8000))
        state = state or {}
        self.n_rows: int = state.get("n_rows", 0)
        self.cells = Cells(
            *state.get("cells", (np.zeros(0), np.zeros((0, width)), np.zeros(width)))
        )
        self.sample: Array = state.get("sample", np.zeros((0, width)))
        self.sample_cells: Array = state.get("sample_cells", np.zeros(0, np.int64))
        self._keys: Array = state.get("keys", np.zeros(0))

    def mean_and_deviations(self) -> tuple[Array, Array]:
        return _mean_and_deviations(self.cells)

    def scale(self) -> Array:
        mean, deviations = self.mean_and_deviations()
        return usable_scale(deviations, mean) if self._is_scaled else np.ones(len(mean))

    def add(self, blocks: Blocks, n_rows: int) -> None:
        """`blocks` is called twice: to sample the rows, and to sort them all into cells."""
        random = np.random.default_rng([self._seed, self.n_rows])
        n_leaves = self._most_cells // (1 + (n_rows > 200_000))
        # Few enough rows are cells as they are. Otherwise the tree grows on rows of its own:
        # sampled rows would sit in untypical cells if they had shaped them.
        is_few = n_rows <= self._most_cells
        rows, keys = self._draw(n_rows, n_rows if is_few else self._most_sampled)
        others = random.choice(
            n_rows, 0 if is_few else min(n_rows, _ROWS_PER_LEAF * n_leaves), replace=False
        )
        drawn = _gather(blocks, np.concatenate([rows, others]))
        old = self.cells._replace(
            weights=self.cells.weights * np.exp(-self._decay * n_rows),
            within=self.cells.within * np.exp(-self._decay * n_rows),
        )
        centre, scale = self._frame(old, drawn, n_rows)
        drawn = np.where(np.isnan(drawn), centre, drawn)
        if is_few:
            parts = [Cells(self._weights(rows, n_rows), drawn, np.zeros(len(centre)))]
            homes = np.arange(n_rows)
        else:
            tree = CellTree(drawn[len(rows) :], n_leaves, centre, scale, random)
            parts, homes = self._sort_into_cells(
                blocks, n_rows, rows, tree, (centre, scale, random)
            )
        joined = Cells(
            np.concatenate([part.weights for part in (old, *parts)]),
            np.concatenate([part.means for part in (old, *parts)]),
            np.sum([part.within for part in (old, *parts)], axis=0),
        )
        if not np.isfinite(joined.within).all():
            raise ValueError("Input X contains infinity or a value too large.")
        self.cells, places = _reduced(joined, self._most_cells, centre, scale)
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
        keys = row_draws(self._seed, self.n_rows, n_rows) / 2.0**64
        if self._decay:
            keys = np.log(-np.log1p(-keys)) - self._decay * (self.n_rows + np.arange(n_rows))
        rows = np.argpartition(keys, count)[:count] if n_rows > count else np.arange(n_rows)
        rows = rows[np.argsort(keys[rows])]
        return rows, keys[rows]

    def _weights(self, rows: Array, n_rows: int) -> Array:
        weights: Array = np.exp(-self._decay * (n_rows - 1 - rows))
        return weights

    def _frame(self, old: Cells, drawn: Array, n_rows: int) -> tuple[Array, Array]:
        """About the mean and scale that all rows will have. The mean fills empty cells."""
        if np.isinf(drawn).any():
            raise ValueError("Input X contains infinity or a value too large.")
        means = present_means(drawn)
        means = np.where(np.isnan(means), _mean_and_deviations(old)[0], means)
        squares = np.nansum(np.square(drawn - means), axis=0) * n_rows / len(drawn)
        both = Cells(
            np.append(old.weights, n_rows), np.vstack([old.means, means]), old.within + squares
        )
        mean, deviations = _mean_and_deviations(both)
        return mean, usable_scale(deviations, mean) if self._is_scaled else np.full(
            len(mean), deviations.max() or 1
        )

    def _sort_into_cells(
        self,
        blocks: Blocks,
        n_rows: int,
        sampled: Array,
        tree: CellTree,
        frame: tuple[Array, Array, np.random.Generator],
    ) -> tuple[list[Cells], Array]:
        """The cells, and the cell of each `sampled` row. Rows that are far out get their own."""
        homes, order = np.empty(len(sampled), np.int64), np.argsort(sampled)
        far_parts: list[Cells] = []
        waiting: list[tuple[Array, Array]] = []
        n_cells = len(tree.cells().weights)

        def note_homes(rows: Array, cells: Array) -> None:
            span = order[slice(*np.searchsorted(sampled, [rows[0], rows[-1] + 1], sorter=order))]
            at = np.searchsorted(rows, sampled[span])
            found = rows[at] == sampled[span]
            homes[span[found]] = cells[at[found]]

        def place_far_rows() -> None:
            rows, values = map(np.concatenate, zip(*waiting, strict=True))
            waiting.clear()
            own = CellTree(values[frame[2].permutation(len(values))[:4096]], _FAR_LEAVES, *frame)
            leaves = own.add(values, self._weights(rows, n_rows), may_refuse=False)[0]
            note_homes(rows, leaves + n_cells + sum(len(part.weights) for part in far_parts))
            far_parts.append(own.cells())

        start = 0
        for block in blocks():
            rows = np.arange(start, start := start + len(block))
            leaves = tree.add(block, self._weights(rows, n_rows) if self._decay else np.empty(0))[0]
            note_homes(rows, leaves)
            if len(far := np.flatnonzero(leaves < 0)):
                waiting.append((rows[far], block[far]))
            if waiting and (start == n_rows or sum(v.size for _, v in waiting) > _MOST_FAR_CELLS):
                place_far_rows()
        return [tree.cells(), *far_parts], homes

    def to_state(self) -> State:
        return {
            "n_rows": self.n_rows,
            "cells": list(self.cells),
            "sample": self.sample,
            "sample_cells": self.sample_cells,
            "keys": self._keys,
        }


def _gather(blocks: Blocks, rows: Array) -> Array:
    order, start, parts = np.sort(rows), 0, []
    for block in blocks():
        first, end = np.searchsorted(order, [start, start + len(block)])
        parts.append(block[order[first:end] - start].astype(np.float64))
        start += len(block)
    return np.concatenate(parts)[np.searchsorted(order, rows)]


def _mean_and_deviations(cells: Cells) -> tuple[Array, Array]:
    total = cells.weights.sum() or 1
    mean = cells.weights @ cells.means / total
    return mean, np.sqrt((cells.weights @ np.square(cells.means - mean) + cells.within) / total)


def _reduced(cells: Cells, most: int, centre: Array, scale: Array) -> tuple[Cells, Array]:
    """At most `most` cells, and where each given one went; -1 if it weighed nothing."""
    used = cells.weights > 1e-12 * cells.weights.max()
    places = np.where(used, np.cumsum(used) - 1, -1)
    weights, means, within = cells.weights[used], cells.means[used], cells.within
    while len(weights) > most:
        targets = np.unique(
            _cheapest_merges((means - centre) / scale, weights, len(weights) - most),
            return_inverse=True,
        )[1]
        merged, offsets = group_means(means - centre, weights, targets, targets.max() + 1)
        within = within + weights @ np.square(means - centre - offsets[targets])
        weights, means, places = merged, offsets + centre, np.where(places < 0, -1, targets[places])
    return Cells(weights, means, within), places


def _cheapest_merges(points: Array, weights: Array, count: int) -> Array:
    """The cell that each joins, which for all but about `count` of them is itself.

    The cost is Ward's with the root of the weights, so that a small, distant cluster stays apart.
    """
    norms, inverse = np.square(points).sum(axis=1), (1 / weights).astype(np.float32)
    # A heavy cell lies near the middle of things, and would go on to swallow its neighbours.
    bulk = (weights / weights.mean() / _BULK).astype(np.float32)
    partners, costs = np.empty(len(points), np.int64), np.empty(len(points))
    for start in range(0, len(points), 256):
        own = np.arange(start, min(start + 256, len(points)))
        found = (norms[own, None] - 2 * points[own] @ points.T + norms).astype(np.float32)
        found /= np.sqrt(inverse[own, None] + inverse)
        found *= np.maximum(1, bulk[own, None] + bulk)
        found[own - start, own] = np.inf
        partners[own], costs[own] = found.argmin(axis=1), found.min(axis=1)
    targets, is_target = np.arange(len(points)), np.zeros(len(points), bool)
    # Only the cheaper part, since pairs that name each other make one merge and not two.
    for cell in np.argsort(costs, kind="stable")[: 2 * count].tolist():
        partner = targets[partners[cell]]
        if count and not is_target[cell] and partner != cell:
            targets[cell], is_target[partner], count = partner, True, count - 1
    return targets

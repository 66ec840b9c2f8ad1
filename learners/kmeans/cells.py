"""Small groups of rows, and merging them down to a bounded number."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.array import Array
from ..linear.scaler import usable_scale
from .weighted_kmeans import group_means

_BULK = 3


class Cells(NamedTuple):
    """Groups of rows: their weights and means, and each column's squares about those means."""

    weights: Array
    means: Array
    within: Array

    def mean_and_deviations(self) -> tuple[Array, Array]:
        total = self.weights.sum() or 1
        mean = self.weights @ self.means / total
        return mean, np.sqrt((self.weights @ np.square(self.means - mean) + self.within) / total)

    def in_units_of(self, other: Cells) -> Array:
        """The means, with each column shifted and stretched to the other's mean and deviation."""
        (mean, deviations), (target, spread) = (
            self.mean_and_deviations(),
            other.mean_and_deviations(),
        )
        means: Array = (self.means - mean) / usable_scale(deviations, mean) * spread + target
        return means

    def merged(self, targets: Array, centre: Array) -> Cells:
        """Cell i goes into cell targets[i]. Sums are taken about `centre`, to stay precise."""
        centred = self.means - centre
        weights, offsets = group_means(centred, self.weights, targets, targets.max() + 1)
        within = self.within + self.weights @ np.square(centred - offsets[targets])
        return Cells(weights, offsets + centre, within)

    def reduced(self, most: int, centre: Array, scale: Array) -> tuple[Cells, Array]:
        """At most `most` cells, and where each of these went; -1 if it weighed nothing."""
        used = self.weights > 1e-12 * self.weights.max()
        places = np.where(used, np.cumsum(used) - 1, -1)
        cells = Cells(self.weights[used], self.means[used], self.within)
        while (surplus := len(cells.weights) - most) > 0:
            joins = _cheapest_merges((cells.means - centre) / scale, cells.weights, surplus)
            targets = np.unique(joins, return_inverse=True)[1]
            cells, places = cells.merged(targets, centre), np.where(places < 0, -1, targets[places])
        return cells, places


def joined(parts: Sequence[Cells]) -> Cells:
    weights, means, within = zip(*parts, strict=True)
    return Cells(np.concatenate(weights), np.concatenate(means), np.sum(within, axis=0))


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

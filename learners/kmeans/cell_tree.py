"""Sorts rows into a thousand or so small cells, at the cost of measuring a few dozen distances."""

import numpy as np

from ...core.array import Array
from ...core.jit import kernel
from ...core.threads import map_at_once
from ..linear import scaler
from ..pca.moments import floats
from .cells import Cells
from .lloyd import LANES, as_panels, closest, standardise
from .weighted_kmeans import Points

# Fixed, so that sums are added in one order on any number of threads.
_PARTS = 4
_FAR_SHARE = 0.002


class CellTree:
    """Branches, then leaves within each, both by a little K-means on a sample of the rows."""

    def __init__(
        self, sample: Array, n_leaves: int, centre: Array, scale: Array, random: np.random.Generator
    ) -> None:
        self._centre, self._factors = centre, 1 / scale
        scaler.standardise(sample, centre, scale, values := np.empty(sample.shape, np.float32))
        few = Points(values[:2048], np.ones(len(values[:2048])))
        branches = few.settle(
            few.seeds(min(LANES * (1 + (n_leaves > 256)), len(few.values)), random), 4
        ).centres
        labels = Points(values, np.ones(len(values))).settle(branches, 1).labels
        used = np.unique(labels)

        def leaves_of(branch: int) -> Array:
            own = values[labels == branch]
            count = min(len(own), LANES * max(1, round(n_leaves * len(own) / len(values) / LANES)))
            return Points(own, np.ones(len(own))).settle(own[:count], 3).centres

        panels = [as_panels(leaves) for leaves in map_at_once(leaves_of, used.tolist())]
        self._branches, self._leaves = as_panels(branches[used]), np.concatenate(panels)
        self._bounds = np.cumsum([0, *map(len, panels)])
        # Sums are taken about each leaf's own centre, which keeps them precise.
        self._origins = self._leaves.transpose(0, 2, 1).reshape(-1, len(centre)) * scale + centre
        self._far = np.inf
        distances = self.sort(sample, np.empty(0), self.new_sums())[1]
        self._far = float(np.quantile(distances, 1 - _FAR_SHARE))

    def new_sums(self) -> list[Array]:
        """Each leaf's weight and sums, and each column's squares, for `sort` to add to."""
        shapes = [(len(self._origins),), self._origins.shape, (len(self._centre) + LANES,)]
        return [np.zeros((_PARTS, *shape)) for shape in shapes]

    def sort(
        self, values: Array, weights: Array, sums: list[Array], may_refuse: bool = True
    ) -> tuple[Array, Array]:
        """Each row's leaf and squared distance. No `weights` means 1 each.

        A row that is further out than nearly all of the sample is refused, with leaf -1: it may
        belong to a cluster too small for the sample to show.
        """
        far = self._far if may_refuse else np.inf
        leaves, distances = np.empty(len(values), np.int32), np.empty(len(values), np.float32)
        frame = self._centre, self._factors
        tree = self._branches, self._leaves, self._bounds, self._origins

        def route(part: int) -> None:
            at = slice(len(values) * part // _PARTS, len(values) * (part + 1) // _PARTS)
            totals = sums[0][part], sums[1][part], sums[2][part]
            _route(
                floats(values[at]),
                weights[at],
                *frame,
                *tree,
                far,
                leaves[at],
                distances[at],
                *totals,
            )

        map_at_once(route, range(_PARTS))
        return leaves, distances

    def cells(self, sums: list[Array]) -> Cells:
        """One for each leaf, empty ones too."""
        weights, totals, squares = (each.sum(axis=0) for each in sums)
        offsets = totals / np.where(weights, weights, 1)[:, None]
        within = squares[: len(self._centre)] - (totals * offsets).sum(axis=0)
        return Cells(weights, self._origins + offsets, within.clip(0))


@kernel
def _route(
    values: Array,
    weights: Array,
    centre: Array,
    factors: Array,
    branches: Array,
    leaves: Array,
    bounds: Array,
    origins: Array,
    far: float,
    chosen: Array,
    distances: Array,
    masses: Array,
    sums: Array,
    squares: Array,
) -> None:
    point, scratch = np.empty(len(centre), np.float32), np.empty(LANES, np.float32)
    for row in range(len(values)):
        standardise(values[row], centre, factors, point)
        branch = min(closest(point, branches, 0, len(branches), scratch)[0], len(bounds) - 2)
        leaf, distances[row] = closest(point, leaves, bounds[branch], bounds[branch + 1], scratch)
        chosen[row] = -1 if distances[row] > far else leaf
        if chosen[row] < 0:
            continue
        weight = weights[row] if len(weights) else 1.0
        masses[leaf] += weight
        for column in range(len(centre)):
            value = np.float64(values[row, column])
            offset = (value if value == value else centre[column]) - origins[leaf, column]
            sums[leaf, column] += weight * offset
            squares[column] += weight * offset * offset

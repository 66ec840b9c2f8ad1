"""K-means on a few thousand weighted points: restarts, and swaps to leave poor local optima."""

from typing import NamedTuple

import numpy as np

from ...core.array import Array
from ...core.jit import read_only
from ...core.threads import map_at_once
from ..pca.moments import floats
from . import lloyd

_MOST_STEPS = 100
_CELLS_PER_JOB = 200_000


class Fit(NamedTuple):
    inertia: float
    centres: Array
    labels: Array


def nearest(
    values: Array, centres: Array, scale: Array | float = 1.0, fill: Array | None = None
) -> tuple[Array, Array]:
    """Each row's nearest centre, and its squared distance in units of `scale`.

    An empty cell counts as `fill`.
    """
    origin = np.array(centres.mean(axis=0) if fill is None else fill, np.float64)
    offsets = (centres - origin) / scale
    # Any unit will do that keeps the squares within float32.
    unit = (
        max(
            float(np.abs(offsets).max()),
            float(np.nanmax(np.abs(values[:4] - origin) / scale, initial=0)),
        )
        or 1.0
    )
    factors, panels = (
        np.ones(len(origin)) / scale / unit,
        lloyd.as_panels((offsets / unit).astype(np.float32)),
    )
    labels, distances = np.empty(len(values), np.int32), np.empty(len(values))
    step = max(1 + _CELLS_PER_JOB // len(origin), len(values) // 16)
    spans = [slice(start, start + step) for start in range(0, len(values), step)]
    map_at_once(
        lambda at: lloyd.assign(
            floats(values[at]), origin, factors, panels, labels[at], distances[at]
        ),
        spans,
    )
    distances *= unit * unit
    return labels, distances


def group_means(values: Array, weights: Array, labels: Array, count: int) -> tuple[Array, Array]:
    """Each group's total weight and weighted mean; 0 for an empty group."""
    masses, sums = lloyd.group_sums(
        read_only(values, np.float64),
        read_only(weights, np.float64),
        read_only(labels, np.int64),
        count,
    )
    return masses, sums / np.where(masses == 0, 1, masses)[:, None]


class Points:
    def __init__(self, values: Array, weights: Array) -> None:
        self.values = np.array(values, np.float32, order="C")
        self.weights = np.array(weights, np.float64)

    def settle(self, centres: Array, most_steps: int = _MOST_STEPS) -> Fit:
        centres, labels = (
            np.array(centres, np.float32, order="C"),
            np.zeros(len(self.values), np.int32),
        )
        return Fit(
            lloyd.lloyd(self.values, self.weights, centres, most_steps, labels), centres, labels
        )

    def seeds(self, count: int, random: np.random.Generator, known: Array | None = None) -> Array:
        """`known` centres, and others by k-means++ to make up the count."""
        centres = np.zeros((count, self.values.shape[1]), np.float32)
        given = 0 if known is None else len(known)
        centres[:given] = 0 if known is None else known
        lloyd.seed_centres(
            self.values, self.weights, centres, given, random.random((count, lloyd.LANES))
        )
        return centres

    def best_of(
        self, count: int, starts: int, random: np.random.Generator, init: str = "k-means++"
    ) -> Fit:
        def start(own: np.random.Generator) -> Fit:
            if init == "random":
                odds = self.weights / self.weights.sum()
                return self.settle(self.values[own.choice(len(odds), count, replace=False, p=odds)])
            return self.settle(self.seeds(count, own))

        return min(map_at_once(start, random.spawn(starts)), key=lambda fit: fit.inertia)

    def swapped(self, fit: Fit, tries: int, random: np.random.Generator) -> Fit:
        """Again and again, start a centre or two elsewhere, and keep the result if it is better."""
        count = len(fit.centres)

        def attempt(own: np.random.Generator) -> Fit:
            kept = own.permutation(count)[own.integers(1, 3) :]
            return self.settle(self.seeds(count, own, fit.centres[kept]))

        for _ in range(tries // 2 if count > 2 else 0):
            fit = min([fit, *map_at_once(attempt, random.spawn(2))], key=lambda each: each.inertia)
        return fit

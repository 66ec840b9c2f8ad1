"""Kernels for weighted K-means on float32 points."""

import numpy as np

from ...core.array import Array
from ...core.jit import helper, kernel
from ..simd import load, splat, store

LANES = 16
# Fills the lanes past the last centre. Nothing is ever nearest to it.
_FAR = np.float32(1e18)


@kernel
def as_panels(centres: Array) -> Array:
    """Panels x dimensions x 16 centres, so that one pass over a point measures 16 distances."""
    panels = np.full((-(-len(centres) // LANES), centres.shape[1], LANES), _FAR, np.float32)
    for centre in range(len(centres)):
        for dimension in range(centres.shape[1]):
            panels[centre // LANES, dimension, centre % LANES] = centres[centre, dimension]
    return panels


@helper
def measure(point: Array, panels: Array, panel: int, distances: Array) -> None:
    """Squared distances to one panel's centres. Differences stay precise where products do not."""
    size, at = len(point), panel * len(point) * LANES
    a = b = c = d = splat(0.0, LANES)
    for dimension in range(0, size - 3, 4):
        base = at + dimension * LANES
        e = load(panels, base, LANES) - splat(point[np.uint64(dimension)], LANES)
        f = load(panels, base + LANES, LANES) - splat(point[np.uint64(dimension + 1)], LANES)
        g = load(panels, base + 2 * LANES, LANES) - splat(point[np.uint64(dimension + 2)], LANES)
        h = load(panels, base + 3 * LANES, LANES) - splat(point[np.uint64(dimension + 3)], LANES)
        a, b, c, d = a + e * e, b + f * f, c + g * g, d + h * h
    for dimension in range(size - size % 4, size):
        e = load(panels, at + dimension * LANES, LANES) - splat(point[np.uint64(dimension)], LANES)
        a = a + e * e
    store(distances, 0, (a + b) + (c + d))


@helper
def closest(
    point: Array, panels: Array, first: int, end: int, distances: Array
) -> tuple[int, np.float32]:
    """The nearest centre of panels first:end, counted from panel 0, and its squared distance."""
    best, least = first * LANES, np.float32(np.inf)
    for panel in range(first, end):
        measure(point, panels, panel, distances)
        for lane in range(LANES):
            is_nearer = distances[lane] < least
            best = panel * LANES + lane if is_nearer else best
            least = distances[lane] if is_nearer else least
    return best, least


@helper
def standardise(values: Array, centre: Array, factors: Array, point: Array) -> None:
    """An empty cell lands on `centre`."""
    for column in range(len(point)):
        value = (values[column] - centre[column]) * factors[column]
        point[column] = value if value == value else 0.0


@kernel
def assign(
    values: Array, centre: Array, factors: Array, panels: Array, labels: Array, distances: Array
) -> None:
    """Each row's nearest centre once it is standardised, and the squared distance."""
    point, scratch = np.empty(values.shape[1], np.float32), np.empty(LANES, np.float32)
    for row in range(len(values)):
        standardise(values[row], centre, factors, point)
        labels[row], distances[row] = closest(point, panels, 0, len(panels), scratch)


@kernel
def seed_centres(points: Array, weights: Array, centres: Array, known: int, draws: Array) -> None:
    """Fill centres[known:] by k-means++, taking the best of 16 candidates at each step."""
    scratch, trial = np.empty(LANES, np.float32), np.empty((len(points), LANES), np.float32)
    nearest, panels = np.full(len(points), np.float32(1e30)), as_panels(centres[:known])
    for row in range(len(points) if known else 0):
        nearest[row] = closest(points[row], panels, 0, len(panels), scratch)[1]
    for centre in range(known, len(centres)):
        odds = np.cumsum(weights * nearest)
        rows = np.minimum(np.searchsorted(odds, draws[centre] * odds[-1]), len(points) - 1)
        panels, costs = as_panels(points[rows]), np.zeros(LANES)
        for row in range(len(points)):
            measure(points[row], panels, 0, trial[row])
            for lane in range(LANES):
                trial[row, lane] = min(trial[row, lane], nearest[row])
                costs[lane] += weights[row] * trial[row, lane]
        best = costs.argmin() if centre else 0  # the best first centre would be the same each time
        for row in range(len(points)):
            nearest[row] = trial[row, best]
        for dimension in range(points.shape[1]):
            centres[centre, dimension] = points[rows[best], dimension]


@kernel
def lloyd(points: Array, weights: Array, centres: Array, most_steps: int, labels: Array) -> float:
    """Move `centres` until they settle, and return the inertia of `labels`.

    A centre that is left with no point moves to the point that is served worst.
    """
    scratch, costs = np.empty(LANES, np.float32), np.empty(len(points))
    sums, masses = np.zeros(centres.shape), np.zeros(len(centres))
    inertia = np.inf
    for step in range(most_steps):
        panels = as_panels(centres)
        for row in range(len(points)):
            label, distance = closest(points[row], panels, 0, len(panels), scratch)
            costs[row] = weights[row] * distance
            if step and label == labels[row]:
                continue
            for sign, target in (
                (1.0, label),
                (-1.0 if step else 0.0, np.int64(labels[row]) if step else label),
            ):
                masses[target] += sign * weights[row]
                for dimension in range(points.shape[1]):
                    sums[target, dimension] += sign * weights[row] * points[row, dimension]
            labels[row] = label
        before, inertia = inertia, costs.sum()
        is_used = np.bincount(labels, minlength=len(centres)) > 0
        for centre in range(len(centres)):
            worst = costs.argmax() if not is_used[centre] else 0
            for dimension in range(points.shape[1]):
                mean = sums[centre, dimension] / masses[centre]
                centres[centre, dimension] = mean if is_used[centre] else points[worst, dimension]
            if not is_used[centre]:
                costs[worst] = 0
        if is_used.all() and inertia >= before * (1 - 2e-5):
            break
    return inertia


@kernel
def group_sums(values: Array, weights: Array, labels: Array, count: int) -> tuple[Array, Array]:
    masses, sums = np.zeros(count), np.zeros((count, values.shape[1]))
    for row in range(len(values)):
        masses[labels[row]] += weights[row]
        for column in range(values.shape[1]):
            sums[labels[row], column] += weights[row] * values[row, column]
    return masses, sums

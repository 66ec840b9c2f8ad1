"""Chooses K: by groups that stand clear of each other, and otherwise by the silhouette."""

import numpy as np

from ...core.array import Array
from ...core.types import Json
from .weighted_kmeans import Fit, Points, group_means

# Two groups stand clear when their centres are this many times their summed deviations apart,
# along the line between them. Two halves of one blob reach 1.3 to 1.9.
_CLEAR = 2.5
_LEAST_ROWS = 5
# A group of few points borrows this many points' worth of its neighbour's spread.
_BORROWED = 8
_SILHOUETTE_ROWS = 1200
# Another K must beat the present one's silhouette by this much.
_MARGIN = 0.02


def clear_groups(cells: Array, spread: Points, most: int, random: np.random.Generator) -> Array:
    """The centres of the groups that stand clear: cut finely, then join what does not.

    Cells count equally in the cutting, so that a small cluster gets a piece of its own. `spread`
    holds real rows where it can, as cells' means lie closer together than their rows do.
    """
    even = Points(cells, np.ones(len(cells)))
    pieces = even.settle(even.seeds(min(max(1, len(cells) // 3), 2 * most + 8), random), 5).centres
    labels = np.unique(spread.settle(pieces, 1).labels, return_inverse=True)[1]
    values, weights = spread.values.astype(np.float64), spread.weights
    size = int(labels.max()) + 1
    masses, centres = group_means(values, weights, labels, size)
    offsets = values - centres[labels]
    # Each point's offset along every piece's centre is all that later steps need of it.
    along, crossed = offsets @ centres.T, centres @ centres.T
    moments = np.stack(
        [(along[labels == p].T * weights[labels == p]) @ along[labels == p] for p in range(size)]
    )
    traces = np.bincount(labels, weights * np.square(offsets).sum(axis=1))
    counts, mixes = np.bincount(labels).astype(float), np.eye(size)
    alive = list(range(size))
    while len(alive) > 1:
        lines = mixes[alive][:, None] - mixes[alive]  # from each group to each, as mixes of centres
        lengths = np.einsum("ijp,ijp->ij", lines @ crossed, lines).clip(1e-300)
        own = (
            np.einsum("ijp,ijp->ij", lines @ moments[alive], lines).clip(0)
            / lengths
            / masses[alive, None]
        )
        n = counts[alive, None]
        deviations = np.sqrt(np.maximum(own, (n * own + _BORROWED * own.T) / (n + _BORROWED)))
        # With many columns and few points, chance alone puts centres apart.
        scatter = (traces[alive] / masses[alive])[:, None]
        borrowed = (n * scatter + _BORROWED * scatter.T) / (n + _BORROWED)
        noise = 1.5 * np.maximum(scatter, borrowed) / np.maximum(n - 1, 1)
        gaps = np.sqrt((lengths - noise - noise.T).clip(0)) / (deviations + deviations.T + 1e-300)
        tiny = masses[alive] < _LEAST_ROWS
        if tiny.any():
            gaps = np.where(tiny[:, None], lengths / (1 + lengths), np.inf)
        np.fill_diagonal(gaps, np.inf)
        if gaps.min() >= _CLEAR:
            break
        gone, kept = (alive[at] for at in np.unravel_index(gaps.argmin(), gaps.shape))
        line, both = mixes[gone] - mixes[kept], masses[gone] + masses[kept]
        pull = masses[gone] * masses[kept] / both
        moments[kept] += moments[gone] + pull * np.outer(crossed @ line, crossed @ line)
        traces[kept] += traces[gone] + pull * (line @ crossed @ line)
        mixes[kept] += line * masses[gone] / both
        masses[kept], counts[kept] = both, counts[kept] + counts[gone]
        alive.remove(gone)
    found: Array = mixes[alive] @ centres
    return found


class Silhouettes:
    """The mean silhouette of a bounded sample of rows, under any centres."""

    def __init__(self, rows: Array) -> None:
        self._points = Points(rows[:_SILHOUETTE_ROWS], np.ones(len(rows[:_SILHOUETTE_ROWS])))
        values = rows[:_SILHOUETTE_ROWS].astype(np.float64)
        norms = np.square(values).sum(axis=1)
        self._distances = np.sqrt((norms[:, None] - 2 * values @ values.T + norms).clip(0))

    def of(self, centres: Array) -> float:
        labels = np.unique(self._points.settle(centres, 1).labels, return_inverse=True)[1]
        sizes, rows = np.bincount(labels), np.arange(len(labels))
        if len(sizes) < 2:
            return 0.0
        sums = self._distances @ np.eye(len(sizes))[labels]
        inside = sums[rows, labels] / np.maximum(sizes[labels] - 1, 1)
        sums[rows, labels] = np.inf
        outside = (sums / sizes).min(axis=1)
        scores = (outside - inside) / np.maximum(outside, inside).clip(1e-300)
        return float((scores * (sizes[labels] > 1)).mean())


def choose_k(
    cells: Points,
    spread: Points,
    sample: Array,
    limits: tuple[int, int],
    present: int,
    random: np.random.Generator,
) -> tuple[Json, Fit, bool]:
    """The choice with its curve and reason, a fit for it, and whether that fit is of clear groups."""
    low, high = limits
    silhouettes, fits = Silhouettes(sample), {low: cells.best_of(low, 4, random)}
    for k in range(low + 1, high + 1):
        grown = cells.settle(cells.seeds(k, random, fits[k - 1].centres))
        fits[k] = min(grown, cells.best_of(k, 2, random), key=lambda fit: fit.inertia)
    groups = clear_groups(cells.values, spread, high, random)
    n_clear = len(groups) if low <= len(groups) <= high else 0
    if n_clear:
        fits[n_clear] = cells.settle(groups)
    scores = {k: silhouettes.of(fit.centres) for k, fit in fits.items()}
    allowed = [k for k in fits if k >= min(len(groups), high)]
    favoured = {k: scores[k] + _MARGIN * ((k == present) + 2 * (k == n_clear)) for k in allowed}
    chosen = max(allowed, key=lambda k: (favoured[k], -k))
    best = max(allowed, key=lambda k: (scores[k], -k))
    if chosen == n_clear > 1:
        reason = f"The rows fall into {chosen} groups that stand clear of each other."
    elif len(groups) > high:
        reason = f"{len(groups)} groups stand clear of each other, and {high} is the most that was allowed."
    elif chosen == best:
        reason = f"K = {chosen} has the highest silhouette, {scores[chosen]:.2f}."
    else:
        reason = f"K stays {chosen}: the silhouette of {best} is higher by too little to matter."
    curve = [{"k": k, "inertia": fits[k].inertia, "silhouette": scores[k]} for k in fits]
    return {"k": chosen, "reason": reason, "curve": curve}, fits[chosen], chosen == n_clear

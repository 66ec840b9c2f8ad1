"""K-means on a summary of every row seen."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypedDict

import numpy as np

from ...core.array import Array
from ...core.types import Json
from ..identities import overlaps
from ..parts import Part, Parts
from ..pca.components import Axes
from .cells import Cells
from .cluster_count import choose_k
from .row_summary import RowSummary, RowSummaryState
from .weighted_kmeans import Fit, Points, group_means, nearest

METHODS = ("summary", "full", "minibatch")
AUTO_RANGE = (2, 20)
# A fresh start replaces the present centres only if it lowers the inertia by this share.
WORTH_MOVING = 0.003
_CLEARLY_MORE = 1.2
_CORRECTIONS = 8
_MOST_FULL_STEPS = 100
_MINIBATCH_ROWS = 1024


@dataclass(frozen=True)
class Space:
    """Where distances are measured: among the scaled columns, or among their leading components."""

    mean: Array
    scale: Array
    basis: Array | None = None

    def of(self, values: Array) -> Array:
        scaled: Array = np.nan_to_num((values - self.mean) / self.scale, copy=False)
        return scaled if self.basis is None else scaled @ self.basis.T

    def nearest(self, values: Array, centres: Array) -> tuple[Array, Array]:
        if self.basis is None:
            return nearest(values, centres, self.scale, self.mean)
        return nearest(self.of(values), self.of(centres))

    def sums(self, centres: Array, values: Array, weights: Array) -> Array:
        """A row for each centre: the weight of the rows that are nearest to it, then their sum."""
        offsets = np.nan_to_num(values - self.mean, copy=False)
        labels = self.nearest(values, centres)[0]
        masses, means = group_means(offsets, weights, labels, len(centres))
        return np.column_stack([masses, masses[:, None] * (means + self.mean)])

    def sums_of_part(self, centres: Array, part: Part) -> Array:
        sums = np.zeros((len(centres), 1 + len(self.mean)))
        return sum((self.sums(centres, rows, np.ones(len(rows))) for rows in part.blocks()), sums)


@dataclass(frozen=True)
class Options:
    """K lies within `limits`."""

    limits: tuple[int, int]
    method: str = "summary"
    init: str = "k-means++"
    n_init: int = 10
    is_scaled: bool = False
    half_life: float | None = None
    seed: int = 0


class ClustersState(TypedDict):
    summary: RowSummaryState
    centres: Array
    sizes: Array
    inertia: float
    choice: Json
    # The fields of `Space`.
    space: tuple[Array, Array, Array | None]


class Clusters:
    """`centres` are in the columns' own units, and keep their places where they can."""

    def __init__(self, width: int, options: Options, state: ClustersState | None = None) -> None:
        self._options = options
        self.summary = RowSummary(
            width,
            options.is_scaled,
            options.half_life,
            options.seed,
            state["summary"] if state else None,
        )
        self.centres = state["centres"] if state else np.zeros((0, width))
        self.sizes = state["sizes"] if state else np.zeros(0)
        self.inertia = state["inertia"] if state else 0.0
        self.choice = state["choice"] if state else {}
        self.space = Space(*state["space"]) if state else Space(np.zeros(width), np.ones(width))
        self._inherited: Cells | None = None

    def start_from(self, other: Clusters) -> None:
        """Before any rows: take the other's centres as a start, and none of its rows."""
        self.centres, self.space, self._inherited = other.centres, other.space, other.summary.cells
        self.sizes = np.zeros(len(other.centres))

    def learn(
        self,
        parts: Parts,
        axes: Axes | None = None,
        fit: Callable[[], None] | None = None,
        may_be_rescaled: bool = False,
    ) -> Array:
        """Returns old x new clusters: the weight of the earlier rows that went from each to each.

        With `axes`, which must cover these rows too, cluster along those components. `fit` sets the
        centres, sizes and inertia in another way, once the summary has the rows. `may_be_rescaled`
        says that most of the rows behind `start_from` have changed, perhaps to other units.
        """
        earlier, space, centres = self.summary.cells, self.space, self.centres
        self.summary.add(parts)
        mean, basis = self.summary.mean_and_deviations()[0], axes.components if axes else None
        self.space = Space(mean, self.summary.scale(), basis)
        if fit:
            fit()
        else:
            self._fit(parts, earlier, axes)
        if not len(centres):
            return np.zeros((0, len(self.centres)))

        def overlap(cells: Cells, then: Array, now: Array) -> Array:
            before, after = (
                space.nearest(then, centres)[0],
                self.space.nearest(now, self.centres)[0],
            )
            return overlaps(before, after, cells.weights, len(centres), len(self.centres))

        old, new, self._inherited = self._inherited, self.summary.cells, None
        if old is None:
            return overlap(earlier, earlier.means, earlier.means)
        # Only rows that were there and still are show which cluster continues which.
        in_place: Array = np.minimum(
            overlap(old, old.means, old.means), overlap(new, new.means, new.means)
        )
        if not may_be_rescaled:
            return in_place
        rescaled: Array = np.minimum(
            overlap(old, old.means, old.in_units_of(new)),
            overlap(new, new.in_units_of(old), new.means),
        )
        is_rescaled = rescaled.max(axis=1).sum() > _CLEARLY_MORE * in_place.max(axis=1).sum()
        return rescaled if is_rescaled else in_place

    def _fit(self, parts: Parts, earlier: Cells, axes: Axes | None) -> None:
        summary, options = self.summary, self._options
        random = np.random.default_rng([options.seed, summary.n_rows])
        cells = summary.cells
        if axes:
            between = cells.weights @ np.square(self.space.of(cells.means)).sum(axis=1)
            within = max(0.0, axes.variances.sum() * (summary.n_rows - 1) - between)
        else:
            within = float((cells.within / self.space.scale**2).sum())
        before = self.centres
        labels = self._fit_cells(within, random)
        self.centres = group_means(cells.means, cells.weights, labels, labels.max() + 1)[1]
        if options.method == "full":
            self._pass_over_rows(parts, earlier.means, earlier.weights)
        elif options.method == "minibatch":
            self._follow_minibatches(parts, before, random)
        for _ in range(_CORRECTIONS if options.method == "summary" else 0):
            self.centres = self._measure(within)
        self._measure(within)

    def _fit_cells(self, within: float, random: np.random.Generator) -> Array:
        """Each cell's cluster."""
        summary, options, placed = (
            self.summary,
            self._options,
            self.space.of(self.summary.cells.means),
        )
        unit = float(np.abs(placed).max()) or 1.0  # keeps squares within float32
        cells, present = Points(placed / unit, summary.cells.weights), len(self.centres)
        distinct = len(np.unique(cells.values @ random.normal(size=placed.shape[1])))
        low, high = (min(limit, distinct) for limit in options.limits)
        fit: Fit | None = None
        is_clear, k = False, low
        if low < high:
            sample = self.space.of(summary.sample) / unit
            high = max(low, min(high, summary.n_rows // 3))
            self.choice, fit, is_clear = choose_k(
                cells, self._spread(cells, sample), sample, (low, high), present, random
            )
            for point in self.choice["curve"]:
                point["inertia"] = (point["inertia"] * unit**2 + within) / cells.weights.sum()
            k = self.choice["k"]
        if fit is None or not is_clear:
            starts = [
                cells.best_of(k, options.n_init, random, options.init),
                *([fit] if fit else []),
            ]
            fit = min(starts, key=lambda each: each.inertia)
            if options.method == "summary":
                fit = cells.swapped(fit, 2 * options.n_init, random)
            if present == k:
                stayed = cells.settle(self.space.of(self.centres) / unit)
                gain = stayed.inertia - fit.inertia
                fit = fit if gain > WORTH_MOVING * (fit.inertia + within / unit**2) else stayed
        labels: Array = np.unique(fit.labels, return_inverse=True)[1]
        return labels

    def _spread(self, cells: Points, sample: Array) -> Points:
        """The sampled rows, each standing for its share of a cell, and the cells that have none."""
        homes = self.summary.sample_cells
        drawn = np.bincount(homes, minlength=len(cells.weights))
        weights = np.concatenate([cells.weights[homes] / drawn[homes], cells.weights[drawn == 0]])
        return Points(np.concatenate([sample, cells.values[drawn == 0]]), weights)

    def _measure(self, within: float) -> Array:
        """Set the sizes and inertia of the centres over all rows, and return the clusters' means.

        A cell goes to one centre as a whole, though some of its rows are nearer to another. The
        sample shows how many are, and what that saves, so both are corrected for.
        """
        summary, centres, cells = self.summary, self.centres, self.summary.cells
        labels, distances = self.space.nearest(cells.means, centres)
        own, own_distances = self.space.nearest(summary.sample, centres)
        strays = np.flatnonzero(own != (homes := labels[summary.sample_cells]))
        rows, each = summary.sample[strays], cells.weights.sum() / len(own)
        as_sorted = np.square(self.space.of(rows) - self.space.of(centres)[homes[strays]]).sum()
        saved = each * (as_sorted - own_distances[strays].sum())
        self.inertia = float(max(0.0, within + cells.weights @ distances - saved))
        whole, means = group_means(cells.means, cells.weights, labels, len(centres))
        sizes, corrected = group_means(
            np.concatenate([cells.means, rows, rows]),
            np.concatenate([cells.weights, np.full(len(rows), each), np.full(len(rows), -each)]),
            np.concatenate([labels, own[strays], homes[strays]]),
            len(centres),
        )
        # In a small cluster, one sampled row could stand for more than all its rows.
        is_sound = (np.abs(sizes - whole) < whole / 2) & (
            np.bincount(own, minlength=len(whole)) >= 20
        )
        self.sizes = np.where(is_sound, sizes, whole)
        self.sizes *= whole.sum() / self.sizes.sum()
        return np.where(is_sound[:, None], corrected, np.where(whole[:, None] > 0, means, centres))

    def _pass_over_rows(self, parts: Parts, earlier: Array, earlier_weights: Array) -> None:
        """Lloyd's iterations on the new rows themselves, beside the cells of the earlier ones."""
        for _ in range(_MOST_FULL_STEPS):
            before = self.centres
            found = self.space.sums(before, earlier, earlier_weights)
            found = sum(parts.map(partial(self.space.sums_of_part, before)), found)
            masses, sums = found[:, :1], found[:, 1:]
            self.centres = np.where(masses > 0, sums / masses.clip(1e-300), before)
            moved = np.square(self.space.of(self.centres) - self.space.of(before)).sum()
            if moved <= 1e-6 * np.square(self.space.of(self.summary.sample)).sum(axis=1).mean():
                break

    def _follow_minibatches(self, parts: Parts, before: Array, random: np.random.Generator) -> None:
        """Sculley's update: each centre is the running mean of the rows that it has been given."""
        counts = np.zeros(len(self.centres))
        if len(before) == len(self.centres) and self.sizes.any():
            self.centres, counts = before, self.sizes.copy()
        for block in parts.blocks():
            for rows in np.array_split(
                random.permutation(len(block)), -(-len(block) // _MINIBATCH_ROWS)
            ):
                found = self.space.sums(self.centres, block[rows], np.ones(len(rows)))
                masses, sums = found[:, 0], found[:, 1:]
                counts += masses
                self.centres = (
                    self.centres + (sums - masses[:, None] * self.centres) / counts.clip(1)[:, None]
                )

    def to_state(self) -> ClustersState:
        return {
            "summary": self.summary.to_state(),
            "centres": self.centres,
            "sizes": self.sizes,
            "inertia": self.inertia,
            "choice": self.choice,
            "space": (self.space.mean, self.space.scale, self.space.basis),
        }

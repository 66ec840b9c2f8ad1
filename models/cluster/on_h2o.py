"""Clusters as H2O finds them, from all the rows each time."""

from functools import partial
from typing import Any

import numpy as np

from ...learners.kmeans.clusters import WORTH_MOVING, Clusters, Options
from ..blocks import Blocks
from ..h2o.session import h2o_session, units_for

_INITS = {"k-means++": "PlusPlus", "random": "Random"}


def refit_on_h2o(clusters: Clusters, rows: Blocks, options: Options, address: str | None) -> None:
    """Set the centres, sizes and inertia. The summary must have taken in the rows already."""
    n_rows, distinct = clusters.summary.n_rows, len(np.unique(clusters.summary.cells.means, axis=0))
    low, high = (min(limit, distinct) for limit in options.limits)
    if distinct == 1:  # H2O refuses rows that are all alike
        clusters.centres, clusters.sizes = clusters.space.mean[None], np.array([float(n_rows)])
        return
    scaled = options.is_scaled
    units = units_for(
        clusters.space.scale if scaled else clusters.summary.mean_and_deviations()[1], scaled
    )
    with h2o_session(address, rows.folder) as session:
        frame = session.frame_of(rows, clusters.space.mean, units)
        fit = partial(
            session.fit,
            "H2OKMeansEstimator",
            frame,
            standardize=scaled,
            max_iterations=100,
        )
        k, fits = low, []
        if low < high:
            estimate = fit(k=high, estimate_k=True, seed=options.seed)
            k = max(low, len(estimate.centers()))
            fits = [estimate] * (k == len(estimate.centers()))
            clusters.choice = {
                "k": k,
                "reason": f"H2O's estimate of K is {len(estimate.centers())}.",
            }
        starts = range(options.seed, options.seed + options.n_init)
        best = min(
            fits or [fit(k=k, init=_INITS[options.init], seed=seed) for seed in starts],
            key=_inertia,
        )
        if len(clusters.centres) == k:
            stayed = fit(k=k, init="User", user_points=session.frame([clusters.centres / units]))
            best = best if _inertia(best) < (1 - WORTH_MOVING) * _inertia(stayed) else stayed
        sizes = np.array(best.size(), float)
        clusters.centres, clusters.sizes = (
            np.array(best.centers(), float)[sizes > 0] * units,
            sizes[sizes > 0],
        )
        # H2O standardises by the sample's deviation, and we by the population's.
        clusters.inertia = _inertia(best) * (n_rows / (n_rows - 1) if scaled else units[0] ** 2)


def _inertia(model: Any) -> float:
    return float(model.tot_withinss())

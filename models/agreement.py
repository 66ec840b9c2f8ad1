"""How well found groups agree with known ones."""

import numpy as np
import polars as pl

from ..core.array import Array
from ..core.types import Json


def agreement(truth: pl.Series, groups: Array) -> Json:
    """Homogeneity, completeness and their harmonic mean, which is both V-measure and NMI."""
    known = truth.is_not_null().to_numpy()
    if not known.any():
        return {}
    classes = truth.drop_nulls().str.strip_chars().str.to_lowercase().rank("dense").to_numpy()
    groups = groups[known].astype(np.int64)

    def entropy(codes: Array) -> float:
        shares = np.unique(codes, return_counts=True)[1] / len(codes)
        return float(-shares @ np.log(shares))

    of_truth, of_groups = entropy(classes), entropy(groups)
    shared = max(0.0, of_truth + of_groups - entropy(groups * (int(classes.max()) + 1) + classes))
    return {
        "homogeneity": shared / of_truth if of_truth else 1.0,
        "completeness": shared / of_groups if of_groups else 1.0,
        "v_measure": 2 * shared / (of_truth + of_groups) if of_truth + of_groups else 1.0,
    }

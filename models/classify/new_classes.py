"""Tells a real new class from old rows under other labels."""

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from ...core.array import Array
from ...learners.linear.logistic import Rows

# Of the area under the ROC curve, where 0.5 is chance.
_HARDLY_APART = 0.6


def look_alike(old: Rows, new: Rows) -> bool:
    """Whether it is clear that their features hardly tell these rows apart.

    Half of the rows give the direction between the two means, along which the others are scored.
    """
    width = 1 + max(old.indices.max(initial=0), new.indices.max(initial=0))
    rows = sparse.vstack([_matrix(old, width), _matrix(new, width)], "csr")
    is_new = np.arange(rows.shape[0]) >= len(old)
    # By content, so that a row's copies are on its own side.
    draws = rows @ np.random.default_rng(0).normal(size=rows.shape[1])
    side = np.sin(draws * 1e4) > 0
    gaps = []
    for half in (side, ~side):
        if min(np.bincount(2 * half + is_new, minlength=4)) < 5:
            return False
        weights = np.where(is_new, 1 / (half & is_new).sum(), -1 / (half & ~is_new).sum()) * half
        scores: Array = rows @ (weights @ rows)
        ours, theirs = scores[~half & is_new], scores[~half & ~is_new]
        gaps.append((ours.mean() - theirs.mean()) / (np.hypot(ours.std(), theirs.std()) or 1))
    error = np.sqrt((1 / len(old) + 1 / len(new)) / 12)
    return bool(ndtr(np.mean(gaps)) + error < _HARDLY_APART)


def _matrix(rows: Rows, width: int) -> sparse.csr_array:
    hashed = sparse.csr_array((rows.values, rows.indices, rows.indptr), (len(rows), width))
    return sparse.hstack([sparse.csr_array(rows.dense), hashed], "csr", np.float64)

"""Components that each use only a few columns."""

import numpy as np

from ...core.array import Array

_MOST_STEPS = 200


def sparse_loadings(factor: Array, count: int, nonzeros: int) -> tuple[Array, Array]:
    """Loadings for the covariance factor.T @ factor, whose rows are its principal axes in order.

    It alternates between the best rotation of the factor and keeping each component's largest
    loadings, as in Journée and others (2010). Returns components x columns, and the variance that
    each adds to those before it.
    """
    loadings = _varimax(factor[:count])
    for _ in range(_MOST_STEPS):
        kept = _largest(loadings, nonzeros)
        left, _, right = np.linalg.svd(kept @ factor.T, full_matrices=False)
        loadings, before = left @ right @ factor, loadings
        if np.abs(loadings - before).max() <= 1e-5 * np.abs(loadings).max():
            break
    loadings = _largest(loadings, nonzeros)
    loadings /= np.maximum(np.linalg.norm(loadings, axis=1, keepdims=True), 1e-300)
    loadings = loadings[np.argsort(-np.square(loadings @ factor.T).sum(axis=1), kind="stable")]
    basis, overlap = np.linalg.qr(loadings.T)
    is_new = np.abs(overlap.diagonal()) > 1e-8
    return loadings, np.square(factor @ basis).sum(axis=0) * is_new


def _largest(loadings: Array, nonzeros: int) -> Array:
    columns = np.argpartition(-np.abs(loadings), nonzeros - 1, axis=1)[:, :nonzeros]
    kept = np.zeros_like(loadings)
    np.put_along_axis(kept, columns, np.take_along_axis(loadings, columns, axis=1), axis=1)
    return kept


def _varimax(axes: Array) -> Array:
    """The rotation with the most uneven loadings, which is a good place to start."""
    unit = axes / (np.abs(axes).max() or 1)
    rotation = np.eye(len(axes))
    for _ in range(30):
        turned = rotation @ unit
        squares = turned * turned
        left, _, right = np.linalg.svd(
            (turned * (squares - squares.mean(axis=1, keepdims=True))) @ unit.T
        )
        rotation = left @ right
    rotated: Array = rotation @ axes
    return rotated

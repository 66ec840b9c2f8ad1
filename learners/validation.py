"""Input checks that the estimators for numeric tables share."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from ..core.array import Array

_BLOCK_CELLS = 4_000_000


def numeric_rows(estimator: Any, X: Any, reset: bool = False, is_learning: bool = False) -> Any:
    """Learning notices infinity in its own sums, which saves a pass over the data."""
    return validate_data(
        estimator,
        X,
        accept_sparse="csr",
        dtype=[np.float64, np.float32],
        ensure_all_finite=False if is_learning else "allow-nan",
        reset=reset,
    )


def dense_blocks(X: Any) -> Iterator[Array]:
    rows = max(1, _BLOCK_CELLS // X.shape[1])
    for start in range(0, X.shape[0], rows):
        block = X[start : start + rows]
        yield block.toarray() if sparse.issparse(block) else block


def numeric_tags(tags: Any) -> Any:
    tags.input_tags.sparse = tags.input_tags.allow_nan = True
    return tags

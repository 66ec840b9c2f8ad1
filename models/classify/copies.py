"""Which rows may be scored as unseen."""

import numpy as np

from ...core.array import Array
from ...learners.linear.logistic import Rows


def equal_by_chance(rows: Rows, n_rows: int) -> Array:
    """Whether each row's features are so common that `n_rows` rows would have it twice anyway.

    In a table of a few coded answers, an equal row is a new case, and no model can have singled it
    out. `rows` also stand for the whole table.
    """
    shares = np.log(np.bincount(rows.indices)[rows.indices] / len(rows))
    ends = np.r_[0, np.cumsum(shares)][rows.indptr]
    is_common: Array = np.diff(ends) + np.log(n_rows) >= 0
    return is_common

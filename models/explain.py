"""Names for a linear model's features, and the ones that weigh most."""

from collections.abc import Callable

import numpy as np

from ..core.array import Array
from ..core.types import Json
from ..learners.logistic import Rows

# Gives the name of a row's entry, counted among those of `Rows.entries`.
Namer = Callable[[int, int], str]

_STRONGEST = 8
_DRIVERS = 3


def strongest_features(rows: Rows, weights: Array, name: Namer) -> list[list[Json]]:
    """For each output, the hashed features of `rows` that speak most for it and most against.

    A hash cannot be turned back into a name, so only features that the rows hold can be told.
    """
    slots, first, counts = np.unique(rows.indices, return_index=True, return_counts=True)
    # One that turns up once is as likely to be another feature's twin in the table.
    common = counts >= min(3, counts.max(initial=0))
    slots, first = slots[common], first[common]
    owners = np.searchsorted(rows.indptr, first, side="right") - 1
    width = rows.dense.shape[1]
    listed = []
    for column in weights[width + slots].T:
        order = np.argsort(-column)
        chosen = [at for at in order[:_STRONGEST] if column[at] > 0]
        chosen += [at for at in order[-_STRONGEST // 2 :] if column[at] < 0]
        listed.append(
            [
                {
                    "feature": name(owners[at], width + first[at] - rows.indptr[owners[at]]),
                    "weight": round(float(column[at]), 4),
                }
                for at in chosen
            ]
        )
    return listed


def drivers(rows: Rows, row: int, weights: Array, sign: float, name: Namer) -> str:
    """The features that pushed one row's output furthest in the direction of `sign`."""
    features, values = rows.entries(row)
    pushes = weights[features] * values
    order = [at for at in np.argsort(-sign * pushes)[:_DRIVERS] if sign * pushes[at] > 0]
    return "; ".join(f"{name(row, at)} ({pushes[at]:+.2f})" for at in order)

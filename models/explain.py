"""Names for a linear model's features, and the ones that weigh most."""

from collections.abc import Callable

import numpy as np

from ..core.array import Array
from ..core.types import Json
from ..learners.linear.logistic import Rows

# Gives the name of a row's entry, counted among those of `Rows.entries`.
type Namer = Callable[[int, int], str]
# Gives the weights of the features with these numbers.
type Weights = Callable[[Array], Array]

_FOR, _AGAINST = 8, 4
_DRIVERS = 3


def strongest_features(
    rows: Rows, weights: Weights, name: Namer, with_dense: bool
) -> list[list[Json]]:
    """For each output, the features of `rows` that push it most, up and down.

    A feature's weight is given for its usual value. A hash cannot be turned back into a name, so
    only features that the rows hold can be told.
    """
    slots, first, counts = np.unique(rows.indices, return_index=True, return_counts=True)
    # One that turns up once is as likely to be another feature's twin in the table.
    common = counts >= min(3, int(counts.max(initial=0)))
    usual = (
        np.bincount(rows.indices, rows.values)[slots] / counts if len(rows.values) else counts > 0
    )
    width = rows.dense.shape[1]
    dense = np.arange(width * with_dense)
    first = first[common]
    owners = np.searchsorted(rows.indptr, first, side="right") - 1
    entries = np.concatenate([dense, width + first - rows.indptr[owners]])
    owners = np.concatenate([dense * 0, owners])
    spreads = rows.dense[:, dense].std(axis=0) if len(rows) else np.ones(len(dense))
    sizes = np.concatenate([spreads, usual[common]])
    listed = []
    for pushes in weights(np.concatenate([dense, width + slots[common]])).T * sizes:
        order = np.argsort(-pushes)
        chosen = [at for at in order[:_FOR] if pushes[at] > 0]
        chosen += [at for at in order[-_AGAINST:] if pushes[at] < 0]
        listed.append(
            [
                {"feature": name(owners[at], entries[at]), "weight": round(float(pushes[at]), 4)}
                for at in chosen
            ]
        )
    return listed


def drivers(rows: Rows, row: int, weights: Weights, name: Namer, sign: float = 1) -> str:
    """The features that pushed one row's output furthest in the direction of `sign`."""
    features, values = rows.entries(row)
    pushes = weights(features) * values
    order = [at for at in np.argsort(-sign * pushes)[:_DRIVERS] if sign * pushes[at] > 0]
    return "; ".join(f"{name(row, at)} ({pushes[at]:+.2f})" for at in order)

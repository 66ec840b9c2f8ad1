"""Lone values far beyond all the others in their column, such as 9999999 for "not known"."""

from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np

from ..core.array import Array

_LEAST_ROWS = 20
# A value is far if it is this many times as distant from the median as any that is not.
_LEAST_LEAP = 10
# Or more in a heavy tail, so that such a tail makes the leap by itself once in e^9 times.
_TAIL_ODDS = 9
# How many of the most distant values show the tail, and how many it takes.
_TAIL, _LEAST_TAIL = 40, 10
# With fewer, as in a column that is nearly always 0, only a plain sentinel is far.
_LEAP_WITH_NO_TAIL = 300
# So many different far values, each within twice the next, are a group.
_GROUP = 3
# A far value in a larger share of the rows is one of the column's usual values.
_MOST_REPEATED = 0.05


def find_wild(read: Callable[[], Iterable[Array]], known: Array) -> dict[int, list[float]]:
    """By column, the wild values in the blocks that `read` gives. None of `known` is wild."""
    lows, highs, picks, n_rows = [], [], [known[:200]], 0
    for block in read():
        if len(block):
            lows.append(np.fmin.reduce(block))
            highs.append(np.fmax.reduce(block))
            picks.append(block[:: -(-len(block) // max(10, 400 // len(lows)))].copy())
            n_rows += len(block)
    if not lows or n_rows + len(known) < _LEAST_ROWS:
        return {}
    sample = np.concatenate(picks, dtype=np.float64)
    sample = sample[:: -(-len(sample) // 600)]
    centres = _quantiles(sample, 0.5)
    reaches = _quantiles(np.abs(sample - centres), 0.75)
    furthest = np.fmax(np.fmax.reduce(highs) - centres, centres - np.fmin.reduce(lows))
    # Most columns end here, for the price of their least and greatest value.
    stretched: list[int] = np.flatnonzero(
        furthest > np.where(reaches > 0, _LEAST_LEAP * reaches, 0)
    ).tolist()
    suspects = [at for at in stretched if _may_leap(sample[:, at], centres[at], furthest[at])]
    tails = {at: Counter[float]() for at in suspects}
    for block in read() if suspects else ():
        for at, tail in tails.items():
            tail.update(_most_distant(block[:, at], centres[at]))
    found = {}
    for at, tail in tails.items():
        seen = _most_distant(known[:, at], centres[at])
        if wild := _wild(tail, {*seen}, centres[at], n_rows + len(known)):
            found[at] = wild
    return found


def _quantiles(values: Array, share: float) -> Array:
    """By column, leaving out NaN, which sorts last."""
    places = (share * (np.count_nonzero(~np.isnan(values), axis=0) - 1).clip(0)).astype(int)
    found: Array = np.sort(values, axis=0)[places, np.arange(values.shape[1])]
    return found


def _may_leap(sample: Array, centre: float, furthest: float) -> bool:
    """Not if a tail's worth of sampled values are within a leap of the furthest."""
    distances = np.abs(sample - centre)
    return len(np.unique(distances[distances * _LEAST_LEAP > furthest])) < _LEAST_TAIL


def _most_distant(values: Array, centre: float) -> dict[float, int]:
    """With their counts."""
    distinct, counts = np.unique(values[~np.isnan(values) & (values != centre)], return_counts=True)
    top = np.argsort(-np.abs(distinct - centre))[:_TAIL]
    return dict(zip(distinct[top].astype(np.float64).tolist(), counts[top].tolist(), strict=True))


def _wild(tail: Counter[float], seen: set[float], centre: float, n_rows: int) -> list[float]:
    values = sorted({*tail, *seen}, key=lambda value: -abs(value - centre))[:_TAIL]
    logs, n_far = np.log(np.abs(np.array(values) - centre)), 0
    for count in range(1, min(len(values), _LEAST_TAIL) + 1):
        rest = logs[count : count + 2 * _LEAST_TAIL]
        if len(rest) >= _LEAST_TAIL:
            heaviness = (rest[:-1] - rest[-1]).mean()  # Hill's estimate
            is_far = logs[count - 1] - rest[0] > max(np.log(_LEAST_LEAP), _TAIL_ODDS * heaviness)
        else:
            is_far = logs[count - 1] - rest.max(initial=0) > np.log(_LEAP_WITH_NO_TAIL)
            is_far &= _is_all_nines(values[count - 1])
        n_far = count if is_far else n_far
    far = np.array(values[:n_far])

    def is_lone(value: float) -> bool:
        ratios = (far - centre) / (value - centre)
        near = far[(ratios > 0.5) & (ratios < 2)].tolist()
        is_usual = tail[value] > max(2, _MOST_REPEATED * n_rows) and not _is_all_nines(value)
        return len(near) < _GROUP and seen.isdisjoint(near) and not is_usual

    return list(filter(is_lone, values[:n_far]))


def _is_all_nines(value: float) -> bool:
    return set(f"{abs(value):.15g}") <= {"9", "."}

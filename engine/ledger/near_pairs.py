"""Whether rows that came are edits of rows that left, which only a key could settle."""

from collections.abc import Iterator
from math import log
from typing import NamedTuple

import numpy as np
import polars as pl

from ...core.array import Array
from ...sources.columns.hashes import add_cells

# Columns are left out of the comparison one at a time, or in a wide table in this many bands.
_MOST_BANDS = 16


class Side(NamedTuple):
    """The cells' hashes of some of so many rows."""

    cells: Array
    total: int


class NearPairs(NamedTuple):
    rows: int
    # The places of the columns that differ in most pairs, and of those that could be a key.
    differing: list[int]
    keys: list[int]


def find_near_pairs(
    left: Side, came: Side, others: Array, features: range, n_unused: int, overlaps: bool
) -> NearPairs | None:
    """`others` are further rows of the table, which show how often rows are nearly equal anyway.

    Where the exports overlap, less evidence will do than where they share no row.
    """
    if not (len(left.cells) and len(came.cells)):
        return None
    sampled = len(left.cells) / left.total * len(came.cells) / came.total
    possible = min(left.total, came.total) * sampled
    groups = left.cells, came.cells, others
    could_pair = sum(len(cells) * (len(cells) - 1) / 2 for cells in groups)
    wholes = [_sum(cells, range(cells.shape[1])) for cells in groups]
    for band in _bands(left.cells.shape[1], n_unused):
        # Rows that differ in every feature may share no more than their number and their label.
        if not overlaps and band.start <= features.start and features.stop <= band.stop:
            continue
        rests = [whole - _sum(cells, band) for whole, cells in zip(wholes, groups, strict=True)]
        pairs = _pair_off(rests[0], rests[1])
        if not (count := len(pairs)):
            continue
        rate = (sum(map(_pairs_within, rests)) + 0.5) / max(1, could_pair)
        expected = rate * len(left.cells) * len(came.cells)
        # Chernoff's bound on a Poisson count.
        surprise = count * log(count / expected) - count + expected if count > 3 * expected else 0
        is_most, is_sure = 2 * count >= possible, surprise > log(1e6)
        if (is_most and is_sure) or (overlaps and (is_sure or (is_most and surprise > log(20)))):
            differs = (left.cells[pairs[:, 0]] != came.cells[pairs[:, 1]]).mean(axis=0)
            keys = [
                at
                for at in np.flatnonzero(differs == 0).tolist()
                if at >= len(differs) - n_unused
                and not any(_pairs_within(cells[:, at]) for cells in groups)
            ]
            most = np.flatnonzero(differs >= min(0.5, differs.max())).tolist()
            return NearPairs(round(count / sampled), most, keys)
    return None


def _bands(width: int, n_unused: int) -> Iterator[range]:
    for count in (min(width, _MOST_BANDS), 3 if width >= 6 else 0):
        for at in range(count if count > 1 else 0):
            yield range(width * at // count, width * (at + 1) // count)
    if n_unused > 1:
        yield range(width - n_unused, width)


def _sum(cells: Array, band: range) -> Array:
    add_cells(cells[:, band.start : band.stop], band.start, sums := np.zeros(len(cells), np.uint64))
    return sums


def _pairs_within(hashes: Array) -> int:
    ordered = np.sort(hashes)
    counts = np.diff(np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1], True]))
    return int((counts * (counts - 1) // 2).sum())


def _pair_off(first: Array, second: Array) -> Array:
    """The places of equal hashes, with each in one pair at most."""
    if not np.isin(first, second).any():
        return np.empty((0, 2), int)
    ours, theirs = (
        pl.DataFrame({"hash": hashes})
        .with_row_index()
        .with_columns(turn=pl.col("index").rank().over("hash"))
        for hashes in (first, second)
    )
    return ours.join(theirs, ["hash", "turn"]).select("index", "index_right").to_numpy()

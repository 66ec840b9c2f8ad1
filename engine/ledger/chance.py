"""With no key, whether a file's rows equal known ones by chance, or because the exports overlap.

The table's own rate of equal rows tells. Where no two rows are equal, any match is an overlap.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from typing import NamedTuple

import numpy as np

from ...core.array import Array
from ..position import Census
from .rule import BY_CHANCE, DOUBLES, FRESH, ONE_ROW, SPREAD


class Signs(NamedTuple):
    """What else is known of an extent, besides which of its rows match."""

    # Stretches that run through an earlier export's rows in their order.
    shared: Sequence[slice]
    # A match among so many first rows is no sign of an overlap.
    idle: int
    # Whether it is a known file or table once more, and has every row that came before.
    has_all: bool


@dataclass
class History:
    """The rows before an extent: those learned, and those of the run's earlier extents."""

    rows: int
    distinct: int
    # Rows that are there twice within one export or the model, and the pairs that could have been.
    doubles: float
    pairs: float

    @classmethod
    def of(cls, census: Census) -> History:
        return cls(census.rows, census.distinct, census.doubles, census.rows**2 / 2)

    def add(self, rows: int, evidence: Array) -> None:
        self.rows += rows
        self.distinct += int(evidence[FRESH])
        self.doubles += evidence[DOUBLES]
        self.pairs += rows**2 / 2


def mark_chance(matches: Array, evidence: Array, history: History, signs: Signs) -> int:
    """Mark those of one extent's rows that count although they match. Returns how many match so."""
    rows = len(matches)
    rate = (history.doubles + evidence[DOUBLES]) / (history.pairs + rows**2 / 2) * history.rows
    is_open = np.ones(rows, bool)
    for stretch in signs.shared:
        is_open[stretch] = False
    # A row that was there once is matched about as often as such rows have paired up so far.
    expected = rate * np.count_nonzero(is_open)
    is_overlap = np.count_nonzero((matches == ONE_ROW) & is_open) > 1.5 * expected + 4 * sqrt(
        expected
    )
    is_overlap |= not signs.shared and _is_too_alike(rows, evidence, history, signs.has_all)
    if is_overlap and matches[signs.idle :].any():
        return 0
    count = int(np.count_nonzero(matches[is_open]))
    matches[is_open] = BY_CHANCE
    return count


def _is_too_alike(rows: int, evidence: Array, history: History, has_all: bool) -> bool:
    """Where most rows recur: whether their counts agree better than two samples' would.

    It is the lower tail of the chi-squared test, by Wilson and Hilferty's approximation.
    """
    share, cells = rows / (rows + history.rows), history.distinct + evidence[FRESH] - 1
    if not 0.2 <= share <= 0.8 or cells < 1:
        return has_all and cells < 1
    ratio = max(0.0, evidence[SPREAD] - share * rows) / (share * (1 - share)) / cells
    variance = 2 / (9 * cells)
    return bool(ratio ** (1 / 3) < 1 - variance - 3.7 * sqrt(variance) or (has_all and ratio < 0.7))

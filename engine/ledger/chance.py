"""With no key, whether a file's rows equal known ones by chance, or because the exports overlap.

The table's own rate of equal rows tells. Where no two rows are equal, any match is an overlap.
"""

from dataclasses import dataclass
from math import log, sqrt

import numpy as np

from ...core.array import Array
from ..position import Census
from .rule import BY_CHANCE, DOUBLES, FRESH, NO_MATCH, ONE_ROW, SPREAD

# An overlap at one end of a file is at least this long, and chance gives it once in so many files.
_LEAST_RUN = 30
_ODDS = 1e6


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


def mark_chance(matches: Array, evidence: Array, history: History, idle: int) -> int:
    """Mark those of one extent's rows that count although they match. Returns how many match so.

    A match among the first `idle` rows is no sign of an overlap.
    """
    rows = len(matches)
    rate = (history.doubles + evidence[DOUBLES]) / (history.pairs + rows**2 / 2) * history.rows

    def is_beyond_chance(some: Array) -> bool:
        # A row that was there once is matched about as often as such rows have paired up so far.
        expected = rate * len(some)
        return bool(np.count_nonzero(some == ONE_ROW) > 1.5 * expected + 4 * sqrt(expected))

    rest = _beside_overlap(matches)
    if rest is None or is_beyond_chance(rest):
        rest = matches
        is_overlap = is_beyond_chance(matches) or _is_too_alike(rows, evidence, history)
        if is_overlap and matches[idle:].any():
            return 0
    count = int(np.count_nonzero(rest))
    rest[:] = BY_CHANCE
    return count


def _beside_overlap(matches: Array) -> Array | None:
    """If known rows run on at one end, as in a rolling window, the other rows."""
    is_known = matches != NO_MATCH
    head, tail = int(is_known.argmin()), int(is_known[::-1].argmin())
    rest = matches[head:] if head >= tail else matches[:-tail]
    share, run = (np.count_nonzero(rest) + 1) / (len(rest) + 2), max(head, tail)
    # Rows that are alike often lie together, so each counts for a quarter.
    return (
        rest if run >= _LEAST_RUN and share < 0.6 and run / 4 * log(share) < -log(_ODDS) else None
    )


def _is_too_alike(rows: int, evidence: Array, history: History) -> bool:
    """Where most rows recur: whether their counts agree better than two samples' would.

    It is the lower tail of the chi-squared test, by Wilson and Hilferty's approximation.
    """
    share, cells = rows / (rows + history.rows), history.distinct + evidence[FRESH] - 1
    if not 0.2 <= share <= 0.8 or cells < 1:
        return False
    statistic = max(0.0, evidence[SPREAD] - share * rows) / (share * (1 - share))
    variance = 2 / (9 * cells)
    return bool((statistic / cells) ** (1 / 3) < 1 - variance - 3.7 * sqrt(variance))

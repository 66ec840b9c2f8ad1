"""Finds where an export runs through the first or last rows of an earlier one, in their order.

That shows an overlap even in a table whose every row recurs.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from ...core.array import Array
from ..position import Edges
from .incoming import Incoming

_EDGE_ROWS = 16
# A shorter or duller run of rows might come again by chance.
_LEAST_ROWS, _LEAST_DISTINCT = 8, 4
_EXPORTS = 4


def edges_before(earlier: Sequence[Edges], incoming: Incoming, extent: int) -> tuple[Edges, ...]:
    """Of the last few exports before this extent, in the run or in earlier ones."""
    latest_first = (at for at in reversed(range(extent)) if incoming.sizes[at] >= _LEAST_ROWS)
    long = sorted(islice(latest_first, _EXPORTS))
    own = []
    for span in map(incoming.span, long):
        head = slice(span.start, min(span.stop, span.start + _EDGE_ROWS))
        tail = slice(max(span.start, span.stop - _EDGE_ROWS), span.stop)
        ends = (tuple(np.concatenate(list(incoming.keys(e))).tolist()) for e in (head, tail))
        own.append(Edges(next(ends), next(ends), span.stop - span.start))
    return (*earlier, *own)[-_EXPORTS:]


def shared_stretches(edges: Sequence[Edges], incoming: Incoming, extent: int) -> Iterator[slice]:
    """Of the extent's rows, those that follow an earlier export's head, or lead up to its tail."""
    before, first = np.empty(0, np.int64), 0
    for own in incoming.keys(incoming.span(extent)):
        keys = np.concatenate([before, own])
        for head, tail, rows in edges:
            for start in _places(head, keys) + first:
                yield slice(start, start + rows)
            for stop in _places(tail, keys) + first + len(tail):
                yield slice(max(0, stop - rows), stop)
        before = keys[-_EDGE_ROWS:]
        first += len(keys) - len(before)


def _places(run: Sequence[int], keys: Array) -> Array:
    starts = np.arange(max(0, len(keys) - len(run) + 1) * (len(set(run)) >= _LEAST_DISTINCT))
    for offset, key in enumerate(run):
        if not len(starts):
            break
        starts = starts[keys[starts + offset] == key]
    return starts[:1]

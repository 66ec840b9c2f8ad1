"""Which rows a learner has met, so that a copy of one is never scored as unseen."""

from functools import cached_property

import numpy as np

from ..core.array import Array
from ..core.jit import kernel, read_only
from .hashing import combine

_PLACES = 1 << 18
_TRIES = 8


def hash_rows(numbers: Array, indptr: Array, entries: Array) -> Array:
    """Of rows that have some numbers, and a list of whole ones."""
    bits = read_only(numbers, np.float64).view(np.uint64)
    return _hash_rows(bits, read_only(indptr, np.int64), read_only(entries))


class SeenRows:
    """Short hashes in a table of fixed size. Once that fills up, new ones push old ones out."""

    def __init__(self, state: Array | None) -> None:
        self._stored = np.empty(0, np.uint32) if state is None else state

    @cached_property
    def _table(self) -> Array:
        table = np.zeros(_PLACES + _TRIES, np.uint32)
        _meet(table, read_only(self._stored, np.uint32))
        return table

    def meet(self, hashes: Array) -> Array:
        """Note these rows in order, and return which of them had not been met."""
        short = np.maximum(hashes >> np.uint64(32), 1).astype(np.uint32)
        return _meet(self._table, read_only(short, np.uint32))

    def to_state(self) -> Array:
        table: Array = self._table[self._table != 0]
        return table


@kernel
def _hash_rows(bits: Array, indptr: Array, entries: Array) -> Array:
    hashes = np.empty(len(bits), np.uint64)
    for row in range(len(bits)):
        # A sum, so that no step waits for the one before.
        total = np.uint64(0)
        for column in range(bits.shape[1]):
            total += combine(bits[row, column], np.uint64(column))
        for at in range(indptr[row], indptr[row + 1]):
            total += combine(
                np.uint64(entries[at]), np.uint64(at - indptr[row] + 1) << np.uint64(40)
            )
        hashes[row] = combine(total, np.uint64(1))
    return hashes


@kernel
def _meet(table: Array, hashes: Array) -> Array:
    is_new = np.ones(len(hashes), np.bool_)
    for row, own in enumerate(hashes):
        first = own % _PLACES
        place = first + (own >> 29) % _TRIES
        for at in range(first, first + _TRIES):
            if table[at] == own or table[at] == 0:
                is_new[row], place = table[at] == 0, at
                break
        table[place] = own
    return is_new

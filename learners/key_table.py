"""Finds 64-bit keys in a list, by open addressing."""

import numpy as np

from ..core.array import Array
from ..core.jit import helper, kernel


@helper
def place_of(table: Array, keys: Array, key: np.uint64) -> np.uint64:
    """Where in `table` the key's number is, or would go. The table's length is a power of two."""
    mask = np.uint64(len(table) - 1)
    place = (key ^ (key >> np.uint64(32))) & mask
    while table[place] >= 0 and keys[table[place]] != key:
        place = (place + np.uint64(1)) & mask
    return place


@kernel
def key_table(keys: Array) -> Array:
    """table[place_of(table, keys, key)] is the key's number, or -1."""
    size = 16
    while size < 4 * len(keys):
        size *= 2
    table = np.full(size, -1, np.int32)
    for number in range(len(keys)):
        table[place_of(table, keys, keys[number])] = number
    return table


@kernel
def numbers_of(table: Array, keys: Array, wanted: Array) -> Array:
    numbers = np.empty(len(wanted), np.int32)
    for at in range(len(wanted)):
        numbers[at] = table[place_of(table, keys, wanted[at])]
    return numbers

"""Splits texts into words, and numbers the distinct ones so that each is stemmed only once."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ....core.array import Array
from ....core.jit import kernel
from ....learners.key_table import place_of

# Stands between words that something other than white space or a hyphen parts.
BREAK = -1
_SPACE, _HYPHEN = b" -"


class Words(NamedTuple):
    """CSR numbers into `distinct`, in the order of the texts."""

    indptr: Array
    numbers: Array
    distinct: list[str]


def split_words(offsets: Array, data: Array, joiners: str = "") -> Words:
    """A word is a run of ASCII letters, `joiners` and characters beyond ASCII, in lower case."""
    indptr, numbers, spelled = _split(offsets, data, _letters(joiners))
    return Words(indptr, numbers, spelled.tobytes().decode().split(" ")[:-1])


@cache
def _letters(joiners: str) -> Array:
    letters = np.zeros(256, np.uint8)
    for byte in range(256):
        if byte > 127 or chr(byte).isalpha() or chr(byte) in joiners:
            letters[byte] = bytes([byte]).lower()[0]
    return letters


@kernel
def _split(offsets: Array, data: Array, letters: Array) -> tuple[Array, Array, Array]:
    size = offsets[-1] - offsets[0] + len(offsets)
    indptr, numbers = np.zeros(len(offsets), np.int64), np.empty(size + 1, np.int32)
    spelled, hashes = np.empty(size + 1, np.uint8), np.empty(size // 2 + 1, np.uint64)
    table = np.full(1024, -1, np.int32)
    filled = n_spelled = n_distinct = 0
    for row in range(len(offsets) - 1):
        at, stop = offsets[row], offsets[row + 1]
        is_parted = False
        while at < stop:
            byte = data[np.uint64(at)]
            if not letters[byte]:
                is_parted |= byte > _SPACE and byte != _HYPHEN
                at += 1
                continue
            value, end = np.uint64(0xCBF29CE484222325), n_spelled
            while at < stop and letters[data[np.uint64(at)]]:
                letter = letters[data[np.uint64(at)]]
                value = (value ^ np.uint64(letter)) * np.uint64(0x100000001B3)
                spelled[np.uint64(end)] = letter
                at, end = at + 1, end + 1
            place = place_of(table, hashes, value)
            number = int(table[place])
            if number < 0:
                number = n_distinct
                table[place] = number
                hashes[number], spelled[end] = value, _SPACE
                n_distinct, n_spelled = n_distinct + 1, end + 1
                if 4 * n_distinct > len(table):
                    table = np.full(4 * len(table), -1, np.int32)
                    for earlier in range(n_distinct):
                        table[place_of(table, hashes, hashes[earlier])] = earlier
            numbers[filled] = BREAK
            filled += is_parted
            numbers[filled] = number
            filled, is_parted = filled + 1, False
        indptr[row + 1] = filled
    return indptr, numbers[:filled], spelled[:n_spelled]

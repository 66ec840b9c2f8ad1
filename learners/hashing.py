"""Stable 64-bit hashes of text, and the rule that splits text into words.

Stored models depend on these values: changing one is a change of the state format.
"""

import numpy as np

from ..core.array import Array
from ..core.jit import helper, kernel

_FNV_START = np.uint64(0xCBF29CE484222325)
_FNV_PRIME = np.uint64(0x100000001B3)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)

# By UTF-8 byte: 1 is part of a word, 0 is not, 2 may start a punctuation mark, 3 an ideograph.
_BYTE_CLASS = np.array([byte > 127 or chr(byte).isalnum() for byte in range(256)], np.uint8)
_BYTE_CLASS[[0xC2, 0xE2, 0xE3]] = 2
_BYTE_CLASS[0xE4:0xEA] = 3


def row_draws(seed: int, first: int, count: int) -> Array:
    """A random number for each row that depends only on its place in the stream (SplitMix64)."""
    draws = (
        np.arange(first + 1, first + count + 1, dtype=np.uint64) + np.uint64(seed << 32)
    ) * _GOLDEN
    draws = (draws ^ (draws >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    draws = (draws ^ (draws >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    mixed: Array = draws ^ (draws >> np.uint64(31))
    return mixed


@helper
def combine(first: np.uint64, second: np.uint64) -> np.uint64:
    """One hash of two, well mixed in its low bits."""
    mixed = ((first ^ (first >> np.uint64(31))) + second) * _GOLDEN
    return mixed ^ (mixed >> np.uint64(32))


@helper
def hash_bytes(data: Array, start: int, stop: int) -> np.uint64:
    """FNV-1a of data[start:stop]."""
    value = _FNV_START
    for at in range(start, stop):
        value = (value ^ np.uint64(data[np.uint64(at)])) * _FNV_PRIME
    return value


@helper
def gap_width(data: Array, at: int, stop: int) -> int:
    """The bytes taken by the space or punctuation mark at `at`; 0 inside a word."""
    byte = data[np.uint64(at)]
    kind = _BYTE_CLASS[byte]
    if kind != 2:
        return 0 if kind else 1
    if byte == 0xC2:  # U+0080 to U+00BF
        return 2
    # U+2000 to U+2FFF, and U+3000 to U+303F
    return 3 if byte == 0xE2 or (at + 1 < stop and data[at + 1] == 0x80) else 0


@helper
def next_word(data: Array, at: int, stop: int) -> tuple[int, int]:
    """The bounds of the first word in data[at:stop]; they are equal when there is none."""
    while at < stop:
        gap = gap_width(data, at, stop)
        if gap == 0:
            break
        at += gap
    end = at
    while end < stop and _BYTE_CLASS[data[np.uint64(end)]] == 1:
        end += 1
    while end < stop and gap_width(data, end, stop) == 0:
        if 0xE3 <= data[end] <= 0xE9:
            # Chinese and Japanese have no spaces, so each character counts as a word.
            return at, end if end > at else min(end + 3, stop)
        end += 1
    return at, end


@kernel
def hash_strings(offsets: Array, data: Array, hashes: Array) -> None:
    """Mix each string of an Arrow column into its row's entry of `hashes`."""
    for row in range(len(hashes)):
        hashes[row] = combine(hashes[row], hash_bytes(data, offsets[row], offsets[row + 1]))

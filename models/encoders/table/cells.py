"""A row's words, categories and rough numbers, hashed to slots and weighted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ....core.array import Array
from ....core.jit import helper, kernel
from ....learners.hashing import combine, hash_bytes, next_word
from ....sources.columns.arrays import lower_case_buffers

# A float's sign, exponent and first two bits of fraction: four bands for each doubling.
_BAND_SHIFT = np.uint64(50)
_MAX_COUNT = 255
_SPACE = ord(" ")
# Added to a text's squared length, lest each word of a short one count for too much.
_SHORT_TEXT = 400.0
_TERM_WEIGHT = np.concatenate([[0], 1 + np.log(np.arange(1, _MAX_COUNT + 1))]).astype(np.float32)


class Hashed(NamedTuple):
    """CSR slots. A word's count is how often it occurs in the row; any other entry's is 0."""

    indptr: Array
    slots: Array
    counts: Array
    # Entries x (column, first byte, end byte) in `data`; only when names were asked for.
    spans: Array
    data: Array


def hash_cells(
    strings: Sequence[pl.Series], n_categories: int, numbers: Array, bits: int, with_spans: bool
) -> Hashed:
    """`strings` are the categories and then the texts."""
    rows = len(numbers)
    offsets, data = lower_case_buffers(strings)
    # A word takes a byte and a gap, or three bytes. Memory that is not written to costs nothing.
    most = (
        rows * (len(strings) + numbers.shape[1])
        + int(offsets[-1] - offsets[rows * n_categories]) // 2
    )
    indptr, slots = np.zeros(rows + 1, np.int64), np.empty(most, np.int32)
    counts, spans = np.empty(most, np.uint8), np.empty((most * with_spans, 3), np.int64)
    patterns = np.add(numbers, 0.0, order="C").view(np.uint64)  # adding 0 turns -0 into 0
    _hash_cells(offsets, data, n_categories, patterns, bits, indptr, slots, counts, spans)
    return Hashed(indptr, slots[: indptr[-1]], counts[: indptr[-1]], spans, data)


def band_of(number: float) -> tuple[float, float]:
    """The bounds of the band that a number is in."""
    band = np.array(number).view(np.uint64) >> _BAND_SHIFT
    low, high = sorted((np.array([band, band + 1]) << _BAND_SHIFT).view(np.float64))
    return low, high


@helper
def _note(spans: Array, entry: int, column: int, start: int, stop: int) -> None:
    if len(spans):
        spans[entry, 0], spans[entry, 1], spans[entry, 2] = column, start, stop


@kernel
def _hash_cells(
    offsets: Array,
    data: Array,
    n_categories: int,
    patterns: Array,
    bits: int,
    indptr: Array,
    slots: Array,
    counts: Array,
    spans: Array,
) -> None:
    rows = len(indptr) - 1
    n_strings = (len(offsets) - 1) // max(1, rows)
    mask = np.uint64((1 << bits) - 1)
    # Where each word's slot was last written, in a table no larger than the input needs.
    last_entry = np.full(min(1 << bits, 1 << 12 if len(data) < 4096 else 1 << 18), -1, np.int32)
    reach = np.uint64(len(last_entry) - 1)
    entry = 0
    for row in range(rows):
        for column in range(patterns.shape[1]):
            band = patterns[row, column] >> _BAND_SHIFT
            slots[entry] = combine(combine(np.uint64(n_strings + column + 1), band), band) & mask
            counts[entry] = 0
            _note(spans, entry, n_strings + column, 0, 0)
            entry += 1
        for column in range(n_strings):
            start, end = offsets[column * rows + row], offsets[column * rows + row + 1]
            salt = np.uint64(column + 1)
            if column < n_categories:
                while start < end and data[start] <= _SPACE:
                    start += 1
                while start < end and data[end - 1] <= _SPACE:
                    end -= 1
                slots[entry], counts[entry] = combine(salt, hash_bytes(data, start, end)) & mask, 0
                _note(spans, entry, column, start, end)
                entry += 1
                continue
            first = entry
            start, stop = next_word(data, start, end)
            while start < stop:
                slot = combine(salt, hash_bytes(data, start, stop)) & mask
                place = slot & reach
                while last_entry[place] >= first and slots[last_entry[place]] != np.int32(slot):
                    place = (place + np.uint64(1)) & reach
                    if place == slot & reach:
                        break
                earlier = last_entry[place]
                if earlier >= first and slots[earlier] == np.int32(slot):
                    counts[earlier] += counts[earlier] < _MAX_COUNT
                else:
                    last_entry[place], slots[entry], counts[entry] = entry, slot, 1
                    _note(spans, entry, column, start, stop)
                    entry += 1
                start, stop = next_word(data, stop, end)
        indptr[row + 1] = entry


@kernel
def count_documents(slots: Array, counts: Array, frequencies: Array) -> None:
    for entry in range(len(slots)):
        frequencies[np.uint64(slots[entry])] += counts[entry] > 0


@kernel
def weigh(
    indptr: Array, slots: Array, counts: Array, rarity: Array, text_length: float, other: float
) -> Array:
    """TF-IDF for a row's words, scaled to one length; a fixed value for its other entries."""
    values = np.empty(len(slots), np.float32)
    for row in range(len(indptr) - 1):
        squares = np.float32(_SHORT_TEXT)
        for entry in range(indptr[row], indptr[row + 1]):
            at = np.uint64(entry)
            values[at] = _TERM_WEIGHT[counts[at]] * rarity[np.uint64(slots[at])]
            squares += values[at] * values[at]
        scale = np.float32(text_length) / np.sqrt(squares)
        for entry in range(indptr[row], indptr[row + 1]):
            at = np.uint64(entry)
            values[at] = values[at] * scale if counts[at] else np.float32(other)
    return values

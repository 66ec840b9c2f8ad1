"""The terms that the model knows, and documents as counts of them."""

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from ...core.array import Array
from ...core.jit import kernel, read_only
from ...learners.hashing import combine
from ...learners.key_table import key_table, numbers_of, place_of
from ...sources.columns.arrays import list_buffers


class Vocabulary:
    """Each term's key, and the word that shows it. A phrase's key combines its two words'."""

    def __init__(self, keys: Array, words: list[str]) -> None:
        self.keys, self.words = np.array(keys, np.uint64), words
        self._table = key_table(self.keys)

    def __len__(self) -> int:
        return len(self.keys)

    def numbers_of(self, other: Vocabulary) -> Array:
        """For each of the other's terms, its number here, or -1."""
        return numbers_of(self._table, self.keys, other.keys)

    def counts(self, block: pl.DataFrame) -> Any:
        """Documents x terms, as CSR."""
        return self._counts(block, 0, 1)

    def halves(self, block: pl.DataFrame) -> tuple[Any, Any]:
        """The counts of the first half of each document's terms, and of the second."""
        return self._counts(block, 0, 0.5), self._counts(block, 0.5, 1)

    def _counts(self, block: pl.DataFrame, start: float, stop: float) -> Any:
        indptr, tokens = list_buffers(block["keys"])
        found = _count(indptr, read_only(tokens), self._table, self.keys, float(start), float(stop))
        return sparse.csr_array(found, shape=(block.height, len(self)))


@kernel
def _count(
    indptr: Array, tokens: Array, table: Array, keys: Array, start: float, stop: float
) -> tuple[Array, Array, Array]:
    bounds = np.zeros(len(indptr), np.int32)
    words, counts = np.empty(len(tokens), np.int32), np.empty(len(tokens), np.float32)
    sequence, entry_of = np.empty(len(tokens), np.int32), np.full(len(keys), -1, np.int32)
    filled = 0
    for row in range(len(indptr) - 1):
        length, at = 0, indptr[row]
        while at < indptr[row + 1]:
            number = -1
            if tokens[at] and at + 1 < indptr[row + 1] and tokens[at + 1]:
                number = table[place_of(table, keys, combine(tokens[at], tokens[at + 1]))]
                at += number >= 0
            if number < 0 and tokens[at]:
                number = table[place_of(table, keys, tokens[at])]
            sequence[length] = number
            length, at = length + (number >= 0), at + 1
        for number in sequence[int(length * start) : int(length * stop)]:
            if entry_of[number] < bounds[row]:
                entry_of[number], words[filled], counts[filled] = filled, number, 0
                filled += 1
            counts[entry_of[number]] += 1
        bounds[row + 1] = filled
    return counts[:filled].copy(), words[:filled].copy(), bounds

"""The exact mean and scatter matrix of rows that come in any number of parts."""

from typing import Self, TypedDict

import numpy as np

from ...core.array import Array
from ...core.jit import kernel, read_only
from ...core.threads import map_at_once, one_blas_thread, thread_count

_BLOCK_CELLS = 100_000
# A difference of sums that is below this share of them is only their rounding.
_ROUNDING = 1e-13


def floats(values: Array) -> Array:
    """Rows as float32 if that holds them exactly, else as float64."""
    return read_only(values, np.float32 if np.can_cast(values.dtype, np.float32) else np.float64)


def present_means(values: Array) -> Array:
    """Each column's mean over the cells that are not NaN; NaN if there are none."""
    present = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        means: Array = np.sum(values, axis=0, where=present, dtype=np.float64) / present.sum(axis=0)
    return means


class MomentsState(TypedDict):
    n_rows: int
    shift: Array
    sums: Array
    products: Array


class Moments:
    """Sums about a fixed point near the mean, which keeps values near 1e9 precise.

    An empty cell counts as its column's mean over all rows, later ones too. That takes two more
    matrices, which are made when the first such cell is met.
    """

    def __init__(self, width: int) -> None:
        self.n_rows = 0
        self.shift = np.full(width, np.nan)
        self._sums = np.zeros(width)
        # With Z the shifted values and E the empty cells: Z'Z, and then Z'E and E'E.
        self._products = np.zeros((1, width, width))

    def add(self, values: Array) -> None:
        if (unset := np.isnan(self.shift)).any():
            self.shift[unset] = present_means(
                values[:, unset] if np.isnan(values[:1000]).any() else values[:1000, unset]
            )
        shift, rows = np.nan_to_num(self.shift), max(256, _BLOCK_CELLS // len(self.shift))

        def summed(part: Array) -> tuple[Array, Array]:
            block, sums = np.empty((min(rows, len(part)), len(shift))), np.zeros(len(shift))
            products = np.zeros((1, len(shift), len(shift)))
            for start in range(0, len(part), rows):
                given = floats(part[start : start + rows])
                shifted = block[: len(given)]
                if _shift(given, shift, shifted, sums):
                    empty = np.isnan(given).astype(np.float64)
                    products = _added(
                        products, np.stack([products[0] * 0, shifted.T @ empty, empty.T @ empty])
                    )
                products[0] += shifted.T @ shifted
            return sums, products

        with one_blas_thread():
            parts = map_at_once(
                summed, np.array_split(values, min(thread_count(), 1 + len(values) // rows))
            )
        if not all(np.isfinite(sums).all() for sums, _ in parts):
            raise ValueError("Input X contains infinity or a value too large.")
        for sums, products in parts:
            self._sums, self._products = self._sums + sums, _added(self._products, products)
        self.n_rows += len(values)

    def merge(self, other: Moments) -> None:
        self.shift = np.where(np.isnan(self.shift), other.shift, self.shift)
        # About this shift, each cell that the other had is larger by its column's step.
        step, products = np.nan_to_num(other.shift - self.shift), other._products.copy()
        present, sums_beside, both_present = (
            np.full(len(step), other.n_rows),
            other._sums[:, None],
            other.n_rows,
        )
        if len(products) > 1:
            empty = products[2].diagonal()
            present, sums_beside = present - empty, sums_beside - products[1]
            both_present = present[:, None] - empty + products[2]
            products[1] += step[:, None] * (empty - products[2])
        crossed = sums_beside * step
        products[0] += crossed + crossed.T + both_present * np.outer(step, step)
        self._sums = self._sums + other._sums + present * step
        self._products, self.n_rows = _added(self._products, products), self.n_rows + other.n_rows

    def subtract(self, part: Moments) -> None:
        """Take out rows that were added."""
        squares, negated = self._products[0].diagonal().copy(), Moments(0)
        negated.n_rows, negated.shift = -part.n_rows, part.shift
        negated._sums, negated._products = -part._sums, -part._products
        self.merge(negated)
        # Scaling would blow up the rounding that is left in a column that is now constant.
        is_flat = self.scatter().diagonal() <= _ROUNDING * squares
        self.shift = np.where(is_flat, self.mean, self.shift)
        self.shift[self._present() <= 0] = np.nan
        self._sums[is_flat] = self._products[:2, is_flat] = self._products[0, :, is_flat] = 0

    def _present(self) -> Array:
        """Each column's count of cells that are not empty."""
        empty = self._products[2].diagonal() if len(self._products) > 1 else 0
        present: Array = np.full(len(self._sums), self.n_rows) - empty
        return present

    def _offsets(self) -> Array:
        offsets: Array = self._sums / np.maximum(self._present(), 1)
        return offsets

    @property
    def mean(self) -> Array:
        mean: Array = np.nan_to_num(self.shift) + self._offsets()
        return mean

    def scatter(self) -> Array:
        offsets = self._offsets()
        scatter: Array = self._products[0] - self.n_rows * np.outer(offsets, offsets)
        if len(self._products) > 1:
            crossed = self._products[1] * offsets
            scatter += crossed + crossed.T + self._products[2] * np.outer(offsets, offsets)
        return scatter

    def to_state(self) -> MomentsState:
        return {
            "n_rows": self.n_rows,
            "shift": self.shift,
            "sums": self._sums,
            "products": self._products,
        }

    @classmethod
    def from_state(cls, state: MomentsState) -> Self:
        moments = cls(0)
        moments.n_rows, moments.shift = state["n_rows"], state["shift"]
        moments._sums, moments._products = state["sums"], state["products"]
        return moments


def _added(first: Array, second: Array) -> Array:
    longer, shorter = sorted((first, second), key=len, reverse=True)
    longer[: len(shorter)] += shorter
    return longer


@kernel
def _shift(values: Array, shift: Array, shifted: Array, sums: Array) -> bool:
    """Subtract, with 0 for an empty cell. Returns whether there was one."""
    empty = 0
    for row in range(len(values)):
        for column in range(len(shift)):
            value = values[row, column] - shift[column]
            empty += value != value
            shifted[row, column] = value if value == value else 0.0
            sums[column] += shifted[row, column]
    return empty > 0

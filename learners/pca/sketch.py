"""The leading directions of rows that come in parts, in memory linear in their width."""

from copy import deepcopy
from typing import Self, TypedDict

import numpy as np

from ...core.array import Array
from ..linear.scaler import RunningScaler, ScalerState, standardise, usable_scale
from .moments import floats

_BLOCK_CELLS = 40_000_000


class SketchState(TypedDict):
    # rank, is_randomized, is_scaled, seed
    settings: tuple[int, bool, bool, int]
    n_rows: int
    columns: ScalerState
    rows: Array


class Sketch:
    """A few rows whose scatter matrix stands for that of all rows (Ross and others, 2008).

    Each block of rows is stacked under them, and the stack's leading singular vectors take their
    place. They are kept in the columns' own units, so that scaling can change as data arrives.
    """

    def __init__(
        self, width: int, rank: int, is_randomized: bool, is_scaled: bool, seed: int
    ) -> None:
        self._settings = (rank, is_randomized, is_scaled, seed)
        self.n_rows = 0
        self.columns = RunningScaler(width)
        self.rows = np.zeros((0, width))

    @property
    def mean(self) -> Array:
        return self.columns.means

    @property
    def block_rows(self) -> int:
        rank, is_randomized, *_ = self._settings
        width = self.rows.shape[1]
        return max(2 * rank, _BLOCK_CELLS // width if is_randomized else min(5 * width, 2000))

    def add(self, values: Array) -> None:
        for part in np.array_split(floats(values), -(-len(values) // self.block_rows)):
            self._add_block(part)

    def merge(self, other: Self) -> None:
        before = deepcopy(self.columns)
        self.columns.merge(other.columns)
        earlier = [self._recentred(self.rows, before), self._recentred(other.rows, other.columns)]
        self.n_rows += other.n_rows
        self._compress(np.vstack(earlier), self.rows[:0])

    def _add_block(self, values: Array) -> None:
        before = deepcopy(self.columns)
        self.columns.record(values)
        self.n_rows += len(values)
        self._compress(self._recentred(self.rows, before), values)

    def _recentred(self, rows: Array, columns: RunningScaler) -> Array:
        """Rows that were centred on the means of `columns`, and one more that makes up for it."""
        return np.vstack([rows, np.sqrt(columns.counts) * (columns.means - self.mean)])

    def _compress(self, centred: Array, values: Array) -> None:
        rank, is_randomized, is_scaled, seed = self._settings
        deviations = np.sqrt(self.columns.squares / self.n_rows)
        # Even unscaled, values are brought near 1, to be safe as float32.
        scale = (
            usable_scale(deviations, self.mean)
            if is_scaled
            else np.full(len(deviations), deviations.max() or 1)
        )
        stack = np.empty(
            (len(centred) + len(values), len(scale)), np.float32 if is_randomized else np.float64
        )
        stack[: len(centred)] = centred / scale
        standardise(values, self.mean, scale, stack[len(centred) :])
        if is_randomized and rank < min(stack.shape) // 2:
            from sklearn.utils.extmath import randomized_svd

            _, weights, directions = randomized_svd(
                stack, rank, n_iter=4, flip_sign=False, random_state=seed
            )
        else:
            _, weights, directions = np.linalg.svd(stack, full_matrices=False)
        self.rows = weights[:rank, None] * directions[:rank] * scale

    def to_state(self) -> SketchState:
        return {
            "settings": self._settings,
            "n_rows": self.n_rows,
            "columns": self.columns.to_state(),
            "rows": self.rows,
        }

    @classmethod
    def from_state(cls, state: SketchState) -> Self:
        sketch = cls(0, *state["settings"])
        sketch.n_rows, sketch.rows = state["n_rows"], state["rows"]
        sketch.columns = RunningScaler.from_state(state["columns"])
        return sketch

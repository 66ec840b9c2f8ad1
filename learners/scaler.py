"""Standardising numbers by the mean and variance of everything seen so far."""

from typing import Self

import numpy as np

from ..core.array import Array
from ..core.jit import kernel
from ..core.types import State


class RunningScaler:
    """Welford's running moments for each column. NaN is not counted, and scales to 0."""

    def __init__(self, n_columns: int) -> None:
        # count, mean, sum of squared deviations
        self.moments = np.zeros((3, n_columns))

    @property
    def deviations(self) -> Array:
        deviations: Array = np.sqrt(self.moments[2] / np.maximum(self.moments[0], 1))
        return deviations

    def record_and_scale(self, values: Array) -> Array:
        """Scale each row by the moments up to and including it."""
        return self._sweep(values, record=True)

    def scale(self, values: Array) -> Array:
        return self._sweep(values, record=False)

    def _sweep(self, values: Array, record: bool) -> Array:
        scaled = np.zeros(values.shape, np.float32)
        _sweep(self.moments, np.require(values, np.float64, ["C", "W"]), scaled, record)
        return scaled

    def to_state(self) -> State:
        return {"moments": self.moments}

    @classmethod
    def from_state(cls, state: State) -> Self:
        scaler = cls(0)
        scaler.moments = state["moments"]
        return scaler


@kernel
def _sweep(moments: Array, values: Array, scaled: Array, record: bool) -> None:
    counts, means, squares = moments[0], moments[1], moments[2]
    for row in range(len(values)):
        for column in range(values.shape[1]):
            value = values[row, column]
            if np.isnan(value):
                continue
            if record:
                counts[column] += 1
                step = value - means[column]
                means[column] += step / counts[column]
                squares[column] += step * (value - means[column])
            if squares[column] > 0:
                deviation = np.sqrt(squares[column] / counts[column])
                scaled[row, column] = (value - means[column]) / deviation

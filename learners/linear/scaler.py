"""Standardising numbers by the mean and variance of everything seen so far."""

from typing import Self, TypedDict

import numpy as np

from ...core.array import Array
from ...core.jit import kernel, read_only
from ..pca.moments import floats

# Deviations. Anything further out would not fit a float32 margin.
_FAR = 1e9


def usable_scale(deviations: Array, means: Array) -> Array:
    """The deviations, with 1 for a column that is constant but for rounding."""
    return np.where(deviations > 1e-13 * np.abs(means), deviations, 1.0)


def standardise(values: Array, means: Array, scale: Array, result: Array) -> None:
    """Into `result`, with 0 for an empty cell."""
    _standardise(floats(values), means, 1 / scale, result)


class ScalerState(TypedDict):
    moments: Array


class RunningScaler:
    """Welford's running moments for each column. NaN is not counted, and scales to 0."""

    def __init__(self, n_columns: int) -> None:
        # count, mean, sum of squared deviations
        self.moments = np.zeros((3, n_columns))

    @property
    def counts(self) -> Array:
        return self.moments[0, :]

    @property
    def means(self) -> Array:
        return self.moments[1, :]

    @property
    def squares(self) -> Array:
        return self.moments[2, :]

    @property
    def deviations(self) -> Array:
        deviations: Array = np.sqrt(self.moments[2] / np.maximum(self.moments[0], 1))
        return deviations

    def record(self, values: Array) -> None:
        """Chan's update from the rows' own sums, taken about a point near their mean."""
        origin = self.means.copy()
        for column in np.flatnonzero((self.counts == 0) & np.isnan(values[:1]).any(axis=0)):
            origin[column] = np.fmax.reduce(values[:, column])
        origin = np.nan_to_num(
            np.where((self.counts == 0) & ~np.isnan(values[0]), values[0], origin)
        )
        counts, sums, squares = _sums_about(read_only(values), origin)
        if not np.isfinite(sums).all():
            raise ValueError("Input X contains infinity or a value too large.")
        self.counts[:] += counts
        step = sums / np.maximum(self.counts, 1)
        self.means[:] = origin + step
        self.squares[:] += (squares - sums * step).clip(0)

    def merge(self, other: Self) -> None:
        step, share = (
            other.means - self.means,
            other.counts / np.maximum(self.counts + other.counts, 1),
        )
        self.squares[:] += other.squares + step**2 * self.counts * share
        self.means[:] += step * share
        self.counts[:] += other.counts

    def record_and_scale(self, values: Array) -> Array:
        """Scale each row by the moments up to and including it."""
        scaled = np.zeros(values.shape, np.float32)
        _record_and_scale(self.moments, read_only(values, np.float64), scaled)
        return scaled

    def scale(self, values: Array) -> Array:
        deviations = self.deviations
        factors = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 0)
        _standardise(
            floats(values), self.moments[1], factors, scaled := np.empty(values.shape, np.float32)
        )
        return scaled

    def to_state(self) -> ScalerState:
        return {"moments": self.moments}

    @classmethod
    def from_state(cls, state: ScalerState) -> Self:
        scaler = cls(0)
        scaler.moments = state["moments"]
        return scaler


@kernel
def _sums_about(values: Array, origin: Array) -> tuple[Array, Array, Array]:
    counts, sums, squares = np.zeros(len(origin)), np.zeros(len(origin)), np.zeros(len(origin))
    for row in range(len(values)):
        for column in range(len(origin)):
            offset = values[row, column] - origin[column]
            counts[column] += offset == offset
            offset = offset if offset == offset else 0.0
            sums[column] += offset
            squares[column] += offset * offset
    return counts, sums, squares


@kernel
def _record_and_scale(moments: Array, values: Array, scaled: Array) -> None:
    counts, means, squares = moments[0], moments[1], moments[2]
    for row in range(len(values)):
        for column in range(values.shape[1]):
            value = values[row, column]
            if np.isnan(value):
                continue
            counts[column] += 1
            step = value - means[column]
            means[column] += step / counts[column]
            squares[column] += step * (value - means[column])
            if squares[column] > 0:
                deviation = np.sqrt(squares[column] / counts[column])
                scaled[row, column] = (value - means[column]) / deviation


@kernel
def _standardise(values: Array, means: Array, factors: Array, result: Array) -> None:
    for row in range(len(values)):
        for column in range(len(means)):
            value = (values[row, column] - means[column]) * factors[column]
            result[row, column] = min(max(value, -_FAR), _FAR) if value == value else 0.0

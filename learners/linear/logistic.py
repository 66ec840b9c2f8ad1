"""Online logistic regression for several targets at once: weights and their compiled update."""

from dataclasses import dataclass, field
from typing import Self, TypedDict

import numpy as np

from ...core.array import Array
from ...core.jit import helper, kernel, read_only
from ..simd import least, load, prefetch, root, splat, store

_LANES = 4
# AdaGrad's sum of squared gradients starts here, which damps a feature's first steps.
_FIRST_SQUARES = np.float32(0.1)
# It stops growing here, so that a stream of years can still change its mind.
_MOST_SQUARES = np.float32(1000.0)
# Adaptive learning skips an output that is this close to right, which saves most updates.
_NEGLIGIBLE_ERROR = 1e-3


@dataclass(frozen=True)
class Rows:
    """Examples as a dense block beside a CSR block. With no `values`, each entry is 1."""

    dense: Array
    indptr: Array
    indices: Array
    values: Array = field(default_factory=lambda: np.empty(0, np.float32))

    def __len__(self) -> int:
        return len(self.dense)

    def entries(self, row: int) -> tuple[Array, Array]:
        """The row's features, numbered as in `Logistic.weights`, and their values."""
        span = slice(self.indptr[row], self.indptr[row + 1])
        width = self.dense.shape[1]
        values = self.values[span] if len(self.values) else np.ones(span.stop - span.start)
        features = np.concatenate([np.arange(width), self.indices[span].astype(np.int64) + width])
        return features, np.concatenate([self.dense[row], values])


class LogisticState(TypedDict):
    n_features: int
    sizes: list[int]
    rate: float
    adaptive: bool
    # The table's rows that are not all 0, and the distance of each from the one before.
    rows: Array
    steps: Array


class Logistic:
    """Weights for a list of targets.

    A target of size 1 is a yes/no output; a larger one is a softmax over that many classes.
    """

    def __init__(self, n_features: int, sizes: list[int], rate: float, adaptive: bool) -> None:
        self.sizes = list(sizes)
        self.rate = rate
        self.adaptive = adaptive
        # [bias, then features] x [weight, squared gradients] x output: one fetch serves a feature.
        # The outputs are padded to whole lanes.
        self.table = np.zeros((1 + n_features, 2, -(-sum(sizes) // _LANES) * _LANES), np.float32)

    @property
    def bounds(self) -> Array:
        """Target t owns the outputs bounds[t]:bounds[t + 1]."""
        return np.cumsum([0, *self.sizes])

    @property
    def weights(self) -> Array:
        """Features x outputs."""
        return self.table[1:, 0, : sum(self.sizes)]

    @property
    def bias(self) -> Array:
        return self.table[0, 0, : sum(self.sizes)]

    def grow(self, sizes: list[int], kept: Array) -> None:
        """Take on more outputs. Present output i becomes output kept[i]; the others start at 0."""
        grown = Logistic(len(self.table) - 1, sizes, self.rate, self.adaptive)
        grown.table[:, :, kept] = self.table[:, :, : len(kept)]
        self.sizes, self.table = grown.sizes, grown.table

    def margins(self, rows: Rows) -> Array:
        """Rows x outputs, as log odds."""
        return self._sweep(rows, np.empty((0, 0), np.int32), np.arange(len(rows)))

    def learn(
        self, rows: Rows, targets: Array, order: Array | None = None, pace: float = 1.0
    ) -> Array:
        """Learn rows one by one, and return each one's margins from just before it was learned.

        `targets` is rows x targets, holding 0 or 1, or a class number; -1 is unknown. `pace`
        multiplies the rate.
        """
        order = np.arange(len(rows)) if order is None else order
        return self._sweep(rows, np.ascontiguousarray(targets, np.int32), order, pace)

    def probabilities(self, margins: Array) -> Array:
        """Rows x outputs."""
        result = np.empty(margins.shape)
        _link_rows(margins, self.bounds, result)
        return result

    def _sweep(self, rows: Rows, targets: Array, order: Array, pace: float = 1.0) -> Array:
        margins = np.zeros((len(rows), self.table.shape[2]), np.float32)
        inputs = (
            read_only(rows.dense, np.float32),
            read_only(rows.indptr, np.int64),
            read_only(rows.indices, np.int32),
            read_only(rows.values, np.float32),
            read_only(targets, np.int32),
        )
        _sweep(self.table, self.bounds, *inputs, order, margins, self.rate * pace, self.adaptive)
        return margins[:, : sum(self.sizes)]

    def to_state(self) -> LogisticState:
        used = np.flatnonzero(self.table.reshape(len(self.table), -1).any(axis=1))
        return {
            "n_features": len(self.table) - 1,
            "sizes": self.sizes,
            "rate": self.rate,
            "adaptive": self.adaptive,
            "steps": np.diff(used, prepend=0).astype(np.uint32),
            "rows": self.table.take(used, axis=0),
        }

    @classmethod
    def from_state(cls, state: LogisticState) -> Self:
        model = cls(state["n_features"], state["sizes"], state["rate"], state["adaptive"])
        model.table[np.cumsum(state["steps"], dtype=np.intp)] = state["rows"]
        return model


@helper
def _link(margins: Array, row: int, first: int, last: int, result: Array) -> None:
    """Write one target's probabilities to result[first:last]."""
    if last - first == 1:
        result[first] = 1.0 / (1.0 + np.exp(-np.float64(margins[row, first])))
        return
    top = -np.inf
    for output in range(first, last):
        top = max(top, margins[row, output])
    total = 0.0
    for output in range(first, last):
        result[output] = np.exp(margins[row, output] - top)
        total += result[output]
    for output in range(first, last):
        result[output] /= total


@kernel
def _link_rows(margins: Array, bounds: Array, result: Array) -> None:
    for row in range(len(margins)):
        for target in range(len(bounds) - 1):
            _link(margins, row, bounds[target], bounds[target + 1], result[row])


@helper
def _forward(table: Array, slots: Array, inputs: Array, count: int, margins: Array) -> None:
    outputs = table.shape[2]
    for lane in range(0, outputs, _LANES):
        total = splat(0.0, _LANES)
        for entry in range(count):
            total = total + load(table, slots[entry] * 2 * outputs + lane, _LANES) * splat(
                inputs[entry], _LANES
            )
        store(margins, lane, total)


@helper
def _update(
    table: Array,
    slots: Array,
    inputs: Array,
    count: int,
    errors: Array,
    rate: float,
    adaptive: bool,
) -> None:
    outputs = table.shape[2]
    for lane in range(0, outputs, _LANES):
        if not (errors[lane] or errors[lane + 1] or errors[lane + 2] or errors[lane + 3]):
            continue
        error = load(errors, lane, _LANES)
        for entry in range(count):
            at = slots[entry] * 2 * outputs + lane
            step = error * splat(inputs[entry], _LANES)
            if adaptive:
                squares = least(
                    load(table, at + outputs, _LANES) + step * step, splat(_MOST_SQUARES, _LANES)
                )
                store(table, at + outputs, squares)
                step = step / root(squares + splat(_FIRST_SQUARES, _LANES))
            store(table, at, load(table, at, _LANES) - step * splat(rate, _LANES))


@kernel
def _sweep(
    table: Array,
    bounds: Array,
    dense: Array,
    indptr: Array,
    indices: Array,
    values: Array,
    targets: Array,
    order: Array,
    margins: Array,
    rate: float,
    adaptive: bool,
) -> None:
    """Score the rows in `order`, and learn from each where `targets` has columns."""
    width = dense.shape[1]
    longest = 0
    for row in order:
        longest = max(longest, indptr[row + 1] - indptr[row])
    slots = np.zeros(1 + width + longest, np.int64)
    inputs = np.ones(1 + width + longest, np.float32)
    chances = np.empty(table.shape[2])
    errors = np.zeros(table.shape[2], np.float32)
    negligible = _NEGLIGIBLE_ERROR if adaptive else 0.0
    for turn, row in enumerate(order):
        # In shuffled order, waiting for each row to arrive from memory would take most of the time.
        prefetch(indptr, order[min(turn + 6, len(order) - 1)])
        soon = order[min(turn + 3, len(order) - 1)]
        for line in (0, 16):
            prefetch(dense, soon * width + line)
            prefetch(indices, indptr[soon] + line)
            prefetch(values, indptr[soon] + line)
        prefetch(targets, soon * targets.shape[1])
        prefetch(margins, soon * margins.shape[1])
        count = 1
        for column in range(width):
            slots[count], inputs[count] = 1 + column, dense[row, column]
            count += dense[row, column] != 0
        for at in range(indptr[row], indptr[row + 1]):
            slots[count] = 1 + width + indices[at]
            inputs[count] = values[at] if len(values) else 1.0
            count += 1
        _forward(table, slots, inputs, count, margins[row])
        for target in range(targets.shape[1]):
            truth, first, last = targets[row, target], bounds[target], bounds[target + 1]
            _link(margins, row, first, last, chances)
            if last - first == 1:
                chances[first] -= truth
            elif truth >= 0:
                chances[first + truth] -= 1.0
            for output in range(first, last):
                counts = truth >= 0 and abs(chances[output]) > negligible
                errors[output] = chances[output] if counts else 0.0
        _update(table, slots, inputs, count, errors, rate, adaptive)

"""Logistic regression whose memory follows the hashed features that it has met."""

from dataclasses import replace
from typing import Self

import numpy as np

from ...core.array import Array
from .logistic import Logistic, LogisticState, Rows


class CompactLogistic:
    """A `Logistic` over the dense features, one that is always 0, and the slots that were met."""

    def __init__(self, width: int, n_slots: int, sizes: list[int], rate: float) -> None:
        self._width = width
        self.inner = Logistic(width + 1, sizes, rate, adaptive=True)
        # By slot, its number among the inner model's sparse features; 0 until it is met.
        self._places = np.zeros(n_slots, np.int32)

    def admit(self, slots: Array) -> None:
        """Make room for these slots. Rows must have no others when they are learned."""
        new, table = slots[self._places[slots] == 0], self.inner.table
        if len(new):
            self._places[new] = len(table) - 1 - self._width + np.arange(len(new))
            self.inner.table = np.pad(table, ((0, len(new)), (0, 0), (0, 0)))

    def placed(self, rows: Rows) -> Rows:
        """As the inner model numbers their features."""
        return replace(rows, indices=self._places.take(rows.indices))

    def chances(self, rows: Rows) -> Array:
        return self.inner.probabilities(self.inner.margins(self.placed(rows)))

    def weights_of(self, features: Array) -> Array:
        """These features x outputs."""
        slots = features - self._width
        own = np.where(slots < 0, features, self._width + self._places[slots.clip(0)])
        weights: Array = self.inner.weights[own]
        return weights

    def all_weights(self, outputs: list[int]) -> Array:
        weights = np.zeros((self._width + len(self._places), len(outputs)), np.float32)
        features = self._features()
        weights[features] = self.weights_of(features)[:, outputs]
        return weights

    def _features(self) -> Array:
        return np.concatenate([np.arange(self._width), self._width + np.flatnonzero(self._places)])

    def to_state(self) -> LogisticState:
        """That of a `Logistic` with a row for every slot."""
        table, met = self.inner.table, self._places[self._places > 0]
        own = np.r_[np.arange(1 + self._width), 1 + self._width + met]
        is_used = table.reshape(len(table), -1).any(axis=1)[own]
        return {
            "n_features": self._width + len(self._places),
            "sizes": self.inner.sizes,
            "rate": self.inner.rate,
            "adaptive": True,
            "steps": np.diff(np.r_[0, 1 + self._features()][is_used], prepend=0).astype(np.uint32),
            "rows": table.take(own[is_used], axis=0),
        }

    @classmethod
    def from_state(cls, width: int, state: LogisticState) -> Self:
        model = cls(width, state["n_features"] - width, state["sizes"], state["rate"])
        rows = np.cumsum(state["steps"], dtype=np.intp)
        is_slot = rows > width
        model.admit(slots := rows[is_slot] - 1 - width)
        rows[is_slot] = 1 + width + model._places[slots]
        model.inner.table[rows] = state["rows"]
        return model

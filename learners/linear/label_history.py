"""What the labels have lately been for a key, such as a user, as features for a classifier."""

from typing import Self, TypedDict

import numpy as np

from ...core.array import Array
from ...core.jit import kernel

_DECAY = np.float32(0.9)
_PRIOR = np.float32(0.4)
# The features are shared by every row, so they are kept small to make their weights move slowly.
_SCALE = np.float32(0.19)


class LabelHistoryState(TypedDict):
    owners: Array
    counts: Array


class LabelHistory:
    """Decayed counts of yes and no, by key and label, in a table of fixed size.

    A key that lands on another's place evicts it, so memory is bounded and counts never mix.
    """

    def __init__(self, n_labels: int, bits: int) -> None:
        self.owners = np.zeros(1 << bits, np.uint32)
        self.counts = np.zeros((1 << bits, n_labels, 2), np.float32)

    def recall(self, keys: Array) -> Array:
        """Rows x (keys x labels) features for rows x keys hashes: above 0 where yes prevails."""
        return self.recall_then_record(keys, np.empty((0, 0), np.int32))

    def recall_then_record(self, keys: Array, labels: Array) -> Array:
        """Like `recall`, but each row's labels (1, 0, or -1 for unknown) count from the next."""
        features = np.zeros((len(keys), keys.shape[1] * self.counts.shape[1]), np.float32)
        _sweep(self.owners, self.counts, np.array(keys), np.array(labels, np.int32), features)
        return features

    def to_state(self) -> LabelHistoryState:
        return {"owners": self.owners, "counts": self.counts}

    @classmethod
    def from_state(cls, state: LabelHistoryState) -> Self:
        history = cls(0, 0)
        history.owners, history.counts = state["owners"], state["counts"]
        return history


@kernel
def _sweep(owners: Array, counts: Array, keys: Array, labels: Array, features: Array) -> None:
    n_labels = counts.shape[1]
    mask = np.uint64(len(owners) - 1)
    for row in range(len(keys)):
        for column in range(keys.shape[1]):
            place, owner = keys[row, column] & mask, np.uint32(keys[row, column] >> np.uint64(32))
            if owners[place] == owner:
                for label in range(n_labels):
                    no, yes = counts[place, label, 0] + _PRIOR, counts[place, label, 1] + _PRIOR
                    # Close to the log odds in this range, at a fraction of a logarithm's cost.
                    lean = (yes - no) / np.sqrt(yes * no)
                    features[row, column * n_labels + label] = _SCALE * lean
            elif len(labels):
                owners[place] = owner
                for label in range(n_labels):
                    counts[place, label, 0] = counts[place, label, 1] = 0
            for label in range(labels.shape[1]):
                if labels[row, label] >= 0:
                    counts[place, label, 0] *= _DECAY
                    counts[place, label, 1] *= _DECAY
                    counts[place, label, labels[row, label]] += 1

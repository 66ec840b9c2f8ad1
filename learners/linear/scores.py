"""Scores of a yes/no prediction over any number of rows, in fixed memory."""

from math import lgamma
from typing import Self, TypedDict

import numpy as np

from ...core.array import Array
from ...core.types import Json

# Margins are counted in bins 1/128 wide, from -16 to 16. No bin straddles 0.
_BINS_PER_UNIT = 128
_HALF = 16 * _BINS_PER_UNIT


def binary_losses(margins: Array, truth: Array) -> Array:
    """Each row's log loss, from log odds and 0 or 1."""
    wrongness = margins * (1 - 2 * truth).astype(margins.dtype)
    losses: Array = np.maximum(wrongness, 0) + np.log1p(np.exp(-np.abs(wrongness)))
    return losses


def base_rate_loss(before: Array, after: Array) -> float:
    """The summed loss of predicting each row by how common each class had been until then.

    With one added to each count, it depends only on the counts before and after the rows.
    """

    def code_length(counts: Array) -> float:
        return lgamma(counts.sum() + len(counts)) - sum(lgamma(count + 1) for count in counts)

    return code_length(after) - code_length(before)


class BinaryScoresState(TypedDict):
    histogram: Array
    loss: float


class BinaryScores:
    """Log loss exactly; ROC AUC and average precision from a fine histogram of the margins."""

    def __init__(self) -> None:
        self.histogram = np.zeros((2 * _HALF, 2), np.int64)
        self.loss = 0.0

    def add(self, margins: Array, truth: Array) -> None:
        """Count rows. A truth of -1 is unknown, and its row is left out."""
        if (truth < 0).any():
            margins, truth = margins[truth >= 0], truth[truth >= 0]
        bins = np.clip(np.ceil(margins * _BINS_PER_UNIT), 1 - _HALF, _HALF).astype(np.int32)
        cells = (bins + _HALF - 1) * 2 + truth
        self.histogram += np.bincount(cells, minlength=4 * _HALF).reshape(-1, 2)
        self.loss += float(binary_losses(margins, truth).sum(dtype=np.float64))

    @property
    def rows(self) -> int:
        return int(self.histogram.sum())

    def curve(self) -> tuple[Array, Array]:
        """False and true positives at each threshold, from strictest to laxest."""
        totals = self.histogram[self.histogram.any(axis=1)][::-1].cumsum(axis=0)
        return totals[:, 0], totals[:, 1]

    def summary(self) -> Json:
        """A score that the rows do not define, such as recall with no yes, is None."""
        no, yes = map(int, self.histogram.sum(axis=0))
        false_yes, true_yes = map(int, self.histogram[_HALF:].sum(axis=0))
        false, true = self.curve()
        gained = np.diff(true, prepend=0)
        area = (np.diff(false, prepend=0) * (true - gained / 2)).sum()
        return {
            "rows": no + yes,
            "rate": ratio(yes, no + yes),
            "log_loss": ratio(self.loss, no + yes),
            "average_precision": ratio((gained * true / (true + false)).sum(), yes),
            "roc_auc": ratio(area, yes * no),
            "accuracy": ratio(true_yes + no - false_yes, no + yes),
            **hit_rates(true_yes, true_yes + false_yes, yes),
        }

    def to_state(self) -> BinaryScoresState:
        return {"histogram": self.histogram, "loss": self.loss}

    @classmethod
    def from_state(cls, state: BinaryScoresState) -> Self:
        scores = cls()
        scores.histogram, scores.loss = state["histogram"], state["loss"]
        return scores


def hit_rates(hits: int, predicted: int, actual: int) -> Json:
    return {
        "precision": ratio(hits, predicted),
        "recall": ratio(hits, actual),
        "f1": ratio(2 * hits, predicted + actual),
    }


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def mean_of(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return ratio(sum(known), len(known))

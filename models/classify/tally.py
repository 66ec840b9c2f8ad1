"""How one run's rows were predicted before they were learned, for one label column."""

from typing import TypedDict

import numpy as np

from ...core.array import Array
from ...core.types import Json
from ...learners.linear.scores import (
    BinaryScores,
    BinaryScoresState,
    base_rate_loss,
    hit_rates,
    ratio,
)
from .labels import Label

# The least chance that a served model is taken to have given, as to a class it has not met.
LEAST_CHANCE = 1e-6
_MOST_IN_MATRIX = 30


def row_losses(label: Label, chances: Array, targets: Array) -> Array:
    """Rows x targets log losses; NaN where there is no label."""
    if label.separator:
        right = np.where(targets == 1, chances, 1 - chances)
    else:
        right = np.take_along_axis(chances, targets.clip(0), axis=1)
    losses: Array = np.where(targets < 0, np.nan, -np.log(right.clip(LEAST_CHANCE)))
    return losses


class TallyState(TypedDict):
    binary: list[BinaryScoresState]
    confusion: Array
    sums: Array


class LabelTally:
    def __init__(self, label: Label, state: TallyState | None) -> None:
        self._label = label
        state = state or {
            "binary": [],
            "confusion": np.zeros((0, 0), np.int64),
            "sums": np.zeros((0, 3)),
        }
        # One for each class of a list; for other labels, one while there are at most two classes.
        self._binary = [BinaryScores.from_state(each) for each in state["binary"]]
        self._confusion = state["confusion"]
        # By target: the summed loss, the live version's summed loss, and the rows that it scored.
        self._sums = state["sums"]

    def _make_room(self) -> None:
        label = self._label
        self._sums = np.pad(self._sums, ((0, len(label.sizes) - len(self._sums)), (0, 0)))
        self._binary += [BinaryScores() for _ in label.sizes[len(self._binary) :]]
        if not label.separator:
            self._confusion = np.pad(self._confusion, (0, label.sizes[0] - len(self._confusion)))

    def add(self, margins: Array, chances: Array, targets: Array) -> None:
        self._make_room()
        self._sums[:, 0] += np.nansum(row_losses(self._label, chances, targets), axis=0)
        if self._label.separator:
            for scores, margin, truth in zip(self._binary, margins.T, targets.T, strict=True):
                scores.add(margin, truth)
            return
        truth, size = targets[:, 0], len(self._confusion)
        cells = (truth * size + margins.argmax(axis=1))[truth >= 0]
        self._confusion += np.bincount(cells, minlength=size * size).reshape(size, size)
        if size == 2:
            yes = self._positive_class()
            margin = margins[:, yes] - margins[:, 1 - yes]
            self._binary[0].add(margin, np.where(truth < 0, -1, truth == yes))

    def add_served(self, chances: Array, targets: Array) -> None:
        self._make_room()
        losses = row_losses(self._label, chances, targets)
        self._sums[:, 1] += np.nansum(losses, axis=0)
        self._sums[:, 2] += (targets >= 0).sum(axis=0)

    def clear_served(self) -> None:
        self._sums[:, 1:] = 0

    @property
    def n_served(self) -> int:
        return int(self._sums[:, 2].max(initial=0))

    def _positive_class(self) -> int:
        """Yes for a yes/no label, and otherwise the class that was met second."""
        return 0 if self._label.number_of("true") == 0 else 1

    def summaries(self) -> Json:
        """Scores by name."""
        self._make_room()
        label, counts, named = self._label, self._label.counts, {}
        for at, (loss, served, served_rows) in enumerate(self._sums):
            if label.separator:
                name, summary = label.classes[at], self._binary[at].summary()
                new = self._binary[at].histogram.sum(axis=0)
            else:
                name, summary, new = label.column, self._class_summary(), self._confusion.sum(1)
            if rows := int(new.sum()):
                named[name] = summary | {
                    "rows": rows,
                    "log_loss": loss / rows,
                    "served_log_loss": ratio(served, served_rows),
                    "base_rate_log_loss": base_rate_loss(counts[at] - new, counts[at]) / rows,
                }
        return named

    def _class_summary(self) -> Json:
        names, confusion = self._label.classes, self._confusion
        actual, predicted = confusion.sum(axis=1), confusion.sum(axis=0)
        order = sorted(range(len(names)), key=lambda at: names[at].casefold())
        summary: Json = self._binary[0].summary() if len(confusion) == 2 else {}
        if len(names) == 2:
            summary["positive_class"] = names[self._positive_class()]
        if len(names) <= _MOST_IN_MATRIX:
            counts = confusion[np.ix_(order, order)].tolist()
            summary["confusion"] = {"names": [names[at] for at in order], "counts": counts}
        return summary | {
            "accuracy": ratio(np.trace(confusion), confusion.sum()),
            "classes": {
                names[at]: {"rows": int(actual[at])}
                | hit_rates(confusion[at, at], predicted[at], actual[at])
                for at in order
            },
        }

    def to_state(self) -> TallyState:
        binary = [scores.to_state() for scores in self._binary]
        return {"binary": binary, "confusion": self._confusion, "sums": self._sums}

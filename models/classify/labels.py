"""A label column's classes, which may grow with every run."""

from typing import TypedDict

import numpy as np
import polars as pl

from ...core.array import Array
from ..encoders.table.labels import MAX_CLASSES, class_key, split_labels, too_many_classes
from ..label_gate import agreement_terms

# The labels' summed variance, about half their number, from which a lack of skill shows.
_ENOUGH_VARIANCE = 100


class LabelState(TypedDict):
    classes: list[str]
    counts: Array
    foresight: Array


class Label:
    """With a separator each class is a yes/no target of its own; without, they exclude each other."""

    def __init__(self, column: str, separator: str | None, state: LabelState | None) -> None:
        self.column = column
        self.separator = separator
        # As first spelled, in the order of the model's outputs.
        self.classes: list[str] = state["classes"] if state else []
        # Targets x values: how many rows have had each.
        self.counts: Array = state["counts"] if state else np.zeros((0, 2), np.int64)
        # Of rows that were scored before they were learned: see `note_unseen`.
        self._foresight: Array = state["foresight"] if state else np.zeros(3)
        self._numbers = {class_key(name): number for number, name in enumerate(self.classes)}

    @property
    def sizes(self) -> list[int]:
        """The sizes of its targets. A lone class has a spare output, to be a softmax already."""
        return [1] * len(self.classes) if self.separator else [max(2, len(self.classes))]

    @property
    def is_yes_no(self) -> bool:
        return not self.separator and self._numbers.keys() <= {"true", "false"}

    def number_of(self, spelling: str) -> int | None:
        return self._numbers.get(class_key(spelling))

    def lacking(self, other: Label) -> list[str]:
        """The other's classes that this one does not have."""
        return [name for name in other.classes if self.number_of(name) is None]

    def knows(self, cells: pl.Series) -> Array:
        """For each cell, whether it has one of these classes."""
        known: Array = (self.targets(cells) >= bool(self.separator)).any(axis=1)
        return known

    def note_unseen(self, chances: Array, targets: Array) -> None:
        """Add to the sums of `agreement_terms`, and of the squares of the first."""
        if len(rows := np.flatnonzero((targets >= 0).all(axis=1))[-2000:]):
            truth = targets[rows] == (1 if self.separator else np.arange(chances.shape[1]))
            terms, variances = agreement_terms(chances[rows], truth)
            self._foresight = self._foresight + np.r_[terms.sum(), variances.sum(), terms @ terms]

    @property
    def agreement(self) -> float:
        """Of the probabilities with labels that were not yet learned; 0 if it may be chance."""
        covariance, variance, squares = self._foresight
        return float(covariance / variance) if covariance > 4 * np.sqrt(squares) else 0.0

    @property
    def is_no_better_than_guessing(self) -> bool:
        """Such a model has nothing to lose, however well it remembers its own rows."""
        covariance, variance, squares = self._foresight
        return bool(variance > _ENOUGH_VARIANCE and covariance < 1.5 * np.sqrt(squares))

    def admit(self, cells: pl.Series) -> None:
        for cell in cells.drop_nulls().unique(maintain_order=True):
            for name in split_labels(cell, self.separator) if self.separator else [cell]:
                if self._numbers.setdefault(class_key(name), len(self.classes)) == len(
                    self.classes
                ):
                    self.classes.append(name)
            if len(self.classes) > MAX_CLASSES:
                raise too_many_classes(self.column)

    def sort_like(self, earlier: list[str]) -> None:
        """Put the classes that were known before first, in their order and their spelling."""
        known = {at: name for name in earlier if (at := self.number_of(name)) is not None}
        order = [*known, *(at for at in range(len(self.classes)) if at not in known)]
        self.classes = [known.get(at, self.classes[at]) for at in order]
        self._numbers = {class_key(name): number for number, name in enumerate(self.classes)}
        self.counts = self._padded(self.counts)
        by_class = self.counts if self.separator else self.counts.T
        by_class[: len(order)] = by_class[order]

    def aligned(self, chances: Array, other: Label) -> Array:
        """Rows x the other's outputs, as rows x these outputs; 0 for a class that it lacks."""
        if self.classes == other.classes:
            return chances
        aligned = np.zeros((len(chances), sum(self.sizes)))
        for at, name in enumerate(self.classes):
            if (own := other.number_of(name)) is not None:
                aligned[:, at] = chances[:, own]
        return aligned

    def targets(self, cells: pl.Series) -> Array:
        """Rows x targets, with -1 where there is no label. An unknown class counts as none."""
        values = cells.drop_nulls().unique().to_list()
        table = np.zeros((len(values) + 1, len(self.sizes)), np.int32)
        table[-1] = -1
        for row, cell in enumerate(values):
            if self.separator:
                numbers = map(self.number_of, split_labels(cell, self.separator))
                table[row, [number for number in numbers if number is not None]] = 1
            else:
                table[row] = self._numbers.get(class_key(cell), -1)
        rows = cells.cast(pl.Enum(values)).to_physical().cast(pl.Int64).fill_null(len(values))
        targets: Array = table[rows.to_numpy()]
        return targets

    def count(self, cells: pl.Series) -> Array:
        """Add rows to `counts`, and return their own."""
        added = np.zeros_like(self._padded(self.counts))
        for counts, column in zip(added, self.targets(cells).T, strict=True):
            counts += np.bincount(column[column >= 0], minlength=len(counts))
        self.counts = self._padded(self.counts) + added
        return added

    def varies(self, counts: list[Array]) -> bool:
        """Whether some block's counts are further from the usual shares than chance explains."""
        found = np.array([self._padded(each) for each in counts])
        shares = found.sum(axis=0) / found.sum(axis=(0, 2)).clip(1)[:, None]
        expected = found.sum(axis=2, keepdims=True) * shares
        return bool((np.abs(found - expected) > 0.1 * expected + 5 * np.sqrt(expected) + 2).any())

    def log_shift(self, earlier: Array, rehearsed: float) -> Array:
        """By output, how far the log odds move when only a share of the earlier rows is seen."""
        seen = self.counts - (1 - rehearsed) * self._padded(earlier)
        shifts = np.log((seen + 0.5) / (self.counts + 0.5))
        shift: Array = shifts[:, 1] - shifts[:, 0] if self.separator else shifts[0] - shifts.mean()
        return shift

    def _padded(self, counts: Array) -> Array:
        rows, values = counts.shape
        return np.pad(counts, ((0, len(self.sizes) - rows), (0, max([2, *self.sizes]) - values)))

    def to_state(self) -> LabelState:
        return {"classes": self.classes, "counts": self.counts, "foresight": self._foresight}

"""A label column's classes, which may grow with every run."""

import re
from collections import Counter

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.errors import InputError
from ...core.types import State
from ...sources.columns.column import fold_name

MAX_CLASSES = 1000
BRACKETS = "[]"
_SAME = {"yes": "true", "1": "true", "no": "false", "0": "false"}
_NO_LABEL = ("", "nan", "null", "n/a", "#n/a")
_ITEM = re.compile(r'"((?:[^"\\]|\\.)*)"|\'([^\']*)\'|([^,\s][^,]*)')


def class_key(spelling: str) -> str:
    """One key for the spellings of a class: any case and spacing, 1.0 and 1, yes and true."""
    folded = re.sub(r"^(-?\d+)\.0+$", r"\1", fold_name(spelling))
    return _SAME.get(folded, folded)


def tidy_labels(cells: pl.Series) -> pl.Series:
    """Trimmed, and null where there is no label."""
    cells = cells.str.strip_chars()
    return cells.set(cells.str.to_lowercase().is_in(_NO_LABEL).fill_null(False), None)


def find_separator(cells: pl.Series) -> str | None:
    """What separates labels in cells that hold several; None if each holds one."""
    values = tidy_labels(cells).drop_nulls().unique().to_list()
    if values and all(value[0] == "[" and value[-1] == "]" for value in values):
        return BRACKETS
    alone = set(map(class_key, values))
    for mark in "|;,":
        lists = [split_labels(value, mark) for value in values if mark in value]
        parts = Counter(class_key(part) for parts in lists for part in parts)
        # In "Paris, France" the parts never stand alone; labels in a list do.
        if lists and (mark != "," or 2 * len(alone & parts.keys()) >= len(parts)):
            return mark
    return None


def split_labels(cell: str, separator: str) -> list[str]:
    if cell[0] == "[" and cell[-1] == "]":
        parts = ["".join(groups) for groups in _ITEM.findall(cell[1:-1])]
    else:
        parts = cell.split(separator)
    return [part.strip() for part in parts if part.strip()]


def too_many_classes(column: str) -> InputError:
    return InputError(
        f'The label "{column}" has over {MAX_CLASSES:,} classes, which is the limit. If it is a '
        "measurement or an id, choose another --label, or group its values first."
    )


class Label:
    """With a separator each class is a yes/no target of its own; without, they exclude each other."""

    def __init__(self, column: str, separator: str | None, state: State | None) -> None:
        self.column = column
        self.separator = separator
        # As first spelled, in the order of the model's outputs.
        self.classes: list[str] = state["classes"] if state else []
        # Targets x values: how many rows have had each.
        self.counts: Array = state["counts"] if state else np.zeros((0, 2), np.int64)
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

    def admit(self, cells: pl.Series) -> None:
        for cell in cells.drop_nulls().unique(maintain_order=True):
            for name in split_labels(cell, self.separator) if self.separator else [cell]:
                if self._numbers.setdefault(class_key(name), len(self.classes)) == len(
                    self.classes
                ):
                    self.classes.append(name)
            if len(self.classes) > MAX_CLASSES:
                raise too_many_classes(self.column)

    def targets(self, cells: pl.Series) -> Array:
        """Rows x targets, with -1 where there is no label. Every class must have been admitted."""
        values = cells.drop_nulls().unique().to_list()
        table = np.zeros((len(values) + 1, len(self.sizes)), np.int32)
        table[-1] = -1
        for row, cell in enumerate(values):
            if self.separator:
                table[
                    row, [self._numbers[class_key(n)] for n in split_labels(cell, self.separator)]
                ] = 1
            else:
                table[row] = self._numbers[class_key(cell)]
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
        """Whether some batch's counts are further from the usual shares than chance explains."""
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

    def to_state(self) -> State:
        return {"classes": self.classes, "counts": self.counts}

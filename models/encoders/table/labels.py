"""How labels are spelled in cells."""

import re
from collections import Counter
from shlex import quote

import polars as pl

from ....core.errors import InputError
from ....sources.columns.column import fold_name

MAX_CLASSES = 1000
BRACKETS = "[]"
_SAME = {"yes": "true", "1": "true", "no": "false", "0": "false"}
_NO_LABEL = ("", "nan", "null", "n/a", "#n/a")
_FEW_VALUES = 25
# With no leading zero, which marks a code.
_AMOUNT = r"^[-+]?\p{Sc}? ?-?(0|[1-9][\d,. ]*|0?[.,]\d+)([eE][-+]?\d+)? ?[\p{Sc}%]?$"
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


def looks_like_amounts(cells: pl.Series) -> bool:
    """Many different numbers that have fractions, or of which many come only once."""
    cells = tidy_labels(cells).drop_nulls()
    counts = cells.value_counts(name="#count")
    if counts.height <= _FEW_VALUES or cells.str.contains(_AMOUNT).mean() < 0.95:  # type: ignore[operator]
        return False
    if cells.str.contains(r"[.,]\d*[1-9]|\p{Sc}").any():
        return True
    return counts.height > 2 * _FEW_VALUES and 3 * (counts["#count"] == 1).sum() > counts.height


def amounts_are_no_classes(cells: pl.Series) -> InputError:
    return InputError(
        f'The label "{cells.name}" looks like amounts: it has {cells.n_unique():,} different '
        "numbers, and each would become a class. Add a column that groups them into ranges, such "
        f'as "low" and "high", and name that as the --label. If they are codes of classes, add '
        f"--category {quote(cells.name)}."
    )


def too_many_classes(column: str) -> InputError:
    return InputError(
        f'The label "{column}" has over {MAX_CLASSES:,} classes, which is the limit. If it is a '
        "measurement or an id, choose another --label, or group its values first."
    )

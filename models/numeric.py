"""A table's number columns as one matrix."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ..core.array import Array
from ..core.errors import InputError, listed
from ..core.types import Json
from ..core.workers import Workers
from ..learners.parts import Part, Parts
from ..learners.pca.components import Components
from ..learners.pca.sketch import Sketch
from ..sources.columns.column import Column
from ..sources.columns.preview import end_to_end, preview
from ..sources.delivery import Piece
from ..sources.reader import Chunk
from .base import Built, Features
from .batches import Batches
from .drift import Profile
from .numeric_settings import NumericSettings
from .sample import sample_rows

_PICTURE_ROWS = 400
_LARGE = r"[^\d-]|\d{5}"
_SKETCH_CELLS = 16_000_000
_LEFT_OUT = {
    "id": "ids",
    "text": "text",
    "category": "categories",
    "date": "dates",
    "empty": "empty",
}


class NumericFeatures(Features):
    """A batch has "numbers", with NaN for an empty cell, and perhaps "truth"."""

    def __init__(self, settings: NumericSettings, schema: Json) -> None:
        super().__init__(settings, schema)
        self.numbers: list[str] = schema["numbers"]
        self.sample_rows = sample_rows(8 * len(self.numbers) + 20)

    @classmethod
    def infer(cls, settings: NumericSettings, pieces: Sequence[Piece], notes: list[str]) -> Json:
        seen = preview(pieces)
        roles = seen.roles([*settings.ignore, *filter(None, [settings.id, settings.truth])])
        roles.update(dict.fromkeys(map(seen.name_of, settings.number), "number"))
        numbers = [name for name, role in roles.items() if role in ("number", "yes/no")]
        others = {
            word: [name for name in roles if roles[name] == role]
            for role, word in _LEFT_OUT.items()
        }
        left_out = "".join(
            f" Left out as {word}: {listed(names)}." for word, names in others.items() if names
        )
        if not numbers:
            raise InputError(
                f"{seen.file} has no column of numbers.{left_out} To use one anyway, pass --number."
            )
        notes.append(f"Columns used ({len(numbers):,}): {listed(numbers)}.{left_out}")
        return {
            "numbers": numbers,
            "yes_no": [name for name in numbers if roles[name] == "yes/no"],
            "are_small": not end_to_end(seen.frame[numbers]).str.contains(_LARGE).any(),
            "decimals": seen.decimals,
            "id": next(iter(others["ids"]), None),
        }

    def columns(self, training: bool) -> list[Column]:
        yes_no, truth = set(self.schema["yes_no"]), self.settings.truth
        columns = [
            Column(name, "number", takes_flags=name in yes_no, is_small=self.schema["are_small"])
            for name in self.numbers
        ]
        return columns + ([Column(truth, "text", optional=True)] if training and truth else [])

    def profile(self, batch: pl.DataFrame) -> Profile:
        return Profile(dict(zip(self.numbers, numbers_of(batch).T.astype(np.float64), strict=True)))

    def build(self, chunk: Chunk, training: bool) -> Built:
        numbers = chunk.numbers(self.numbers)
        columns = [pl.Series("numbers", _compact(numbers))]
        if self.settings.truth in chunk.frame.columns:
            columns.append(chunk.frame[self.settings.truth].alias("truth"))
        # A row with no number at all would only add weight at the mean.
        is_empty = numbers.dtype.kind == "f" and np.isnan(numbers[:, 0]).any()
        kept: Any = ~np.isnan(numbers).all(axis=1) if is_empty else None
        return Built(pl.DataFrame(columns), kept)


def _compact(numbers: Array) -> Array:
    """In row order, and in the smallest type that loses nothing, to keep the spool small."""
    with np.errstate(invalid="ignore", over="ignore"):
        for dtype in (np.int8, np.int16, np.float32):
            if all(
                np.array_equal(narrow := part.astype(dtype), part, dtype is np.float32)
                for part in (numbers[:50], numbers)
            ):
                return np.ascontiguousarray(narrow)
    return np.ascontiguousarray(numbers, np.float64)


def numbers_of(batch: pl.DataFrame) -> Array:
    return batch["numbers"].to_numpy()


def number_blocks(batches: Batches) -> Iterator[Array]:
    return map(numbers_of, batches)


def number_parts(parts: list[Batches], workers: Workers) -> Parts:
    return Parts([Part(partial(number_blocks, p), p.rows, p.first_row) for p in parts], workers)


def picture(points: Array, groups: Sequence[object]) -> Json:
    """A few rows' first two coordinates, by group."""
    flat = np.pad(points[:_PICTURE_ROWS, :2], ((0, 0), (0, max(0, 2 - points.shape[1]))))
    by_group: Json = {}
    for group, (x, y) in zip(groups, flat, strict=False):
        by_group.setdefault(str(group), []).append([float(f"{x:.4g}"), float(f"{y:.4g}")])
    return dict(sorted(by_group.items(), key=lambda pair: (len(pair[0]), pair[0])))


def add_all(components: Components, batches: Batches) -> None:
    """A sketch is better, and faster, for taking several batches at once."""
    waiting: list[Array] = []
    for batch in batches:
        waiting.append(numbers_of(batch))
        if (
            not isinstance(components.summary, Sketch)
            or sum(w.size for w in waiting) > _SKETCH_CELLS
        ):
            components.add(np.concatenate(waiting) if waiting[1:] else waiting[0])
            waiting = []
    if waiting:
        components.add(np.concatenate(waiting))


def furthest_columns(gaps: Array, names: list[str]) -> pl.Series:
    """For each row, the three columns with the largest gaps."""
    tops = np.argsort(-np.abs(gaps), axis=1)[:, :3]
    listing = (
        "; ".join(f"{names[at]} ({row[at]:+.3g})" for at in top)
        for row, top in zip(gaps, tops, strict=True)
    )
    return pl.Series(list(listing), dtype=pl.String)

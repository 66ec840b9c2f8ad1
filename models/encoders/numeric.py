"""A table's number columns as one matrix."""

from collections.abc import Sequence
from typing import Any, NotRequired

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.errors import InputError, listed
from ...core.types import Json
from ...sources.columns.column import Column
from ...sources.columns.preview import end_to_end, preview
from ...sources.delivery import Piece
from ...sources.reader import Chunk
from ..drift import Profile
from ..numeric_settings import NumericSettings
from .base import Encoder, Schema, Typed, optional_text, sample_rows

_LARGE = r"[^\d-]|\d{5}"
_LEFT_OUT = {
    "id": "ids",
    "text": "text",
    "category": "categories",
    "date": "dates",
    "empty": "empty",
}


class NumericSchema(Schema):
    numbers: list[str]
    yes_no: list[str]
    are_small: bool
    # Never stored. By column, the values for which this reading sets a row aside.
    wild: NotRequired[dict[int, list[float]]]


class NumericEncoder(Encoder):
    """Typed and encoded rows are alike: "numbers", with NaN for an empty cell, and perhaps "truth"."""

    schema: NumericSchema

    def __init__(self, settings: NumericSettings, schema: NumericSchema) -> None:
        super().__init__(settings, schema)
        self.numbers: list[str] = schema["numbers"]
        self.sample_rows = sample_rows(8 * len(self.numbers) + 20)

    @classmethod
    def infer(cls, settings: NumericSettings, pieces: Sequence[Piece], notes: list[str]) -> Json:
        seen = preview(pieces)
        roles = seen.roles([*settings.ignore, *settings.id, *filter(None, [settings.truth])])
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
            "empty": others["empty"],
            "id": next(iter(others["ids"]), None),
        }

    def columns(self, training: bool) -> list[Column]:
        yes_no, truth = set(self.schema["yes_no"]), self.settings.truth
        columns = [
            Column(name, "number", takes_flags=name in yes_no, is_small=self.schema["are_small"])
            for name in self.numbers
        ]
        return columns + ([Column(truth, "text", optional=True)] if training and truth else [])

    def profile(self, block: pl.DataFrame) -> Profile:
        return Profile(dict(zip(self.numbers, numbers_of(block).T.astype(np.float64), strict=True)))

    @property
    def sources(self) -> dict[str, list[str]]:
        truth = self.settings.truth
        return {"numbers": self.numbers} | ({"truth": [truth]} if truth else {})

    def typed(self, chunk: Chunk, training: bool) -> Typed:
        numbers = chunk.numbers(self.numbers)
        for at, values in self.schema.get("wild", {}).items():
            for row in np.flatnonzero(np.isin(numbers[:, at], values)).tolist():
                reason = (
                    f'column "{self.numbers[at]}" holds {numbers[row, at]:.10g}, far beyond its '
                    "other values (--keep-outliers keeps such rows)"
                )
                chunk.problems.setdefault(row, reason)
        columns = [pl.Series("numbers", _compact(numbers))]
        if training and self.settings.truth:
            columns.append(optional_text(chunk, self.settings.truth).alias("truth"))
        # A row with no number at all would only add weight at the mean.
        is_empty = numbers.dtype.kind == "f" and np.isnan(numbers[:, 0]).any()
        concerns: Any = ~np.isnan(numbers).all(axis=1) if is_empty else None
        return Typed(pl.DataFrame(columns), concerns)


def _compact(numbers: Array) -> Array:
    """In row order, and in the smallest type that loses nothing, to keep the blocks small."""
    with np.errstate(invalid="ignore", over="ignore"):
        for dtype in (np.int8, np.int16, np.float32):
            if all(
                np.array_equal(narrow := part.astype(dtype), part, dtype is np.float32)
                for part in (numbers[:50], numbers)
            ):
                return np.ascontiguousarray(narrow)
    return np.ascontiguousarray(numbers, np.float64)


def numbers_of(block: pl.DataFrame) -> Array:
    return block["numbers"].to_numpy()

"""What the kinds that learn from a matrix of numbers share."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypedDict

import numpy as np
import polars as pl

from ..core.array import Array
from ..core.types import Json
from ..core.workers import Workers
from ..learners.parts import Part, Parts
from ..learners.pca.components import Components
from ..learners.pca.sketch import Sketch
from .blocks import Blocks
from .encoders.numeric import NumericEncoder, numbers_of

_PICTURE_ROWS = 400
_SKETCH_CELLS = 16_000_000


class Served(TypedDict):
    """The live version's mean error on some of a run's new rows."""

    error: float | None
    rows: int


NOT_SERVED: Served = {"error": None, "rows": 0}


def served_on(new: pl.DataFrame, errors: Callable[[pl.DataFrame], Array]) -> Served:
    return {"error": float(errors(new).mean()), "rows": new.height} if new.height else NOT_SERVED


def shared_columns(first: NumericEncoder, second: NumericEncoder) -> tuple[Array, Array]:
    """The places in each of the columns that both have."""
    _, ours, theirs = np.intersect1d(first.numbers, second.numbers, return_indices=True)
    return ours, theirs


def number_blocks(blocks: Blocks) -> Iterator[Array]:
    return map(numbers_of, blocks)


def number_parts(parts: list[Blocks], workers: Workers) -> Parts:
    return Parts([Part(partial(number_blocks, p), p.rows, p.first_row) for p in parts], workers)


def picture(points: Array, groups: Sequence[object]) -> Json:
    """A few rows' first two coordinates, by group."""
    flat = np.pad(points[:_PICTURE_ROWS, :2], ((0, 0), (0, max(0, 2 - points.shape[1]))))
    by_group: Json = {}
    for group, (x, y) in zip(groups, flat, strict=False):
        by_group.setdefault(str(group), []).append([float(f"{x:.4g}"), float(f"{y:.4g}")])
    return dict(sorted(by_group.items(), key=lambda pair: (len(pair[0]), pair[0])))


def add_all(components: Components, blocks: Blocks) -> None:
    """A sketch is better, and faster, for taking several blocks at once."""
    waiting: list[Array] = []
    for block in blocks:
        waiting.append(numbers_of(block))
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

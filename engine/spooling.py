"""Turns a group of pieces into one batch on disk. This runs on a thread or on a worker."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import numpy as np
import polars as pl

from ..core.array import Array
from ..core.types import Json
from ..models.base import Features
from ..models.batches import Batches
from ..models.kinds import find_kind
from ..models.settings import Settings
from ..sources.columns.arrays import as_text, row_hashes
from ..sources.columns.column import Column
from ..sources.columns.values import without_point_zero
from ..sources.delivery import Piece
from ..sources.reader import read_chunk


class Spooled(NamedTuple):
    rows: int
    rejects: list[Json]
    ids: Array | None


class Spooler:
    def __init__(self, settings: Settings, schema: Json, batches: Batches) -> None:
        self._settings, self._schema, self._batches = settings, schema, batches

    def __reduce__(self) -> tuple[object, ...]:
        """Each process makes its own features, which remember the words that they have stemmed."""
        return Spooler, (self._settings, self._schema, self._batches)

    @cached_property
    def _features(self) -> Features:
        return find_kind(self._settings.kind).model.features_class(self._settings, self._schema)

    @cached_property
    def _columns(self) -> list[Column]:
        columns, id_column = self._features.columns(training=True), self._settings.id
        if id_column:
            return [c for c in columns if c.name != id_column] + [Column(id_column, "text")]
        return columns

    def spool(self, job: tuple[int, list[Piece]]) -> Spooled:
        path, chunk = self._batches.path(job[0]), read_chunk(job[1], self._columns)
        batch, kept, side = self._features.build(chunk, training=True)
        if side is not None:
            write_batch(side, path.with_suffix(".side"))
        kept = np.ones(batch.height, bool) if kept is None else kept
        ids = None
        if id_column := self._settings.id:
            text = as_text(chunk.frame[id_column]).str.strip_chars().fill_null("")
            for row in np.flatnonzero(kept & (text == "").to_numpy()):
                chunk.problems.setdefault(int(row), f'the id column "{id_column}" is empty')
            # A model that lacks this has stored the hashes of its ids as they were written.
            text = without_point_zero(text) if self._schema.get("trims_ids") else text
            ids = row_hashes(text.to_frame())
        kept = kept & chunk.good()
        batch = batch if kept.all() else batch.filter(kept)
        write_batch(batch, path)
        return Spooled(batch.height, chunk.rejects(), None if ids is None else ids[kept])


def write_batch(batch: pl.DataFrame, path: Path) -> None:
    """As a new file, since a reader may have the old one mapped, and a job may run twice."""
    batch.write_ipc(unfinished := path.with_name(f"unfinished-{uuid4().hex}"))
    unfinished.replace(path)

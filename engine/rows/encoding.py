"""Turns typed rows on disk into the blocks that a learner reads."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from uuid import uuid4

import polars as pl

from ...core.progress import report_progress
from ...core.types import Json
from ...core.workers import Workers
from ...models.blocks import Blocks
from ...models.encoders.base import Encoder
from ...models.kinds import find_kind
from ...models.settings import Settings
from .files import RowFile, write_frame


def encode_rows(
    files: Sequence[RowFile], settings: Settings, schema: Json, folder: Path, workers: Workers
) -> Blocks:
    blocks = Blocks(str(folder), tuple(file.rows for file in files))
    jobs = [(file, blocks.path(at), blocks.typed_path(at)) for at, file in enumerate(files)]
    for done, _ in enumerate(workers.map_small(_BlockWriter(settings, schema).encode, jobs), 1):
        report_progress("Encoding", done, len(jobs))
    return blocks


class _BlockWriter:
    def __init__(self, settings: Settings, schema: Json) -> None:
        self._settings, self._schema = settings, schema

    def __reduce__(self) -> tuple[object, ...]:
        """Each process makes its own encoder, which remembers the words that it has stemmed."""
        return _BlockWriter, (self._settings, self._schema)

    @cached_property
    def _encoder(self) -> Encoder:
        return find_kind(self._settings.kind).model.encoder_class(self._settings, self._schema)

    def encode(self, job: tuple[RowFile, Path, Path]) -> None:
        file, path, typed_path = job
        block, side = self._encoder.encode(rows := file.typed(), training=True)
        if side is not None:
            _write(side, path.with_suffix(".side"))
        same = {column.name for column in block if block is rows or _is_among(column, rows)}
        if same and not typed_path.is_symlink():
            typed_path.symlink_to(file.path)
        nulls = pl.repeat(None, block.height, eager=True)
        _write(pl.DataFrame([nulls.alias(c.name) if c.name in same else c for c in block]), path)


def _is_among(column: pl.Series, rows: pl.DataFrame) -> bool:
    return column.name in rows.columns and column.equals(rows[column.name], check_dtypes=True)


def _write(frame: pl.DataFrame, path: Path) -> None:
    """As a new file, since a job may run twice."""
    write_frame(frame, unfinished := path.with_name(f"unfinished-{uuid4().hex}"))
    unfinished.replace(path)

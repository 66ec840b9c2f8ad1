"""Turns typed rows on disk into the blocks that a learner reads."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from uuid import uuid4

import polars as pl

from ..core.progress import report_progress
from ..core.types import Json
from ..core.workers import Workers
from ..models.blocks import Blocks
from ..models.encoders.base import Encoder
from ..models.kinds import find_kind
from ..models.settings import Settings
from .row_files import RowFile


def encode_rows(
    files: Sequence[RowFile], settings: Settings, schema: Json, folder: Path, workers: Workers
) -> Blocks:
    blocks = Blocks(str(folder), tuple(file.rows for file in files))
    jobs = [(file, blocks.path(number)) for number, file in enumerate(files)]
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

    def encode(self, job: tuple[RowFile, Path]) -> None:
        file, path = job
        block, side = self._encoder.encode(rows := file.typed(), training=True)
        if side is not None:
            _write(side, path.with_suffix(".side"))
        if block is not rows:
            _write(block, path)
        elif not path.is_symlink():
            path.symlink_to(file.path)


def _write(frame: pl.DataFrame, path: Path) -> None:
    """As a new file, since a job may run twice."""
    frame.write_ipc(unfinished := path.with_name(f"unfinished-{uuid4().hex}"))
    unfinished.replace(path)

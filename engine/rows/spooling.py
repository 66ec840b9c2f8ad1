"""Turns a source's pieces into typed rows on disk, with their hashes."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.errors import InputError, shorten
from ...core.progress import report_progress
from ...core.types import Json
from ...core.workers import Workers
from ...models.encoders.base import Encoder
from ...models.kinds import find_kind
from ...models.settings import Settings
from ...sources.addresses import source_type
from ...sources.columns.arrays import as_text
from ...sources.columns.column import Column
from ...sources.delivery import Delivery, Piece
from ...sources.reader import Chunk, group_pieces, read_chunk
from ..ledger.entries import NO_FORM
from ..ledger.identity import column_of, columns_to_read, hash_chunk
from ..ledger.incoming import Filed, Incoming, file_rows
from ..position import Identity
from .files import FORM, KEY

# This few bad rows never fail a run that has more good ones.
_ALWAYS_TOLERATED = 3
_WORTH_STOPPING = 100_000


class Spooled(NamedTuple):
    incoming: Incoming
    rejects: list[Json]
    # Rows that have no label, and how many of those are among `incoming`, as they have a key.
    unlabelled: int
    unlabelled_with_key: int


class Spooler:
    """Its work on one group of pieces runs on a thread or on a worker."""

    def __init__(self, settings: Settings, schema: Json, identity: Identity, folder: str) -> None:
        self._settings, self._schema = settings, schema
        self._identity, self._folder = identity, folder
        # A database puts its own rows in order.
        is_ranked = identity.key and source_type(settings.source) != "sql"
        self._cursor = settings.cursor if is_ranked else None

    def __reduce__(self) -> tuple[object, ...]:
        return Spooler, (self._settings, self._schema, self._identity, self._folder)

    @cached_property
    def _encoder(self) -> Encoder:
        return find_kind(self._settings.kind).model.encoder_class(self._settings, self._schema)

    @cached_property
    def _columns(self) -> list[Column]:
        columns = columns_to_read(self._encoder, self._identity)
        if self._cursor and all(column.name != self._cursor for column in columns):
            columns.append(Column(self._cursor, "text"))
        return columns

    def spool(self, delivery: Delivery, workers: Workers, is_strict: bool = True) -> Spooled:
        """If `is_strict`, too many bad rows stop the run."""
        groups, filed, rejects = self._groups(delivery), [], list(delivery.rejects)
        unlabelled = np.zeros(2, int)
        # There are no more rows than lines, so a hopeless file can be given up early.
        lines = sum(piece.lines for piece in delivery.pieces)
        for group in groups[:1]:
            workers.must_reach(group[0].path)
        for file, bad, counts in workers.map_small(self._spool_group, groups):
            filed.append(file)
            rejects += bad
            unlabelled += counts
            report_progress("Reading", len(filed), len(groups))
            if is_strict and len(rejects) > _WORTH_STOPPING:
                self._refuse_too_many(rejects, lines)
        incoming = Incoming(filed, len(delivery.extents), self._folder)
        if is_strict and groups and rejects:
            self._refuse_too_many(
                rejects, incoming.rows + len(rejects) + unlabelled[0] - unlabelled[1]
            )
        return Spooled(incoming, rejects, *unlabelled.tolist())

    def _groups(self, delivery: Delivery) -> list[list[Piece]]:
        return list(group_pieces(delivery.pieces, self._schema["decimals"], delivery.piece_bytes))

    def _read(self, pieces: Sequence[Piece]) -> tuple[Chunk, pl.DataFrame, Array, int]:
        """All the rows, the places of those for the ledger, and how many have no label."""
        chunk = read_chunk(pieces, self._columns)
        typed = self._encoder.typed(chunk, training=True)
        rows = hash_chunk(chunk, typed, self._encoder, self._identity)
        is_usable = chunk.good() if typed.concerns is None else chunk.good() & typed.concerns
        has_no_label = is_usable & (rows[FORM] == NO_FORM).to_numpy()
        # With neither a label nor a key, a row leaves nothing to know it by later.
        is_usable &= ~(has_no_label & (rows[KEY] == NO_FORM).to_numpy())
        return chunk, rows, np.flatnonzero(is_usable), int(has_no_label.sum())

    def _spool_group(self, pieces: Sequence[Piece]) -> tuple[Filed, list[Json], tuple[int, int]]:
        chunk, rows, places, unlabelled = self._read(pieces)
        rows = rows if len(places) == rows.height else rows[places]
        extents = np.array([piece.extent for piece in pieces])[chunk.piece_of(places)]
        ranks = None
        if self._cursor:
            ranks = cursor_ranks(column_of(chunk, self._cursor, self._encoder))[places]
        filed = file_rows(rows, extents, self._folder, ranks)
        return filed, chunk.rejects(), (unlabelled, int((rows[FORM] == NO_FORM).sum()))

    def place_of(self, row: int, delivery: Delivery, incoming: Incoming) -> tuple[str, int, str]:
        """A row's file, line and id."""
        group = int(np.searchsorted(incoming.starts, row, "right")) - 1
        chunk, _, places, _ = self._read(self._groups(delivery)[group])
        at = int(places[row - incoming.starts[group]])
        ids = (as_text(column_of(chunk, name, self._encoder))[at] for name in self._identity.key)
        return *chunk.places([at])[0], ", ".join(shorten(each or "", 30) for each in ids)

    def _refuse_too_many(self, rejects: list[Json], read: int) -> None:
        bad, example, most = len(rejects), rejects[0], self._settings.max_rejected
        if are_too_many(bad, read, most):
            raise InputError(
                f"{bad:,} of {read:,} new rows are bad, so nothing was learned. One is "
                f"{example['file']} line {example['line']}: {example['reason']}. Fix the rows, or "
                f"raise --max-rejected from {most:g} to set them aside."
            )


def are_too_many(bad: int, read: int, most: float) -> bool:
    few = bad <= _ALWAYS_TOLERATED and bad * 2 <= read and most > 0
    return bad > most * read and not few


def cursor_ranks(cursor: pl.Series) -> Array:
    """Whole numbers in the order of a column's numbers or ISO times. Any other cell comes first."""
    text = as_text(cursor).str.strip_chars()
    values = text.cast(pl.Float64, strict=False)
    if values.null_count() > text.null_count():
        iso = text.str.replace(r"^(\d{4}-\d\d-\d\d)$", "$1 00:00:00").str.replace("T", " ")
        iso = iso.str.replace(r"( \d\d:\d\d)($|[-+Z])", "$1:00$2")
        for form in ("%Y-%m-%d %H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f"):
            times = iso.str.to_datetime(form, time_unit="us", strict=False)
            values = values.fill_null(times.to_physical().cast(pl.Float64))
    bits = values.fill_nan(None).fill_null(-np.inf).to_numpy().view(np.int64)
    return np.where(bits < 0, bits ^ np.iinfo(np.int64).max, bits)

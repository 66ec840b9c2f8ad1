"""A source's rows on their way to be scored: read once, hashed, and kept on disk until wanted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.errors import InputError, shorten
from ...core.progress import report_progress
from ...core.threads import map_in_order
from ...core.types import Json
from ...models.loading import LoadedModel, read_as_given, refuse_keeping
from ...sources.columns.arrays import as_text, row_hashes
from ...sources.columns.column import Column, fold_name
from ...sources.columns.hashes import add_column
from ...sources.delivery import Delivery, Piece
from ...sources.reader import Chunk, group_pieces, read_chunk
from ..ledger.incoming import Filed, file_rows
from ..rows.files import FORM, KEY, RowFile, count_rows
from ..rows.spooling import cursor_ranks
from .cell_types import CellType, typed, wider, with_type

# The columns that go with a row's features on disk.
_MATRIX, _IS_BAD, _CARRIED = "#matrix", "#is bad", "#carried "
_EXAMPLES = 3


@dataclass
class Spool:
    """The rows that were read, and what was found on the way."""

    filed: list[Filed] = field(default_factory=list)
    types: dict[str, CellType | None] = field(default_factory=dict)
    n_read: int = 0
    n_bad: int = 0
    # The first few bad rows.
    rejects: list[Json] = field(default_factory=list)

    def add(self, other: Spool) -> None:
        self.filed += other.filed
        self.types |= {name: wider(self.types.get(name), new) for name, new in other.types.items()}
        self.n_read += other.n_read
        self.n_bad += other.n_bad
        self.rejects = (self.rejects + other.rejects)[:_EXAMPLES]


def keys_of(ids: pl.DataFrame) -> Array:
    """Of ids as text. They are compared as they are written, as the output's readers will."""
    return row_hashes(ids).view(np.int64)


class RowScorer:
    """`ids` and `keep` are copied to the output. `salt` makes every row's form another.

    If it `needs_ids`, a row with an empty id is left out.
    """

    def __init__(
        self,
        model: LoadedModel,
        delivery: Delivery,
        ids: Sequence[str],
        keep: Sequence[str],
        explain: bool,
        cursor: str | None = None,
        salt: int = 0,
        needs_ids: bool = True,
    ) -> None:
        self._model, self._encoder, self._delivery = model, model.model.encoder, delivery
        self._explain, self._cursor, self._salt = explain, cursor, np.uint64(salt)
        self.ids, self._needs_ids = list(ids), needs_ids
        folded = set(map(fold_name, ids))
        self._keep = [name for name in dict.fromkeys(keep) if fold_name(name) not in folded]
        self._groups = list(group_pieces(delivery.pieces, self._encoder.schema["decimals"]))

    def spool(self, folder: Path) -> Spool:
        spool = Spool(types=dict.fromkeys([*self.ids, *self._keep]))
        spool.add(Spool(n_bad=len(self._delivery.rejects), rejects=self._delivery.rejects))
        parts = map_in_order(lambda group: self._spool_group(group, folder), self._groups)
        for done, part in enumerate(parts, 1):
            spool.add(part)
            report_progress("Reading", done, len(self._groups))
        return spool

    def _read(self, pieces: Sequence[Piece]) -> tuple[Chunk, pl.DataFrame, pl.DataFrame, Array]:
        """The chunk, its typed rows, the cells to copy, and the places of the rows to deliver."""
        encoder, names = self._encoder, [*self.ids, *self._keep, *filter(None, [self._cursor])]
        own = [] if encoder.has_fixed_columns else [n for n in self.ids if n in encoder.sources]
        names = [name for name in dict.fromkeys(names) if name not in own]
        features = encoder.columns(training=False)
        # A feature is copied as the source has it, and not as the model reads it.
        is_apart = pieces[0].layout.format == "arrow" or not {
            fold_name(column.name) for column in features
        }.isdisjoint(map(fold_name, names))
        chunk = read_chunk(pieces, features + [Column(n, "text") for n in names if not is_apart])
        given = read_as_given(pieces, names) if is_apart else chunk.frame.select(names)
        rows = encoder.typed(chunk, training=False)
        given = pl.DataFrame([*(rows.rows[name] for name in own), *given.get_columns()])
        is_wanted = np.ones(rows.rows.height, bool)
        if own and rows.concerns is not None:
            is_wanted &= rows.concerns
        if self.ids and self._needs_ids:
            is_empty = [
                as_text(given[name]).str.strip_chars().fill_null("") == "" for name in self.ids
            ]
            for row in np.flatnonzero(is_wanted & np.all([e.to_numpy() for e in is_empty], axis=0)):
                chunk.problems.setdefault(int(row), f'the id column "{self.ids[0]}" is empty')
                is_wanted[row] = False
        return chunk, rows.rows, given, np.flatnonzero(is_wanted)

    def _spool_group(self, pieces: Sequence[Piece], folder: Path) -> Spool:
        chunk, features, given, places = self._read(pieces)
        piece, types = pieces[0], dict[str, CellType | None]()
        stated = {fold_name(name): each for name, each in self._delivery.cell_types.items()}
        carried = [pl.Series(_IS_BAD, ~chunk.good())[places]]
        for name in (*self.ids, *self._keep):
            cells = given[name][places]
            # To a database, no two nulls are the same id.
            if name in self.ids and self._needs_ids and cells.has_nulls():
                cells = as_text(cells).fill_null("")
            cells, types[name] = with_type(
                cells, piece, stated.get(fold_name(name)), name in self.ids
            )
            carried.append(cells.alias(_CARRIED + name))
        copied = pl.DataFrame(carried)
        rows = pl.DataFrame(
            chunk.frame.get_columns()
            + ([] if chunk.matrix is None else [pl.Series(_MATRIX, chunk.matrix)])
        )
        if len(places) < rows.height:
            rows, features = rows[places], features[places]
        forms = self._forms(features, copied)
        keys = keys_of(copied[:, 1 : 1 + len(self.ids)]) if self.ids else forms
        rows = rows.hstack([*carried, pl.Series(KEY, keys), pl.Series(FORM, forms)])
        extents = np.array([each.extent for each in pieces])[chunk.piece_of(places)]
        ranks = cursor_ranks(given[self._cursor])[places] if self._cursor else None
        filed = file_rows(rows, extents, folder, ranks)
        return Spool([filed], types, len(chunk.lines), len(chunk.problems), chunk.rejects())

    def _forms(self, features: pl.DataFrame, copied: pl.DataFrame) -> Array:
        """Text is hashed as written: a change of case may change a score, and does change a copy."""
        texts = features.select(pl.selectors.string())
        sums = row_hashes(pl.DataFrame(copied.get_columns() + texts.get_columns())) + self._salt
        place = 0
        for cells in features.drop(texts.columns).iter_columns():
            place = add_column(cells, place, sums)
        return sums.view(np.int64) | 2  # the lowest numbers are the ledger's own marks

    def place_of(self, group: int, row: int) -> tuple[str, int, str]:
        """The file, line and id of a row of one of `Spool.filed`."""
        chunk, _, given, places = self._read(self._groups[group])
        at = int(places[row])
        ids = (shorten(as_text(given[name])[at] or "", 30) for name in self.ids)
        return *chunk.places([at])[0], ", ".join(ids)

    def scores(
        self, files: Sequence[RowFile], types: dict[str, CellType], now: datetime
    ) -> Iterator[pl.DataFrame]:
        """Blocks of the output's rows."""
        done, total = 0, count_rows(files)
        for block in map_in_order(lambda file: self._score(file.typed(), types, now), files):
            report_progress("Scoring", done := done + block.height, total)
            yield block

    def _score(self, rows: pl.DataFrame, types: dict[str, CellType], now: datetime) -> pl.DataFrame:
        problems = dict.fromkeys(rows[_IS_BAD].arg_true().to_list(), "")
        matrix = rows[_MATRIX].to_numpy() if _MATRIX in rows.columns else None
        frame = rows.drop(_MATRIX, strict=False)
        pieces = self._delivery.pieces[:1]
        chunk = Chunk(frame, problems, np.arange(rows.height), pieces, matrix=matrix)
        predictions, concerns = self._model.predict_chunk(chunk, self._explain)
        predictions = self._model.with_group_names(predictions).drop(self.ids, strict=False)
        stamps = {
            "model_version": pl.lit(self._model.info["version"], pl.Int64),
            "scored_at": pl.lit(now, pl.Datetime("us", "UTC")),
        }
        refuse_keeping(self._keep, [*predictions.columns, *stamps])
        for name in stamps.keys() & {*self.ids, *predictions.columns}:
            raise InputError(f'The output has its own "{name}". Rename that column in the source.')
        ids, kept = (
            [typed(rows[_CARRIED + name], types[name]).alias(name) for name in names]
            for names in (self.ids, self._keep)
        )
        block = pl.DataFrame([*ids, *predictions.get_columns(), *kept]).with_columns(**stamps)
        return block if concerns is None else block.filter(concerns)

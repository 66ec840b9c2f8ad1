"""How a row is known: by a key, and by its form, which is a hash of its typed cells."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from ...core.array import Array
from ...models.encoders.base import Encoder, Typed
from ...sources.columns.arrays import as_text, row_hashes
from ...sources.columns.column import Column, find_name, fold_name
from ...sources.columns.hashes import add_cells, add_column, cell_hashes, text_hashes
from ...sources.columns.values import without_point_zero
from ...sources.delivery import Piece
from ...sources.files.contents import DOCUMENTS
from ...sources.reader import Chunk, group_pieces, read_chunk
from ..position import Identity
from ..row_files import FORM, KEY, UNUSED, typed_only
from .entries import NO_FORM

_FRAME_INDEX = re.compile(r"(?i)unnamed: 0(\.\d+)?|index|level_0|__index_level_\d+__|")


def record_identity(encoder: Encoder, pieces: Sequence[Piece], primary_key: list[str]) -> Identity:
    layout, settings = pieces[0].layout, encoder.settings
    if settings.id:
        key = tuple(find_name(name, layout.names, pieces[0].file) for name in settings.id)
        return Identity(key, True, _must_be_verbatim(key, pieces))
    if not encoder.has_fixed_columns or layout.names == DOCUMENTS.names:
        return Identity()
    left_out = {fold_name(name) for name in (*learned_names(encoder), *settings.ignore)}
    names = [name for name in layout.names if not _FRAME_INDEX.fullmatch(name)]
    if layout.names[:1] == ("column1",) and not layout.names[-1].startswith("column"):
        del names[0]  # pandas gives its index no name
    unused = tuple(dict.fromkeys(name for name in names if fold_name(name) not in left_out))
    key = tuple(primary_key)
    return Identity(key, False, bool(key) and _must_be_verbatim(key, pieces), unused)


def _must_be_verbatim(key: Sequence[str], pieces: Sequence[Piece]) -> bool:
    """Whether some ids differ only in spelling, as 1.1 and 1.10 do."""
    chunk = read_chunk(next(group_pieces(pieces)), [Column(name, "text") for name in key])
    distinct = (_written(chunk.frame[name], True).unique() for name in key)
    return any(len(np.unique(text_hashes(ids, False))) < len(ids) for ids in distinct)


def learned_names(encoder: Encoder) -> list[str]:
    """The source's names for the cells that the model learns from, in the order of hashing: labels last."""
    sources = encoder.sources
    return [name for typed in _learned_columns(encoder) for name in sources[typed]]


def _learned_columns(encoder: Encoder) -> list[str]:
    names = encoder.sources.keys() - set(encoder.unlearned_columns)
    return sorted(names, key=lambda name: (name in encoder.label_columns, name))


def columns_to_read(encoder: Encoder, identity: Identity) -> list[Column]:
    columns = {column.name: column for column in encoder.columns(training=True)}
    for name in identity.key:
        columns[name] = replace(columns.get(name, Column(name, "text")), optional=False)
    for name in identity.unused:
        columns.setdefault(name, Column(name, "text", optional=True))
    return list(columns.values())


def hash_chunk(chunk: Chunk, typed: Typed, encoder: Encoder, identity: Identity) -> pl.DataFrame:
    """The typed rows with their hashes. A row with an empty id becomes one of the chunk's problems."""
    frame, rows = chunk.frame, typed.rows
    if identity.unused:
        cells = np.zeros((rows.height, len(identity.unused)), np.uint64)
        for at, name in enumerate(identity.unused):
            if name in frame.columns:
                cells[:, at] = text_hashes(frame[name], ignore_case=False)
        rows = rows.hstack([pl.Series(UNUSED, cells)])
    keys = typed.keys
    if identity.key:
        ids = [
            _written(column_of(chunk, name, encoder), encoder.schema["trims_ids"])
            for name in identity.key
        ]
        is_empty = np.all([(cells == "").to_numpy() for cells in ids], axis=0)
        for row in np.flatnonzero(
            is_empty if typed.concerns is None else is_empty & typed.concerns
        ):
            chunk.problems.setdefault(int(row), f'the id column "{identity.key[0]}" is empty')
        if identity.is_verbatim:
            keys = row_hashes(pl.DataFrame(ids))
        else:
            keys = key_of_cells(np.column_stack([text_hashes(cells, False) for cells in ids]))
    return with_hashes(rows, keys, typed.labelled, encoder)


def key_of_cells(cells: Array) -> Array:
    add_cells(cells, -cells.shape[1], keys := np.zeros(len(cells), np.uint64))
    return keys


def with_hashes(
    rows: pl.DataFrame, keys: Array | None, labelled: Array | None, encoder: Encoder
) -> pl.DataFrame:
    """Under a key, a row's form is of the cells that the model learns from, and of no others."""
    sums, place = np.zeros(rows.height, np.uint64), 0
    for name in _learned_columns(encoder):
        place = add_column(rows[name], place, sums)
    if keys is None and UNUSED in rows.columns:
        add_cells(rows[UNUSED].to_numpy(), place, sums)
    # The lowest numbers are the ledger's own marks.
    forms = sums.view(np.int64) | 2
    forms = forms if labelled is None else np.where(labelled, forms, NO_FORM)
    own = forms if keys is None else np.where(keys == 0, forms, keys.view(np.int64))
    return rows.with_columns(pl.Series(KEY, own), pl.Series(FORM, forms))


def all_cells(rows: pl.DataFrame, encoder: Encoder) -> Array:
    """Rows x cells: hashes of those in `learned_names`, and then of the unused ones."""
    typed = typed_only(rows)
    parts = [cell_hashes(typed[name]) for name in _learned_columns(encoder)]
    return np.hstack(parts + [rows[UNUSED].to_numpy() for name in rows.columns if name == UNUSED])


def column_of(chunk: Chunk, name: str, encoder: Encoder) -> pl.Series:
    """Even if it lies in the chunk's matrix of numbers."""
    if name in chunk.frame.columns:
        return chunk.frame[name]
    numbers = [column.name for column in encoder.columns(True) if column.type == "number"]
    return pl.Series(name, chunk.numbers(numbers)[:, numbers.index(name)])


def _written(ids: pl.Series, trims: bool) -> pl.Series:
    text = as_text(ids).str.strip_chars().fill_null("")
    return without_point_zero(text) if trims else text

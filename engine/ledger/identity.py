"""How a row is known: by a key, and by its form, which is a hash of its typed cells."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.errors import InputError, shorten
from ...models.encoders.base import Encoder, Typed
from ...sources.columns.arrays import as_text, row_hashes
from ...sources.columns.column import Column, find_name, fold_name
from ...sources.columns.hashes import add_cells, add_column, cell_hashes, text_hashes
from ...sources.columns.values import without_point_zero
from ...sources.delivery import Piece
from ...sources.files.contents import DOCUMENTS
from ...sources.reader import Chunk, group_pieces, read_chunk
from ..position import Identity
from ..rows.files import FORM, KEY, UNUSED, typed_only
from .entries import NO_FORM

_FRAME_INDEX = re.compile(r"(?i)unnamed: 0(\.\d+)?|index|level_0|__index_level_\d+__|")
_DATE_STYLES = re.compile(
    r"(?P<iso>\d{4}[-/]\d\d?[-/]\d\d?\b)|(?P<dots>\d\d?\.\d\d?\.\d{4}\b)"
    r"|(?P<slashes>\d\d?[-/]\d\d?[-/]\d\d(?:\d\d)?\b)"
    r"|(?P<words>(?:\d\d?[- ][A-Za-z]{3,9}[- ]|[A-Za-z]{3,9} \d\d?, )\d\d(?:\d\d)?\b)"
)


def record_identity(encoder: Encoder, pieces: Sequence[Piece], primary_key: list[str]) -> Identity:
    layout, settings = pieces[0].layout, encoder.settings
    if settings.id:
        key = tuple(find_name(name, layout.names, pieces[0].file) for name in settings.id)
        return _with_spelling(Identity(key, is_named=True), pieces)
    if not encoder.has_fixed_columns or layout.names == DOCUMENTS.names:
        return Identity()
    left_out = {fold_name(name) for name in (*learned_names(encoder), *settings.ignore)}
    names = [name for name in layout.names if not _FRAME_INDEX.fullmatch(name)]
    if layout.names[:1] == ("column1",) and not layout.names[-1].startswith("column"):
        del names[0]  # pandas gives its index no name
    unused = tuple(dict.fromkeys(name for name in names if fold_name(name) not in left_out))
    return _with_spelling(Identity(tuple(primary_key), unused=unused), pieces)


def _with_spelling(identity: Identity, pieces: Sequence[Piece]) -> Identity:
    """Ids are compared verbatim if some differ only in spelling, as 1.1 and 1.10 do."""
    if not identity.key:
        return identity
    chunk = read_chunk(next(group_pieces(pieces)), [Column(name, "text") for name in identity.key])
    ids = [written(chunk.frame[name], True).unique(maintain_order=True) for name in identity.key]
    return replace(
        identity,
        is_verbatim=any(len(np.unique(text_hashes(each, False))) < len(each) for each in ids),
        dates={each.name: _typical(each) for each in ids if _date_style(_typical(each))},
    )


def _typical(ids: pl.Series) -> str:
    """A cell in the style of most of the first ones."""
    cells: list[str] = sorted(filter(None, ids.head(9)), key=lambda cell: _date_style(cell) or "")
    return cells[len(cells) // 2] if cells else ""


def _date_style(cell: str) -> str | None:
    return match.lastgroup if (match := _DATE_STYLES.match(cell)) else None


def _refuse_respelled_dates(ids: pl.Series, identity: Identity, file: str) -> None:
    known, found = identity.dates.get(ids.name), _typical(ids)
    if known and found and _date_style(found) != _date_style(known):
        raise InputError(
            f'{file}: the id column "{ids.name}" has "{shorten(found)}", where earlier rows had '
            f'dates such as "{known}". Known rows would pass for new ones, so nothing was learned. '
            "Save the dates as they were, or start again with --refit."
        )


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
            written(column_of(chunk, name, encoder), encoder.schema["trims_ids"])
            for name in identity.key
        ]
        for column in ids:
            _refuse_respelled_dates(column, identity, chunk.file)
        is_empty = np.all([(cells == "").to_numpy() for cells in ids], axis=0)
        for row in np.flatnonzero(
            is_empty if typed.concerns is None else is_empty & typed.concerns
        ):
            chunk.problems.setdefault(int(row), f'the id column "{identity.key[0]}" is empty')
        keys = key_of_ids(ids, identity)
    return with_hashes(rows, keys, typed.labelled, encoder)


def key_of_ids(ids: Sequence[pl.Series], identity: Identity) -> Array:
    """Of ids from `written`."""
    if identity.is_verbatim:
        return row_hashes(pl.DataFrame(ids))
    return key_of_cells(np.column_stack([text_hashes(cells, False) for cells in ids]))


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


def written(ids: pl.Series, trims: bool) -> pl.Series:
    text = as_text(ids).str.strip_chars().fill_null("")
    return without_point_zero(text) if trims else text
